"""The diagram is held to the RTL's ports, cycle by cycle."""

from xml.etree import ElementTree

import pytest

from rvhd.rtl_model import Cosimulation
from rvhd.simulator.trace import Follower
from rvhd.views.pipeline import PipelineDiagram


def drawn(machine, *arguments, functions=(), **options):
    diagram = PipelineDiagram(machine, *arguments, **options)
    Follower(machine, diagram, functions=functions).run()
    return diagram


def cells(diagram, cycles):
    return {(c, row.pc, row.state_in(c)) for row in diagram.rows for c in cycles if row.state_in(c)}


@pytest.mark.parametrize("core", ["pipeline", "single"])
def test_stages_are_those_of_the_hardware(start, core):
    rows = drawn(start("hazards", core=core, lanes=32), instructions=100).rows
    machine = start("hazards", core=core, lanes=32)
    with Cosimulation(machine, backend="amaranth", record_ports=True) as cosimulation:
        machine.run()
        ports, counted = cosimulation.stimulus()
    ports = ports[counted]
    causes = {cause for row in rows for cause in row.stalls}
    if core == "pipeline":
        assert causes - {"conflict"} == {
            "load-use",
            "crossing",
            "div",
            "taken",
            "stream",
            "system",
            "trap",
        }

    def inside(stage, cycle):
        found = [row for row in rows if cycle in row.stages.get(stage, ())]
        assert len(found) <= 1
        return found[0] if found else None

    for cycle in range(rows[-3 if core == "pipeline" else -1].stages["EX"].stop):
        port, executing = ports[cycle], inside("EX", cycle)
        assert port["issue"] == bool(executing and executing.stages["EX"].start == cycle)
        if port["data_read"]:
            assert executing.text.startswith(("lw", "hv."))
        if core == "single":
            assert port["fetch_address"] == executing.pc
            continue
        fetching, decoding = inside("IF", cycle), inside("ID", cycle)
        assert port["fetch_address"] == fetching.pc
        assert port["fetch_read"] == (inside("ID", cycle + 1) is fetching)
        if decoding:
            assert port["fetch_data"] == machine.memory.word_at(decoding.pc)


def test_the_textbook_hazards(start):
    source = "lw t0, -4(sp)\nadd t1, t0, t0\nbeq t1, t1, 1f\nli a0, 1\nli a0, 2\n1: li a0, 3"
    assert drawn(start(source)).text().splitlines()[:7] == [
        "cycles -2 to 8             -2 -1  0  1  2  3  4  5  6  7  8",
        "00010000  lw t0, -4(sp)    IF ID EX ME WB  +1 load-use",
        "00010004  add t1, t0, t0      IF ID -- EX ME WB",
        "00010008  beq t1, t1, .+12       IF -- ID EX ME WB  +2 taken",
        "0001000c  addi a0, zero, 1             IF ID xx",
        "00010010  addi a0, zero, 2                IF xx",
        "00010014  addi a0, zero, 3                   IF ID EX ME WB",
    ]


def test_a_value_is_forwarded_until_it_has_been_written(start):
    source = "li t0, 1\n" + "".join(f"mv a{n}, t0\n" for n in range(4))
    rows = drawn(start(source)).rows
    assert [row.forwarded for row in rows[1:]] == [{"t0": rows[0]}] * 3 + [{}]


def test_a_window_is_that_part_of_the_whole(start):
    whole = drawn(start("hazards"), instructions=100)
    for first in range(1, whole.rows[-1].cycles.stop, 3):
        window = range(first, first + 4)
        part = drawn(start("hazards"), window)
        assert {c for c in cells(part, window) if c[2] != "flush"} == {
            c for c in cells(whole, window) if c[2] != "flush"
        }


def test_a_long_wait_takes_one_column(start):
    diagram = drawn(start("li t0, 3\ndiv a0, t0, t0\nli a1, 1"))
    (sheet,) = diagram.sheets(20)
    assert [cycle for column in sheet.columns for cycle in column] == list(range(-2, 38))
    assert len(sheet.columns) == 11
    picture = ElementTree.fromstring(diagram.svgs()[0])
    assert "EX × 34" in list(picture.itertext())  # noqa: RUF001


def test_of_a_function_it_shows_the_first_call(start):
    rows = drawn(start("calls"), functions=["twice"]).rows
    names = [row.text.split()[0] for row in rows if not row.is_flushed]
    assert names[0] == "add" and names[-2:] == ["addi", "jalr"] and len(names) <= 5


def test_it_says_when_there_is_nothing_or_more(start):
    assert "never reached" in drawn(start("calls"), range(10**6, 10**7)).text()
    assert drawn(start("calls")).text().endswith("ends after 40 instructions.")


@pytest.mark.parametrize("width", [80, 132])
def test_it_fits_the_terminal(start, width):
    assert max(map(len, drawn(start("calls")).text(width).splitlines())) <= width
