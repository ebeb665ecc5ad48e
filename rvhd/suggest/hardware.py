"""A model of the area and delay of generated logic, so that the search needs no synthesis.

Figures are for the pipeline in sky130, with wires and the space between cells. They are fitted to
`rvhd characterize`; `benchmarks/suggest_model.py` holds them to it. Other technologies are scaled
by their multiplier, and other cores have the same logic within their own clock and area.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.isa.words import WORD
from rvhd.suggest.terms import COMPARISONS, MULTIPLICATIONS, SHIFTS, Term
from rvhd.system import NO_UNIT
from rvhd.system.cost_table import TECHNOLOGIES, shipped_table

# Areas, in µm²
READ_PORT = 17_000
WRITE_PORT = 22_000
#: To decode an instruction, and to pass on its result.
_INSTRUCTION = 650
#: To steer operands into an operator that instructions share.
_STEERING = 600
_OPERATORS = {"adder": 2500, "shifter": 4100}
_BIT = {"xor": 14, "and": 8, "or": 8, "select": 17}

# Delays, in ns
_DELAYS = {"adder": 2.2, "shifter": 1.8, "multiplier": 6.0}
_GATE = {"xor": 0.25, "and": 0.15, "or": 0.15, "select": 0.5}
#: What the rest of the core adds to the path of a result, a condition, an address and loaded data.
_RESULT = 3.0
_CONDITION = 5.0
_ADDRESS = 7.5
_LOADED = 5.5

#: Switching energy for each µm² of logic, in pJ.
_PJ_PER_UM2 = 0.002


class Logic(NamedTuple):
    """What one instruction needs."""

    own_area: float
    #: By kind and by how many such operators come before.
    operators: Counter[tuple[str, int]]
    #: The longest path through it, from register to register.
    delay: float
    ports: frozenset[str]


class _Signal(NamedTuple):
    #: The bits that can be set.
    bits: int = WORD
    arrival: float = 0.0
    depth: int = 0
    is_constant: bool = False


class Hardware:
    def __init__(self, pricings: list[Pricing]) -> None:
        """The logic must suit each of these, which share a core and a technology."""
        system = pricings[0].system
        tables = [
            shipped_table("pipeline", NO_UNIT, technology).entries["units"]["multiplier"]
            for technology in (system.table.shipped_technology, TECHNOLOGIES[0])
        ]
        self._area_scale = tables[0]["area_um2"] / tables[1]["area_um2"]
        self._delay_scale = tables[0]["delay_ns"] / tables[1]["delay_ns"]
        self._energy_scale = self._area_scale * (system.table.voltage / 1.8) ** 2
        self._has_multiplier = all("mul" in pricing.isa.by_mnemonic for pricing in pricings)
        self._clock_ns = min(pricing.clock_ns for pricing in pricings)
        # With one stage, loaded data arrives at the very end of the cycle.
        self._may_use_loaded = system.core.stages > 1
        self._logic: dict[Term, Logic] = {}

    def logic(self, term: Term) -> Logic:
        if term not in self._logic:
            self._logic[term] = _Tracer(self._has_multiplier).logic(term)
        return self._logic[term]

    def is_fast(self, term: Term) -> bool:
        """Whether it fits in one cycle of the clock as it is."""
        main = term.args[1] if term.op == "update" else term
        if not self._may_use_loaded and any(p.op == "load" for p in main.walk() if p is not main):
            return False
        return self.delay(term) <= self._clock_ns

    def delay(self, term: Term) -> float:
        return float(self.logic(term).delay * self._delay_scale)

    def area(self, instructions: Iterable[Term]) -> float:
        """Of some instructions together, with the ports that they need."""
        area, operators, ports = 0.0, Counter[tuple[str, int]](), set[str]()
        for logic in map(self.logic, instructions):
            area += logic.own_area
            operators |= logic.operators
            ports |= logic.ports
        area += sum(_OPERATORS[kind] * count for (kind, _), count in operators.items())
        area += sum({"read": READ_PORT, "write": WRITE_PORT}[port] for port in ports)
        return float(area * self._area_scale)

    def area_of_ports(self, ports: Iterable[str]) -> float:
        areas = {"read": READ_PORT, "write": WRITE_PORT}
        return float(sum(areas[port] for port in ports) * self._area_scale)

    def energy(self, term: Term) -> float:
        """Beyond that of a standard instruction of its cost class."""
        logic = self.logic(term)
        shared = sum(_OPERATORS[kind] * count for (kind, _), count in logic.operators.items())
        return float((logic.own_area + shared) * _PJ_PER_UM2 * self._energy_scale)


class _Tracer:
    """Goes through one term, and adds up what its parts need."""

    def __init__(self, has_multiplier: bool) -> None:
        self._area = float(_INSTRUCTION)
        self._operators = Counter[tuple[str, int]]()
        self._delay = 0.0
        #: The core's own operators, each of which can serve once, for operands that are just wires.
        self._spare = {"adder", "shifter", "multiplier"} if has_multiplier else {"adder", "shifter"}

    def logic(self, term: Term) -> Logic:
        signals: dict[Term, _Signal] = {}
        if any(part.op in ("load", "store") for part in term.walk()):
            self._spare.discard("adder")
        for part in term.walk():
            signals[part] = self._signal(part, [signals[arg] for arg in part.args])
        ports = set()
        if sum(part.op == "input" for part in signals) > 2:
            ports.add("read")
        if term.op == "update" and term.args[1].op not in ("store", "branch"):
            ports.add("write")
        delay = max(self._delay, signals[term].arrival + _RESULT)
        return Logic(self._area, self._operators, delay, frozenset(ports))

    def _signal(self, term: Term, args: list[_Signal]) -> _Signal:
        op = term.op
        if not args:
            return _Signal(term.value, is_constant=True) if op == "const" else _Signal()
        latest = _Signal(WORD, max(a.arrival for a in args), max(a.depth for a in args))
        if op in SHIFTS and args[1].is_constant:
            return args[0]._replace(bits=_shifted_bits(op, args[0].bits, args[1].bits))
        if op in SHIFTS:
            return self._operator("shifter", latest)
        if op in MULTIPLICATIONS:
            return self._operator("multiplier", latest)
        if op in ("xor", "or", "and", "add"):
            return self._combined(op, args)
        if op in ("eq", "ne"):
            self._area += _BIT["or" if args[1].is_constant else "xor"] * args[0].bits.bit_count()
            return latest._replace(bits=1, arrival=latest.arrival + 3 * _GATE["xor"])
        if op in ("lt", "ge") and args[1].is_constant and not args[1].bits:
            return latest._replace(bits=1)
        if op in COMPARISONS:
            return self._operator("adder", latest)._replace(bits=1)
        if op == "sub":
            return self._operator("adder", latest)
        if op in ("load", "store"):
            return self._access(term, args)
        if op == "branch":
            self._delay = max(self._delay, latest.arrival + _CONDITION)
        if op in ("branch", "update"):
            return latest
        if op != "select":  # a minimum or a maximum
            latest = self._operator("adder", latest)
        self._area += _BIT["select"] * 32
        return latest._replace(arrival=latest.arrival + _GATE["select"])

    def _combined(self, op: str, args: list[_Signal]) -> _Signal:
        """From left to right, as the declaration will have it."""
        total = args[0]
        for arg in args[1:]:
            latest = _Signal(WORD, max(total.arrival, arg.arrival), max(total.depth, arg.depth))
            common = total.bits & arg.bits
            if op == "add":
                total = self._operator("adder", latest)
                continue
            total = latest._replace(bits=common if op == "and" else total.bits | arg.bits)
            if common and not arg.is_constant:
                self._area += _BIT[op] * common.bit_count()
                total = total._replace(arrival=total.arrival + _GATE[op])
        return total

    def _access(self, term: Term, args: list[_Signal]) -> _Signal:
        base, offset = args[:2]
        arrival = max(base.arrival, offset.arrival)
        if not offset.is_constant or offset.bits:
            self._area += _STEERING
            arrival += _DELAYS["adder"]
        elif term.args[0].op == "add" and base.depth == 1:  # the core's adder has done that
            self._operators["adder", 0] -= 1
        self._delay = max(self._delay, arrival + _ADDRESS)
        if term.op == "store":
            return args[2]
        self._spare.clear()
        bits = WORD if term.value < 0 else (1 << term.value) - 1
        return _Signal(bits, _LOADED - _RESULT, depth=8)

    def _operator(self, kind: str, operands: _Signal) -> _Signal:
        self._area += _STEERING
        if kind in self._spare and not operands.arrival:
            self._spare.remove(kind)
        elif kind in _OPERATORS:
            self._operators[kind, operands.depth] += 1
        else:  # a second multiplier is never worth its area
            self._delay = float("inf")
        return _Signal(WORD, operands.arrival + _DELAYS[kind], operands.depth + 1)


def _shifted_bits(op: str, bits: int, amount: int) -> int:
    if op == "sll":
        return bits << amount & WORD
    if op == "sra" and bits >> 31:
        return WORD
    return (bits << 32 | bits) >> amount & WORD if op == "ror" else bits >> amount
