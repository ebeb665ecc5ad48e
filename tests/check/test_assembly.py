"""Handwritten programs: each kind of mistake, and correct code that looks like one."""

import gc
import io
import json
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd import Host, Machine, RvhdError, assemble, assemble_text, load_system
from rvhd.cli import main
from rvhd.isa import STANDARD_ISA, Extension, load_isa

KERNELS = Path(__file__).parents[2] / "kernels"
EXIT = "li a7, 10; ecall"
PRINT = "li a7, 1; ecall"
SBRK = "li a7, 9; ecall"
PUSH_RA = "addi sp, sp, -16; sw ra, 12(sp)"
POP_RA = "lw ra, 12(sp); addi sp, sp, 16"
DATA = ".data; first: .word 1, 2, 3; second: .word 4, 5, 6; .text"


def machine_for(text, isa=STANDARD_ISA, dialect=None, energy="counts", **options):
    """`;` separates lines."""
    program = assemble_text(text.replace("; ", "\n") + "\n", isa=isa, dialect=dialect)
    host = Host(stdin=io.BytesIO(b"a long line of input\n"), stdout=io.BytesIO())
    return Machine(program, check=True, host=host, isa=isa, energy=energy, **options)


def found(machine):
    return [(f.kind, f.subject, f.function, f.source) for f in machine.findings]


