"""Programs for `--system virt`, for the tests of the simulator and of the RTL."""

import random
from io import BytesIO

from rvhd.assembler import assemble_text
from rvhd.simulator import Host, Machine

NAMES = """
        .equ FINISHER, 0x100000
        .equ MSIP, 0x2000000
        .equ MTIMECMP, 0x2004000
        .equ MTIME, 0x200bff8
        .equ UART, 0x10000000
        .macro finish status
        slli \\status, \\status, 16
        li t6, 0x3333
        or \\status, \\status, t6
        li t6, FINISHER
        sw \\status, 0(t6)
        .endm
        .globl _start
_start:
"""

#: Sets the UART up as drivers do, and copies its input in capitals until a full stop.
SHOUT = """
        li s0, UART
        sb zero, 1(s0)
        li t0, 0x80; sb t0, 3(s0)
        li t0, 2; sb t0, 0(s0); sb zero, 1(s0)
        li t0, 3; sb t0, 3(s0)
        li t0, 1; sb t0, 2(s0)
1:      lbu t0, 5(s0); andi t0, t0, 1; beqz t0, 1b
        lbu a0, 0(s0)
        li t0, '.'; beq a0, t0, 3f
2:      lbu t0, 5(s0); andi t0, t0, 0x20; beqz t0, 2b
        andi a0, a0, ~0x20; sb a0, 0(s0)
        j 1b
3:      li t0, '!'; sb t0, 0(s0); sb t0, 0(s0)
        li a0, 0; finish a0
"""


def on_virt(source, stdin=b"", **options):
    """The machine, with what it has printed as `output`."""
    output = BytesIO()
    program = assemble_text(NAMES + source, origin=0x80000000)
    machine = Machine(program, host=Host(BytesIO(stdin), output), **{"system": "virt"} | options)
    machine.output = output
    return machine


def interrupted_program(seed, rounds=6, period=60, streams=False, compressed=False, atomics=False):
    """Random code in a loop, under timer and software interrupts at random cycles.

    The handler folds the cycle, mepc and mcause of every interrupt into s11.
    """
    r = random.Random(seed)

    def register():
        return r.choice(["a0", "a1", "a2", "a3", "a4"])

    def piece():
        a, b, c, offset = register(), register(), register(), r.randrange(60)
        choices = [
            f"{r.choice(['add', 'xor', 'mul', 'div', 'remu', 'sll'])} {a}, {b}, {c}",
            f"addi {a}, {b}, {r.randrange(-99, 99)}",
            f"lw {a}, {offset}(s1); add {b}, {b}, {a}",
            f"sh {a}, {offset}(s1)",
            f"blt {a}, {b}, 1f; addi {c}, {c}, 1; 1:",
            f"li t0, {r.randrange(1, 9)}; 1: add {a}, {a}, t0; addi t0, t0, -1; bnez t0, 1b",
            "call leaf",
            f"csrci mstatus, 8; divu {a}, {b}, {c}; csrr {b}, mip; csrsi mstatus, 8",
            f"lw {a}, {r.choice([0, 4])}(s2); add {b}, {b}, {a}",
            f"lw t0, 0(s2); addi t0, t0, {r.randrange(2, 9)}; sw t0, 0(s2)",
            f"rdtime {a}",
            "li t0, 1; sw t0, 0(s4)",
            "wfi",
            "csrci mstatus, 8; wfi; csrsi mstatus, 8",
            ".option push; .option norvc; ebreak; .option pop",
            f"sb {a}, {r.choice([0, 7, 7])}(s5); lbu {b}, {r.choice([2, 5, 6, 7])}(s5)",
        ]
        weights = [8, 6, 4, 3, 4, 3, 2, 1, 1, 0.3, 1, 0.5, 0.3, 0.3, 0.3, 0.5]
        if atomics:
            choices += [f"amoadd.w {a}, {b}, (s1)", f"lr.w {a}, (s1); sc.w {b}, {c}, (s1)"]
            weights += [3, 3]
        if streams:
            choices.append(f"hv.dot.b {a}, s1, s1")
            weights.append(2)
        return r.choices(choices, weights)[0]

    body = "\n".join(piece() for _ in range(50))
    return f"""
        {".option rvc" if compressed else ""}
        la s1, buffer; li s2, MTIME; li s3, MTIMECMP; li s4, MSIP; li s5, UART
        li s10, {seed + 1}; li s9, {period}; li s0, {rounds}
        {"li t0, 256; hv.length zero, t0" if streams else ""}
        la t0, vectors + {seed % 2}; csrw mtvec, t0
        li t0, 0x88; csrw mie, t0; csrsi mstatus, 8
work:   {body}
        addi s0, s0, -1; bnez s0, work
        csrci mstatus, 8
        andi a0, s11, 0x7f; finish a0
leaf:   xor a0, a0, a1; ret
        .balign 64
vectors:
        .option push; .option norvc; .rept 7; addi s11, s11, 1; .endr; .option pop
handler:
        csrr t3, mcycle; csrr t4, mepc; csrr t5, mcause
        xor s11, s11, t3; add s11, s11, t4; mul s11, s11, t5; add s11, s11, t3
        bltz t5, 1f
        addi t4, t4, 4; csrw mepc, t4; mret
1:      sw zero, 0(s4)
        li t3, 1103515245; mul s10, s10, t3; addi s10, s10, 123
        srli t3, s10, 16; mul t3, t3, s9; srli t3, t3, 15
        lw t4, 0(s2); add t4, t4, t3; sw t4, 0(s3)
        mret
        .data
        .balign 128
buffer: .fill 256, 1, 3
"""
