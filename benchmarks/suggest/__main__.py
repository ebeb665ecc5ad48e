"""Gives each workload its own instructions, and prints the gains as a table."""

import io
import time
from pathlib import Path
from statistics import geometric_mean

import click

from benchmarks.programs import GCC, SOURCES, SUPPORT, TARGET, made
from rvhd.suggest import Suggestion, suggest
from rvhd.system import load_system
from rvhd.text import table

HERE = Path(__file__).parent
#: The simulator's workloads serve too.
TUNED = ["arithmetic", "bytecode", "bytes", "callbacks", "pointers", "recursion", "soft_float"]
HELD_OUT = ["formatting", "game", "signals"]
ROUNDS = "4"


def built(source: Path) -> Path:
    command = [GCC, *TARGET, "-O2", "-g", "--specs=picolibc.specs", "--oslib=semihost"]
    command += ["--crt0=semihost", f"-I{SUPPORT}", str(source), str(HERE / "main.c"), "-lm"]
    command += ["-Wl,--defsym=__flash_size=0x100000,--defsym=__ram_size=0x1000000"]
    return made(f"{source.stem}.elf", command)


def in_gates(suggestion: Suggestion, liberty: Path) -> list[str]:
    """What the instructions add to the area and to the longest path, once they are synthesised."""
    from rvhd.rtl_model import Design
    from rvhd.rtl_model.gates.circuit import Circuit
    from rvhd.rtl_model.gates.library import Library

    (gain,) = suggestion.programs
    before, after = (
        Circuit(Design.of(r.system), Library(liberty)) for r in (gain.before, gain.after)
    )
    area = sum(after.areas_um2.values()) / sum(before.areas_um2.values())
    return [f"{area - 1:.1%}", f"{after.longest_paths()[0] / before.longest_paths()[0] - 1:+.1%}"]


@click.command()
@click.argument("names", nargs=-1)
@click.option("--held-out", is_flag=True, help="Run the programs that were kept aside.")
@click.option("--core", default="pipeline")
@click.option("--liberty", type=click.Path(path_type=Path), help="Also synthesise each set.")
def main(names: tuple[str, ...], held_out: bool, core: str, liberty: Path | None) -> None:
    sources = sorted((HERE / ("held_out" if held_out else "tuned")).glob("*.c"))
    sources += [SOURCES / f"{name}.c" for name in (HELD_OUT if held_out else TUNED)]
    rows = [["program", "cycles", "energy", "instructions", "CPU seconds", "area"]]
    if liberty:
        rows[0] += ["area in gates", "longest path"]
    suggestions = []
    for source in (source for source in sources if source.stem in names or not names):
        program, start = built(source), time.process_time()
        given = {"measure": "workload", "stdin": io.BytesIO(), "arguments": [ROUNDS]}
        found = suggest(program, system=load_system(core=core), **given)
        row = [source.stem, f"{found.ratio():.2f}", f"{found.ratio('energy_pj'):.2f}"]
        row += [str(len(found.instructions)), f"{time.process_time() - start:.0f}"]
        rows.append(
            [*row, f"{found.added_area:.1%}", *(in_gates(found, liberty) if liberty else ())]
        )
        suggestions.append(found)
        click.echo(" ".join(rows[-1]), err=True)
    click.echo(table(rows))
    for measure in ("cycles", "energy_pj"):
        mean = geometric_mean(found.ratio(measure) for found in suggestions)
        click.echo(f"geometric mean of {measure}: {mean:.2f}")


main()
