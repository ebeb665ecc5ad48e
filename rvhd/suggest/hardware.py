"""A model of the area and delay of generated logic, so that the search needs no synthesis.

It follows how `rtl_model.modules.generated` shares adders and shifters, the core's own among them.
The figures are for the pipeline in sky130, with wires and the space between cells, and
`benchmarks/suggest` holds them to gates. Other technologies are scaled by their multiplier.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.isa.words import WORD
from rvhd.suggest.terms import COMPARISONS, MULTIPLICATIONS, SHIFTS, Term
from rvhd.system import NO_UNIT
from rvhd.system.cost_table import TECHNOLOGIES, shipped_table

#: In µm², for one of each part or, where the name says so, for one bit. They are fitted, and then
#: raised until no set of the fit came out too small.
AREAS = {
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
PORTS = ("read port", "write port")

#: In ns, through each kind of logic.
_DELAYS = {"adder": 2.7, "shifter": 2.0, "mul": 4.6, "mulh": 8.5, "xor": 0.35, "gate": 0.2}
#: What the rest of the core adds to the path of a result, of a condition and of an address.
_RESULT = 2.1
_CONDITION = 4.4
_ADDRESS = 7.7
#: From an SRAM's output to a register: for loaded data, and for decoding any new instruction.
_LOADED = 2.4
_DECODING = 4.2
#: A path may be this much longer than the clock: the model is no more exact.
_TOLERANCE = 1.005

#: The energy of one execution for each µm² of its logic, in pJ.
_PJ_PER_UM2 = 0.002
#: Up to this many bits, an instruction has an adder of its own.
_NARROW = 16


class Logic(NamedTuple):
    """What one instruction needs."""

    own: Counter[str]
    #: Parts that other instructions can use too, by kind and by how late their operands come.
    shared: Counter[tuple[str, int]]
    #: The longest path from register to register, and from the data SRAM.
    delay: float
    delay_after_load: float

    @property
    def ports(self) -> set[str]:
        return {port for port in PORTS if self.shared[port, 0]}


class Hardware:
    def __init__(self, pricings: list[Pricing]) -> None:
        """The logic must suit each of these, which share a core and a technology."""
        system = pricings[0].system
        ours, reference = (
            shipped_table("pipeline", NO_UNIT, technology).entries["units"]["multiplier"]
            for technology in (system.table.shipped_technology, TECHNOLOGIES[0])
        )
        self._area_scale = float(ours["area_um2"] / reference["area_um2"])
        self._delay_scale = float(ours["delay_ns"] / reference["delay_ns"])
        self._energy_scale = self._area_scale * (system.table.voltage / 1.8) ** 2
        self._has_only_port = system.core.architecture.custom == "coprocessor"
        self._has_multiplier = all("mul" in pricing.isa.by_mnemonic for pricing in pricings)
        self._has_multiplier &= not self._has_only_port
        rows = system.table.rows
        products = [rows[mnemonic] for mnemonic in ("mul", "add") if mnemonic in rows]
        self._product_pj = sum(products[0][:2]) - sum(products[-1][:2])
        # The slack that a large SRAM leaves is not used, since a smaller one would take it away.
        clock_ns = min(pricing.clock_ns for pricing in pricings)
        self._longest = clock_ns if system.clock_mhz else min(clock_ns, ours["delay_ns"])
        self._delay_scale *= min(1.0, self._longest / ours["delay_ns"])
        slack = min(pricing.clock_ns - _sram_ns(pricing) for pricing in pricings)
        self._after_load = max(slack, _DECODING * self._delay_scale)
        if system.core.stages == 1:  # loaded data arrives at the very end of the cycle
            self._after_load = _LOADED * self._delay_scale
        self._logic: dict[Term, Logic] = {}

    def logic(self, term: Term) -> Logic:
        if term not in self._logic:
            self._logic[term] = _Tracer(self._has_multiplier).logic(term)
        return self._logic[term]

    def is_fast(self, term: Term) -> bool:
        """Whether it fits in one cycle of the clock as it is."""
        if self._has_only_port and (self.logic(term).ports or not term.is_pure):
            return False
        after_load = self.logic(term).delay_after_load * self._delay_scale
        return self.delay(term) <= self._longest and after_load <= self._after_load * _TOLERANCE

    def delay(self, term: Term) -> float:
        return self.logic(term).delay * self._delay_scale

    def parts(self, instructions: Iterable[Term]) -> Counter[str]:
        """How many of each of `AREAS` some instructions need together."""
        own, shared = Counter[str](), Counter[tuple[str, int]]()
        for logic in map(self.logic, instructions):
            own.update(logic.own)
            shared |= logic.shared
        for (part, _), count in shared.items():
            own[part] += count
        return own

    def area_of(self, parts: Counter[str]) -> float:
        return sum(AREAS[part] * count for part, count in parts.items()) * self._area_scale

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
            more = (AREAS[key[0]] * max(n - shared[key], 0) for key, n in logic.shared.items())
            added[term] = self.area_of(logic.own) + sum(more) * self._area_scale
        return self.area_of(self.parts(instructions) | Counter(ports)), added

    def energy(self, term: Term) -> float:
        """Beyond that of a standard instruction of its cost class."""
        parts = self.parts([term])
        apart = "extension", "borrowed multiplier", *PORTS
        switching = sum(AREAS[part] * count for part, count in parts.items() if part not in apart)
        product = parts["borrowed multiplier"] * self._product_pj
        return switching * _PJ_PER_UM2 * self._energy_scale + product

    def slowed_clock_ns(self, pricing: Pricing) -> float | None:
        """Where the SRAM's access sets the clock, decoding new instructions lengthens it."""
        path = _sram_ns(pricing) + _DECODING * self._delay_scale
        is_slowed = pricing.system.core.name == "pipeline" and path > pricing.clock_ns
        return path if is_slowed else None


