"""A model of the area and delay of generated logic, so that the search needs no synthesis.

It follows how `rtl_model.modules.generated` shares adders and shifters, the core's own among them.
The figures are for the pipeline in sky130, with wires and the space between cells, and
`benchmarks/suggest` compares them with gates. Other technologies are scaled by the area and delay
of their multiplier.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.isa.words import WORD
from rvhd.suggest.terms import ACCESSES, COMPARISONS, MULTIPLICATIONS, SHIFTS, Term
from rvhd.system import NO_UNIT
from rvhd.system.cost_table import TECHNOLOGIES, shipped_table

#: The area of one of each part or, where the name says so, of one bit. The figures were fitted to
#: gates, and then raised until no set in the fit was underestimated.
_AREAS_UM2 = {
    "extension": 800,
    "read port": 14_800,
    "write port": 25_000,
    "instruction": 100,
    "adder": 2400,
    "shifter": 2000,
    "carried word": 400,
    "borrowed multiplier": 2700,
    "steered operand": 370,
    "xor bit": 12,
    "gate bit": 8,
    "adder bit": 50,
}
_PORTS = ("read port", "write port")

#: The delay through each kind of logic.
_DELAYS_NS = {"adder": 2.7, "shifter": 2.0, "mul": 4.6, "mulh": 8.5, "xor": 0.35, "gate": 0.2}
#: What the rest of the core adds to the path of a result, of a condition and of an address.
_RESULT_NS = 2.1
_CONDITION_NS = 4.4
_ADDRESS_NS = 7.7
#: The paths from an SRAM's output to a register: for loaded data, and through the decoder.
_LOADED_NS = 2.4
_DECODING_NS = 4.2
#: A path may be this much longer than the clock, which is within the model's error.
_TOLERANCE = 1.005

#: The energy of one execution for each µm² of its logic, in pJ.
_PJ_PER_UM2 = 0.002
#: The voltage of the technology that the figures are for.
_VOLTAGE = 1.8
#: An adder of up to this many bits belongs to one instruction, and is not shared.
_NARROW_ADDER_BITS = 16


class Logic(NamedTuple):
    """What one instruction needs."""

    own: Counter[str]
    #: Parts that other instructions can use too, by kind and by how late their operands come.
    shared: Counter[tuple[str, int]]
    #: The longest path from register to register.
    delay: float
    #: The longest path from the data SRAM.
    delay_after_load: float

    @property
    def ports(self) -> set[str]:
        return {port for port in _PORTS if self.shared[port, 0]}


class Hardware:
    def __init__(self, pricings: list[Pricing]) -> None:
        """The logic must suit each of these, which share a core and a technology."""
        system = pricings[0].system
        ours = _multiplier_in(system.table.shipped_technology)
        reference = _multiplier_in(TECHNOLOGIES[0])
        self._area_scale = ours["area_um2"] / reference["area_um2"]
        self._delay_scale = ours["delay_ns"] / reference["delay_ns"]
        self._energy_scale = self._area_scale * (system.table.voltage / _VOLTAGE) ** 2
        self._is_coprocessor = system.core.architecture.custom == "coprocessor"
        has_mul = all("mul" in pricing.isa.by_mnemonic for pricing in pricings)
        self._has_multiplier = has_mul and not self._is_coprocessor
        rows = system.table.rows
        #: What a multiplication costs beyond an addition.
        self._product_pj = sum(rows["mul"][:2]) - sum(rows["add"][:2]) if "mul" in rows else 0.0
        # The slack that a large SRAM leaves is not used, since a smaller one would take it away.
        clock_ns = min(pricing.clock_ns for pricing in pricings)
        self._longest_ns = clock_ns if system.clock_mhz else min(clock_ns, ours["delay_ns"])
        self._delay_scale *= min(1.0, self._longest_ns / ours["delay_ns"])
        if system.core.stages == 1:  # loaded data arrives at the very end of the cycle
            self._after_load_ns = _LOADED_NS * self._delay_scale
        else:
            slack = min(pricing.clock_ns - _sram_ns(pricing) for pricing in pricings)
            self._after_load_ns = max(slack, _DECODING_NS * self._delay_scale)
        self._logic: dict[Term, Logic] = {}

    def logic(self, term: Term) -> Logic:
        if term not in self._logic:
            self._logic[term] = _Estimator(self._has_multiplier).logic(term)
        return self._logic[term]

    def is_fast(self, term: Term) -> bool:
        """Whether the core can do it in one cycle, without a slower clock."""
        if self._is_coprocessor and (self.logic(term).ports or not term.is_pure):
            return False
        after_load = self.logic(term).delay_after_load * self._delay_scale
        return (
            self.delay(term) <= self._longest_ns and after_load <= self._after_load_ns * _TOLERANCE
        )

    def delay(self, term: Term) -> float:
        return self.logic(term).delay * self._delay_scale

    def parts(self, instructions: Iterable[Term]) -> Counter[str]:
        """How many of each part these instructions need together."""
        own: Counter[str] = Counter()
        shared: Counter[tuple[str, int]] = Counter()
        for logic in map(self.logic, instructions):
            own.update(logic.own)
            shared |= logic.shared
        for (part, _), count in shared.items():
            own[part] += count
        return own

    def area_of(self, parts: Counter[str]) -> float:
        return sum(_AREAS_UM2[part] * count for part, count in parts.items()) * self._area_scale

    def area(self, instructions: Iterable[Term]) -> float:
        return self.area_of(self.parts(instructions))

    def growth(
        self, instructions: list[Term], ports: set[str], others: Iterable[Term]
    ) -> tuple[float, dict[Term, float]]:
        """The area of some instructions and ports, and what each of the others would add to it."""
        shared = Counter({(port, 0): 1 for port in ports})
        for logic in map(self.logic, instructions):
            shared |= logic.shared
        added = {}
        for term in others:
            logic = self.logic(term)
            extra = logic.shared - shared
            more = (_AREAS_UM2[part] * count for (part, _), count in extra.items())
            added[term] = self.area_of(logic.own) + sum(more) * self._area_scale
        return self.area_of(self.parts(instructions) | Counter(ports)), added

    def energy(self, term: Term) -> float:
        """What one execution takes beyond a standard instruction of its cost class, in pJ."""
        parts = self.parts([term])
        excluded = "extension", "borrowed multiplier", *_PORTS
        switching = sum(
            _AREAS_UM2[part] * count for part, count in parts.items() if part not in excluded
        )
        product = parts["borrowed multiplier"] * self._product_pj
        return switching * _PJ_PER_UM2 * self._energy_scale + product

    def slowed_clock_ns(self, pricing: Pricing) -> float | None:
        """Where the SRAM's access sets the clock, decoding new instructions lengthens it."""
        path = _sram_ns(pricing) + _DECODING_NS * self._delay_scale
        is_slowed = pricing.system.core.name == "pipeline" and path > pricing.clock_ns
        return path if is_slowed else None


