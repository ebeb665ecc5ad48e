"""Compares the cost tables with the gates, and prints the tables of docs/energy-accuracy.md.

A stale table is remade first, from the same netlist. `make energy-check` runs this.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import click
from joblib import Parallel, delayed

from benchmarks.fresh.cases import compiled_cases, fresh_cases
from benchmarks.programs import BUILD, WORKLOADS, executable
from rvhd.rtl_model.gates import shipping
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.programs import bundled_cases, program_case
from rvhd.rtl_model.gates.toml_writer import table_text
from rvhd.rtl_model.gates.validation import LEVELS, Case, Checked, validate
from rvhd.simulator import load_program
from rvhd.text import energy

RESULTS = BUILD / "energy.json"


def development_cases(march: str) -> Iterator[Case]:
    for workload in WORKLOADS.values():
        yield program_case(load_program(executable(workload._replace(march=march))))


def _cases(has_streams: bool, has_compressed: bool, development: bool) -> list[Case]:
    if development:
        cases = [*bundled_cases(has_streams), *development_cases("rv32im")]
    else:
        cases = [*fresh_cases(has_streams)]
    if has_compressed:
        cases += development_cases("rv32imc") if development else compiled_cases("rv32imc")
    return cases


def _check(path: Path, library: Library, development: bool) -> tuple[str, list[Checked]]:
    circuit = shipping.shipped_circuit(path.name, library)
    table = shipping.current_table(path, circuit)
    cases = _cases(circuit.has_streams, "c" in circuit.system.parts, development)
    checks = validate(circuit, table, cases)
    click.echo(f"checked {_label(path)}", err=True)
    return table_text(table), checks


def _label(path: Path) -> str:
    return f"{path.parent.name}, {path.stem}"


def _summary(checks: Sequence[Checked], level: str) -> list[str]:
    errors = [abs(check.error(level)) for check in checks]
    return [f"{fmean(errors):.1%}", f"{max(errors):.1%}"]


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    rule = ["---", *("--:" for _ in heading[1:])]
    print(*(f"| {' | '.join(row)} |" for row in (heading, rule, *rows)), sep="\n", end="\n\n")


def _print_programs(label: str, checks: Sequence[Checked]) -> None:
    rows = [
        [c.name, f"{c.cycles:,}", energy(c.gates_pj), *(f"{c.error(v):+.1%}" for v in LEVELS)]
        for c in checks
    ]
    means, worst = zip(*(_summary(checks, level) for level in LEVELS), strict=True)
    rows += [["**Mean error**", "", "", *means], ["**Worst**", "", "", *worst]]
    print_table([label, "Cycles", "Gates", "`counts`", "Default", "`data`"], rows)


@click.command()
@click.argument("liberty", nargs=-1, required=True)
@click.option("--only", multiple=True, default=[""], help="Tables whose names start with this.")
@click.option("--development", is_flag=True, help="The programs that the model was tuned on.")
@click.option("--save", is_flag=True, help="Ship the remade tables, as `make tables` does.")
@click.option("--jobs", default=-1, help="Processes; by default one for each core.")
def main(
    liberty: tuple[str, ...], only: tuple[str, ...], development: bool, save: bool, jobs: int
) -> None:
    """Each LIBERTY file is the cell library of one technology."""
    names = [name for name in shipping.shipped_names() if name.startswith(only)]
    libraries = map(Library, liberty)
    tasks = {shipping.folder_of(each) / name: each for each in libraries for name in names}
    # Here, so that the processes do not race to compile the same program.
    _cases(True, True, development)
    results = Parallel(jobs, batch_size=1)(delayed(_check)(*t, development) for t in tasks.items())
    texts, checks = zip(*results, strict=True)
    if save:
        shipping.write(dict(zip(tasks, texts, strict=True)))

    by_label = dict(zip(map(_label, tasks), checks, strict=True))
    figures = {label: [check.to_json() for check in each] for label, each in by_label.items()}
    RESULTS.write_text(json.dumps(figures, indent=1))
    rows = []
    for label, each in by_label.items():
        _print_programs(label, each)
        rows.append([label, *_summary(each, "sampled"), *_summary(each, "data")])
    print_table(["Hardware", "Default: mean", "worst", "`data`: mean", "worst"], rows)


if __name__ == "__main__":
    main()
