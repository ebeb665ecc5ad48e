"""Compares the shipped cost tables with the gates, and prints the tables of docs/energy.md.

A stale table is remade first, from the same netlist. `make energy-check` runs this.
"""

import io
import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from joblib import Parallel, delayed

from benchmarks.programs import BUILD, FRESH, WORKLOADS, Workload, executable
from rvhd.costs.sampling import EnergyLevel
from rvhd.learn import load_dataset
from rvhd.learn.data.dataset import Array
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.gates import shipping
from rvhd.rtl_model.gates.characterization import table_text
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.programs import WARM_UP, bundled_cases, program_case
from rvhd.rtl_model.gates.validation import LEVELS, Case, Checked, validate
from rvhd.simulator import Host, Machine, load_program
from rvhd.system import System
from rvhd.text import energy

#: The fresh C programs, and how many of their instructions the gates run.
COMPILED = {
    "hashing": 3000,
    "sorting": 3000,
    "filtering": 2000,
    "parsing": 3000,
    "dividing": 1000,
    "distances": 3000,
}
#: The same for those in assembly, with the data that each is given.
ASSEMBLED = {
    "histogram": (1600, "pixels"),
    "neighbours": (200, "pixels"),
    "ngrams": (116, "sparse"),
    "sketching": (66, "pixels"),
    "perceptron": (120, "sparse"),
    "correlating": (44, "sound"),
}
DATA_BYTES = 32768
RESULTS = BUILD / "energy.json"
_ENDLESS = 1 << 30


def fresh_cases(design: Design) -> Iterator[Case]:
    for name, instructions in COMPILED.items():
        program = load_program(executable(Workload(name, _ENDLESS, folder=FRESH)))
        yield Case(f"{name} (C)", program_case(program).prepare, instructions)
    for name, (instructions, data) in ASSEMBLED.items():
        source = FRESH / f"{name}.s"
        if design.has_streams or "hv." not in source.read_text():
            yield Case(f"{name}, {data}", partial(_warmed_up, source, data), instructions)


def development_cases(design: Design) -> Iterator[Case]:
    yield from bundled_cases(design)
    yield from (program_case(load_program(executable(each))) for each in WORKLOADS.values())


@cache
def _data(kind: str) -> Array:
    random = np.random.RandomState(1)
    if kind == "pixels":  # handwritten digits, from 0 to 16
        return (load_dataset("digits").x_train.ravel()[:DATA_BYTES] * 7).astype(np.int8)
    if kind == "sparse":
        values = random.randint(-128, 128, DATA_BYTES)
        return np.where(random.random(DATA_BYTES) < 0.1, values, 0).astype(np.int8)
    time = np.arange(DATA_BYTES // 2)
    chord = 5000 * np.sin(time / 29) + 2500 * np.sin(time / 11)
    return (chord + random.normal(0, 200, len(time))).astype(np.int16)


def _warmed_up(source: Path, data: str, system: System, level: EnergyLevel) -> Machine:
    """Its `run` never returns. It finds the data at a0 in main memory, and at a1 off chip."""
    host = Host(io.BytesIO(), io.BytesIO(), io.BytesIO())
    machine = Machine(load_program(source), system=system, host=host, energy=level)
    copies = (machine.allocate(_data(data), off_chip) for off_chip in (False, True))
    machine.prepare_call("run", *copies)
    machine.run(WARM_UP)
    return machine


def _check(path: Path, library: Library, development: bool) -> tuple[str, list[Checked]]:
    circuit = Circuit(dict(shipping.shipped_designs())[path.name], library)
    table = shipping.current_table(path, circuit)
    cases = development_cases if development else fresh_cases
    checks = validate(circuit, table, list(cases(circuit.design)))
    click.echo(f"checked {_label(path)}", err=True)
    return table_text(table), checks


def _label(path: Path) -> str:
    return f"{path.parent.name}, {path.stem}"


def _summary(checks: Sequence[Checked], level: str) -> list[str]:
    errors = [abs(check.error(level)) for check in checks]
    return [f"{fmean(errors):.1%}", f"{max(errors):.1%}"]


def _print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    rule = ["---", *("--:" for _ in heading[1:])]
    print(*(f"| {' | '.join(row)} |" for row in (heading, rule, *rows)), sep="\n", end="\n\n")


def _print_programs(label: str, checks: Sequence[Checked]) -> None:
    rows = [
        [c.name, f"{c.cycles:,}", energy(c.gates_pj), *(f"{c.error(v):+.1%}" for v in LEVELS)]
        for c in checks
    ]
    means, worst = zip(*(_summary(checks, level) for level in LEVELS), strict=True)
    rows += [["**Mean error**", "", "", *means], ["**Worst**", "", "", *worst]]
    _print_table([label, "Cycles", "Gates", "`counts`", "Default", "`data`"], rows)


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
    names = [name for name, _ in shipping.shipped_designs() if name.startswith(only)]
    libraries = map(Library, liberty)
    tasks = {shipping.folder_of(each) / name: each for each in libraries for name in names}
    # Here, so that the processes do not race to compile the same program.
    list((development_cases if development else fresh_cases)(Design()))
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
    _print_table(["Hardware", "Default: mean", "worst", "`data`: mean", "worst"], rows)


if __name__ == "__main__":
    main()