def _multiplier_in(technology: str) -> dict[str, float]:
    return dict(shipped_table("pipeline", NO_UNIT, technology).entries["units"]["multiplier"])


def _sram_ns(pricing: Pricing) -> float:
    return max(memory.latency_ns for memory in pricing.memories if memory)


class _Signal(NamedTuple):
    arrival: float = 0.0
    #: Whether it depends on loaded data, in which case `arrival` counts from the load.
    is_loaded: bool = False


class _Estimator:
    """Adds up the parts that one term needs, and times its signals."""

    def __init__(self, has_multiplier: bool) -> None:
        self._own = Counter({"instruction": 1})
        self._shared = Counter({("extension", 0): 1})
        self._delay = 0.0
        #: The core's own operators, each of which can serve once, for operands that are just wires.
        self._spare = {"adder", "shifter"}
        if has_multiplier:
            self._spare.add("mul")
        self._signals: dict[Term, _Signal] = {}

    def logic(self, term: Term) -> Logic:
        # An address comes first, so that it gets the core's adder.
        accesses = [part for part in term.walk() if part.op in ACCESSES]
        for part in (part for root in (*accesses, term) for part in root.walk()):
            if part not in self._signals:
                self._signals[part] = self._signal(part) if part.args else _Signal()
        if sum(part.op == "input" for part in self._signals) > 2:
            self._shared["read port", 0] = 1
        if term.op == "update" and term.has_result:
            self._shared["write port", 0] = 1
        signals = self._signals.values()
        early = max(signal.arrival for signal in signals if not signal.is_loaded)
        late = max(
            (_LOADED_NS + signal.arrival for signal in signals if signal.is_loaded), default=0
        )
        return Logic(self._own, self._shared, max(self._delay, early + _RESULT_NS), late)

    def _signal(self, term: Term) -> _Signal:
        op, args = term.op, term.args
        if op in ACCESSES:
            return self._access(term)
        if op == "update" or (op in SHIFTS and args[1].op == "const"):
            return self._signals[args[0]]
        if op in ("add", "xor", "and", "or"):
            return self._chain(term)
        ready = self._latest(*(self._signals[arg] for arg in args))
        width = max(arg.bits for arg in args).bit_length()
        has_constant = any(arg.op == "const" for arg in args)
        if op == "branch":
            self._delay = max(self._delay, ready.arrival + _CONDITION_NS)
            return ready
        if op in SHIFTS:
            return self._operator("shifter", ready)
        if op in MULTIPLICATIONS:
            return self._product(op, ready)
        if op in ("eq", "ne"):
            return self._gates("gate" if has_constant else "xor", width, ready, levels=3)
        if op in ("lt", "ge") and args[1].op == "const" and not args[1].value:
            return ready
        if op == "sub":
            return self._sum(32, ready)
        if op != "select":  # a comparison of order, or the one within a minimum or maximum
            if has_constant:
                ready = self._gates("gate", width, ready, levels=8)
            else:
                ready = self._sum(width, ready)
        if op in COMPARISONS:
            return ready
        return self._gates("gate", 2 * term.bits.bit_count(), ready, levels=4)

    def _chain(self, term: Term) -> _Signal:
        """An associative operation is done from left to right, as the declaration will have it."""
        total = self._signals[term.args[0]]
        bits = term.args[0].bits
        for arg in term.args[1:]:
            total = self._latest(total, self._signals[arg])
            if term.op == "add":
                width = (bits | arg.bits).bit_length()
                total = self._sum(width, total)
                bits = ((2 << width) - 1) & WORD
                continue
            common = bits & arg.bits
            if common and arg.op != "const":
                kind = "xor" if term.op == "xor" else "gate"
                total = self._gates(kind, common.bit_count(), total)
            bits = common if term.op == "and" else bits | arg.bits
        return total

    def _latest(self, *signals: _Signal) -> _Signal:
        """The last to arrive. One that meets loaded data has to be carried to that stage."""
        late = [signal for signal in signals if signal.is_loaded]
        if late:
            self._shared["carried word", 0] += len(signals) - len(late)
        return max(late or signals)

    def _access(self, term: Term) -> _Signal:
        base, offset = term.args[:2]
        address = self._latest(self._signals[base], self._signals[offset])
        if offset.bits:
            address = self._sum(32, address)
        self._delay = max(self._delay, address.arrival + _ADDRESS_NS)
        return _Signal(is_loaded=term.op == "load")

    def _gates(self, kind: str, bits: int, ready: _Signal, levels: int = 1) -> _Signal:
        self._own[f"{kind} bit"] += bits
        return ready._replace(arrival=ready.arrival + levels * _DELAYS_NS[kind])

    def _sum(self, width: int, ready: _Signal) -> _Signal:
        if width > _NARROW_ADDER_BITS:
            return self._operator("adder", ready)
        self._own["adder bit"] += width
        return ready._replace(arrival=ready.arrival + _DELAYS_NS["adder"] * width / 32)

    def _product(self, op: str, ready: _Signal) -> _Signal:
        if "mul" not in self._spare or ready != _Signal():
            self._delay = float("inf")  # a second multiplier is never worth its area
        self._spare.discard("mul")
        self._shared["borrowed multiplier", 0] = 1
        self._own["steered operand"] += 2
        return _Signal(_DELAYS_NS["mul" if op == "mul" else "mulh"])

    def _operator(self, kind: str, ready: _Signal) -> _Signal:
        self._own["steered operand"] += 2
        if kind in self._spare and ready == _Signal():
            self._spare.remove(kind)
        else:
            # Operands share an operator if they arrive within about four gates of each other.
            step = math.ceil(ready.arrival)
            self._shared[kind, -1 - step if ready.is_loaded else step] += 1
        return ready._replace(arrival=ready.arrival + _DELAYS_NS[kind])
