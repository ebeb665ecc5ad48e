"""The cells that rvhd builds with, picked from a Liberty file, in ns, pF, pJ, nW and µm².

It keeps one gate for each function of up to four inputs, a buffer, a flip-flop and, if there is
one, a clock gate. All their look-up tables stand in one array, so that many are read at once.
"""

import gzip
import hashlib
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.liberty_syntax import Group, evaluate, numbers, parse

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_BYTES = 512 << 20
PINS = 4
#: The truth tables of the four inputs themselves.
PIN_TRUTHS = (0xAAAA, 0xCCCC, 0xF0F0, 0xFF00)
FALL, RISE = 0, 1
#: Assumed for the clock and for the core's inputs.
IDEAL_SLEW = 0.1
#: How many typical pins a buffer drives, and how many any other cell does.
BUFFER_FANOUT = 20
GATE_FANOUT = 8

_EDGES = ("fall", "rise")
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
#: Cells for power domains, delay lines, probes and clock trees, which libraries mark only by name.
_SPECIAL = re.compile(r"lpflow|probe|dly|clkinv|clkbuf", re.IGNORECASE)


def _no_tables(*shape: int) -> Callable[[], Integers]:
    return lambda: np.zeros(shape, np.int64)


@dataclass
class Cell:
    """Tables are given by number, and table 0 is all zeros. A clock is the second input."""

    name: str
    inputs: list[str]
    output: str
    area: float
    leakage: float
    truth: int = 0
    capacitance: Floats = field(default_factory=lambda: np.zeros((PINS, 2)))
    #: By input, its edge and the output's edge; 0 where one cannot cause the other.
    delay: Integers = field(default_factory=_no_tables(PINS, 2, 2))
    slew: Integers = field(default_factory=_no_tables(PINS, 2, 2))
    #: By input and edge: for an output edge that it causes, and for an edge of the input itself.
    energy: Integers = field(default_factory=_no_tables(PINS, 2))
    pin_energy: Integers = field(default_factory=_no_tables(PINS, 2))
    setup: float = 0.0


class Tables:
    """Functions of input slew and output load: bilinear, and extended beyond their corners."""

    def __init__(self) -> None:
        self._tables: list[tuple[Floats, Floats, Floats]] = []
        self._stacked: list[Floats] = []
        self.add(np.zeros(1), np.zeros(1), np.zeros((1, 1)))

    def add(self, slews: Floats, loads: Floats, values: Floats) -> int:
        if len(slews) == 1:
            slews, values = np.array([0.0, 1.0]), values.repeat(2, 0)
        if len(loads) == 1:
            loads, values = np.array([0.0, 1.0]), values.repeat(2, 1)
        if np.any(np.diff(slews) <= 0) or np.any(np.diff(loads) <= 0):
            raise ValueError("a table's index does not rise")
        if not np.isfinite(values).all():
            raise ValueError("a table holds something that is not a number")
        self._tables.append((slews, loads, values))
        self._stacked = []
        return len(self._tables) - 1

    def combine(self, tables: list[int], how: Callable[..., Floats]) -> int:
        """Their `np.mean` or `np.sum`, as a new table."""
        if len(tables) < 2:
            return sum(tables)
        slews, loads, _ = self._tables[tables[0]]
        values = self.at(np.array(tables)[:, None, None], slews[:, None], loads)
        return self.add(slews, loads, how(values, axis=0))

    def mean(self, table: int) -> float:
        return float(self._tables[table][2].mean())

    def at(self, table: ArrayLike, slew: ArrayLike, load: ArrayLike) -> Floats:
        slews, loads, values = self._stacked or self._stack()
        table, slew, load = np.broadcast_arrays(table, slew, load)
        (row, down), (column, across) = _locate(slews[table], slew), _locate(loads[table], load)
        upper, lower = (
            values[table, r, column] * (1 - across) + values[table, r, column + 1] * across
            for r in (row, row + 1)
        )
        return np.asarray(upper * (1 - down) + lower * down)

    def _stack(self) -> list[Floats]:
        count, size = len(self._tables), max(max(v.shape) for _, _, v in self._tables)
        slews, loads = np.full((2, count, size), np.inf)
        values = np.zeros((count, size, size))
        for number, (rows, columns, table) in enumerate(self._tables):
            slews[number, : len(rows)], loads[number, : len(columns)] = rows, columns
            values[number, : len(rows), : len(columns)] = table
        self._stacked = [slews, loads, values]
        return self._stacked


