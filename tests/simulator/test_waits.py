"""Wait states and caches, against a plain model that reads only the addresses of a trace."""

import io
import json
from collections import Counter, defaultdict, deque

import numpy as np
import pytest
from click.testing import CliRunner
from compressed.programs import random_program as compressed_program
from rtl.random_programs import random_program

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.program import SCRATCH
from rvhd.simulator import Host, Machine, records
from rvhd.simulator.trace import Line, LineKey
from rvhd.system import load_system
from rvhd.system.tally import Wait
from rvhd.views.pipeline import PipelineDiagram

#: Sampled instructions are interpreted, so short programs would never be translated.
UNSAMPLED = "counts"
SYSTEMS = [
    {"wait_states": "3:2"},
    {"wait_states": 2, "instruction_cache": "256:16:2", "data_cache": "512:32:4"},
    {"instruction_cache": "64:8", "data_cache": "128:16"},
]
TABLES = """
main:   mv s0, ra; li s1, 3
1:      call constants; call variables; addi s1, s1, -1; bnez s1, 1b
        li a0, 0; jr s0
        .balign 64
constants: la t0, table; lw a0, (t0); lw a1, 4(t0); lw a2, 32(t0); ret
        .balign 64
variables: la t0, cell; lw a0, (t0); sw a0, (t0); ret
        .section .rodata
table:  .space 8192
        .data
cell:   .word 1
"""


def machine_for(program, engine="auto", measure=None, **fields):
    if isinstance(program, str):
        program = assemble_text(program, "test.s")
    host = Host(stdin=io.BytesIO(), stdout=io.BytesIO())
    options = {"engine": engine, "host": host, "measure": measure, "energy": UNSAMPLED}
    return Machine(program, system=load_system(**fields), **options)


def report_of(program, **options):
    machine = machine_for(program, **options)
    assert machine.run().reason == "exit"
    return machine.report()


class OldestFirst:
    def __init__(self, cache):
        self.line, self.count = cache.line, cache.size // cache.line // cache.ways
        self.sets = defaultdict(lambda: deque(maxlen=cache.ways))

    def misses(self, address):
        line = address // self.line
        held = self.sets[line % self.count]
        if line in held:
            return False
        held.append(line)
        return True

    def drop_sets(self, start, stop):
        for line in range(start // self.line, -(-stop // self.line)):
            self.sets[line % self.count].clear()


def modelled_misses(machine):
    """By address."""
    hierarchy = machine.system.hierarchy
    code, data = OldestFirst(hierarchy.instruction_cache), OldestFirst(hierarchy.data_cache)
    fetch_misses, data_misses, instructions = Counter(), Counter(), list(machine.isa)
    for batch in machine.trace():
        for number, record in enumerate(batch.records):
            pc, word, address = (int(record[name]) for name in ("pc", "word", "address"))
            size = 4 if word & 3 == 3 or not machine.isa.compressed else 2
            fetch_misses[pc] += code.misses(pc) + code.misses(pc + size - 1)
            if record["flags"] & records.TRAPPED:
                continue
            effects = instructions[record["instruction"]].effects
            if effects.system == "fence.i":
                code.sets.clear()
            if written := batch.written.get(number):
                address = int(record[effects.stream.destination.pointer])
            if any(address in area for area in SCRATCH):
                continue
            if written:
                data.drop_sets(address, address + len(written))
            elif effects.access and effects.access.stored is None:
                last = address + effects.access.size - 1
                data_misses[pc] += data.misses(address) + data.misses(last)
    return +fetch_misses, +data_misses


def counts(report, wait):
    found = Counter()
    for (pc, _), events in report.tally.items():
        found[pc] += events.waited(wait)
    return +found


def accounts(machine):
    report = machine.report()
    assert report.cycles == machine.cycles
    cycles = {pc: cost.cycles for pc, cost in report.by_address.items()}
    return cycles, [counts(report, wait) for wait in Wait]


def program_of(kind):
    return (
        compressed_program(3, privileged=True) if kind == "compressed" else random_program(5, 150)
    )


@pytest.mark.parametrize("fields", SYSTEMS[1:])
@pytest.mark.parametrize("kind", ["words", pytest.param("compressed", marks=pytest.mark.slow)])
def test_misses_are_those_of_a_plain_model(kind, fields):
    program = program_of(kind)
    report = report_of(program, lanes=32, **fields)
    expected = modelled_misses(machine_for(program, lanes=32, **fields))
    assert (counts(report, Wait.FETCH_MISSES), counts(report, Wait.DATA_MISSES)) == expected
    assert min(report.waiting.fetch_misses, report.waiting.data_misses) > 10


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("words", SYSTEMS[1] | {"memory_bytes": 16 << 10}),
        pytest.param("words", SYSTEMS[0] | {"memory_bytes": 16 << 10}, marks=pytest.mark.slow),
        *(pytest.param("compressed", fields, marks=pytest.mark.slow) for fields in SYSTEMS),
        pytest.param("compressed", SYSTEMS[0] | {"core": "prefetching"}, marks=pytest.mark.slow),
    ],
)
def test_engines_and_traces_count_alike(kind, fields, prefetching):
    if "core" in fields:
        fields = fields | {"core": prefetching}
    program = program_of(kind)
    engines = ("interpreter", "translator", "auto")
    interpreted, translated, traced = (machine_for(program, e, **fields) for e in engines)
    assert interpreted.run() == translated.run()
    assert translated.translated_instructions
    traced_records = np.concatenate([batch.records for batch in traced.trace()])
    assert accounts(interpreted) == accounts(translated) == accounts(traced)
    ends = traced_records["cycle"] + traced_records["cycles"]
    assert ends.tolist() == [*traced_records["cycle"][1:].tolist(), traced.cycles]
    for known in traced_records[list(LineKey._fields)][:1500].tolist():
        line = Line(traced, LineKey(*known))
        assert 1 + sum(line.stalls.values()) == line.cycles


