"""A core's timing table: cycles for each cost class, and extra cycles for each kind of event."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.isa import Instruction
from rvhd.isa.declaration import CostClass

CORES = ("single", "pipeline")
FORMAT = 1
MAX_CYCLES = 1000
_EVENTS = ("load_use", "taken", "crossing", "beat", "trap")


@dataclass(frozen=True)
class Timing:
    name: str
    cycles: dict[str, int]
    load_use: int
    taken: int
    crossing: int
    beat: int
    trap: int

    def cycles_of(self, instruction: Instruction, stalls: bool = False) -> int:
        """What it always costs, or with `stalls`, ahead of an instruction that needs its load."""
        return (instruction.latency or self.cycles[instruction.cost]) + stalls * self.load_use


def load_timing(core: str | Path | Timing) -> Timing:
    """A built-in core by name, or a TOML file."""
    if isinstance(core, Timing):
        return core
    if core in CORES:
        return _built_in(str(core))
    if not Path(core).exists():
        raise RvhdError(f"unknown core '{core}': choose single, pipeline or a TOML file")
    return _read(Path(core))


def read_table(path: Path, format: int) -> dict[str, Any]:
    """A TOML cost table, in a format version that this release knows."""
    try:
        with reading(path):
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise RvhdError(f"{path}: not a TOML file: {error}") from error
    if table.get("format") != format:
        found = table.get("format", "missing")
        raise RvhdError(f"{path}: format is {found}, and this release reads format = {format}")
    return table


@cache
def _built_in(name: str) -> Timing:
    return _read(Path(__file__).parent / "cores" / f"{name}.toml")


def _read(path: Path) -> Timing:
    table = read_table(path, FORMAT)

    def section(title: str, names: tuple[str, ...], lowest: int) -> dict[str, int]:
        entries = table.get(title)
        if not isinstance(entries, dict):
            raise RvhdError(f"{path}: the section [{title}] is missing")
        for name in entries.keys() - names:
            raise RvhdError(f"{path}: unknown entry {title}.{name}; use {', '.join(names)}")
        for name in names:
            value = entries.get(name, "missing")
            if type(value) is not int or not lowest <= value <= MAX_CYCLES:
                allowed = f"a whole number from {lowest} to {MAX_CYCLES}"
                raise RvhdError(f"{path}: {title}.{name} is {value}; it must be {allowed}")
        return entries

    cycles = section("cycles", get_args(CostClass), 1)
    return Timing(str(table.get("name", path.stem)), cycles, **section("extra", _EVENTS, 0))
