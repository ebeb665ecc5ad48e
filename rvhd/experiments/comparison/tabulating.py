"""Runs many programs on many systems, and checks that each behaves the same on all of them."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, BinaryIO

from rvhd.costs.sampling import EnergyLevel
from rvhd.costs.summary import Caveat
from rvhd.errors import RvhdError
from rvhd.experiments.comparison.building import Builder, Column, Paths, named_rows, short_names
from rvhd.experiments.comparison.cells import (
    MAX_INPUT_BYTES,
    WANTS_INPUT,
    CellJob,
    Inputs,
    RunOptions,
    read_folder,
)
from rvhd.experiments.comparison.table import Cell, Table
from rvhd.experiments.jobs import JobRunner, Progress, unreported
from rvhd.experiments.portable import fingerprint
from rvhd.experiments.store import Store
from rvhd.experiments.workers import Workers
from rvhd.platforms import platform
from rvhd.system import System

MAX_CELLS = 100_000
_SHOWN_CHARACTERS = 60
#: A program's name and a system's.
_Place = tuple[str, str]


def tabulate(
    programs: Sequence[Paths] | Mapping[str, Paths],
    systems: Sequence[str | Path] | Mapping[str, Column | System | str | Path],
    *,
    baseline: str | Mapping[str, str] | None = None,
    measure: str | None = None,
    stdin: bytes | BinaryIO | None = None,
    arguments: Iterable[str] = (),
    folder: str | Path | None = None,
    max_instructions: int | None = None,
    energy: EnergyLevel = "sampled",
    ignore_output: bool = False,
    runs: str | Path = "compare-runs",
    workers: Workers | None = None,
    progress: Progress = unreported,
    **source: Any,
) -> Table:
    """Every program on every system. Finished runs are kept in `runs`, and not repeated.

    `baseline` names one column for all, or maps columns to theirs. `source` are the keywords of
    `load_program`. `stdin` is by default the process's own.
    """
    rows = named_rows(programs)
    columns = _named_columns(systems)
    if not 0 < len(rows) * len(columns) <= MAX_CELLS:
        raise RvhdError(
            f"a table needs a program and a system, and has at most {MAX_CELLS:,} cells"
        )
    baselines = _baselines(list(columns), baseline)
    files = None if folder is None else read_folder(Path(folder), without=Path(runs))
    options = RunOptions(measure, tuple(arguments), max_instructions, energy)
    builder = Builder(**source)
    workers = workers or Workers()
    _compile_ahead(builder, list(rows.values()), list(columns.values()), workers.jobs)

    jobs: dict[_Place, CellJob] = {}
    caveats: dict[_Place, list[Caveat]] = {}
    results: dict[_Place, Any] = {}
    for row, column in product(rows, columns):
        try:
            built = builder.build(rows[row], columns[column])
            jobs[row, column] = CellJob(built.program, built.system, built.built_in, options)
            caveats[row, column] = built.caveats
        except RvhdError as error:
            results[row, column] = error

    runner = JobRunner(Store(Path(runs)), workers, progress)
    # Standard input is read only if a program asks for it, since reading could wait for ever.
    finished, simulated = _run(runner, jobs, Inputs(None, files), "runs")
    results |= finished
    if waiting := {place: job for place, job in jobs.items() if results[place] == WANTS_INPUT}:
        finished, again = _run(runner, waiting, Inputs(_read(stdin), files), "runs with input")
        results |= finished
        simulated = (simulated - waiting.keys()) | again

    cells = {}
    for row in rows:
        # The reference is the first column on which the program ran, with baselines first.
        in_order = [*baselines.values(), *columns]
        reference = next((c for c in in_order if isinstance(results[row, c], dict)), "")
        for column in columns:
            result = results[row, column]
            if isinstance(result, RvhdError):
                cells[row, column] = Cell("failed", str(result))
                continue
            cell = _cell(result, caveats[row, column])
            if how := _difference(result, results[row, reference], ignore_output):
                cell = replace(cell, status="differs", problem=f"unlike on {reference}, {how}")
            cells[row, column] = cell
    return Table(
        programs=list(rows),
        systems=list(columns),
        cells=cells,
        baselines=baselines,
        function=measure,
        ignores_output=ignore_output,
        inputs=[*builder.inputs, "/dev/stdin"],
        simulated=len(simulated),
    )


def _named_columns(
    systems: Sequence[str | Path] | Mapping[str, Column | System | str | Path],
) -> dict[str, Column]:
    if not isinstance(systems, Mapping):
        if not all(isinstance(system, str | Path) for system in systems):
            raise RvhdError("systems that are neither names nor files need names; give a dict")
        given = list(dict.fromkeys(map(str, systems)))
        systems = dict(zip(short_names(given), given, strict=True))
    return {name: s if isinstance(s, Column) else Column(s) for name, s in systems.items()}


def _baselines(columns: list[str], given: str | Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(given, Mapping):
        given = dict.fromkeys(columns, columns[0] if given is None else given)
    for name in (*given, *given.values()):
        if name not in columns:
            raise RvhdError(f"no column is named '{name}'; choose {', '.join(columns)}")
    return {column: given.get(column, column) for column in columns}


def _compile_ahead(
    builder: Builder, rows: list[tuple[Path, ...]], columns: list[Column], threads: int | None
) -> None:
    """Compile the C programs in parallel. Each error is reported later, in its cell.

    A compiler is a process of its own, so threads suffice.
    """
    in_c = [paths for paths in rows if any(path.suffix == ".c" for path in paths)]
    if not in_c:
        return
    from joblib import cpu_count

    systems = []
    for column in columns:
        with suppress(RvhdError):
            systems.append(builder.system_of(column))

    def build(paths: tuple[Path, ...]) -> None:
        for system in systems:
            with suppress(RvhdError):
                builder.load(paths, system)

    with ThreadPoolExecutor(threads or cpu_count()) as pool:
        list(pool.map(build, in_c))


def _run(
    runner: JobRunner, jobs: Mapping[_Place, CellJob], inputs: Inputs, task: str
) -> tuple[dict[_Place, Any], set[_Place]]:
    """The results, and the places of those that were not in the store."""
    inputs_digest = fingerprint(inputs)
    keys = {place: fingerprint(job.digest, inputs_digest) for place, job in jobs.items()}
    results = runner.results({keys[place]: job for place, job in jobs.items()}, inputs, task)
    new = {place for place, key in keys.items() if key in runner.new_keys}
    return {place: results[key] for place, key in keys.items()}, new


def _read(stdin: bytes | BinaryIO | None) -> bytes:
    if isinstance(stdin, bytes):
        return stdin
    stream = stdin or getattr(sys.stdin, "buffer", None)
    if stream and stream.isatty():
        key = platform.END_OF_INPUT_KEY
        print(f"a program reads its input; type all of it, and end with {key}", file=sys.stderr)
    data = stream.read(MAX_INPUT_BYTES + 1) if stream else b""
    if len(data) > MAX_INPUT_BYTES:
        raise RvhdError(f"the input of a table's programs is at most {MAX_INPUT_BYTES >> 20} MiB")
    return data


def _cell(result: dict[str, Any], more_caveats: list[Caveat]) -> Cell:
    caveats = [*(Caveat(*parts) for parts in result["caveats"]), *more_caveats]
    if status := result["exit_code"]:
        caveats.append(Caveat(f"the program exits with status {status}", affects_cycles=True))
    return Cell("ok", "", result["figures"], caveats, result["description"])


def _difference(result: dict[str, Any], reference: dict[str, Any], ignore_output: bool) -> str:
    if not ignore_output and result["output_sha256"] != reference["output_sha256"]:
        return "it prints something else" + _where(
            result["output_start"], reference["output_start"]
        )
    if result["exit_code"] != reference["exit_code"]:
        return f"it exits with status {result['exit_code']}, not {reference['exit_code']}"
    if not ignore_output and result["files_digest"] != reference["files_digest"]:
        return "it leaves other files in its folder"
    return ""


def _where(output: str, expected: str) -> str:
    """The first line in which two outputs differ, if the parts that were stored show it."""
    lines = output.splitlines(keepends=True), expected.splitlines(keepends=True)
    for number, (own, other) in enumerate(zip_longest(*lines, fillvalue=""), 1):
        if own != other:
            own, other = own[:_SHOWN_CHARACTERS], other[:_SHOWN_CHARACTERS]
            shown = f": {own!r}, not {other!r}" if own != other else ""
            return f" in line {number:,}{shown}"
    return ""
