"""Reads the usable cells of one Liberty file, in ns, pF, pJ, nW and µm²."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rvhd.rtl_model.gates.liberty_syntax import Group, evaluate, numbers
from rvhd.rtl_model.gates.lookup_tables import Floats, Integers, Tables

#: The most inputs that a gate may have.
PINS = 4
#: The truth tables of the four inputs themselves.
PIN_TRUTHS = (0xAAAA, 0xCCCC, 0xF0F0, 0xFF00)
FALL = 0
RISE = 1
#: The slew that the clock and the core's inputs are assumed to have, in ns.
IDEAL_SLEW = 0.1
#: What a cell serves as: "flip-flop", "clock gate", or a gate's number of inputs and truth table.
Kind = str | tuple[int, int]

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
    #: A gate's truth table. For a flip-flop, it is 1 if it inverts its data, and otherwise 0.
    truth: int = 0
    #: Inputs that are held at a level, such as an unused reset or test pin.
    ties: dict[str, int] = field(default_factory=dict)
    #: Of those, the pin that clears a flip-flop at once while it is low.
    clear: str | None = None
    capacitance: Floats = field(default_factory=lambda: np.zeros((PINS, 2)))
    #: By input, its edge and the output's edge; 0 where one cannot cause the other.
    delay: Integers = field(default_factory=_no_tables(PINS, 2, 2))
    slew: Integers = field(default_factory=_no_tables(PINS, 2, 2))
    #: By input and edge: for an output edge that it causes, and for an edge of the input itself.
    energy: Integers = field(default_factory=_no_tables(PINS, 2))
    pin_energy: Integers = field(default_factory=_no_tables(PINS, 2))
    setup: float = 0.0
    #: Above this load, the cell gets a buffer.
    load_limit: float = 0.0


class LibertyFile:
    """One file, with its own units and templates. It adds the tables that it reads to `tables`."""

    def __init__(self, library: Group, tables: Tables) -> None:
        attributes = library.attributes
        self.name = library.name
        self.tables = tables
        self._library = library
        self.corner = attributes.get("default_operating_conditions", "nominal")
        conditions = [g for g in library.all("operating_conditions") if g.name == self.corner]
        stated = conditions[0].attributes.get("voltage") if conditions else None
        volts = _unit(attributes.get("voltage_unit", "1V"))
        self.voltage = _amount("the voltage", stated or attributes["nom_voltage"]) * volts
        if not self.voltage:
            raise ValueError("the voltage is 0")
        # These factors turn the file's units into ns, pF, pJ and nW.
        self.to_ns = _unit(attributes.get("time_unit", "1ns")) * 1e9
        self.to_pf = _unit(attributes["capacitive_load_unit"]) * 1e12
        self.to_pj = self.to_pf * volts**2
        self.to_nw = _unit(attributes["leakage_power_unit"]) * 1e9
        self._templates = {
            (g.kind, g.name): g for g in library.groups if g.kind.endswith("template")
        }

    def cells(self) -> Iterator[tuple[Kind, Cell]]:
        """The usable cells, each with its kind."""
        for group in self._library.all("cell"):
            try:
                if found := self._cell(group):
                    yield found
            except KeyError as error:
                raise ValueError(f"cell {group.name!a}: {error} is missing") from error
            except ValueError as error:
                raise ValueError(f"cell {group.name!a}: {error}") from error

    def _cell(self, group: Group) -> tuple[Kind, Cell] | None:
        attributes, pins = group.attributes, {pin.name: pin for pin in group.all("pin")}
        inputs, outputs = (
            {name: p for name, p in pins.items() if p.attributes.get("direction") == direction}
            for direction in ("input", "output")
        )
        if _SPECIAL.search(group.name) or any("three_state" in p.attributes for p in pins.values()):
            return None
        # Clock gates are often marked dont_use, only to keep them out of ordinary logic.
        if attributes.get("clock_gating_integrated_cell", "").startswith("latch_posedge"):
            role = _clock_gate(inputs, outputs)
        elif attributes.get("dont_use") == "true" or group.first("latch"):
            return None
        elif state := group.first("ff"):
            role = _flip_flop(state, inputs, outputs)
        elif group.first("statetable"):
            return None
        else:
            role = _gate(inputs, outputs)
        if role is None:
            return None

        leakage = self._leakage(group) * self.to_nw
        area = _amount("its area", attributes["area"])
        cell = Cell(group.name, role.inputs, role.output, area, leakage, role.truth, role.ties)
        cell.clear = role.clear
        for index, name in enumerate(cell.inputs):
            self._read_pin(cell, index, pins[name], outputs)
        first_timed = 1 if isinstance(role.kind, str) else 0  # data has no arc in a clocked cell
        timed = all(arcs.any() for arcs in cell.delay[first_timed : len(cell.inputs)])
        has_power = cell.energy.any() or cell.pin_energy.any()
        return (role.kind, cell) if timed and has_power else None

    def _leakage(self, cell: Group) -> float:
        stated: str | float | None = cell.attributes.get("cell_leakage_power")
        if not stated and (supplies := _by_supply(cell.all("leakage_power"))):
            stated = sum(fmean(float(g.attributes["value"]) for g in each) for each in supplies)
        if stated is None:
            stated = self._library.attributes.get("default_cell_leakage_power", 0)
        return _amount("its leakage", stated)

    def _energy(self, groups: list[Group], edge: str, ties: Mapping[str, int]) -> int:
        """The mean over the `when` conditions that can arise, summed over the supply pins."""
        means = []
        for supply in _by_supply([group for group in groups if _can_arise(group, ties)]):
            found = (g.first(f"{edge}_power") or g.first("power") for g in supply)
            tables = [self._table(table, self.to_pj) for table in found if table]
            # A table is all zeros where the edge cannot happen, or another table pays for it.
            means.append(self.tables.combine([t for t in tables if self.tables.mean(t)], np.mean))
        return self.tables.combine([table for table in means if table], np.sum)

    def _read_pin(self, cell: Cell, index: int, pin: Group, outputs: Mapping[str, Group]) -> None:
        def related(kind: str, output: str = cell.output) -> list[Group]:
            groups = outputs[output].all(kind)
            return [g for g in groups if pin.name in g.attributes.get("related_pin", "").split()]

        for edge, word in enumerate(_EDGES):
            stated = pin.attributes.get(f"{word}_capacitance") or pin.attributes["capacitance"]
            cell.capacitance[index, edge] = _amount("a capacitance", stated) * self.to_pf
            energies = {
                name: self._energy(related("internal_power", name), word, cell.ties)
                for name in outputs
            }
            used = energies.pop(cell.output)
            spare = [self.tables.unloaded(table) for table in energies.values() if table]
            cell.energy[index, edge] = self.tables.combine([used, *spare], np.sum)
            cell.pin_energy[index, edge] = self._energy(pin.all("internal_power"), word, cell.ties)
            for arc in related("timing"):
                self._read_arc(cell, index, edge, arc)
            for check in pin.all("timing"):
                table = check.first(f"{word}_constraint")
                if table and check.attributes.get("timing_type") == "setup_rising":
                    alone = self.tables.only([self._table(table, self.to_ns)])
                    setup = alone.at(0, IDEAL_SLEW, IDEAL_SLEW)
                    cell.setup = max(cell.setup, float(setup))

    def _read_arc(self, cell: Cell, index: int, edge: int, arc: Group) -> None:
        """Keep the arc from an input to an edge of the output, if it is the slowest so far."""
        delay, slew = arc.first(f"cell_{_EDGES[edge]}"), arc.first(f"{_EDGES[edge]}_transition")
        if not delay or not slew or not _can_arise(arc, cell.ties):
            return
        delays, slews = self._table(delay, self.to_ns), self._table(slew, self.to_ns)
        causes = {"positive_unate": [edge], "negative_unate": [1 - edge]}
        sense = arc.attributes.get("timing_sense", "")
        if arc.attributes.get("timing_type") == "rising_edge":
            sense = "non_unate"
        for cause in causes.get(sense, [FALL, RISE]):
            path = index, cause, edge
            if self.tables.mean(delays) > self.tables.mean(cell.delay[path]):
                cell.delay[path] = delays
                cell.slew[path] = slews

    def _table(self, table: Group, scale: float) -> int:
        """Add the table to `tables`, and return its number."""
        # A template for power may have the name of one for time, so its own kind comes first.
        kinds = ["lu_table_template", "power_lut_template"]
        if "power" in table.kind:
            kinds.reverse()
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
            unit = self.to_pf if "capacitance" in variable else self.to_ns
            indices[axis] = np.array(numbers(table.attributes.get(name) or template[name])) * unit
        values = np.array(numbers(table.attributes["values"])) * scale
        if "variable_3" in template:  # the load on a flip-flop's other output, which is left open
            values = values[:: len(values) // (len(indices[0]) * len(indices[1]))]
        values = values.reshape([*map(len, indices)])
        if variables and "capacitance" in variables[0]:
            return self.tables.add(indices[1], indices[0], values.T)
        return self.tables.add(indices[0], indices[1], values)


class _Role(NamedTuple):
    """What a cell serves as, and through which of its pins."""

    kind: Kind
    inputs: list[str]
    output: str
    truth: int
    ties: dict[str, int]
    clear: str | None = None


def _gate(inputs: Mapping[str, Group], outputs: Mapping[str, Group]) -> _Role | None:
    if len(outputs) != 1 or not 1 <= len(inputs) <= PINS:
        return None
    (output,) = outputs.values()
    if not (function := output.attributes.get("function")):
        return None
    truths = [
        evaluate(function, dict(zip(order, PIN_TRUTHS, strict=False))) & 0xFFFF
        for order in permutations(inputs)
    ]
    return _Role((len(inputs), min(truths)), list(inputs), output.name, truths[0], {})


def _flip_flop(
    state: Group, inputs: Mapping[str, Group], outputs: Mapping[str, Group]
) -> _Role | None:
    """Accepts a rising-edge flip-flop without scan or enable. A set or reset is tied off."""
    ties = {}
    for function in filter(None, map(state.attributes.get, ("clear", "preset"))):
        names = re.findall(r"\w+", function)
        if len(names) != 1:
            return None
        ties[names[0]] = evaluate(function, {names[0]: 0}) & 1
    following = state.attributes.get("next_state", "")
    wanted = [*re.findall(r"\w+", following), state.attributes.get("clocked_on", "").strip("() ")]
    if len(wanted) != 2 or sorted([*wanted, *ties]) != sorted(inputs):
        return None
    stored = evaluate(following, {wanted[0]: 0})
    states = dict(zip(re.findall(r"\w+", state.name), (stored, ~stored), strict=False))
    choices = [
        (evaluate(pin.attributes["function"], states) & 1, name)
        for name, pin in outputs.items()
        if set(re.findall(r"\w+", pin.attributes.get("function", "0"))) <= states.keys()
    ]
    if not choices:
        return None
    inverts, output = min(choices)
    clearing = re.findall(r"\w+", state.attributes.get("clear", ""))
    clear = next((pin for pin in clearing if ties[pin] and not inverts and not stored & 1), None)
    return _Role("flip-flop", wanted, output, inverts, ties, clear)


def _clock_gate(inputs: Mapping[str, Group], outputs: Mapping[str, Group]) -> _Role | None:
    """Accepts a gate with one clock, one enable and one output. A test pin is tied low."""

    def marked(pins: Mapping[str, Group], role: str) -> list[str]:
        return [n for n, p in pins.items() if p.attributes.get(f"clock_gate_{role}_pin") == "true"]

    clocks, tests = marked(inputs, "clock"), marked(inputs, "test")
    enables = [name for name in inputs if name not in (*clocks, *tests)]
    gated = marked(outputs, "out") or list(outputs)
    if not len(enables) == len(clocks) == len(gated) == 1:
        return None
    return _Role("clock gate", enables + clocks, gated[0], 0, dict.fromkeys(tests, 0))


def _can_arise(group: Group, ties: Mapping[str, int]) -> bool:
    """Whether its `when` condition is ever true with these pins tied."""
    if not ties or not (condition := group.attributes.get("when")):
        return True
    free = sorted(set(re.findall(r"[A-Za-z_]\w*", condition)) - ties.keys())
    tied = {name: -level for name, level in ties.items()}
    if len(free) > PINS:  # too many to try
        return True
    return bool(evaluate(condition, dict(zip(free, PIN_TRUTHS, strict=False)) | tied) & 0xFFFF)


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
    """The size in SI units of a unit such as `10ps` or `1, "pf"`."""
    found = re.fullmatch(r'"?([\d.]+)[\s,"]*([munpf]?)[svwf]"?', text.strip(), re.IGNORECASE)
    if not found or not float(found[1]):
        raise ValueError(f"cannot make sense of the unit {text!a}")
    return float(found[1]) * _PREFIXES[found[2].lower()]
