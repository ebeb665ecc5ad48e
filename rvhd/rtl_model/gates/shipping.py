"""Remakes the shipped cost tables that are stale. `make tables` runs it."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

import click
from joblib import Parallel, delayed

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS
from rvhd.rtl_model.design import CORES, Design, without_unit
from rvhd.rtl_model.gates.characterization import characterize, table_text, toml_text
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.macros import macro_entries
from rvhd.system import sram
from rvhd.system.cost_table import SHIPPED, SHIPPED_LIBRARIES, CostTable, load_table, table_name


def shipped_designs() -> Iterator[tuple[str, Design]]:
    """Each with its table's file name."""
    for core in CORES:
        yield table_name(core, 0), Design(core, isa=without_unit())
        yield from ((table_name(core, lanes), Design(core, lanes)) for lanes in LANE_WIDTHS)


@click.command()
@click.argument("liberty", nargs=-1, required=True)
@click.option("--only", multiple=True, default=[""], help="Tables whose names start with this.")
@click.option("--macros", multiple=True, help="A folder of SRAM macros for each LIBERTY.")
@click.option("--jobs", default=-1, help="Processes; by default one for each core.")
def remake(
    liberty: tuple[str, ...], only: tuple[str, ...], macros: tuple[str, ...], jobs: int
) -> None:
    """Each LIBERTY file is the cell library of one technology."""
    names, tasks = [name for name, _ in shipped_designs() if name.startswith(only)], []
    texts: dict[Path, str] = {}
    for library, its_macros in zip_longest(map(Library, liberty), macros):
        folder = folder_of(library)
        if its_macros:
            texts[folder / "memory.toml"] = _macros_text(its_macros, library)
        tasks += [(folder / name, library) for name in names]
    tables = Parallel(jobs, batch_size=1)(delayed(_current_text)(*task) for task in tasks)
    texts.update(zip((path for path, _ in tasks), tables, strict=True))
    write(texts)


def folder_of(library: Library) -> Path:
    if library.name not in SHIPPED_LIBRARIES:
        raise RvhdError(f"{library.name} is not one of {', '.join(SHIPPED_LIBRARIES)}")
    return SHIPPED / SHIPPED_LIBRARIES[library.name]


def current_table(path: Path, circuit: Circuit) -> CostTable:
    """The one in the file, if it was made from this RTL and library, by this code."""
    if path.exists() and (table := load_table(path)).entries.get("flow") == circuit.identity[:16]:
        return table
    click.echo(f"making {path}", err=True)
    return characterize(circuit)


def write(texts: Mapping[Path, str]) -> None:
    """Do it last: once the package has changed, no more steps are cached."""
    for path, text in texts.items():
        if not path.exists() or path.read_bytes() != text.encode():
            with replacing(path) as stream:
                stream.write(text.encode())


def _macros_text(folder: str, library: Library) -> str:
    header = "# Figures for SRAM macros, from their Liberty files. docs/energy.md credits them.\n"
    return header + toml_text({"format": sram.FORMAT, **macro_entries([folder], library)})


def _current_text(path: Path, library: Library) -> str:
    return table_text(current_table(path, Circuit(dict(shipped_designs())[path.name], library)))


if __name__ == "__main__":
    remake()
