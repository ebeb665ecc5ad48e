"""The registers and the timing of the UART, a 16550 without FIFOs, modem lines or interrupt."""

#: Registers. With DLAB set in LCR, the first two are the low and high byte of the divisor.
DATA, IER, IIR, LCR, MCR, LSR, MSR, SCR = range(8)
REGISTER_COUNT = 8
#: IIR is read, and FCR written, at the same address.
FCR = IIR
#: The bits that each setting keeps.
WRITABLE = {IER: 0x0F, FCR: 0x01, LCR: 0xFF, MCR: 0x0F, SCR: 0xFF}

IER_RECEIVED = 0x01
IER_EMPTY = 0x02
IIR_NOTHING = 0x01
IIR_RECEIVED = 0x04
IIR_FIFOS = 0xC0
LCR_DLAB = 0x80
MCR_RESET = 0x08
MCR_LOOPBACK = 0x10
LSR_OVERRUN = 0x02
#: THRE and TEMT, which are alike because there is no holding register.
LSR_EMPTY = 0x60
#: Carrier, data set ready, clear to send.
MSR_VALUE = 0xB0
MSR_CARRIER = 0x80

DIVISOR_RESET = 1
#: A bit lasts so many cycles times the divisor. A divisor of zero counts as one.
CYCLES_PER_BIT = 16
#: A start bit, eight bits and a stop bit.
FRAME_BITS = 10
