/* Prints a line of results for each round, through the UART of the system `virt`.
   The last line has the cycles on PicoRV32, which the simulator must match too. */
#include "intrinsics.h"

#define UART (*(volatile unsigned char *)0x10000000)
#define FINISHER (*(volatile unsigned *)0x100000)

#ifdef PICORV32
#define rvhd_pick(test, a, b) ((test) & 1 ? (a) : (b))
#endif

static volatile unsigned memory[4] = {0x9e3779b9, 7, 0x80000000, 12345};

static void print(unsigned value, char end)
{
    for (int shift = 28; shift >= 0; shift -= 4)
        UART = "0123456789abcdef"[value >> shift & 15];
    UART = end;
}

static inline unsigned cycles(void)
{
    unsigned now = 0;
#ifdef PICORV32
    __asm__ volatile("rdcycle %0" : "=r"(now) : : "memory");
#endif
    return now;
}

void run(void)
{
    unsigned a = memory[0], b = memory[3], spent = 0;
    for (unsigned round = 0; round < 24; round++) {
        spent -= cycles();
        a = rvhd_mix(rvhd_mix(a, b, 7), a, 19);
        b = rvhd_larger(b / (round + 1), a * b);          /* behind the core's slow units */
        b ^= rvhd_mix((unsigned long long)a * b >> 32, memory[round & 3], 1);
        a += rvhd_pick(a, b, a ^ round);                  /* rs3 straight from the ALU */
        b += rvhd_pick(b, a, memory[round & 3]);          /* and from a load */
        a ^= rvhd_pick(round, b, rvhd_scale(a, b));
        b += rvhd_pick(round, a, b % (round + 3));
        if (a & 4)                                        /* behind a branch that may drop it */
            rvhd_tally(a);
        rvhd_tally(b);
        memory[round & 3] = rvhd_ratio(a, b) + rvhd_tallied();
        spent += cycles();                                /* without the waits for the UART */
        print(a, ' ');
        print(b, ' ');
        print(memory[round & 3], '\n');
    }
    print(spent, '\n');
    FINISHER = 0x5555;
}

__asm__(".section .text.start\n.globl _start\n_start: li sp, 0x80004000\nj run");