# A program, and its one finding: the kind, the subject, the function and the line.
MISTAKES = {
    "saved register": (
        f"main:; li s3, 1; jal f; {EXIT}; f:; li s3, 2; ret",
        ("not-restored", "s3", "f", "ret"),
    ),
    "saved register that ends as it began": (
        f"main:; jal f; {EXIT}; f:; li s1, 2; 1: addi s1, s1, -1; bnez s1, 1b; ret",
        ("not-restored", "s1", "f", "ret"),
    ),
    "saved register that is right by chance": (
        f"main:; li s0, 0; jal f; {EXIT}; f:; li s0, 2; 1: addi s0, s0, -1; bnez s0, 1b; ret",
        ("not-restored", "s0", "f", "ret"),
    ),
    "a1 that the callee uses for itself": (
        f"main:; li a1, 2; jal f; sub a0, a0, a1; {EXIT}; f:; li a1, 1; mv a0, a1; ret",
        ("clobbered", "a1", "main", "sub a0, a0, a1"),
    ),
    "above the first frame": (
        ".globl _start; _start:; addi sp, sp, -8; sw zero, 8(sp)",
        ("out-of-bounds", "sp", "_start", "sw zero, 8(sp)"),
    ),
    "no ret after a loop with jal": (
        f"main:; li a0, 2; jal f; {EXIT}; f:; nop; loop:; beqz a0, done; addi a0, a0, -1; "
        "jal loop; done:; li a0, 1",
        ("missing-ret", "f", "f", "li a0, 1"),
    ),
    "no ret, and a branch round the call": (
        f"main:; li a0, 2; beqz a0, over; jal f; over:; {EXIT}; f:; li a0, 1",
        ("missing-ret", "f", "f", "li a0, 1"),
    ),
    "pointer for Venus's free, kept in a temporary": (
        "main:; li a1, 4; li a6, 1; jal heap; mv t0, a0; li a6, 5; jal heap; mv a1, t0; "
        "li a6, 4; jal heap; li a0, 10; ecall; heap:; li a0, 0x3CC; ecall; ret",
        ("clobbered", "t0", "main", "mv a1, t0"),
    ),
    "past a block that has grown": (
        f"main:; li a0, 4; {SBRK}; mv s0, a0; li a0, 4; {SBRK}; sw zero, 4(s0); sw zero, 8(s0)",
        ("out-of-bounds", "heap", "main", "sw zero, 8(s0)"),
    ),
    "argument that is not argc": (
        f"main:; jal f; {EXIT}; f:; beqz a0, 1f; li a1, 0; lw a0, 0(a1); 1: ret",
        ("unset", "a0", "f", "beqz a0, 1f"),
    ),
    "main just after an exit": (
        f"f:; {EXIT}; main:; jal f",
        ("main-never-runs", "main", "main", "jal f"),
    ),
    "only the inner function is blamed": (
        f"main:; jal f; {EXIT}; f:; {PUSH_RA}; jal g; {POP_RA}; ret; g:; li s11, 2; jr ra",
        ("not-restored", "s11", "g", "jr ra"),
    ),
    "sp": (
        f"main:; jal f; {EXIT}; f:; {PUSH_RA}; jal g; {POP_RA}; ret; g:; addi sp, sp, -8; jr ra",
        ("not-restored", "sp", "g", "jr ra"),
    ),
    "sp too high": (
        f"main:; jal f; {EXIT}; f:; addi sp, sp, -4; addi sp, sp, 8; ret",
        ("not-restored", "sp", "f", "ret"),
    ),
    "ra, and an endless loop": (
        f"main:; call f; {EXIT}; f:; call g; nop; ret; g:; jr ra",
        ("not-restored", "ra", "f", "ret"),
    ),
    "ra in recursion": (
        f"main:; li a0, 3; jal f; {EXIT}; f:; beqz a0, 1f; addi a0, a0, -1; jal f; nop; 1:; ret",
        ("not-restored", "ra", "f", "ret"),
    ),
    "ra in main": ("main:; jal f; li a0, 0; ret; f:; jr ra", ("not-restored", "ra", "main", "ret")),
    "temporary that happens to survive": (
        f"main:; li t4, 2; 1: jal f; addi t4, t4, -1; bnez t4, 1b; {EXIT}; f:; ret",
        ("clobbered", "t4", "main", "addi t4, t4, -1"),
    ),
    "argument register": (
        f"main:; li a2, 2; jal f; mv a0, a2; {PRINT}; {EXIT}; f:; li a2, 0; ret",
        ("clobbered", "a2", "main", "mv a0, a2"),
    ),
    "a1 that is no result": (
        f"main:; li a1, 2; jal f; add a0, a0, a1; {EXIT}; f:; li a0, 0; ret",
        ("clobbered", "a1", "main", "add a0, a0, a1"),
    ),
    "temporary that is stored": (
        f"{DATA}; main:; li t0, 2; jal f; la t1, first; sw t0, 0(t1); {EXIT}; f:; ret",
        ("clobbered", "t0", "main", "sw t0, 0(t1)"),
    ),
    "accumulator": (
        f"main:; li t0, 3; 1:; add s2, s2, t0; addi t0, t0, -1; bnez t0, 1b; {EXIT}",
        ("unset", "s2", "main", "add s2, s2, t0"),
    ),
    "branch": (f"main:; beqz t5, 1f; 1: {EXIT}", ("unset", "t5", "main", "beqz t5, 1f")),
    "address": ("main:; lw a0, 0(t2)", ("unset", "t2", "main", "lw a0, 0(t2)")),
    "ecall": (f"main:; {PRINT}; {EXIT}", ("unset", "a0", "main", "ecall")),
    "stack slot of an earlier call": (
        f"main:; jal f; jal g; {PRINT}; {EXIT}; f:; {PUSH_RA}; {POP_RA}; ret; "
        "g:; addi sp, sp, -16; lw a0, 12(sp); addi sp, sp, 16; ret",
        ("unset", "12(sp)", "g", "lw a0, 12(sp)"),
    ),
    "heap word": (
        f"main:; li a0, 8; li a7, 9; ecall; lw t0, 4(a0); addi t0, t0, 1; {EXIT}",
        ("unset", "4(a0)", "main", "lw t0, 4(a0)"),
    ),
    "index into the next array": (
        f"{DATA}; main:; la t0, first; li t1, 4; slli t1, t1, 2; add t1, t1, t0; lw a0, 0(t1)",
        ("out-of-bounds", "first", "main", "lw a0, 0(t1)"),
    ),
    "before the start": (
        f"{DATA}; main:; la t0, second; lw a0, -4(t0)",
        ("out-of-bounds", "second", "main", "lw a0, -4(t0)"),
    ),
    "constant offset": (
        f"{DATA}; main:; lw a0, first+12",
        ("out-of-bounds", "first", "main", "lw a0, first+12"),
    ),
    "pointer kept on the stack": (
        f"{DATA}; main:; la a0, second; jal f; {EXIT}; "
        "f:; addi sp, sp, -4; sw a0, 0(sp); lw t0, 0(sp); sb zero, 12(t0); addi sp, sp, 4; ret",
        ("out-of-bounds", "second", "f", "sb zero, 12(t0)"),
    ),
    "pointer in data": (
        f"{DATA}; .data; rows: .word first, second; .text; main:; lw t0, rows; lw a0, 12(t0)",
        ("out-of-bounds", "first", "main", "lw a0, 12(t0)"),
    ),
    "word from a byte": (
        ".data; flag: .byte 0; other: .byte 1, 2, 3; .text; main:; lw a0, flag",
        ("out-of-bounds", "flag", "main", "lw a0, flag"),
    ),
    "padding": (
        ".data; b: .byte 1, 2; .align 2; w: .word 0; .text; main:; la t0, b; lb a0, 2(t0)",
        ("out-of-bounds", "b", "main", "lb a0, 2(t0)"),
    ),
    "string without its zero": (
        '.data; s: .ascii "ab"; t: .asciz "c"; .text; main:; la a0, s; li a7, 4; ecall',
        ("out-of-bounds", "s", "main", "ecall"),
    ),
    "input longer than its buffer": (
        ".data; s: .space 4; t: .space 40; .text; main:; la a0, s; li a1, 40; li a7, 8; ecall",
        ("out-of-bounds", "s", "main", "ecall"),
    ),
    "heap block into the next": (
        "main:; li a0, 8; li a7, 9; ecall; mv s0, a0; li a0, 8; ecall; mv s1, a0; sw zero, 8(s0)",
        ("out-of-bounds", "heap", "main", "sw zero, 8(s0)"),
    ),
    "above the frame": (
        f"main:; jal f; {EXIT}; f:; addi sp, sp, -8; sw ra, 8(sp); addi sp, sp, 8; ret",
        ("out-of-bounds", "sp", "f", "sw ra, 8(sp)"),
    ),
    "load above the frame": (
        f"main:; jal f; {EXIT}; f:; addi sp, sp, -8; lw a0, 8(sp); addi sp, sp, 8; ret",
        ("out-of-bounds", "sp", "f", "lw a0, 8(sp)"),
    ),
    "below sp": (
        f"main:; jal f; {EXIT}; f:; sw ra, -4(sp); addi sp, sp, -4; "
        "lw ra, (sp); addi sp, sp, 4; ret",
        ("out-of-bounds", "sp", "f", "sw ra, -4(sp)"),
    ),
    "frame that has gone": (
        f"main:; jal f; sw zero, 0(a0); {EXIT}; "
        "f:; addi sp, sp, -8; mv a0, sp; addi sp, sp, 8; ret",
        ("out-of-bounds", "sp", "main", "sw zero, 0(a0)"),
    ),
    "stream": (
        ".data; .balign 128; v: .space 128; w: .space 128; .text; "
        "main:; li t0, 65; hv.length zero, t0; la a0, v; hv.fill.h a0, zero",
        ("out-of-bounds", "v", "main", "hv.fill.h a0, zero"),
    ),
    "misaligned": (
        f"{DATA}; main:; la t0, second; sh zero, 3(t0)",
        ("misaligned", "second", "main", "sh zero, 3(t0)"),
    ),
    "no ret at the end": (
        f"main:; jal f; {EXIT}; f:; li a0, 1",
        ("missing-ret", "f", "f", "li a0, 1"),
    ),
    "no ret before the next function": (
        f"main:; jal f; jal g; {EXIT}; f:; li a0, 1; g:; li a0, 2; ret",
        ("falls-through", "g", "f", "li a0, 1"),
    ),
    "no exit before a function": (
        f"main:; li a0, 0; jal f; li a0, 1; f:; beqz a0, 1f; {EXIT}; 1: ret",
        ("falls-through", "f", "main", "li a0, 1"),
    ),
    "main": (
        f"f:; li a0, 1; ret; main:; jal f; {EXIT}",
        ("main-never-runs", "main", "main", "jal f"),
    ),
}

