"""Runs the C workloads on the five cores, and prints the table of docs/cores.md.

    python -m benchmarks.cores [--march rv32imc] [--tech ihp130]

Cycles, time and energy are geometric means over the workloads, each run for a thousandth of its
usual length. Area, clock and energy are those of the logic alone, so that they do not depend on the
memory that a workload needs.
"""

import io
from statistics import geometric_mean

import click

from benchmarks.energy import print_table
from benchmarks.programs import WORKLOADS, Workload, executable
from rvhd.rtl_model.gates.validation import logic_energy
from rvhd.simulator import Host, Machine, Report, load_program
from rvhd.system import System, load_system
from rvhd.system.core import CORES
from rvhd.system.cost_table import TECHNOLOGIES

SHARE = 0.001


def _run(workload: Workload, system: System) -> Report:
    path = executable(workload._replace(rounds=int(workload.scaled(SHARE))))
    host = Host(io.BytesIO(), io.BytesIO(), io.BytesIO())
    machine = Machine(load_program(path), system=system, host=host)
    outcome = machine.run()
    if outcome.reason != "exit" or outcome.exit_code:
        raise click.ClickException(f"{workload.name} on {system.core.name}: {outcome.message}")
    return machine.report()


def _row(system: System, march: str) -> list[str]:
    reports = [_run(workload._replace(march=march), system) for workload in WORKLOADS.values()]
    cycles = geometric_mean(report.cycles for report in reports)
    mhz = 1000 / max(reports[0].pricing.table.paths_ns)
    return [
        f"`{system.core.name}`",
        f"{cycles / 1e6:.2f} M",
        f"{geometric_mean(report.cpi for report in reports):.2f}",
        f"{mhz:.0f} MHz",
        f"{cycles / mhz / 1000:.0f} ms",
        f"{reports[0].area.core:.3f} mm²",
        f"{geometric_mean(map(logic_energy, reports)) / 1e6:.0f} µJ",
    ]


@click.command()
@click.option("--march", default="rv32im", help="What the workloads are compiled for.")
@click.option("--tech", type=click.Choice(TECHNOLOGIES), default=TECHNOLOGIES[0])
def main(march: str, tech: str) -> None:
    systems = (load_system(core=core, technology=tech, memory_bytes=64 << 20) for core in CORES)
    rows = [_row(system, march) for system in systems]
    print_table(["Core", "Cycles", "CPI", "Clock", "Time", "Area", "Energy"], rows)


if __name__ == "__main__":
    main()
