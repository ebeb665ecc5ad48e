"""Names a table's rows and columns, and builds the program and the system for each cell."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rvhd.costs.summary import Caveat
from rvhd.errors import RvhdError
from rvhd.experiments.portable import extension_sources
from rvhd.isa import STANDARD_ISA, InstructionSet, load_isa
from rvhd.isa.march import march_name, march_of, parse_march, with_march
from rvhd.program import Program
from rvhd.simulator import load_program
from rvhd.system import System, load_system
from rvhd.system.core import load_core
from rvhd.system.cost_table import load_table

#: One file, the files that make one program, or a folder of them.
Paths = str | Path | Sequence[str | Path]
_SOURCE_SUFFIXES = (".c", ".s", ".S", ".asm")
_EXTENSION = "extension.py"
T = TypeVar("T")


class Column:
    """A system, as `load_system` takes it. If no such system can exist, its cells say why.

    `suggested` is a folder from `rvhd suggest`, whose extension and programs the column then uses.
    """

    def __init__(
        self,
        system: System | str | Path | None = None,
        *,
        suggested: str | Path | None = None,
        **changes: Any,
    ) -> None:
        if changes.get("core") is not None:  # a mistyped name is refused at once
            changes["core"] = load_core(changes["core"])
        self._base = load_system(system)
        self._changes = changes
        self.suggested = None if suggested is None else Path(suggested)
        if self.suggested and not self.suggested.is_dir():
            raise RvhdError(f"{suggested}: is not a folder that `rvhd suggest -o` has written")

    @cached_property
    def system(self) -> System:
        return load_system(self._base, **self._changes)


class Built(NamedTuple):
    program: Program
    system: System
    #: The users' extensions that are part of the chip, whether or not the program uses them.
    built_in: list[str]
    caveats: list[Caveat]


def named_rows(programs: Sequence[Paths] | Mapping[str, Paths]) -> dict[str, tuple[Path, ...]]:
    """Each program's files, by its name. Programs in a list are named by `short_names`."""
    if isinstance(programs, Mapping):
        return {name: _files(_as_paths(paths)) for name, paths in programs.items()}
    given = list(dict.fromkeys(map(_as_paths, programs)))
    if len({paths[0] for paths in given}) < len(given):
        raise RvhdError("two programs start with the same file; name them in a dict")
    names = short_names([str(paths[0]) for paths in given])
    return {name: _files(paths) for name, paths in zip(names, given, strict=True)}


def short_names(paths: Sequence[str]) -> list[str]:
    """Each path's stem or, where two stems are the same, the whole path."""
    stems = [path.resolve().name if path.is_dir() else path.stem for path in map(Path, paths)]
    counts = Counter(stems)
    return [stem if counts[stem] == 1 else path for stem, path in zip(stems, paths, strict=True)]


def joined(*sets: InstructionSet) -> InstructionSet:
    """An instruction set with the users' instructions of all these sets."""
    own = [isa for isa in sets if extension_sources(isa)]
    if len(own) > 1:
        return load_isa(*(source for isa in own for source in extension_sources(isa)))
    return own[0] if own else sets[0]


def _as_paths(paths: Paths) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | Path) else tuple(map(Path, paths))


