"""A machine's registers and chosen symbols, as text and as JSON."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa.words import signed
from rvhd.simulator import Machine
from rvhd.text import printable, table

MAX_VALUES = 1 << 20
#: `struct`'s letter for each type. `hex` is 32-bit words, and `string` runs to a zero byte.
TYPES = {
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
    "hex": "I",
    "string": "B",
}
_PER_LINE = 8


class Dump(NamedTuple):
    """A request for `length` values of a type. `name` is the symbol or address as it was given."""

    name: str
    address: int
    type: str
    length: int

    @classmethod
    def parse(cls, machine: Machine, wanted: str) -> Dump:
        """Read `SYMBOL[:TYPE][:COUNT]`. By default it covers the symbol, or ends at a label."""
        name, *details = wanted.split(":")
        count = details.pop() if details and details[-1].isdecimal() else None
        kind = details.pop() if details else None
        if details or kind not in (None, *TYPES):
            raise RvhdError(
                f"cannot dump '{wanted}': write SYMBOL[:TYPE][:COUNT], with a type from "
                + ", ".join(TYPES)
            )
        address, size = _extent(machine, name)
        kind = kind or ("int32" if count or size % 4 == 0 else "uint8")
        if count is None:
            length = max(size // struct.calcsize(TYPES[kind]), 1)
        else:
            length = int(count) if len(count) < 10 else MAX_VALUES + 1
        if length > MAX_VALUES:
            raise RvhdError(f"cannot dump '{wanted}': give a count of at most {MAX_VALUES:,}")
        return cls(name, address, kind, 0 if kind == "string" and count is None else length)

    def values(self, machine: Machine) -> list[int] | list[float | str] | str | None:
        """None where the program has no memory. JSON has no infinity or NaN, so those are text."""
        memory = machine.memory
        layout = struct.Struct(f"<{self.length}{TYPES[self.type]}")
        if not memory.contains(self.address, max(layout.size, 1)):
            return None
        data = memory.read(self.address, layout.size)
        if self.type != "string":
            return [n if math.isfinite(n) else str(n) for n in layout.unpack(data)]
        try:
            return (data or memory.string(self.address)[:MAX_VALUES]).decode(errors="replace")
        except RvhdError:
            return None

    def text(self, machine: Machine) -> str:
        values = self.values(machine)
        title = f"{printable(self.name)} at {self.address:#010x}"
        if values is None:
            return f"{title}: reaches outside the program's memory"
        if isinstance(values, str):
            return f'{title}: "{printable(values)}"'
        style = {"hex": "#010x", "float32": ".9g"}.get(self.type, "")
        cells = [value if isinstance(value, str) else format(value, style) for value in values]
        if len(cells) <= _PER_LINE:
            return f"{title}, {self.type}: {' '.join(cells)}".rstrip()
        return "\n".join([f"{title}, {len(cells):,} of {self.type}:", *_in_rows(cells)])


def register_values(machine: Machine) -> dict[str, int]:
    """pc, the 32 registers, and the extensions' own, all unsigned."""
    states = {state.name: machine.state[state.name] for state in machine.isa.states}
    return states | {"pc": machine.pc, **dict(machine.registers.items())}


def registers_text(machine: Machine) -> str:
    cells = [
        [f"x{number}", name, f"{value:#010x}", str(signed(value))]
        for number, (name, value) in enumerate(machine.registers.items())
    ]
    label = machine.program.label_at(machine.pc)
    others = [f"pc = {machine.pc:#010x}" + (f" <{printable(label)}>" if label else "")]
    states = ((state.name, machine.state[state.name]) for state in machine.isa.states)
    others += [f"{name} = {value}" for name, value in states if value]
    rows = [[*left, " ", *right] for left, right in zip(cells[:16], cells[16:], strict=True)]
    return ", ".join(others) + "\n" + table(rows, left=(0, 1, 5, 6))


def parse_place(machine: Machine, name: str) -> str | int:
    """A number such as 0x10074 is an address, and anything else a name."""
    try:
        return name if name in machine.program.symbols_by_name else int(name, 0)
    except ValueError:
        return name


def _extent(machine: Machine, name: str) -> tuple[int, int]:
    program = machine.program
    place = parse_place(machine, name)
    if isinstance(place, int):
        return place, 4
    _, address, size, kind, _ = program.symbol(place)
    if kind == "constant" and not machine.memory.contains(address):
        raise RvhdError(f"cannot dump '{name}': it is the constant {address}, and not in memory")
    if size:
        return address, size
    ends = [s.address + s.size for s in program.segments if 0 <= address - s.address < s.size]
    labels = (s.address for s in program.symbols if s.kind != "constant" and s.address > address)
    return address, min([*ends, *labels]) - address if ends else 4


def _in_rows(cells: Sequence[str]) -> list[str]:
    """Each row starts with the index of its first value. Equal rows in a run are shown once."""
    width = max(map(len, cells))
    digits = len(str(len(cells) - 1))
    lines = []
    index = 0
    for row, group in groupby(cells[n : n + _PER_LINE] for n in range(0, len(cells), _PER_LINE)):
        lines.append(f"  [{index:>{digits}}] " + " ".join(cell.rjust(width) for cell in row))
        times = len(list(group))
        index += times * _PER_LINE
        if times > 1:
            lines.append(f"  the same up to [{index - 1}]")
    return lines
