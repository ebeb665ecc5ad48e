import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import Absent, Bench, Failure, Result
from benchmarks.programs import WORKLOADS
from benchmarks.rows import ROWS
from rvhd.cli.outputs import write_json
from rvhd.files import replacing


@click.command(epilog="Example: python -m benchmarks warm cold -w recursion -w flat")
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option(
    "-w",
    "--workload",
    "names",
    multiple=True,
    type=click.Choice(list(WORKLOADS)),
    help="Only this workload; may be repeated.",
)
@click.option("--tuning", is_flag=True, help="Leave out the held-out workloads.")
@click.option(
    "--scale",
    type=click.FloatRange(0, 100, min_open=True),
    default=1.0,
    help="Length of the workloads; at 1, each takes QEMU about 3 s.",
)
@click.option("--repeat", type=click.IntRange(1), default=1, help="Take the best of so many runs.")
@click.option("--cpu-time", is_flag=True, help="Count CPU time, not wall time: for a busy machine.")
@click.option("--stripped", is_flag=True, help="Against QEMU, use programs without symbols.")
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="ISOLET, as an .npz file, for the train row.",
)
@click.option(
    "--peers",
    "environments",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Another virtual environment that holds peers; may be repeated.",
)
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results to this file.",
)
def main(
    rows: tuple[str, ...],
    names: tuple[str, ...],
    tuning: bool,
    scale: float,
    repeat: int,
    cpu_time: bool,
    stripped: bool,
    data: Path | None,
    environments: tuple[Path, ...],
    json_file: Path | None,
) -> None:
    """Run rvhd and its peers side by side: every row, or those named.

    A ratio above 1 means that rvhd is ahead. A row whose peer is not installed is skipped. The
    status is 1 if a tool failed or two checksums differ.
    """
    workloads = [WORKLOADS[name] for name in names]
    workloads = workloads or [w for w in WORKLOADS.values() if not (tuning and w.held_out)]
    records, failed = [], False
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            workloads, scale, repeat, cpu_time, stripped, data, environments, Path(scratch)
        )
        for name in rows or ROWS:
            click.secho(f"\n{name}: {ROWS[name].__doc__}", bold=True)
            try:
                for result in ROWS[name](bench):
                    click.echo(_line(result))
                    records.append({"row": name, **result._asdict(), "ratio": result.ratio})
            except Absent as absent:
                click.echo(f"  skipped: needs {absent}")
            except Failure as failure:
                click.secho(f"  FAILED: {failure}", fg="red")
                failed = True
    if json_file:
        with replacing(json_file) as stream:
            write_json(stream, records)
    sys.exit(failed)


def _line(result: Result) -> str:
    name, unit, ours, against, theirs, goal = result
    line = f"  {name:<31} rvhd {ours:7.2f} {unit:<2}  {against:>14} {theirs:7.2f} {unit:<2}"
    line += f"  {result.ratio:6.2f}x"
    if goal is not None:
        line += f"  goal {goal:g}x: {'met' if result.ratio >= goal else 'MISSED'}"
    return line


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
