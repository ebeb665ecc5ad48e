"""The whole flow, on small cores in Debian's osu018 library."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.isa import load_isa
from rvhd.learn.guest import kernel_path
from rvhd.rtl_model import Design, tailor
from rvhd.rtl_model.gates import synthesis
from rvhd.rtl_model.gates.characterization import characterize
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.programs import measured_case, program_case
from rvhd.rtl_model.gates.summary import summarise_checks
from rvhd.rtl_model.gates.validation import gate_energy, logic_energy, validate
from rvhd.simulator import CostOptions, Machine, load_program
from rvhd.system import load_system

MATVEC = str(kernel_path("matvec.s"))
EXTENSION = """
from rvhd.isa import Extension
mine = Extension("Xmine")

@mine.instruction("mix rd, rs1, rs2")
def mix(x):
    x.rd = (x.rs1 ^ x.rs2) + (x.rs1 >> 3)
"""
STREAMS = """
        .data
        .balign 128
a:      .word 0x12345678, 0x9abcdef1, 0x0fedcba9, 0x87654321
        .space 1008
        .text
        li t0, 128
        hv.length zero, t0
        la a0, a
        addi a1, a0, 128
        li t1, 12
1:      hv.bind.p a1, a0, a1
        hv.sim.p t2, a0, a1
        mix t3, t3, t2
        sw t3, 0(a0)
        addi t1, t1, -1
        bnez t1, 1b
"""
LATE = """
        li s0, 2
1:      li t1, 0x100000
2:      addi t1, t1, -1
        bnez t1, 2b
        jal mixing
        addi s0, s0, -1
        bnez s0, 1b
        j end
mixing: li t1, 40
3:      mix t3, t3, t1
        addi t1, t1, -1
        bnez t1, 3b
        ret