CORRECT = {
    "prologue": f"main:; jal f; {EXIT}; f:; {PUSH_RA}; sw s0, 0(sp); sw t3, 4(sp); mv t0, s1; "
    f"li s0, 1; li s1, 2; mv s1, t0; lw s0, 0(sp); {POP_RA}; ret",
    "temporary saved by the caller": "main:; li t0, 1; addi sp, sp, -4; sw t0, 0(sp); jal f; "
    f"lw t0, 0(sp); addi a0, t0, 1; {EXIT}; f:; ret",
    "two results": f"main:; jal f; add a0, a0, a1; {EXIT}; f:; li a0, 1; li a1, 2; ret",
    "tail call": f"main:; jal f; jal g; {EXIT}; f:; j g; g:; ret",
    "zeroing": f"main:; xor t0, t0, t0; sub t1, t1, t1; andi t2, t2, 0; or a0, t0, t1; "
    f"add a0, a0, t2; {PRINT}",
    "end pointer": f"{DATA}; main:; la t0, first; addi t1, t0, 12; 1: lw a0, -4(t1); "
    "addi t1, t1, -4; bne t0, t1, 1b; la t0, first+12; lw a0, -4(t0)",
    "end label": ".data; a: .word 1; past:; b: .word 2; .text; main:; la t0, past; lw a0, -4(t0)",
    "group of labels": ".data; grid:; r0: .word 1; r1: .word 2; .text; la t0, grid; lw a0, 4(t0)",
    "distance between arrays": f"{DATA}; main:; la t0, first; la t1, second; sub t1, t1, t0; "
    "addi t0, t0, 4; add t0, t0, t1; lw a0, 0(t0)",
    "padding is copied": "main:; addi sp, sp, -8; sb zero, 0(sp); lw t0, 0(sp); sw t0, 4(sp); "
    f"lbu a0, 4(sp); {PRINT}",
    "last word of a string": '.data; s: .asciz "ab"; .text; main:; la t0, s; lw a0, 0(t0)',
    "argument on the stack": f"main:; addi sp, sp, -4; sw zero, 0(sp); jal f; {PRINT}; {EXIT}; "
    "f:; lw a0, 0(sp); ret",
    "caller's array": f"main:; addi sp, sp, -8; mv a0, sp; jal f; lw a0, 4(sp); {PRINT}; {EXIT}; "
    "f:; sw zero, 4(a0); ret",
    "own stack": ".bss; .space 64; limit:; n: .space 4; .text; _start:; la sp, limit; jal f; "
    f"lw a0, n; {PRINT}; {EXIT}; f:; {PUSH_RA}; {POP_RA}; ret",
    "jal as a jump": f"main:; jal f; {EXIT}; f:; {PUSH_RA}; jal on; on:; {POP_RA}; ret",
    "jal to the end": "main:; jal done; nop; done:",
    "jal over a function": f"main:; jal f; jal end; f:; li a0, 1; ret; end:; {PRINT}",
    "jal over a branch": "li a0, 1; beqz a0, else; li a0, 2; jal end; else:; li a0, 3; "
    f"end:; {PRINT}",
    "jal round a loop": "li a0, 4; loop:; beqz a0, done; addi a0, a0, -1; jal loop; "
    f"done:; {PRINT}",
    "jal round a loop in a function": f"main:; jal f; {EXIT}; f:; {PUSH_RA}; li a0, 4; "
    f"loop:; beqz a0, done; addi a0, a0, -1; jal loop; done:; {POP_RA}; ret",
    "call spelt out": f"main:; la ra, back; j f; back:; {EXIT}; f:; ret",
    "argc": f"main:; bnez a0, 1f; 1: {EXIT}",
    "argc and argv, kept": f"main:; mv s0, a0; mv s1, a1; beqz s0, 1f; lw a0, 0(s1); 1: {EXIT}",
    "argc, computed with": f"main:; addi t0, a0, -2; bnez t0, 1f; lw a0, 4(a1); 1: {EXIT}",
    "argc in a function": "main:; jal f; li a0, 10; ecall; "
    "f:; li t0, 5; bne a0, t0, 1f; lw a1, 4(a1); 1: ret",
    "block that grows": f"main:; li a0, 4; {SBRK}; mv s0, a0; li a0, 4; {SBRK}; sw zero, 4(s0); "
    f"li a0, 0; {EXIT}",
    "main that returns": ".globl main; main:; li s0, 1; li a0, 0; ret",
    "coroutines": ".data; one: .space 12; two: .space 12; .space 256; top:; .text; "
    "main:; la a1, two; la t0, task; sw t0, 0(a1); la t0, top; sw t0, 4(a1); li s0, 3; "
    f"1: la a0, one; la a1, two; jal yield; addi s0, s0, -1; bnez s0, 1b; {EXIT}; "
    "task:; li s0, 9; la a0, two; la a1, one; jal yield; j task; "
    f"yield:; {PUSH_RA}; jal swap; {POP_RA}; ret; "
    "swap:; sw ra, 0(a0); sw sp, 4(a0); sw s0, 8(a0); "
    "lw ra, 0(a1); lw sp, 4(a1); lw s0, 8(a1); ret",
    "trap handler": "main:; la t0, handler; csrw mtvec, t0; li t1, 1; jal f; csrw mtvec, zero; "
    f"{EXIT}; f:; {PUSH_RA}; li t1, 1; ecall; addi t1, t1, 1; {POP_RA}; ret; "
    f"handler:; {PUSH_RA}; sw t1, 0(sp); sw t2, 4(sp); jal next; lw t1, 0(sp); lw t2, 4(sp); "
    f"{POP_RA}; mret; next:; csrr t2, mepc; addi t2, t2, 4; csrw mepc, t2; ret",
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_found_once(name):
    text, finding = MISTAKES[name]
    machine = machine_for(text)
    machine.run(2000)
    assert found(machine) == [finding]


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_passes(name):
    machine = machine_for(CORRECT[name])
    assert machine.run(2000).reason == "exit"
    assert found(machine) == []


def test_the_heap_of_venus():
    def heap(operation):
        return f"li a6, {operation}; li a0, 0x3CC; ecall"

    machine = machine_for(
        f"main:; li a1, 4; {heap(1)}; mv s0, a0; sw zero, 0(s0); mv a1, s0; li a2, 10; {heap(3)}; "
        "lw t0, 0(a0); beqz t0, 1f; 1: sb zero, 9(a0); sb zero, 10(a0); lw t0, 0(s0)",
        dialect="venus",
    )
    machine.run()
    assert [finding.source for finding in machine.findings] == ["sb zero, 10(a0)", "lw t0, 0(s0)"]
    assert "which has 10 bytes" in machine.findings[0].message
    assert "freed" in machine.findings[1].message


NEW = "li a1, 4; li a6, 1; li a0, 0x3CC; ecall"
FREE_S0 = "mv a1, s0; jal free"


@pytest.mark.parametrize(
    ("steps", "kinds"),
    [
        (FREE_S0, ["double-free"]),
        (f"{NEW}; {FREE_S0}", ["double-free"]),  # the new block has the same address
        (f"{NEW}; mv s0, a0; {FREE_S0}", []),
        ("li a1, 0; jal free; li a1, 0; jal free", []),
    ],
)
def test_freeing_a_block_twice(steps, kinds):
    machine = machine_for(
        f"main:; {NEW}; mv s0, a0; {FREE_S0}; {steps}; li a0, 10; ecall; "
        "free:; li a6, 4; li a0, 0x3CC; ecall; ret"
    )
    assert machine.run().reason == "exit"
    assert [finding.kind for finding in machine.findings] == kinds
    for finding in machine.findings:
        assert "which has already been freed (called from line" in finding.message


SUM = "sum:; li t0, 0; 1: lw t1, 0(a0); add t0, t0, t1; addi a0, a0, 4; addi a1, a1, -1; "
SUM += "bgtz a1, 1b; mv a0, t0; ret; lazy:; mv a0, a1; ret; rude:; li s4, 0; ret; short:; nop"


def test_one_function_is_marked():
    machine = machine_for(f"{DATA}; {SUM}")
    array = machine.allocate([1, 2, 3])
    assert machine.call("sum", array, 3) == machine.call("sum", "first", 3) == 6
    assert machine.findings == []
    machine.call("sum", "first", 4)
    machine.call("lazy", 1)
    machine.call("rude")
    with pytest.raises(RvhdError):
        machine.call("short")
    assert [finding[:3] for finding in found(machine)] == [
        ("out-of-bounds", "first", "sum"),
        ("unset", "a1", "lazy"),
        ("not-restored", "s4", "rude"),
        ("missing-ret", "short", "short"),
    ]


def test_one_routine_overruns_two_arrays():
    machine = machine_for(f"{DATA}; {SUM}")
    machine.call("sum", "first", 5)
    machine.call("sum", machine.allocate([1, 2, 3]), 4)
    assert [finding.kind for finding in machine.findings] == ["out-of-bounds"] * 2


@pytest.mark.slow
def test_a_users_instruction_is_checked():
    mine = Extension("Xmine")

    @mine.instruction("lwx rd, rs1, rs2")
    def lwx(x):
        """Load an indexed word."""
        x.rd = x.load(x.rs1 + (x.rs2 << 2), 32)

    text = f"{DATA}; main:; la t0, first; li t1, 3; lwx a0, t0, t1; lwx a0, t0, t2"
    machine = machine_for(text, load_isa(mine))
    machine.run()
    assert [finding[:2] for finding in found(machine)] == [
        ("out-of-bounds", "first"),
        ("unset", "t2"),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "matvec.s",
        "matvec_int8.s",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("ngrams.s", "onlinehd.s", "onlinehd_scalar.s")
        ),
    ],
)
def test_a_kernel_passes_at_the_same_cost(name):
    program = assemble(KERNELS / name)
    plain, checking = (
        Machine(program, check=check, host=Host(stdout=io.BytesIO())) for check in (False, True)
    )
    assert plain.run() == checking.run()
    assert checking.findings == []
    assert plain.report().to_json() == checking.report().to_json()


