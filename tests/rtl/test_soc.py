"""`rvhd rtl --soc`: what it refuses, and the chip's pins under Verilator."""

import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd import RvhdError, assemble_text, load_program
from rvhd.cli import main
from rvhd.learn import Model, load_samples
from rvhd.rtl_model import Soc
from rvhd.system import System, load_system

MODELS = Path(__file__).parents[1] / "learn/models"
#: 25 MHz over 921,600 baud is no whole number of cycles, as on a board.
BAUD = 921_600
BIT_CYCLES = 25e6 / BAUD
VIRT = load_system("virt")
ECHO = """
        .equ UART, 0x10000000
        li s0, UART
1:      lbu t0, 5(s0)
        andi t0, t0, 1
        beqz t0, 1b
        lbu a0, 0(s0)
        sb a0, 0(s0)
"""
#: It changes a variable of each kind, and sends them at a tick of the timer. Then it takes a byte,
#: and exits, tells the finisher, or reads where there is no memory.
COUNTERS = """
        .equ UART, 0x10000000
        .data
digit:  .byte '1'
        .bss
count:  .space 1
        .section .scratch0, "aw", @nobits
copy:   .space 256
        .text
        .macro bump variable, zero
        la t0, \\variable
        lbu t1, 0(t0)
        addi t1, t1, 1
        sb t1, 0(t0)
        addi t1, t1, \\zero
        sb t1, 0(s0)
        .endm
        .globl _start
_start: li s0, UART
        li t0, 0x83                     # a divisor changes nothing
        sb t0, 3(s0)
        sb t0, 0(s0)
        sb zero, 3(s0)
        addi s1, s1, 'a'
        sw s1, -64(sp)
        la t0, copy
        addi t0, t0, 128
        li t1, 8
        hv.length zero, t1
        hv.fill.h t0, s1
        la t0, tick
        csrw mtvec, t0
        li t0, 0x02004000
        li t1, 3000
        sw t1, 0(t0)
        li t0, 0x80
        csrs mie, t0
        csrsi mstatus, 8
1:      wfi
        j 1b
tick:   csrw mtvec, zero
        bump digit, 0
        bump count, '0'
        bump copy, '4'
        bump letter, 0
        lw t0, -64(sp)
        sb t0, 0(s0)
        lbu t0, copy + 142
        sb t0, 0(s0)
        li t0, '\\n'
        sb t0, 0(s0)
2:      lbu t0, 5(s0)
        andi t0, t0, 1
        beqz t0, 2b
        lbu a0, 0(s0)
        sb a0, 0(s0)
        li t0, 'x'
        beq a0, t0, 3f
        li t0, 'f'
        beq a0, t0, 4f
        li t0, 0x80100000
        lw t0, 0(t0)
3:      li a7, 93
        ecall
4:      li t0, 0x00100000
        li t1, 0x5555
        sw t1, 0(t0)
        sb a0, 0(s0)
5:      j 5b
letter: .byte 'A'
"""


def send(text):
    return f"send {text.encode().hex()}"


def chip_of(folder, tool, *arguments):
    """A function that runs commands of soc_pins.cpp from power-up, and gives the lines heard."""
    command = ["rtl", "--soc", *arguments, "--baud", BAUD, "-o", folder / "soc.v"]
    written = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
    assert written.exit_code == 0, written.output
    build = "--cc --exe --build --Mdir ."
    sources = ["soc.v", Path(__file__).with_name("soc_pins.cpp")]
    flags = ["--top-module", "rvhd_soc", "-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O0"]
    subprocess.run([tool("verilator"), *build.split(), *flags, *sources], cwd=folder, check=True)

    def drive(*commands, rate=1.0):
        program = [folder / "Vrvhd_soc", str(BIT_CYCLES / rate)]
        run = subprocess.run(program, input="\n".join(commands), capture_output=True, text=True)
        assert run.returncode == 0, run.stdout
        return run.stdout.splitlines()

    return drive


@pytest.fixture(scope="module")
def rows():
    """Lines in the model's order of columns, and what it predicts for them."""
    model = Model.load(MODELS / "hadamard-4.rvhd")
    cells = [line.split(",") for line in (MODELS / "probe.csv").read_text().splitlines()[1:31]]
    labels = model.predict(load_samples(MODELS / "probe.csv", model.schema).x[:30]).labels.tolist()
    assert len({*labels}) > 1
    return [f"{east},{north},{soil}\r\n" for soil, north, east in cells], labels