@pytest.fixture
def prefetching(tmp_path):
    core = tmp_path / "prefetching.toml"
    core.write_text(
        'format = 2\nrtl = "pipeline"\nstages = 2\nprefetch = 2\n'
        "cycles = { alu = 1, mul = 1, div = 34, load = 1, store = 1, branch = 1, jump = 3, "
        "csr = 1, system = 3, stream = 3, beat = 1, trap = 3 }\n"
    )
    return core


def test_a_prefetching_core_fetches_during_a_long_instruction(prefetching):
    source = "div a0, a0, a0; nop; nop; nop; nop"
    assert report_of(source, wait_states=3).waiting.fetch_cycles == 5 * 3
    # The first two nops have come during the divide, and the third is asked for once one has left.
    waits = counts(report_of(source, wait_states=3, core=prefetching), Wait.FETCH_CYCLES)
    assert waits == {0x10000: 3, 0x1000C: 3, 0x10010: 3}


def test_flash_holds_the_constants_and_the_variables_stay_fast():
    plain, flash = report_of(TABLES), report_of(TABLES, flash=3)
    by_function = flash.waiting_by("function")
    assert by_function["constants"].data_wait_cycles == 3 * 3 * 3
    assert by_function["variables"].data_wait_cycles == 0
    assert flash.description["data_bytes"] == 4 < 8192 < plain.description["data_bytes"]
    assert flash.description["code_memory_bytes"] == 12 << 10
    assert "flash's area and energy are assumed" in repr(flash)
    # Each load-use stall hides one wait state.
    assert flash.waiting.fetch_cycles == 3 * flash.instructions - 3


def test_a_constant_shorter_than_a_line_is_in_flash():
    source = "la t0, word; lw a0, (t0)\n.section .rodata\nword: .word 1"
    assert report_of(source, flash=1, data_cache="64:16").waiting.data_miss_cycles == 4 * 2 + 1


