import io
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from rvhd.assembler import assemble_text
from rvhd.isa import STANDARD_ISA
from rvhd.rtl_model import Cosimulation, Design, bench_verilog, cosimulate
from rvhd.simulator import Host, Machine
from rvhd.system import load_system

KERNELS = Path(__file__).parents[2] / "kernels"
CORES = ("single", "pipeline")
#: Built with Verilator. The other widths get a short run under Amaranth's simulator.
LANES = (32, 128, 256)
#: Each width needs builds of its own, so the quick tests leave one out.
at_each_width = pytest.mark.parametrize(
    "lanes",
    [pytest.param(lanes, marks=pytest.mark.slow) if lanes == 128 else lanes for lanes in LANES],
)
#: Off-chip memories that are slow, instant, and slow by amounts that divide no line evenly.
OFF_CHIP = [
    {"off_chip_latency": latency, "off_chip_bandwidth": bandwidth}
    for latency, bandwidth in [(10, 4), (0, 128), (3, 3)]
]


@cache
def design(core="pipeline", lanes=32, isa=STANDARD_ISA):
    """Shared, so that each is elaborated once."""
    return Design(core, lanes, isa)


def machine_for(program, core="pipeline", lanes=32, stdin=b"", isa=STANDARD_ISA, **fields):
    """The guest's output collects in `machine.output`."""
    if isinstance(program, str):
        program = assemble_text(program, "test.s", isa=isa)
    output = io.BytesIO()
    host = Host(stdin=io.BytesIO(stdin), stdout=output)
    machine = Machine(
        program, system=load_system(core=core, lanes=lanes, isa=isa, **fields), host=host
    )
    machine.output = output
    return machine


def design_of(machine):
    return design(machine.system.core.rtl, machine.system.lanes or 256, machine.isa)


def agree(machine, backend="verilator", ending="exit", rtl=None, **options):
    comparison = cosimulate(machine, rtl or design_of(machine), backend=backend, **options)
    assert comparison.matches, comparison.summary()
    assert comparison.outcome.reason == ending, comparison.outcome.message
    assert comparison.instructions == machine.instructions
    assert comparison.cycles_rtl == comparison.cycles_simulator == machine.cycles
    return comparison


def agree_with_all_parts(machine, backend="verilator"):
    """As `agree`, on a core that also has the machine's devices, wait states and caches."""
    return agree(machine, backend, rtl=Design.of(machine.system))


def agree_in_steps(machine, instructions):
    """Each run hands the state of the caches and the devices over anew."""
    with Cosimulation(machine):
        while machine.run(instructions).reason == "limit":
            pass
    assert machine.outcome.reason == "exit"


def agreed_records(machine):
    """The trace of a whole run, which the RTL has followed under Verilator."""
    with Cosimulation(machine, design_of(machine), backend="verilator") as cosimulation:
        records = np.concatenate([batch.records for batch in machine.trace()])
    assert machine.outcome.reason == "exit"
    assert cosimulation.comparison.cycles_rtl == machine.cycles == machine.report().cycles
    return records


def run_written_bench(machine, tool, folder):
    """The machine's core and the bench for its program, under Icarus."""
    core = Design.of(machine.system)
    (folder / "core.v").write_text(core.verilog())
    (folder / "bench.v").write_text(bench_verilog(machine, core))
    subprocess.run([tool("iverilog"), "-o", "bench", "core.v", "bench.v"], cwd=folder, check=True)
    return subprocess.run([tool("vvp"), "-n", "bench"], cwd=folder, capture_output=True)