def test_findings_change_no_figure():
    text = MISTAKES["sp"][0].replace("main:", "main:; add t0, t0, t1; sw t0, -3(sp)")
    checking = machine_for(text, energy="sampled")
    plain = Machine(checking.program)
    assert plain.run(500) == checking.run(500)
    assert len(checking.findings) > 3
    assert plain.report().to_json() == checking.report().to_json()


@pytest.mark.slow
def test_interrupts_caches_and_measuring_are_unchanged():
    text = (
        "_start:; la t0, tick; csrw mtvec, t0; li t0, 0x80; csrw mie, t0; li tp, 0; "
        "csrsi mstatus, 8; "
        "1: jal work; li t0, 20; blt tp, t0, 1b; csrw mtvec, zero; csrw mie, zero; "
        f"lw a0, -4(sp); {EXIT}; work:; {PUSH_RA}; {POP_RA}; ret; "
        "tick:; addi sp, sp, -16; sw t0, 0(sp); sw t1, 4(sp); li t0, 0x200BFF8; lw t1, 0(t0); "
        "addi t1, t1, 97; li t0, 0x2004000; sw t1, 0(t0); sw zero, 4(t0); addi tp, tp, 1; "
        "lw t0, 0(sp); lw t1, 4(sp); addi sp, sp, 16; mret"
    )
    system = replace(load_system("cached"), devices=load_system("virt").devices)
    options = {"system": system, "measure": "work", "energy": "counts"}
    checking = machine_for(text, dialect="gnu", **options)
    plain = Machine(checking.program, **options)
    assert plain.run(100_000) == checking.run(100_000)
    assert found(checking) == [("out-of-bounds", "sp", "_start", "lw a0, -4(sp)")]
    assert plain.report().to_json() == checking.report().to_json()