end:
"""


def rvhd(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_tailored_core_from_library_to_run_and_cosim(osu018, tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RVHD_CACHE_DIR", str(tmp_path / "cache"))  # finished steps show no progress
    command = "characterize", "--liberty", osu018, "--tailor", MATVEC, "--effort", 0.2
    command += "--wire-capacitance", 0.2
    result = rvhd(
        *command, "-o", "t.toml", "--netlist", "n.v", "--json", "c.json", "--validate-on", MATVEC
    )
    assert result.exit_code == 0 and "microbenchmarks: " in result.stderr
    assert re.search(r"multiplier +[\d,]+ +[\d.]+\n", result.stdout)
    made = json.loads((tmp_path / "c.json").read_text())
    table, (check,) = made["table"], made["validation"]
    assert (table["technology"], table["node_nm"], table["lanes"]) == ("osu018_stdcells", 180, 0)
    assert len(table["instructions"]) == 10
    assert check["model_pj"]["data"] == pytest.approx(check["gates_pj"], rel=0.05)

    monkeypatch.setattr(synthesis, "_map", None)  # from here on, nothing is synthesised again
    result = rvhd("run", MATVEC, "--cost-table", "t.toml", "--json", "r.json")
    assert "no hypervector unit, rv32im, osu018_stdcells" in result.stderr
    split = json.loads((tmp_path / "r.json").read_text())["energy_split_pj"]
    assert split["core"] == pytest.approx(check["model_pj"]["data"])
    options = "--tailor", "--backend", "amaranth", "--cost-table", "t.toml", "--json", "s.json"
    result = rvhd("cosim", MATVEC, "--liberty", osu018, *options)
    assert result.stdout == "13 20 11\n" and "logic energy: predicted" in result.stderr
    both = json.loads((tmp_path / "s.json").read_text())
    assert both["matches"] and both["logic_energy_pj_model"] == pytest.approx(split["core"])
    assert both["logic_energy_pj_gates"] == pytest.approx(check["gates_pj"])

    # OpenSTA times the same netlist.
    library = Library(osu018, ff_per_um=0.2, ohm_per_um=0)
    circuit = Circuit(Design(isa=tailor(load_program(MATVEC))), library)
    cells, loads = circuit.netlist.cell, circuit.netlist.wire_loads
    wires = "".join(f"set_load {load} n{n}\n" for n, load in enumerate(loads) if cells[n] >= 0)
    (tmp_path / "sta.tcl").write_text(
        f"read_liberty {osu018}\nread_verilog n.v\nlink_design rvhd_core\n{wires}"
        "create_clock -period 100 clk\nset_clock_transition 0.1 clk\n"
        "set_output_delay -clock clk 0 [all_outputs]\n"
        "set_input_transition 0.1 [all_inputs]\nreport_checks -digits 4\nreport_power -digits 5\n"
    )
    text = subprocess.run([tool("sta"), "-exit", "sta.tcl"], capture_output=True, text=True).stdout
    slack = float(re.search(r"([\d.]+) +slack", text)[1])
    assert circuit.annotated.longest_paths({})[0] == pytest.approx(100 - slack, rel=0.01)
    leakage = float(re.search(r"^Total +\S+ +\S+ +(\S+)", text, re.MULTILINE)[1])
    assert table["leakage_uw"] == pytest.approx(leakage * 1e6, rel=0.01)


@pytest.mark.slow
def test_streams_and_a_users_instruction_on_the_single_cycle_core(osu018, tmp_path):
    (tmp_path / "mine.py").write_text(EXTENSION)
    isa = load_isa(tmp_path / "mine.py")
    program = assemble_text(STREAMS, isa=isa)
    both = assemble_text(STREAMS + LATE, isa=isa)
    circuit = Circuit(Design("single", 32, tailor(both, isa)), Library(osu018))
    table = characterize(circuit, effort=0.3)
    unit = table.entries["units"]["custom0_mix"]
    assert unit["area_um2"] > 1000 and unit["delay_ns"] > 1 and table.unit_um2 > 10_000
    assert table.rows["mix"].typical > 0 and table.paths_ns[2] > 0

    def machine():
        return Machine(program, core="single", lanes=32, isa=isa, costs=CostOptions(table=table))

    gates = gate_energy(circuit, run := machine())
    assert logic_energy(run.report()) == pytest.approx(gates, rel=0.05)
    assert run.report().description["estimated"] == []

    # Validation says what it covered. Start-up takes longer than the gates would have time for.
    late = assemble_text(LATE, "late.s", isa=isa)
    cases = [program_case(late, isa), measured_case(late, "mixing", isa)]
    start_up, calls = validate(circuit, table, cases)
    assert (start_up.not_covered, set(start_up.covered)) == (["mix"], {"addi", "bne"})
    assert "Not validated: mix never ran" in summarise_checks([start_up])
    assert (calls.not_covered, calls.covered["mix"], calls.instructions) == ([], 2 * 40, 2 * 122)
    assert calls.model_pj["data"] == pytest.approx(calls.gates_pj, rel=0.1)
    assert "late.s covered 244 instructions in 2 calls of mixing" in summarise_checks([calls])

    netlist = circuit.netlist
    netlist.outputs["write_data"] = netlist.outputs["write_data"][::-1]
    with pytest.raises(RvhdError, match="the gates differ from the simulator: they left other"):
        gate_energy(circuit, machine())


def test_an_unknown_library_needs_its_node(osu018, tmp_path):
    (tmp_path / "x.lib").write_text(osu018.read_text().replace("osu018_stdcells", "secret"))
    circuit = Circuit(Design(isa=tailor(load_program(MATVEC))), Library(tmp_path / "x.lib"))
    with pytest.raises(RvhdError, match="for 'secret', or --node"):
        characterize(circuit)


WAITING = """
f:      li t0, 256
        hv.length zero, t0
1:      lw t1, 0(a0)
        sw t1, 512(a0)
        hv.bind.p a2, a0, a1
        addi a3, a3, -1
        bnez a3, 1b
        ret
"""


@pytest.mark.slow
def test_waiting_for_memory_off_chip_is_priced_as_the_gates_take_it(osu018):
    """The table is fitted on far shorter waits."""
    program = assemble_text(WAITING)
    circuit = Circuit(Design(lanes=32, isa=tailor(program)), Library(osu018))
    table = characterize(circuit, effort=0.2)
    system = load_system(circuit.design.system, cost_table=table, off_chip_latency=30)
    machine = Machine(program, system=system, energy="data")
    vectors = (
        machine.allocate([0x12345678 * n & 0xFFFFFFF] * 256, off_chip=True) for n in (1, 3, 0)
    )
    machine.prepare_call("f", *vectors, 2)
    gates = gate_energy(circuit, machine)
    assert machine.cycles > 1500
    assert logic_energy(machine.report()) == pytest.approx(gates, rel=0.02)
