"""Remakes the shipped cost tables and additions that are stale. `make tables` runs it."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

import click
from joblib import Parallel, delayed

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.isa import UNIT_WIDTHS
from rvhd.rtl_model.design import CORES, Design, without_unit
from rvhd.rtl_model.gates import parts
from rvhd.rtl_model.gates.characterization import characterize, describes
from rvhd.rtl_model.gates.circuit import Circuit, Gates
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.macros import macro_entries
from rvhd.rtl_model.gates.maker_circuit import gates_of
from rvhd.rtl_model.gates.toml_writer import table_text, toml_text
from rvhd.rtl_model.makers.design import MakerDesign
from rvhd.rtl_model.makers.sources import SOURCES
from rvhd.system import additions, sram
from rvhd.system.cost_table import SHIPPED, SHIPPED_LIBRARIES, CostTable, load_table, table_name

_ADDITIONS_HEADER = """\
# What each optional part adds to a core's cost table. `make tables` measures them on the gates.
# docs/energy.md says what each entry means.
"""


def shipped_designs() -> Iterator[tuple[str, Design]]:
    """rvhd's own cores, each with its table's file name."""
    for core in CORES:
        yield table_name(core, 0), Design(core, isa=without_unit())
        for lanes in UNIT_WIDTHS:
            yield table_name(core, lanes), Design(core, lanes)


def shipped_names() -> list[str]:
    """The file names of all the tables of a technology."""
    return [*dict(shipped_designs()), *(table_name(core, 0) for core in SOURCES)]


def shipped_circuit(name: str, library: Library) -> Gates:
    design = dict(shipped_designs()).get(name) or MakerDesign(name.partition("-")[0])
    return gates_of(design, library)


@click.command()
@click.argument("liberty", nargs=-1, required=True)
@click.option(
    "--only", multiple=True, default=[""], help="Remake only the files whose names start with this."
)
@click.option("--force", is_flag=True, help="Also remake files that are not stale.")
@click.option("--macros", multiple=True, help="A folder of SRAM macros for each LIBERTY.")
@click.option("--jobs", default=-1, help="The number of processes; by default, one for each CPU.")
def remake(
    liberty: tuple[str, ...], only: tuple[str, ...], force: bool, macros: tuple[str, ...], jobs: int
) -> None:
    """Each LIBERTY file is the cell library of one technology."""
    names = [name for name in (*shipped_names(), additions.FILE_NAME) if name.startswith(only)]
    texts: dict[Path, str] = {}
    tasks: dict[Path, Library] = {}
    for library, its_macros in zip_longest(map(Library, liberty), macros):
        folder = folder_of(library)
        if its_macros:
            texts[folder / "memory.toml"] = _macros_text(its_macros, library)
        tasks |= {folder / name: library for name in names}
    made = Parallel(jobs, batch_size=1)(delayed(_current_text)(*t, force) for t in tasks.items())
    write(texts | dict(zip(tasks, made, strict=True)))


def folder_of(library: Library) -> Path:
    if library.name not in SHIPPED_LIBRARIES:
        raise RvhdError(f"{library.name} is not one of {', '.join(SHIPPED_LIBRARIES)}")
    return SHIPPED / SHIPPED_LIBRARIES[library.name]


def current_table(path: Path, circuit: Gates, force: bool = False) -> CostTable:
    """The table in the file if it was made from this RTL and library, or else a new one."""
    if path.exists() and not force:
        table = load_table(path)
        if describes(table, circuit):
            return table
    click.echo(f"making {path}", err=True)
    return characterize(circuit)


def write(texts: Mapping[Path, str]) -> None:
    """Save the files that differ. Call it last: once the package has changed, nothing is cached."""
    for path, text in texts.items():
        if not path.exists() or path.read_bytes() != text.encode():
            with replacing(path) as stream:
                stream.write(text.encode())


def _macros_text(folder: str, library: Library) -> str:
    header = "# Figures for SRAM macros, from their Liberty files. docs/energy.md credits them.\n"
    return header + toml_text({"format": sram.FORMAT, **macro_entries([folder], library)})


def _current_text(path: Path, library: Library, force: bool) -> str:
    if path.name == additions.FILE_NAME:
        return _additions_text(path.parent, library, force)
    return table_text(current_table(path, shipped_circuit(path.name, library), force))


def _additions_text(folder: Path, library: Library, force: bool) -> str:
    text = _ADDITIONS_HEADER + toml_text({"format": additions.FORMAT})
    for core in CORES:
        its_parts = parts.parts_of(core)
        circuits = {
            part: Circuit(parts.design_with(core, part), library) for part in (None, *its_parts)
        }
        table = current_table(folder / table_name(core, 0), circuits[None])
        for part, (_, upon) in its_parts.items():
            plain, extended = circuits[upon], circuits[part]
            addition = additions.shipped_additions(core, folder.name).get(part)
            if force or not addition or addition.origin != parts.origin_of(plain, extended):
                click.echo(f"measuring {part} on the {core} core in {folder.name}", err=True)
                addition = parts.measure_addition(plain, extended, table)
            text += toml_text({f"{core}.{part}": addition._asdict()})
    return text


if __name__ == "__main__":
    remake()
