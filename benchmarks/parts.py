"""Compares the sum of a table and its additions with one synthesis of the whole core.

    python -m benchmarks.parts sky130hd_tt.lib ihp130_typ.lib

The core has every optional part. Its energy is that of the programs in `fresh/`, compiled for the
extensions.
"""

from statistics import fmean

import click
from joblib import Parallel, delayed

from benchmarks.energy import development_cases, print_table
from benchmarks.fresh.cases import compiled_cases
from rvhd.rtl_model.design import CORES, Design
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.shipping import folder_of
from rvhd.rtl_model.gates.validation import validate
from rvhd.system import load_system

EVERY_EXTENSION = "rv32imac_zicond_zba_zbb_zbs"
#: GCC 12 has no Zicond.
COMPILED_FOR = "rv32imac_zba_zbb_zbs"


def _check(library: Library, core: str, lanes: int, development: bool) -> list[str]:
    technology = folder_of(library).name
    system = load_system(core=core, lanes=lanes, march=EVERY_EXTENSION, technology=technology)
    circuit, table = Circuit(Design.of(system), library), system.table
    cases = development_cases if development else compiled_cases
    checks = validate(circuit, table, list(cases(COMPILED_FOR)))
    errors = [check.error("sampled") for check in checks]
    ratios = (
        (table.core_um2 + table.unit_um2) / sum(circuit.areas_um2.values()),
        table.leakage_uw / circuit.leakage_uw,
        max(table.paths_ns) / max(circuit.longest_paths()),
    )
    return [
        f"`{technology}`, {core}, {f'{lanes} lanes' if lanes else 'no unit'}",
        *(f"{ratio - 1:+.1%}" for ratio in ratios),
        f"{fmean(map(abs, errors)):.1%}",
        f"{max(errors, key=abs):+.1%}",
    ]


@click.command()
@click.argument("liberty", nargs=-1, required=True)
@click.option("--development", is_flag=True, help="The programs that the model was tuned on.")
@click.option("--jobs", default=-1, help="Processes; by default one for each core.")
def main(liberty: tuple[str, ...], development: bool, jobs: int) -> None:
    """Each LIBERTY file is the cell library of one technology."""
    # Here, so that the processes do not race to compile the same program.
    list((development_cases if development else compiled_cases)(COMPILED_FOR))
    libraries = map(Library, liberty)
    tasks = [(each, core, lanes) for each in libraries for core in CORES for lanes in (0, 256)]
    rows = Parallel(jobs, batch_size=1)(delayed(_check)(*task, development) for task in tasks)
    print_table(["Hardware", "Area", "Leakage", "Longest path", "Energy: mean", "worst"], rows)


if __name__ == "__main__":
    main()