@pytest.mark.slow
def test_a_measured_function_has_its_own_misses():
    whole = report_of(TABLES, system="cached").waiting_by("function")["constants"]
    assert whole == (2, 2 * 13, 7, 2, 2 * 13, 0)
    for engine in ("interpreter", "translator"):
        assert (
            report_of(TABLES, system="cached", measure="constants", engine=engine).waiting == whole
        )


def test_a_region_has_its_own_wait_states(tmp_path):
    system = tmp_path / "regions.toml"
    system.write_text(
        "format = 1\n[[memory.regions]]\nstart = 0x11000\nsize = 256\nwait_states = 5\n"
    )
    source = (
        "la t0, words; lw a0, 252(t0); lw a0, 254(t0); lw a0, 256(t0)\n.data\nwords: .space 512"
    )
    assert report_of(source, system=system).waiting == (0, 0, 0, 0, 0, 10)


def test_the_cycle_counter_includes_the_wait_for_its_own_word():
    machine = machine_for("nop; rdcycle a0", wait_states=4)
    machine.run()
    assert machine.registers["a0"] == 4 + 1 + 4


def test_a_diagram_keeps_a_waiting_instruction_in_fetch():
    machine = machine_for("nop; nop", wait_states=2)
    diagram = PipelineDiagram(machine)
    for batch in machine.trace():
        diagram.take(batch.records, machine.pc)
    assert [row.stages["EX"].start for row in diagram.rows] == [2, 5]
    assert [row.stalls for row in diagram.rows] == [{"fetch-wait": 2}] * 2


def test_repricing_refuses_other_waits():
    plain, cached = report_of(TABLES), report_of(TABLES, system="cached")
    for report, other in ((plain, "flash"), (cached, "flash"), (cached, "scalar")):
        with pytest.raises(RvhdError, match="run the program on that system"):
            report.repriced(other)
    assert cached.repriced(load_system("cached", technology="ihp130")).cycles == cached.cycles


def test_options_and_json(tmp_path):
    source, output = tmp_path / "tables.s", tmp_path / "report.json"
    source.write_text(TABLES)
    options = ["--flash", "2", "--icache", "4k:16:2", "--dcache", "1K:16", "--json", str(output)]
    result = CliRunner().invoke(main, ["run", str(source), "--by", "function", *options])
    assert "fetch misses" in result.output
    report = json.loads(output.read_text())
    assert report["waiting"] == report_of(TABLES, system="cached").waiting._asdict()
    assert report["by_function"]["constants"]["data_misses"] == 2
    assert report["instruction_cache"] == {"size": 4096, "line": 16, "ways": 2}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("flash_wait_states = -1", "memory.flash_wait_states is -1"),
        ("flash_wait_states = 1\ncode_wait_states = 1", "code is in flash"),
        ('data_cache = "4K"', "memory.data_cache is '4K'; it must be a table"),
        ('data_cache = { size = "3K" }', "memory.data_cache: a cache's size must be a power"),
        ("instruction_cache = { size = 64, ways = 2 }", "must be at least 128"),
        ("instruction_cache = { line = 16 }", "memory.instruction_cache.size is missing"),
        ("data_cache = { size = 64, way = 2 }", "unknown entry memory.data_cache.way"),
        ("regions = [{ start = 0, size = 256 }]", r"memory.regions\[0\].wait_states is missing"),
        ("regions = [{ start = 4, size = 256, wait_states = 1 }]", "multiples of 256"),
        ("regions = [" + "{ start = 0, size = 256, wait_states = 1 }," * 2 + "]", "overlap"),
    ],
)
def test_a_bad_description_is_refused_with_its_place(tmp_path, entry, message):
    (tmp_path / "bad.toml").write_text(f"format = 1\n[memory]\n{entry}\n")
    with pytest.raises(RvhdError, match=f"bad.toml: .*{message}"):
        load_system(tmp_path / "bad.toml")


def test_the_single_cycle_core_cannot_wait():
    with pytest.raises(RvhdError, match="use --core pipeline"):
        load_system(core="single", flash=1)