def _files(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise RvhdError(f"{path}: cannot read: No such file or directory")
        if not path.is_dir():
            files.append(path)
        elif sources := sorted(p for p in path.glob("[!.]*") if p.suffix in _SOURCE_SUFFIXES):
            files += sources
        else:
            raise RvhdError(f"{path}: is a folder without C or assembly source")
    return tuple(files)


class Builder:
    """Builds each program once for each instruction set and memory map that the columns have."""

    def __init__(self, isa: InstructionSet = STANDARD_ISA, **source: Any) -> None:
        """`isa` adds to every column. The rest are the keywords of `load_program`."""
        self._isa = isa
        self._source = source
        self._cache: dict[object, Any] = {}
        #: Every file that was read.
        self.inputs: set[str] = set()

    def system_of(self, column: Column) -> System:
        return self._cached(column, lambda: self._extended(column.system, self._isa))

    def build(self, paths: tuple[Path, ...], column: Column) -> Built:
        system = self.system_of(column)
        original = self.load(paths, system)
        if not column.suggested:
            return Built(original, system, _own_extensions(column.system.isa), [])

        folder = column.suggested / paths[0].stem
        if not (folder / _EXTENSION).exists():
            folder = column.suggested
        added = self._cached(folder, lambda: load_isa(folder / _EXTENSION))
        extended = self._cached((column, folder), lambda: self._extended(system, added))
        names = paths[0].name, paths[0].stem + ".elf"
        found = [folder / name for name in names if (folder / name).is_file()]
        if not found:
            raise RvhdError(f"{folder}: has no {paths[0].name}; give it to `rvhd suggest` too")
        # Under the same name, it finds the same arguments on its stack.
        program = replace(self.load((found[0],), extended), name=original.name)
        built_in = _own_extensions(column.system.isa) + _own_extensions(added)
        caveats = self._check_origin(found[0], paths, system)
        return Built(program, self._with_costs(extended, program, folder), built_in, caveats)

    def load(self, paths: tuple[Path, ...], system: System) -> Program:
        key = paths, system.march, system.core.march, system.ram_start
        program = self._cached(
            (*key, extension_sources(system.isa)),
            lambda: load_program(*paths, system=system, **self._source),
        )
        self.inputs.update(program.inputs, map(str, paths))
        return program

    def _cached(self, key: object, make: Callable[[], T]) -> T:
        """Call `make` once for each key. An error is remembered too, and raised again."""
        if key not in self._cache:
            try:
                self._cache[key] = make()
            except RvhdError as error:
                self._cache[key] = error
        if isinstance(self._cache[key], RvhdError):
            raise self._cache[key]
        value: T = self._cache[key]
        return value

    def _extended(self, system: System, added: InstructionSet) -> System:
        isa = with_march(joined(system.isa, added), march_of(system.isa))
        extended = load_system(system, isa=isa)
        self.inputs.update(extended.inputs)
        return extended

    def _check_origin(self, file: Path, paths: tuple[Path, ...], system: System) -> list[Caveat]:
        """Check that a rewritten program was made from the build that it is compared with."""
        origin = _origin_of(file)
        if origin is None or origin.digest == self.load(paths, system).image_digest:
            return []
        original_system = System(
            isa=system.isa, march=parse_march(origin.march), ram_start=system.ram_start
        )
        if origin.digest != self.load(paths, original_system).image_digest:
            raise RvhdError(
                f"{file}: was rewritten from another version of {paths[0]}, or from a build with "
                "other options; run `rvhd suggest` again"
            )
        text = f"rewritten from a build for {origin.march}, not for this system's instruction set"
        return [Caveat(text, affects_cycles=True)]

    def _with_costs(self, system: System, program: Program, folder: Path) -> System:
        """Use the folder's cost table from gates, if it was measured on the same logic."""
        if system.cost_table or not (path := folder / "costs.toml").exists():
            return system
        table = self._cached(path, lambda: load_table(path))
        self.inputs.add(str(path))
        settled = system.with_devices_for(program).for_program(program)
        wanted = settled.core.rtl, settled.unit_bits, settled.technology, set(settled.parts)
        if wanted != (table.core, table.lanes, table.shipped_technology, set(table.parts)):
            return system
        # A later `rvhd suggest` without --liberty leaves the table of an earlier set behind.
        rows = table.entries["instructions"]
        if any("declaration" in rows[name] and name not in system.isa.by_mnemonic for name in rows):
            return system
        return load_system(system, cost_table=table)


class _Origin(NamedTuple):
    digest: str
    march: str


def _origin_of(file: Path) -> _Origin | None:
    """The build that `rvhd suggest` rewrote. A folder made by hand has no such record."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        for entry in json.loads(file.with_name("report.json").read_bytes())["programs"]:
            if Path(entry["program"]).stem == file.stem:
                march = march_name(parse_march(entry["original"]["march"]))
                return _Origin(entry["original"]["digest"], march)
    return None


def _own_extensions(isa: InstructionSet) -> list[str]:
    return [extension.name for extension in isa.extensions if extension.is_user_defined]
