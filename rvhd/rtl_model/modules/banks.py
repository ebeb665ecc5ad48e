"""One single-port SRAM made of banks: the decoder that enables one, and the read multiplexer.

All banks share the row's address and the data to write. One that is not addressed has no enable
raised, so its clock can be gated.
"""

from amaranth.back import verilog
from amaranth.hdl import Elaboratable, Module, Signal
from amaranth.utils import exact_log2

from rvhd.errors import RvhdError
from rvhd.rtl_model.modules.logic import gate, one_hot, register, wire

BANKS_MODULE = "rvhd_banks"
MAX_BANKS = 1024


class Bank:
    """The signals that face one bank, or the core."""

    def __init__(self, prefix: str, width: int) -> None:
        self.read = Signal(width // 32, name=f"{prefix}read")
        self.write_mask = Signal(width // 8, name=f"{prefix}write_mask")
        self.read_data = Signal(width, name=f"{prefix}read_data")


class Banks(Elaboratable):
    """Holds at least `size` bytes, in lines of `width` bits. `latency` is that of a bank."""

    def __init__(self, width: int, size: int, bank_bytes: int, latency: int) -> None:
        count = -(-size // bank_bytes)
        self._latency = latency
        self._line_bits = exact_log2(width // 8)
        self._bank_bits = exact_log2(bank_bytes)
        self.address = Signal((count * bank_bytes - 1).bit_length(), name="address")
        self.row = Signal(self._bank_bits - self._line_bits, name="row")
        self.port = Bank("", width)
        self.banks = [Bank(f"bank{number}_", width) for number in range(count)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port = self.port
        outputs = []
        m.d.comb += self.row.eq(self.address[self._line_bits : self._bank_bits])
        for number, bank in enumerate(self.banks):
            chosen = wire(m, f"chosen{number}", self.address[self._bank_bits :] == number)
            m.d.comb += [
                bank.read.eq(gate(chosen, port.read)),
                bank.write_mask.eq(gate(chosen, port.write_mask)),
            ]
            if self._latency:
                chosen = register(m, f"was_read{number}", chosen, port.read.any())
            outputs.append((chosen, bank.read_data))
        m.d.comb += port.read_data.eq(one_hot(*outputs))
        return m


def banks_verilog(width: int, size: int, bank_bytes: int, latency: int) -> str:
    if bank_bytes.bit_count() != 1 or bank_bytes < width // 4 or size > MAX_BANKS * bank_bytes:
        raise RvhdError(
            f"a bank's size must be a power of two that holds two lines or more, and gives at "
            f"most {MAX_BANKS:,} banks; {bank_bytes:,} bytes is not"
        )
    sram = Banks(width, size, bank_bytes, latency)
    sides = (vars(side).values() for side in (sram.port, *sram.banks))
    ports = [sram.address, sram.row, *(signal for side in sides for signal in side)]
    text: str = verilog.convert(sram, name=BANKS_MODULE, ports=ports, emit_src=False)
    return text
