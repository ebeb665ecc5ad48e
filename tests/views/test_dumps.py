import pytest

from rvhd.errors import RvhdError
from rvhd.views.dumps import Dump, register_values, registers_text

SOURCE = """
        .equ SIZE, 3
        li a0, -2
        .data
words:  .word 1, -2, 3
name:   .string "a\\033[2Jb"
        .balign 4
reals:  .float 1.5
        .word 0x7f800000
zeros:  .space 400
last:   .byte 1, 2, 255
"""


@pytest.fixture(scope="module")
def machine(start):
    machine = start(SOURCE)
    machine.run()
    return machine


@pytest.mark.parametrize(
    ("wanted", "values"),
    [
        ("words", [1, -2, 3]),
        ("words:2", [1, -2]),
        ("words:uint16:4", [1, 0, 65534, 65535]),
        ("words:int64", [1 - (2 << 32)]),
        ("name:string", "a\x1b[2Jb"),
        ("reals:float32", [1.5, "inf"]),
        ("last", [1, 2, 255]),
        ("0x10000:hex", [0xFFE00513]),
        ("0", None),
        ("words:1000000", None),
    ],
)
def test_values(machine, wanted, values):
    assert Dump.parse(machine, wanted).values(machine) == values


def test_text(machine):
    def text(wanted):
        return Dump.parse(machine, wanted).text(machine)

    assert text("words:hex").endswith("hex: 0x00000001 0xfffffffe 0x00000003")
    assert text("name:string").endswith(r'"a\x1b[2Jb"')
    assert text("zeros").splitlines()[1:] == [
        "  [ 0] 0 0 0 0 0 0 0 0",
        "  the same up to [95]",
        "  [96] 0 0 0 0",
    ]
    assert "a0 0xfffffffe -2" in " ".join(registers_text(machine).split())
    assert register_values(machine)["a0"] == 2**32 - 2


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("word", "did you mean 'words'"),
        ("words:int", "a type from int8"),
        ("words:-1", "SYMBOL"),
        ("words:" + "9" * 5000, "at most"),
        ("SIZE", "the constant 3"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(machine, wanted, message):
    with pytest.raises(RvhdError, match=message):
        Dump.parse(machine, wanted)