@pytest.mark.slow
def test_rows_go_in_and_labels_come_out_pin_by_pin(tmp_path, tool, rows):
    drive, (lines, labels) = chip_of(tmp_path, tool, MODELS / "hadamard-4.rvhd"), rows
    all_rows, one_row = [send("".join(lines)), "lines 30"], [send(lines[0]), "lines 1"]
    assert drive(*all_rows, "status") == [*labels, "[stopped 0, trapped 0]"]
    for rate in (0.98, 1.02):
        assert drive(*one_row, rate=rate) == labels[:1]

    while_reading = [send("1.5,3"), "reset"]
    while_computing = [send(lines[1]), "quiet 6000", "reset"]
    heard = drive(*one_row, *while_reading, *one_row, *while_computing, *all_rows)
    assert heard == [labels[0], labels[0], *labels]

    garbled = [send("0."), "garble", send("5,3,sand\n")]
    heard = drive(send("1,x,sand\n"), *garbled, "lines 2", *one_row)
    errors = ["error: not a number in column 2", "error: bytes were lost in column 1"]
    assert heard == [*errors, labels[0]]

    # Answers that are longer than their lines fill the buffer, and each loss is reported.
    heard = drive(
        send("1234567890123456789\n" * 220), "quiet 50000", send("\n"), "quiet 50000", *one_row
    )
    assert {*heard[:-1]} == {
        "error: a row has 3 or 4 columns, not 1",
        "error: bytes were lost in column 1",
    }
    assert heard.index("error: bytes were lost in column 1") >= 2048 // 20
    assert heard[-1] == labels[0]


@pytest.mark.slow
def test_a_program_starts_afresh_after_every_reset(tmp_path, tool):
    (tmp_path / "counters.s").write_text(COUNTERS)
    drive = chip_of(tmp_path, tool, tmp_path / "counters.s", "--system", "virt", "--lanes", 64)
    commands = [c for end in "xf!" for c in ("lines 1", send(end), "quiet 2000", "status", "reset")]
    assert drive(*commands) == [
        *("215Baa", "x[stopped 1, trapped 0]"),
        *("215Baa", "f[stopped 1, trapped 0]"),
        *("215Baa", "![stopped 1, trapped 1]"),
    ]


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("li a7, 1\necall", {}, "makes host call 1 at 0x00010004, but a chip has no host"),
        (f"{ECHO}li a7, 11\necall", {}, "makes host call 11 at 0x0001001c"),
        (f"{ECHO}.data\ntohost: .dword 0", {}, "calls the host through tohost"),
        ("lw a0, 0(zero)", {}, "fails in the simulator"),
        (f"{ECHO}.bss\n.space 2 << 20", {"base": VIRT}, "needs 2.* give --memory if yours does"),
        (f"{ECHO}.bss\n.space 40000", {"memory_bytes": 32 << 10}, "but --memory is 32 KiB"),
        (ECHO, {"core": "single"}, "only with the pipeline core"),
        (ECHO, {"wait_states": 1}, "neither wait states"),
        (ECHO, {"clock_mhz": 1.0}, "leaves 8.7 cycles for a bit"),
        (ECHO, {"clock_mhz": 1.9}, r"would be 3.1% off"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_refusals(source, changes, message):
    system = load_system(changes.pop("base", None), **changes)
    with pytest.raises(RvhdError, match=message):
        Soc.of(assemble_text(source, origin=system.ram_start), system)


def test_spare_memory_goes_to_the_heap_and_the_stack():
    program = assemble_text(ECHO)
    sizes = [
        [len(region.contents) >> 10 for region in Soc.of(program, system).needs.regions]
        for system in (System(), System(memory_bytes=64 << 10))
    ]
    assert sizes == [[4, 12], [28, 36]]


def test_the_stack_is_as_deep_as_the_trial_took_it():
    source = f"li t0, 40000\nsub t0, sp, t0\nsw t0, 0(t0)\n{ECHO}"
    assert len(Soc.of(assemble_text(source)).needs.regions[1].contents) >= 40000 + 8192


@pytest.mark.slow
def test_c_may_exit_but_not_print_through_the_host(tmp_path, tool):
    tool("riscv64-unknown-elf-gcc")
    system, source = load_system("virt"), tmp_path / "main.c"
    waits = "while (!(((volatile char *)0x10000000)[5] & 1));"
    source.write_text("int main(void) { return 3; }")
    assert Soc.of(load_program(source, system=system), system).memory_bytes <= 28 << 10
    source.write_text(f'#include <stdio.h>\nint main(void) {{ {waits} puts("late"); }}')
    with pytest.raises(RvhdError, match="has the C library's stdout"):
        Soc.of(load_program(source, system=system), system)
