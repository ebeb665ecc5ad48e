"""A program that executes what the machine lacks is told so, whatever its trap handler does."""

import pytest

from rvhd.isa import Extension, load_isa
from rvhd.isa.stamps import STAMP_SECTION, stamp

START = ".globl _start\n_start: la t0, handler\ncsrw mtvec, t0\n{}\nli a0, 0\nj leave\nhandler:\n"
LEAVE = "\nleave: csrw mtvec, zero\nli a7, 93\necall\n"
SKIP = "csrr t0, mepc\naddi t0, t0, 4\ncsrw mepc, t0\nmret"


def test_picolibcs_register_dump_is_followed_by_the_cause(build, semihosted, run):
    source = 'int main(void) { __asm__("clmul a0, a0, a0"); }\n'
    ran = run(semihosted("\n", build(source, "-march=rv32im_zbc", "-c", suffix=".c")))
    assert ran.status == 1 and "built for Zbc, which rvhd lacks" in ran.message
    assert "<main" in ran.message


@pytest.mark.parametrize(
    ("instruction", "name"),
    [("clmul a0, a0, a0", "Zbc"), ("fadd.s f0, f0, f0", "F"), ("frflags a0", "F")],
)
@pytest.mark.parametrize(("handler", "status"), [("li a0, 3", 3), ("j handler", 125), ("", 125)])
def test_the_extension_is_named(build, run, instruction, name, handler, status):
    start = START if handler else START.replace("csrw", "#")
    ran = run(build(start.format(instruction) + handler + LEAVE, "-march=rv32imaf_zbc"))
    assert ran.status == status and f"built for {name}, which" in ran.message


def test_floating_point_on_a_path_not_taken_refuses_nothing(build, run):
    source = f".globl _start\n_start: li a0, 4\nbnez a0, leave\nfadd.s f0, f0, f0{LEAVE}"
    assert run(build(source, "-march=rv32imf", "-mabi=ilp32f")).status == 4


def test_a_forgotten_extension_is_named(build, run):
    extension = Extension("Xmine")
    extension.instruction("twirl")(lambda x: None)
    twirl = load_isa(extension)["twirl"]
    source = START.format(f".word {twirl.match}") + "li a0, 1" + LEAVE
    assert "--ext" in run(build(source)).message
    stamped = f'{source}.section {STAMP_SECTION}\n.asciz "{stamp(twirl)}"\n'
    assert "it is twirl, so load" in run(build(stamped)).message


@pytest.mark.parametrize(
    ("instruction", "handler", "status"),
    [
        ("nop", "j handler", 0),
        ("clmul a0, a0, a0", SKIP, 0),
        ("clmul a0, a0, a0", "li a0, 0", 0),
        ("clmul a0, a0, a0\nli a0, 9\nj leave", SKIP, 9),
        (".word 0", "csrr a0, mcause", 2),
    ],
)
def test_a_trap_on_purpose_gets_no_message(build, run, instruction, handler, status):
    ran = run(build(START.format(instruction) + handler + LEAVE, "-march=rv32ima_zbc"))
    assert (ran.status, ran.message) == (status, "")
