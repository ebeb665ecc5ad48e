import os
import subprocess
from dataclasses import replace
from io import BytesIO

import pytest
from device_programs import NAMES, SHOUT, on_virt

from rvhd.assembler import assemble_text, elf_bytes
from rvhd.costs.summary import summarise
from rvhd.errors import RvhdError
from rvhd.simulator import Host, Machine
from rvhd.system import load_system

HELLO = """
        li s0, 0x10000000; la s1, text
next:   lbu t0, 0(s1); beqz t0, done
        sb t0, 0(s0); addi s1, s1, 1; j next
done:   j done
        .data
text:   .string "hello"
"""

#: Prints what the registers hold after reset and after writes, and the causes of two interrupts.
PROBE = """
        .macro show register
        srli t0, \\register, 4; andi t0, t0, 15; addi t0, t0, 'a'; sb t0, 0(s0)
        andi t0, \\register, 15; addi t0, t0, 'a'; sb t0, 0(s0)
        .endm
        li s0, UART
        lbu a1, 6(s0)  # first: unlike QEMU's, our carrier drops once input has ended
        lbu a0, 5(s0); show a0; show a1
        .irp n, 1, 2, 3, 4, 7; lbu a0, \\n(s0); show a0; .endr
        li a0, 0xf1; sb a0, 1(s0); sb a0, 2(s0); sb a0, 7(s0); li a0, 0xe3; sb a0, 4(s0)
        .irp n, 1, 2, 4, 7; lbu a0, \\n(s0); show a0; .endr
        li a0, 0x83; sb a0, 3(s0); li a0, 5; sb a0, 0(s0); lbu a1, 0(s0); lbu a2, 3(s0)
        li a0, 3; sb a0, 3(s0); show a1; show a2
        li a0, 'w'; sw a0, 0(s0)
        csrr a0, mip; show a0
        li s1, MSIP; li a0, -1; sw a0, 0(s1); lw a0, 0(s1); show a0
        la a0, table + 1; csrw mtvec, a0; li a0, 0x88; csrw mie, a0; csrsi mstatus, 8
1:      wfi; j 1b
        .balign 64
table:  .rept 3; j .; .endr
        j software
        .rept 3; j .; .endr
        csrr a0, mcause; show a0; li a0, 9; finish a0
software:
        csrr a0, mcause; show a0; csrr a0, mstatus; show a0; sw zero, 0(s1); mret
"""


def foreign(source, origin=0x80000000, **options):
    output = BytesIO()
    program = assemble_text(NAMES + source, origin=origin, dialect="gnu")
    machine = Machine(replace(program, foreign=True), host=Host(BytesIO(), output), **options)
    machine.output = output
    return machine


@pytest.mark.parametrize(
    ("source", "stdin"), [(PROBE, b""), (SHOUT.replace("sb t0, 2(s0)", ""), b"abc.")]
)
def test_against_qemu(source, stdin, tool, tmp_path):
    machine = on_virt(source, stdin)
    (tmp_path / "a.elf").write_bytes(elf_bytes(machine.program))
    options = "-M virt -bios none -display none -monitor none -serial stdio -kernel a.elf"
    command = [tool("qemu-system-riscv32"), *options.split()]
    qemu = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, timeout=120)
    assert machine.run(100_000).exit_code == qemu.returncode
    assert machine.output.getvalue() == qemu.stdout != b""


def test_a_store_waits_for_the_character_before_it():
    machine = on_virt(HELLO)
    assert machine.run().exit_code == 0 and machine.output.getvalue() == b"hello"
    report = machine.report()
    assert report.cycles == machine.cycles > 4 * 160
    assert report.device_cycles["device"] == 4 * (160 - 7)


def test_printing_does_not_wait_for_input_that_never_comes():
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as keyboard:
        output = BytesIO()
        machine = Machine(on_virt(SHOUT).program, system="virt", host=Host(stdin, output))
        assert machine.run(10_000).reason == "limit"
        keyboard.write(b"ok.")
        assert machine.run().exit_code == 0 and output.getvalue() == b"OK!!"


