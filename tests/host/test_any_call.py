"""Whatever is in its registers, a host call succeeds, fails or faults, and never crashes."""

from contextlib import suppress
from dataclasses import replace
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.assembler import assemble_text
from rvhd.dialects import DIALECTS, GNU, dialect_named
from rvhd.errors import RvhdError
from rvhd.simulator import GuestFault, Host, Machine
from rvhd.simulator.stops import ProgramExit

PROGRAM = assemble_text("""
    sw zero, 0(t0)
    .data
    .globl tohost
    tohost: .zero 8
    block: .zero 64
    name: .string "file"
""")
TOHOST, BLOCK, NAME = (PROGRAM.symbol(name).address for name in ("tohost", "block", "name"))
WORDS = st.sampled_from([0, 1, 2, 3, 4, 9, 0x241, -1, -100, 2**31, 2**31 - 1, BLOCK, NAME, NAME])
NUMBERS = st.sampled_from([*range(97), 113, 129, 160, 169, 214, 222, 291, 0x3CC, 1024, 1038, 2011])
CALLS = st.lists(st.tuples(NUMBERS, st.lists(WORDS, min_size=7, max_size=7)), min_size=20)


def make_call(machine, way, number, words):
    if way in ("gnu", "rars", "ripes"):
        registers, serve = [*words, number], machine.host.ecall
    elif way == "venus":
        registers, serve = [number, *words], machine.host.ecall
    elif way == "semihosting":
        machine.write("block", words)
        registers, serve = [number % 50, words[6]], machine.host.semihost
    else:
        machine.write("block", [half for word in (number, *words) for half in (word, 0)])
        machine.write("tohost", [BLOCK, 0])
        machine.registers["t0"] = TOHOST
        registers, serve = [], machine.host.tohost
    for index, word in enumerate(registers, 10):
        machine.registers[index] = word
    serve()


@pytest.mark.parametrize("way", [*DIALECTS, "semihosting", "tohost"])
@settings(max_examples=20)
@given(calls=CALLS)
def test_wild_arguments(way, calls, tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    (top / "box").mkdir()
    host = Host(BytesIO(b"12\ntext\n"), BytesIO(), BytesIO(), folder=top / "box")
    program = replace(PROGRAM, dialect=dialect_named(way) if way in DIALECTS else GNU)
    machine = Machine(program, engine="interpreter", host=host)
    for number, words in calls:
        with suppress(GuestFault, ProgramExit):
            make_call(machine, way, number, words)
    assert [entry.name for entry in top.iterdir()] == ["box"]


def test_a_host_serves_one_machine():
    host = Machine(PROGRAM).host
    with pytest.raises(RvhdError, match="one machine"):
        Machine(PROGRAM, host=host)
