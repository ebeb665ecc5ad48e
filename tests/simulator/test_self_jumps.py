"""A jump to itself halts only if it is always taken. Anything else that is stuck is named."""

import pytest

from rvhd.assembler import assemble_text
from rvhd.isa import load_isa
from rvhd.rtl_model import cosimulate
from rvhd.simulator import Machine

START = "li t0, 5; li t1, 5\n"
HALTS = [
    *("j .", "jal ra, .", "beq zero, zero, .", "beq t0, t0, .", "bge t0, t0, ."),
    *("bgeu t0, t0, .", "bgeu t0, zero, .", "bleu zero, t0, .", "beqz zero, ."),
]
#: With how many instructions run. An indirect jump is stopped before it does.
STUCK = {
    "bnez t0, .": 3,
    "beq t0, t1, .": 3,
    "bge t0, zero, .": 3,
    "bgeu zero, s0, .": 3,
    "bltu zero, t0, .": 3,
    "la t2, 1f; 1: jr t2": 4,
    "la t2, 1f; 1: jalr ra, 0(t2)": 4,
    "jal 1f; ret; 1: ret": 4,
    "jal 1f; 1: ret": 3,
    "la ra, 1f; fence.i; csrr t2, mscratch; 1: ret": 6,
    "la t2, 2f; csrw mtvec, t2; bnez t0, .; 2: ebreak": 6,
}
GOES_ON = ["beqz t0, .", "bne t0, t0, .", "la t2, 1f; 1: jalr t2, 0(t2)"]
EXTENSION = '''
from rvhd.isa import Extension

loops = Extension("loops")
left = loops.state("left", 3)

@loops.instruction("count rs1, near")
def count(x):
    """Count a register down."""
    x.jump(x.pc + x.imm, when=x.rs1 != 1)
    x.rs1 = x.rs1 - 1

@loops.instruction("spin near")
def spin(x):
    """Count a private register round."""
    x.jump(x.pc + x.imm, when=x[left] != 1)
    x[left] = x[left] - 1

@loops.instruction("odd rs1, near")
def odd(x):
    """Branch if odd."""
    x.jump(x.pc + x.imm, when=x.rs1[0] == 1)

@loops.instruction("jnz rs1, rs2")
def jnz(x):
    """Jump to rs2 unless rs1 is zero."""
    x.jump(x.rs2, when=x.rs1 != 0)
'''


@pytest.fixture(params=["interpreter", "translator", "trace"])
def run(request, unsampled):
    def run(source, **options):
        program = assemble_text(f"{START}{source}\nli a0, 3; li a7, 93; ecall", "a.s", **options)
        is_traced = request.param == "trace"
        machine = Machine(program, engine="auto" if is_traced else request.param, **options)
        if is_traced:
            list(machine.trace(100_000))
        else:
            machine.run(100_000)
        return machine

    return run


@pytest.mark.parametrize("source", HALTS)
def test_a_jump_that_is_always_taken_halts(run, source):
    machine = run(source)
    assert (*machine.outcome[:2], machine.instructions) == ("exit", 0, 3)


@pytest.mark.parametrize("source", STUCK)
def test_any_other_is_an_endless_loop(run, source):
    machine = run(source)
    assert (*machine.outcome[:2], machine.instructions) == ("fault", 125, STUCK[source])
    assert machine.outcome.message.startswith("a.s:2: fault: endless loop")
    assert machine.report().instructions == machine.instructions


@pytest.mark.parametrize("source", GOES_ON)
def test_a_jump_that_gets_away_is_neither(run, source):
    assert run(source).outcome[:2] == ("exit", 3)


@pytest.fixture(scope="module")
def isa(tmp_path_factory):
    path = tmp_path_factory.mktemp("extension") / "loops.py"
    path.write_text(EXTENSION)
    return load_isa(path)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("count t0, .", 3),
        ("count zero, .", 125),
        ("spin .", 3),
        ("odd t0, .", 125),
        ("la t2, 1f; 1: jnz t0, t2", 125),
        ("la t2, 1f; 1: jnz zero, t2", 3),
    ],
)
def test_a_users_branch_may_loop_on_itself_while_it_changes_something(run, isa, source, status):
    assert run(source, isa=isa).outcome.exit_code == status


def test_the_hardware_agrees_up_to_the_loop():
    for source in ("bnez t0, .", "jal 1f; ret; 1: ret"):
        machine = Machine(assemble_text(START + source), core="single", lanes=32)
        comparison = cosimulate(machine, backend="amaranth")
        assert (comparison.matches, comparison.outcome.exit_code) == (True, 125)


def test_a_return_to_itself_is_named_wherever_it_stands(run):
    outcome = run("la ra, 1f; nop; 1: ret").outcome
    assert outcome.exit_code == 125 and "endless loop" in outcome.message


@pytest.mark.parametrize(
    ("instruction", "message"),
    [(".word 0x7b", "load its extension with --ext"), ("ecall", "leads to this ecall")],
)
def test_a_handler_that_always_traps_is_an_endless_loop(run, instruction, message):
    handler = f"1: addi sp, sp, -16; sw t0, 0(sp); {instruction}; mret"
    outcome = run(f"la t2, 1f; csrw mtvec, t2; ebreak; {handler}").outcome
    assert outcome.exit_code == 125 and message in outcome.message


def test_a_handler_may_go_on_without_mret(run):
    source = "la t2, 1f; csrw mtvec, t2; li t0, 1500; 1: beqz t0, 2f; addi t0, t0, -1; ebreak; 2:"
    assert run(f"{source} csrw mtvec, zero").outcome[:2] == ("exit", 3)