def test_virt_is_chosen_for_a_program_in_its_memory_and_prices_what_is_used():
    machine = foreign(HELLO)
    machine.run()
    description = machine.report().description
    assert machine.output.getvalue() == b"hello"
    assert (description["system"], description["devices"]) == ("virt", {"uart": 0x10000000})
    plain = foreign("li a0, 0x10000000; wfi; li a7, 10; ecall")
    assert plain.run().exit_code == 0
    assert plain.report().description["devices"] == {} and not plain.report().description["system"]


def test_a_device_is_reached_through_a_pointer_that_the_code_does_not_show():
    machine = foreign("lw t0, 1f; li t1, 'x'; sb t1, 0(t0); j .; .data; 1: .word UART")
    machine.run()
    assert machine.output.getvalue() == b"x"


def test_a_program_for_spike_sees_no_interrupts_unless_it_names_the_timer():
    source = "li t0, -1; csrw mie, t0; csrr a0, mie; {}; j .; .data; tohost: .dword 0"
    for use, mie in (("wfi", 0), ("li t0, MTIMECMP", 0x888)):
        machine = foreign(source.format(use))
        machine.run()
        assert machine.registers["a0"] == mie


@pytest.mark.parametrize("is_foreign", [False, True])
@pytest.mark.parametrize(
    ("access", "words"),
    [
        ("li t0, UART; sb t0, 0(t0)", "0x10000000, which is the UART.*--system virt"),
        ("li t0, UART; lbu t0, 5(t0)", "0x10000005, which is the UART.*--system virt"),
        ("li t0, MTIME; lw t0, 0(t0)", "0x0200bff8, which is the machine timer.*--system virt"),
        ("li a0, 1; finish a0", "0x00100000, which is the test finisher.*--system virt"),
        ("li t0, 0xffff0008; lw t0, 0(t0)", "0xffff0008, which is the memory-mapped console"),
    ],
)
def test_a_missing_device_is_named_even_with_a_trap_handler(access, words, is_foreign):
    program = assemble_text(f"{NAMES} la t0, 1f; csrw mtvec, t0; {access}; 1: j .", dialect="gnu")
    with pytest.raises(RvhdError, match=words):
        Machine(replace(program, foreign=is_foreign)).call("_start")


def test_named_addresses_do_not_make_bare_metal_source_a_ripes_program():
    source = ".equ UART, 0x10000000\n.equ FINISHER, 0x100000"
    source += "\nli t0, UART\nsw t0, 0(t0)\nli t0, FINISHER\nli t1, 0x5555\nsw t1, 0(t0)"
    assert "--system virt" in Machine(assemble_text(source)).run().message


def test_source_that_drives_the_uart_gets_no_course_memory_there():
    assert "--system virt" in Machine(assemble_text(HELLO)).run().message
    exercise = "li s0, 0x10000000; li t0, 7; sb t0, 0(s0); lw a0, 0(s0); li a7, 93; ecall"
    assert Machine(assemble_text(exercise)).run().exit_code == 7


@pytest.mark.parametrize("store", ["sb", "sw"])
@pytest.mark.parametrize("ending", ["j done", "li a7, 10; ecall"])
def test_a_loop_that_prints_is_never_taken_for_an_exercise(store, ending):
    source = HELLO.replace("sb t0", f"{store} t0").replace("j done", ending)
    assert "--system virt" in Machine(assemble_text(source)).run().message
    running_sum = source.replace(f"{store} t0", "add t1, t1, t0; sw t1")
    assert Machine(assemble_text(running_sum)).run().exit_code == 0


def test_a_system_that_names_no_devices_leaves_them_to_the_program(tmp_path):
    machine = foreign(HELLO, system="flash")
    machine.run()
    description = machine.report().description
    assert machine.output.getvalue() == b"hello"
    assert (description["system"], description["devices"]) == ("flash", {"uart": 0x10000000})
    (tmp_path / "bare.toml").write_text("format = 1\n[devices]")
    assert "lacks it" in foreign(HELLO, system=tmp_path / "bare.toml").run().message


