"""Compares the sum of a table and its additions with one synthesis of the whole core.

    python -m benchmarks.parts sky130hd_tt.lib:pipeline-256 ihp130_typ.lib:single-scalar

The core has every optional part that it can have, with caches of a shape that was not measured.
Its energy is that of the C programs in `fresh/`, compiled for the extensions.
"""

from dataclasses import replace
from statistics import fmean

import click

from benchmarks.energy import print_table
from benchmarks.fresh.cases import compiled_cases
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.measuring import sleeping_cycle
from rvhd.rtl_model.gates.shipping import folder_of
from rvhd.rtl_model.gates.validation import validate
from rvhd.system import System, load_system
from rvhd.system.devices import Device

EVERY_EXTENSION = "rv32imac_zicond_zba_zbb_zbs"
#: GCC 12 has no Zicond.
COMPILED_FOR = "rv32imac_zba_zbb_zbs"
CACHE = "2K:16:2"
#: The programs lie over the addresses of `virt`.
DEVICES = Device("timer", 0x60000000), Device("uart", 0x60010000)


def _system(hardware: str, library: Library, only_extensions: bool) -> System:
    core, _, width = hardware.partition("-")
    lanes = 0 if width == "scalar" else int(width)
    technology = folder_of(library).name
    system = load_system(core=core, lanes=lanes, march=EVERY_EXTENSION, technology=technology)
    if only_extensions:
        return system
    if core == "pipeline":
        system = load_system(system, wait_states=1, instruction_cache=CACHE, data_cache=CACHE)
    return replace(system, devices=DEVICES)


def row(hardware: str, library: Library, only_extensions: bool) -> list[str]:
    system = _system(hardware, library, only_extensions)
    circuit, table = Circuit(Design.of(system), library), system.table
    checks = validate(circuit, table, list(compiled_cases(COMPILED_FOR)))
    errors, asleep = [check.error("sampled") for check in checks], sleeping_cycle(circuit)
    ratios = (
        (table.core_um2 + table.unit_um2) / sum(circuit.areas_um2.values()),
        table.leakage_uw / circuit.leakage_uw,
        max(table.paths_ns) / max(circuit.longest_paths()),
    )
    return [
        f"`{system.technology}`, {hardware}",
        *(f"{ratio - 1:+.1%}" for ratio in ratios),
        f"{fmean(map(abs, errors)):.1%}",
        f"{max(errors, key=abs):+.1%}",
        f"{table.events['sleep'] / asleep - 1:+.1%}" if asleep else "",
    ]


@click.command()
@click.argument("cores", nargs=-1, required=True)
@click.option("--only-extensions", is_flag=True, help="Leave out caches and devices.")
def main(cores: tuple[str, ...], only_extensions: bool) -> None:
    pairs = (each.rsplit(":", 1) for each in cores)
    rows = [row(hardware, Library(liberty), only_extensions) for liberty, hardware in pairs]
    heading = "Hardware", "Area", "Leakage", "Longest path", "Energy: mean", "worst", "Asleep"
    print_table(heading, rows)


if __name__ == "__main__":
    main()