def _locate(index: Floats, value: NDArray[Any]) -> tuple[Integers, Floats]:
    """The interval of each index to use, and how far along it the value lies."""
    passed = (index[..., 1:-1] <= value[..., None]) & (index[..., 2:] < np.inf)
    interval = passed.sum(axis=-1)
    low, high = (np.take_along_axis(index, interval[..., None] + i, -1)[..., 0] for i in (0, 1))
    return interval, (value - low) / (high - low)


class Library:
    def __init__(self, path: str | Path) -> None:
        try:
            with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as stream:
                data = stream.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
            self.digest = hashlib.sha256(data).hexdigest()
            self._read(parse(data.decode("utf-8-sig", "replace")))
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise RvhdError(f"{path}: cannot read: {reason}") from error
        except KeyError as error:
            raise RvhdError(f"{path}: not a usable Liberty file: {error} is missing") from error
        except (ValueError, IndexError, RecursionError) as error:
            raise RvhdError(f"{path}: not a usable Liberty file: {error}") from error

    def genlib(self) -> str:
        """The gates as ABC reads them: gate n is `g<n>`, with inputs a to d and output y."""
        lines = ["GATE _const0_ 0 y=CONST0;", "GATE _const1_ 0 y=CONST1;"]
        for number, cell in enumerate(self.cells[: self.buffer + 1]):
            names = "abcd"[: len(cell.inputs)]
            terms = (
                "*".join(name if row >> pin & 1 else f"!{name}" for pin, name in enumerate(names))
                for row in range(1 << len(names))
                if cell.truth >> row & 1
            )
            lines.append(f"GATE g{number} {cell.area:.4f} y={'+'.join(terms)};")
            for name, delay in zip(names, self._delays(cell, 3) * 1000, strict=False):
                lines.append(f"  PIN {name} UNKNOWN 1 999 {delay:.1f} 0 {delay:.1f} 0")
        return "\n".join(lines) + "\n"

    def _read(self, library: Group) -> None:
        attributes = library.attributes
        self.name, self.tables = library.name, Tables()
        self.corner = attributes.get("default_operating_conditions", "nominal")
        conditions = [g for g in library.all("operating_conditions") if g.name == self.corner]
        stated = conditions[0].attributes.get("voltage") if conditions else None
        volts = _unit(attributes.get("voltage_unit", "1V"))
        self.voltage = _amount("the voltage", stated or attributes["nom_voltage"]) * volts
        if not self.voltage:
            raise ValueError("the voltage is 0")
        self._time = _unit(attributes.get("time_unit", "1ns")) * 1e9
        self._farads = _unit(attributes["capacitive_load_unit"]) * 1e12
        self._joules = self._farads * volts**2
        self._watts = _unit(attributes["leakage_power_unit"]) * 1e9
        self._defaults = attributes
        self._templates = {
            (g.kind, g.name): g for g in library.groups if g.kind.endswith("template")
        }

        kinds: dict[object, list[Cell]] = {}
        for group in library.all("cell"):
            try:
                if found := self._cell(group):
                    kinds.setdefault(found[0], []).append(found[1])
            except KeyError as error:
                raise ValueError(f"cell {group.name!a}: {error} is missing") from error
            except ValueError as error:
                raise ValueError(f"cell {group.name!a}: {error}") from error
        buffer, inverter = (1, PIN_TRUTHS[0]), (1, PIN_TRUTHS[0] ^ 0xFFFF)
        needed = {"flip-flop": "flip-flop", "buffer": buffer, "inverter": inverter}
        for name, kind in {**needed, "two-input NAND": (2, 0x7777)}.items():
            if kind not in kinds:
                raise ValueError(f"it has no plain {name} with timing and power tables")
        smallest = (min(cells, key=lambda cell: cell.area) for cells in kinds.values())
        self.pin_load = median(float(cell.capacitance[0].mean()) for cell in smallest)

        def best(kind: object, fanout: int) -> Cell:
            return min(kinds.pop(kind), key=lambda c: c.area * self._delays(c, fanout).max())

        ends = [best(kind, BUFFER_FANOUT) for kind in (buffer, "clock gate") if kind in kinds]
        ends.insert(1, best("flip-flop", 3))
        self.cells = [best(kind, 3) for kind in list(kinds)]
        self.buffer, self.flip_flop = len(self.cells), len(self.cells) + 1
        self.clock_gate = len(self.cells) + 2 if len(ends) > 2 else None
        self.cells += ends

    def _delays(self, cell: Cell, fanout: int) -> Floats:
        delays = self.tables.at(cell.delay, IDEAL_SLEW, fanout * self.pin_load)
        return np.asarray(delays.max(axis=(1, 2)))

    def _cell(self, group: Group) -> tuple[object, Cell] | None:
        """A usable cell, after what it is: a name, or its inputs' count and its function."""
        attributes, pins = group.attributes, {pin.name: pin for pin in group.all("pin")}
        inputs, outputs = (
            [name for name, pin in pins.items() if pin.attributes.get("direction") == direction]
            for direction in ("input", "output")
        )
        if len(outputs) != 1 or not 1 <= len(inputs) <= PINS or _SPECIAL.search(group.name):
            return None
        output = pins[outputs[0]]
        if attributes.get("dont_use") == "true" or "three_state" in output.attributes:
            return None
        kind: object
        truth = 0
        if state := group.first("ff"):
            kind, stored = "flip-flop", state.name.split(",")[0].strip('" ')
            wanted = [state.attributes.get(name, "") for name in ("next_state", "clocked_on")]
            if sorted(wanted) != sorted(inputs) or output.attributes.get("function") != stored:
                return None
            inputs = wanted
        elif attributes.get("clock_gating_integrated_cell") == "latch_posedge" and len(inputs) == 2:
            kind = "clock gate"
            inputs.sort(key=lambda name: "clock_gate_clock_pin" in pins[name].attributes)
        elif "function" in output.attributes and not any(map(group.first, ("latch", "statetable"))):
            function = output.attributes["function"]
            truths = [
                evaluate(function, dict(zip(order, PIN_TRUTHS, strict=False))) & 0xFFFF
                for order in permutations(inputs)
            ]
            kind, truth = (len(inputs), min(truths)), truths[0]
        else:
            return None

        leakage, area = self._leakage(group), _amount("its area", attributes["area"])
        cell = Cell(group.name, inputs, outputs[0], area, leakage * self._watts, truth)
        for index, name in enumerate(inputs):
            self._read_pin(cell, index, pins[name], output)
        timed = all(arcs.any() for arcs in cell.delay[bool(not truth) : len(inputs)])
        return (kind, cell) if timed and cell.energy.any() else None

    def _leakage(self, cell: Group) -> float:
        stated: str | float | None = cell.attributes.get("cell_leakage_power")
        if not stated and (supplies := _by_supply(cell.all("leakage_power"))):
            stated = sum(fmean(float(g.attributes["value"]) for g in each) for each in supplies)
        if stated is None:
            stated = self._defaults.get("default_cell_leakage_power", 0)
        return _amount("its leakage", stated)

    def _energy(self, groups: list[Group], edge: str) -> int:
        """The mean over `when` conditions, summed over the supply pins."""
        means = []
        for supply in _by_supply(groups):
            found = (g.first(f"{edge}_power") or g.first("power") for g in supply)
            tables = [self._table(table, self._joules) for table in found if table]
            means.append(self.tables.combine(tables, np.mean))
        return self.tables.combine([table for table in means if table], np.sum)

    def _read_pin(self, cell: Cell, index: int, pin: Group, output: Group) -> None:
        def related(kind: str) -> list[Group]:
            groups = output.all(kind)
            return [g for g in groups if pin.name in g.attributes.get("related_pin", "").split()]

        for edge, word in enumerate(_EDGES):
            stated = pin.attributes.get(f"{word}_capacitance") or pin.attributes["capacitance"]
            cell.capacitance[index, edge] = _amount("a capacitance", stated) * self._farads
            cell.energy[index, edge] = self._energy(related("internal_power"), word)
            cell.pin_energy[index, edge] = self._energy(pin.all("internal_power"), word)
            for arc in related("timing"):
                delay, slew = arc.first(f"cell_{word}"), arc.first(f"{word}_transition")
                if not delay or not slew:
                    continue
                delays, slews = self._table(delay, self._time), self._table(slew, self._time)
                causes = {"positive_unate": [edge], "negative_unate": [1 - edge]}
                for cause in causes.get(arc.attributes.get("timing_sense", ""), [FALL, RISE]):
                    path = index, cause, edge
                    if self.tables.mean(delays) > self.tables.mean(cell.delay[path]):
                        cell.delay[path], cell.slew[path] = delays, slews
            for check in pin.all("timing"):
                table = check.first(f"{word}_constraint")
                if table and check.attributes.get("timing_type") == "setup_rising":
                    setup = self.tables.at(self._table(table, self._time), IDEAL_SLEW, IDEAL_SLEW)
                    cell.setup = max(cell.setup, float(setup))

    def _table(self, table: Group, scale: float) -> int:
        # A template for power may have the name of one for time.
        kinds = ["lu_table_template", "power_lut_template"][:: -1 if "power" in table.kind else 1]
        found = [
            self._templates[k, table.name] for k in kinds if (k, table.name) in self._templates
        ]
        if not found and table.name != "scalar":
            raise KeyError(table.name)
        template = found[0].attributes if found else {}
        variables = [template[v] for v in ("variable_1", "variable_2") if v in template]
        indices = [np.zeros(1), np.zeros(1)]
        for axis, variable in enumerate(variables):
            name = f"index_{axis + 1}"
            unit = self._farads if "capacitance" in variable else self._time
            indices[axis] = np.array(numbers(table.attributes.get(name) or template[name])) * unit
        values = np.reshape(numbers(table.attributes["values"]), [*map(len, indices)]) * scale
        if variables and "capacitance" in variables[0]:
            return self.tables.add(indices[1], indices[0], values.T)
        return self.tables.add(indices[0], indices[1], values)


def _by_supply(groups: list[Group]) -> list[list[Group]]:
    supplies: dict[str | None, list[Group]] = {}
    for group in groups:
        supplies.setdefault(group.attributes.get("related_pg_pin"), []).append(group)
    return list(supplies.values())


def _amount(name: str, stated: str | float) -> float:
    if not 0 <= float(stated) < np.inf:
        raise ValueError(f"{name} is {stated}")
    return float(stated)


def _unit(text: str) -> float:
    """Such as `10ps` or `1, "pf"`, in SI units."""
    found = re.fullmatch(r'"?([\d.]+)[\s,"]*([munpf]?)[svwf]"?', text.strip(), re.IGNORECASE)
    if not found or not float(found[1]):
        raise ValueError(f"cannot make sense of the unit {text!a}")
    return float(found[1]) * _PREFIXES[found[2].lower()]