def test_code_at_the_address_of_the_uart_does_not_swallow_output():
    assert "link it at 0x80000000" in foreign(HELLO, origin=0x10000000).run().message
    polling = "li s0, UART; 1: lbu t0, 5(s0); andi t0, t0, 0; beqz t0, 1b"
    assert "polls 0x10000005" in foreign(polling, origin=0x10000000).run(10**7).message


@pytest.mark.parametrize("address", [0x100000, 0x2000000, 0x10000000, 0xFFFF0000])
@pytest.mark.parametrize("step", [4, -4])
def test_memory_that_grows_over_such_an_address_is_still_memory(address, step):
    start, stop = address - 16 * step, address + 16 * step
    source = f"li t0, {start}; li t1, {stop}; 1: sw t1, 0(t0); addi t0, t0, {step}; bne t0, t1, 1b"
    machine = foreign(source, origin=0x10000)
    assert machine.run().exit_code == 0 and machine.read(address, "uint32")[0] == stop


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("li t0, MTIME; lb t0, 0(t0)", "the machine timer takes whole words only"),
        ("li t0, MTIMECMP; sw t0, 8(t0)", "store to 0x02004008: the machine timer has no register"),
        ("li t0, UART; lw t0, 20(t0)", "the UART has no register there"),
        ("li t0, MSIP; lr.w t0, (t0)", "only plain"),
        ("li t0, MSIP; amoor.w t0, t0, (t0)", "only plain"),
        ("li t0, UART; lh t0, 5(t0)", "aligned"),
        ("li t0, UART; li t1, 16; sb t1, 4(t0)", "loopback"),
        ("li t0, FINISHER; li t1, 0x7777; sw t1, 0(t0)", "but not 0x7777"),
        ("li t0, 0xc000028; sw t0, 0(t0)", "(PLIC) of QEMU's virt board"),
        ("li t0, 0x40000000; sw t0, 0(t0)", "outside the program's memory"),
        ("li t0, UART; li t1, 32; hv.length zero, t1; hv.dot.b a0, t0, t0", "only plain"),
    ],
)
def test_what_is_not_modelled_is_a_fault(source, words):
    outcome = on_virt(source).run()
    assert outcome.reason == "fault" and words in outcome.message


def test_a_system_file_places_devices(tmp_path):
    (tmp_path / "board.toml").write_text("format = 1\ndevices = { uart = 0x40001000 }")
    machine = on_virt(HELLO.replace("0x10000000", "0x40001000"), system=tmp_path / "board.toml")
    machine.run()
    assert machine.output.getvalue() == b"hello"


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("gpio = 4096", "unknown entry devices.gpio"),
        ("timer = 0x1000", "multiple of 0x10000"),
        ("timer = 0x10000, uart = 0x11000", "overlaps"),
        ("uart = 0x7fff0000", "the stack"),
        ("uart = 'here'", "whole number"),
    ],
)
def test_bad_devices_are_refused(entries, words, tmp_path):
    (tmp_path / "board.toml").write_text(f"format = 1\ndevices = {{ {entries} }}")
    with pytest.raises(RvhdError, match=words):
        load_system(tmp_path / "board.toml")


@pytest.mark.parametrize(
    ("source", "stray"),
    [
        ("li t0, 0x10013000; sb t0, 1(t0); li t1, 'h'; sb t1, 0(t0)", 0x10013000),
        ("li t0, 0x20000; li t1, 1; sw t1, 8(t0)", 0x20008),
        ("li sp, 0x130000; sw sp, -4(sp)", None),
        ("li t0, 0x20000; sw t0, 0(t0); sw t0, 1024(t0)", None),
        ("la t0, 1f; sw t0, 64(t0); .data; 1: .word 0; .text", None),
    ],
)
def test_a_store_to_an_unknown_device_is_reported(source, stray):
    machine = foreign(f"{source}; j .", origin=0x110000)
    assert machine.run().exit_code == 0
    report = machine.report()
    assert report.description["stray_store"] == stray
    assert ("no device there" in summarise(report)) == bool(stray)