def test_a_checking_machine_goes_with_its_last_reference():
    gc.disable()
    try:
        machine = machine_for(MISTAKES["sp"][0])
        machine.run(9)
        memory = weakref.ref(machine.memory)
        del machine
        assert memory() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("ending", "status"), [(EXIT, 1), ("lw a0, 0(zero)", 125), ("1: nop; j 1b", 124)]
)
def test_the_command(tmp_path, ending, status):
    source, report = tmp_path / "a.s", tmp_path / "a.json"
    source.write_text(f"main:; addi a0, t3, 1; {ending}\n".replace("; ", "\n"))
    words = [
        "run",
        "--check",
        "--dialect",
        "gnu",
        "--max-instructions",
        "99",
        "--json",
        str(report),
    ]
    result = CliRunner().invoke(main, [*words, str(source)], catch_exceptions=False)
    assert result.exit_code == status
    assert "a.s:2: in main: t3 is read before anything has set it" in result.stderr
    (finding,) = json.loads(report.read_text())["findings"]
    assert (finding["kind"], finding["line"], finding["subject"]) == ("unset", 2, "t3")


def test_code_without_a_label_is_the_main_program():
    machine = machine_for(f"sw zero, 0(sp); {EXIT}")
    machine.run()
    assert "past the end of the stack frame of the main program" in machine.findings[0].message
