"""The prover must refuse whatever is not the same."""

import pytest

from rvhd.assembler import assemble_text
from rvhd.flow import Code
from rvhd.isa import STANDARD_ISA, Extension, load_isa, select
from rvhd.suggest.proof import Claim, Prover, may_precede

trial = Extension("Xtrial")


@trial.instruction("right rd, rs1, rs2")
def right(x):
    x.rd = x.rs2 + x.rs1 * 8


@trial.instruction("nearly rd, rs1, rs2")
def nearly(x):
    x.rd = select(x.rs1 == 0x12345678, 0, x.rs2 + (x.rs1 << 3))


@trial.instruction("larger rd, rs1, rs2")
def larger(x):
    x.rd = select(x.rs1 < x.rs2, x.rs2, x.rs1)


ISA = load_isa(trial)
T0, A0, A1 = 5, 10, 11


def decoded(text):
    program = assemble_text(text, isa=ISA)
    code, (segment, *_) = Code.of(program.segments, ISA), program.segments
    addresses = range(segment.address, program.code_ends[0], 4)
    return {pc - segment.address: code.at(pc) for pc in addresses}


def proves(old, new, equals, live, joins=None):
    code = decoded(old)
    claims = map(Claim, decoded(new).values(), equals)
    return Prover().proves(code, range(4 * len(code)), joins or {}, claims, {}, live)


@pytest.mark.parametrize(
    ("new", "live", "verdict"),
    [
        ("right a0, a0, a1", [A0, A1], True),
        ("nearly a0, a0, a1", [A0], False),
        ("right a0, a1, a0", [A0], False),
        ("right a1, a0, a1", [A0], False),
        ("right a0, a0, a1", [A0, T0], False),
    ],
)
def test_values_and_live_registers(new, live, verdict):
    assert proves("slli t0, a0, 3; add a0, t0, a1", new, [{"rd": (4, A0)}], live) is verdict


@pytest.mark.parametrize(("branch", "verdict"), [("bgeu", True), ("bge", False)])
def test_a_diamond(branch, verdict):
    old = f"{branch} a0, a1, 1f; mv a0, a1; 1:"
    assert proves(old, "larger a0, a0, a1", [{"rd": (0, A0)}], [A0], {0: 8}) is verdict


@pytest.mark.parametrize(
    ("new", "equals", "verdict"),
    [
        ("lw t0, 0(a0); sw a1, 4(a0)", [{"rd": (0, T0)}, {}], True),
        ("sw a1, 4(a0); lw t0, 0(a0)", [{}, {"rd": (0, T0)}], False),
        ("lw t0, 0(a0); sh a1, 4(a0)", [{"rd": (0, T0)}, {}], False),
        ("lw t0, 0(a0); sw a1, 8(a0)", [{"rd": (0, T0)}, {}], False),
        ("lw t0, 0(a0)", [{"rd": (0, T0)}], False),
    ],
)
def test_accesses_keep_their_order_size_and_address(new, equals, verdict):
    assert proves("lw t0, 0(a0); sw a1, 4(a0)", new, equals, [T0]) is verdict


@pytest.mark.parametrize(("written", "is_allowed"), [(5, False), (6, False), (7, True)])
def test_a_branch_stays_behind_what_it_compares(written, is_allowed):
    branch = STANDARD_ISA.decode(STANDARD_ISA["bne"].encode(rs1=5, rs2=6, near=0))
    other = STANDARD_ISA.decode(STANDARD_ISA["add"].encode(rd=written, rs1=5, rs2=6))
    assert may_precede(branch, [other]) == is_allowed
