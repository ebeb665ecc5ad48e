"""The gates of Ibex and PicoRV32, in Debian's osu018 library."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.costs.summary import describe
from rvhd.errors import RvhdError
from rvhd.isa import load_isa
from rvhd.learn.guest import kernel_path
from rvhd.rtl_model.gates.characterization import with_users_instructions
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.validation import gate_energy
from rvhd.rtl_model.makers.design import MakerDesign
from rvhd.rtl_model.makers.sources import SOURCES
from rvhd.simulator import Machine
from rvhd.system import load_system
from rvhd.system.cost_table import TECHNOLOGIES, shipped_table

MIXING = """
from rvhd.isa import Extension

mixing = Extension("Xmixing")

@mixing.instruction("mix rd, rs1, rs2")
def mix(x):
    x.rd = x.rs1.rotate_left(7) + x.rs2
"""

# Each result is stored, so the gates must get it right: from reset, and after each new boot.
EVERY_UNIT = """
        .option rvc
        la t0, handler
        csrw mtvec, t0
        li s0, 0x12345678
        li s1, 5
1:      mulh a0, s0, s0
        div a1, s0, s1
        sw a0, -7(sp)
        sh a1, -12(sp)
        .word 0xffffffff
        csrr a2, mcycle
        sw a2, -16(sp)
        csrr a3, mstatus
        sw a3, -20(sp)
        addi s1, s1, -1
        bnez s1, 1b
        li a7, 10
        ecall
        .balign 256
handler:
        csrr t0, mepc
        addi t0, t0, 4
        csrw mepc, t0
        mret
"""


@pytest.mark.parametrize("core", SOURCES)
def test_the_tables_describe_the_makers_rtl_as_it_is_installed(core):
    fingerprint = MakerCircuit(MakerDesign(core), None).fingerprint
    for technology in TECHNOLOGIES:
        table = shipped_table(core, 0, technology)
        assert (table.entries["rtl"], table.parts) == (fingerprint, ("c",)), "run `make tables`"


@pytest.mark.slow
def test_picorv32_from_library_to_validation(osu018, tmp_path):
    command = "characterize", "--liberty", osu018, "--core", "picorv32", "--effort", 0.15
    command += "--validate-on", kernel_path("matvec.s"), "--json", tmp_path / "c.json"
    assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
    made = json.loads((tmp_path / "c.json").read_text())
    table, (check,) = made["table"], made["validation"]
    assert (table["core"], table["parts"]) == ("picorv32", ["c"])
    assert table["units"]["multiplier"]["area_um2"] > table["units"]["divider"]["area_um2"] > 0
    assert check["model_pj"]["data"] == pytest.approx(check["gates_pj"], rel=0.1)


@pytest.mark.slow
def test_a_users_instruction_is_priced_on_ibex(osu018, tmp_path):
    (tmp_path / "mixing.py").write_text(MIXING)
    isa, plain = load_isa(tmp_path / "mixing.py"), shipped_table("ibex", 0, TECHNOLOGIES[0])
    circuit = MakerCircuit(MakerDesign("ibex"), Library(osu018), isa=isa)
    table = with_users_instructions(plain, circuit, effort=0.05)
    system = load_system(core="ibex", isa=isa, lanes="none")
    machine = Machine(
        assemble_text("mix a0, a0, a1", isa=isa), system=replace(system, cost_table=table)
    )
    machine.run()
    report = machine.report()
    assert 0 < report.area.core * 1e6 - plain.core_um2 < 0.2 * plain.core_um2
    assert table.paths_ns[0] >= plain.paths_ns[0] and report.energy_pj > 0
    assert "logic measured in rvhd's pipeline: mix" in describe(report.description)


@pytest.mark.slow
def test_the_gates_of_ibex_do_what_the_simulator_does(osu018):
    circuit = MakerCircuit(MakerDesign("ibex"), Library(osu018))
    netlist, program = circuit.netlist, assemble_text(EVERY_UNIT)
    assert (netlist.cell == circuit.library.resettable).sum() > 31 * 32
    machine = Machine(program, core="ibex")
    gate_energy(circuit, machine, 75)
    assert machine.registers["s1"] <= 1

    netlist.outputs["data_wdata_o"] = netlist.outputs["data_wdata_o"][::-1]
    with pytest.raises(RvhdError, match="they left other bytes"):
        gate_energy(circuit, Machine(program, core="ibex"))