def _sram_ns(pricing: Pricing) -> float:
    return max(memory.latency_ns for memory in pricing.memories if memory)


class _Signal(NamedTuple):
    arrival: float = 0.0
    #: It depends on what is loaded, and `arrival` counts from then.
    is_late: bool = False


class _Tracer:
    """Goes through one term, and adds up what its parts need."""

    def __init__(self, has_multiplier: bool) -> None:
        self._own = Counter({"instruction": 1})
        self._shared = Counter({("extension", 0): 1})
        self._delay = 0.0
        #: The core's own operators, each of which can serve once, for operands that are just wires.
        self._spare = {"adder", "shifter", "mul"} if has_multiplier else {"adder", "shifter"}
        self._signals: dict[Term, _Signal] = {}

    def logic(self, term: Term) -> Logic:
        # An address comes first, so that it gets the core's adder.
        accesses = [part for part in term.walk() if part.op in ("load", "store")]
        for part in (part for root in (*accesses, term) for part in root.walk()):
            if part not in self._signals:
                self._signals[part] = self._signal(part) if part.args else _Signal()
        if sum(part.op == "input" for part in self._signals) > 2:
            self._shared["read port", 0] = 1
        if term.op == "update" and term.args[1].op not in ("store", "branch"):
            self._shared["write port", 0] = 1
        signals = self._signals.values()
        early = max(signal.arrival for signal in signals if not signal.is_late)
        late = max((_LOADED + signal.arrival for signal in signals if signal.is_late), default=0)
        return Logic(self._own, self._shared, max(self._delay, early + _RESULT), late)

    def _signal(self, term: Term) -> _Signal:
        op, args = term.op, term.args
        if op in ("load", "store"):
            return self._access(term)
        if op == "update" or (op in SHIFTS and args[1].op == "const"):
            return self._signals[args[0]]
        if op in ("add", "xor", "and", "or"):
            return self._chain(term)
        ready = self._joined(*(self._signals[arg] for arg in args))
        width = max(arg.bits for arg in args).bit_length()
        has_constant = any(arg.op == "const" for arg in args)
        if op == "branch":
            self._delay = max(self._delay, ready.arrival + _CONDITION)
            return ready
        if op in SHIFTS:
            return self._operator("shifter", ready)
        if op in MULTIPLICATIONS:
            return self._product(op, ready)
        if op in ("eq", "ne"):
            return self._gates("gate" if has_constant else "xor", width, ready, levels=3)
        if op in ("lt", "ge") and args[1].op == "const" and not args[1].value:
            return ready
        if op != "select" and op != "sub" and has_constant:
            ready = self._gates("gate", width, ready, levels=8)
        elif op != "select":
            ready = self._sum(32 if op == "sub" else width, ready)
        if op == "sub" or op in COMPARISONS:
            return ready
        return self._gates("gate", 2 * term.bits.bit_count(), ready, levels=4)

    def _chain(self, term: Term) -> _Signal:
        """From left to right, as the declaration will have it."""
        total, bits = self._signals[term.args[0]], term.args[0].bits
        for arg in term.args[1:]:
            total, common = self._joined(total, self._signals[arg]), bits & arg.bits
            if term.op == "add":
                total = self._sum((bits | arg.bits).bit_length(), total)
                bits = (2 << (bits | arg.bits).bit_length()) - 1 & WORD
                continue
            if common and arg.op != "const":
                total = self._gates(
                    "xor" if term.op == "xor" else "gate", common.bit_count(), total
                )
            bits = common if term.op == "and" else bits | arg.bits
        return total

    def _joined(self, *signals: _Signal) -> _Signal:
        late = [signal for signal in signals if signal.is_late]
        if late:
            self._shared["carried word", 0] += len(signals) - len(late)
        return max(late or signals)

    def _access(self, term: Term) -> _Signal:
        base, offset = term.args[:2]
        address = self._joined(self._signals[base], self._signals[offset])
        if offset.bits:
            address = self._sum(32, address)
        self._delay = max(self._delay, address.arrival + _ADDRESS)
        return _Signal(is_late=term.op == "load")

    def _gates(self, kind: str, bits: int, ready: _Signal, levels: int = 1) -> _Signal:
        self._own[f"{kind} bit"] += bits
        return ready._replace(arrival=ready.arrival + levels * _DELAYS[kind])

    def _sum(self, width: int, ready: _Signal) -> _Signal:
        if width > _NARROW:
            return self._operator("adder", ready)
        self._own["adder bit"] += width
        return ready._replace(arrival=ready.arrival + _DELAYS["adder"] * width / 32)

    def _product(self, op: str, ready: _Signal) -> _Signal:
        if "mul" not in self._spare or ready != _Signal():
            self._delay = float("inf")  # a second multiplier is never worth its area
        self._spare.discard("mul")
        self._shared["borrowed multiplier", 0] = 1
        self._own["steered operand"] += 2
        return _Signal(_DELAYS["mul" if op == "mul" else "mulh"])

    def _operator(self, kind: str, ready: _Signal) -> _Signal:
        self._own["steered operand"] += 2
        if kind in self._spare and ready == _Signal():
            self._spare.remove(kind)
        else:
            # Operands share an operator if they arrive within about four gates of each other.
            step = int(-(-ready.arrival // 1.0))
            self._shared[kind, -1 - step if ready.is_late else step] += 1
        return ready._replace(arrival=ready.arrival + _DELAYS[kind])
