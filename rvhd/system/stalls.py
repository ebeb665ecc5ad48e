"""Decides which of a core's stalls apply to the instruction at an address.

A condition looks at the code, and at one event: whether the instruction jumps, or whether its
access spans two words. So each address has two fixed sets of stalls, and the engines only count.

A condition with a gate also depends on the path: on where a jump leads, or on what ran just before.
The fixed sets assume the quiet situation, in which none of that holds. `PathRules` says how to
correct them in any other, which the engines do only at addresses whose charge has a `path`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple, NoReturn

from rvhd.flow import direct_target, shape_of
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import BASE_SIZE, size_of, straddles
from rvhd.isa.words import WORD
from rvhd.system import formulas
from rvhd.system.formulas import STRADDLES, Gate

#: A set of stalls is a 16-bit mask.
MAX_STALLS = 16
ALL_STALLS = (1 << MAX_STALLS) - 1
#: This many stalls with a gate have a counter at every address. Flags come last, and need none.
MAX_GATED = 7
#: A set of stalls times this is that set both without and with the event, as in `Charge.path`.
EITHER_WAY = 1 | 1 << MAX_STALLS
_CSR_NAMES = {csr.number: name for name, csr in CSRS.items()}

#: What the pipeline does meanwhile: the instruction stays in execute, the next one waits in
#: decode, or what was fetched behind it is dropped.
Effect = Literal["hold", "bubble", "flush"]


class Stall(NamedTuple):
    cause: str
    when: str
    cycles: int
    effect: Effect


class Charge(NamedTuple):
    """What the instruction at one address costs. Stalls are masks, with a bit for each rule."""

    cycles: int
    #: Added for each event: a jump, an access that spans two words, or a stream's beat.
    event_cycles: int
    stalls: int
    #: In place of `stalls`, for an execution with such a jump or access.
    event_stalls: int
    #: The rules that need work as it runs, and above that mask, those that do with the event.
    path: int = 0


class Surroundings(NamedTuple):
    """The code around an instruction."""

    isa: InstructionSet
    word_at: Callable[[int], int]

    def straddles(self, pc: int) -> bool:
        """Whether the instruction there lies in two words."""
        return bool(pc % BASE_SIZE) and size_of(self.word_at(pc), self.isa.alignment) == BASE_SIZE


class PathRules(NamedTuple):
    """The stalls that have a gate, and those that a gate asks about."""

    #: For each with a gate: its number, its gate and its cycles.
    gated: tuple[tuple[int, Gate, int], ...] = ()
    #: An instruction to which one of these applies leaves a note for the next.
    noted: int = 0

    @property
    def involved(self) -> int:
        return self.noted | sum(1 << number for number, _, _ in self.gated)

    @property
    def relaying(self) -> int:
        """The noted rules that ask about the previous instruction, and so pass on what it wrote."""
        return self.noted & sum(1 << n for n, gate, _ in self.gated if gate.mask & ~STRADDLES)

    def applying(self, candidates: int, situation: int) -> int:
        closed = sum(1 << number for number, gate, _ in self.gated if not gate.is_open(situation))
        return candidates & ~closed

    def sure_note(self, path: int) -> int:
        """The note that a `Charge.path` leaves, if that is certain and all that it does."""
        note = path & ALL_STALLS
        return note if path == note * EITHER_WAY and not self.tested(path) else 0

    def tested(self, path: int) -> int:
        """The bits of a situation that matter to a `Charge.path`."""
        bits = 0
        for number, gate, _ in self.gated:
            if path >> number & EITHER_WAY:
                bits |= gate.mask
        return bits


class StallRules(dict[Instruction, "_Rules"]):
    """The rules for each instruction. `own_cycles` gives what one takes without a stall."""

    def __init__(
        self,
        stalls: tuple[Stall, ...],
        own_cycles: Callable[[Instruction], int],
        beat: int,
        can_straddle: bool,
        slow_data: bool,
    ) -> None:
        self.stalls = stalls
        self.own_cycles = own_cycles
        self.beat = beat
        self.can_straddle = can_straddle
        causes = tuple(stall.cause for stall in stalls)
        self.conditions: list[tuple[int, formulas.Condition]] = []
        gated = []
        noted = 0
        for number, stall in enumerate(stalls):
            holds, gate = formulas.condition(stall.when, causes, slow_data)
            if gate.mask & ~STRADDLES or (gate.mask and can_straddle):
                gated.append((number, gate, stall.cycles))
                noted |= gate.mask & ALL_STALLS
            elif not gate.is_open(0):
                continue
            self.conditions.append((number, holds))
        self.path = PathRules(tuple(gated), noted)
        #: The most bytes after an instruction that a condition reads.
        self.reach = BASE_SIZE * (2 if any("after_next" in stall.when for stall in stalls) else 1)

    def __missing__(self, instruction: Instruction) -> _Rules:
        return self.setdefault(instruction, _Rules(self, instruction))


class _Rules:
    """The stalls of one kind of instruction. Most are decided by its declaration, and only once."""

    def __init__(self, rules: StallRules, instruction: Instruction) -> None:
        self._rules = rules
        self._instruction = instruction
        jump = instruction.effects.jump
        self._jumps = jump is not None
        self._always_jumps = jump is not None and jump.condition is None
        self._accesses = instruction.effects.access is not None
        self._charges: dict[tuple[int, int], Charge] = {}
        self._decided = 0
        self.undecided: list[tuple[int, formulas.Condition]] = []
        declared, unknown = _Declared(instruction, rules), _Unknown()
        for number, holds in rules.conditions:
            try:
                self._decided |= self._test(holds, declared, unknown, unknown) << number
            except _Undecided:
                self.undecided.append((number, holds))
        possible = self._decided | sum(EITHER_WAY << number for number, _ in self.undecided)
        #: All that `Charge.path` can hold.
        self.widest_path = possible & (rules.path.involved * EITHER_WAY)

    @cached_property
    def fixed(self) -> Charge | None:
        return None if self.undecided or self.widest_path else self._priced(self._decided, 0)

    def charge(
        self,
        decoded: Decoded,
        pc: int,
        code: Surroundings,
        knows_target: bool,
        previous: int | None,
    ) -> Charge:
        masks = self._decided
        path = 0
        next_pc = (pc + decoded.size) & WORD
        if self.undecided:
            this = _Facts(code, pc, decoded)
            following = _Facts(code, next_pc)
            for number, holds in self.undecided:
                masks |= self._test(holds, this, following, _After(following)) << number
        if masks & self.widest_path:
            # What runs next, without the event and with it. None means that it is unknown.
            plainly: int | None = next_pc
            with_event: int | None = next_pc
            if self._jumps:
                with_event = direct_target(decoded, pc)
            elif self._instruction.effects.system:
                plainly = None
            for shift, address in ((0, plainly), (MAX_STALLS, with_event)):
                if address is not None and (knows_target or address % BASE_SIZE == 0):
                    situations = [STRADDLES if code.straddles(address) else 0]
                else:
                    situations = [0, STRADDLES] if self._rules.can_straddle else [0]
                candidates = (masks >> shift) & ALL_STALLS
                closed, unsettled = self._settle(candidates, situations, previous)
                masks &= ~(closed << shift)
                path |= unsettled << shift
        key = masks, path
        return self._charges.get(key) or self._charges.setdefault(key, self._priced(masks, path))

    def _settle(
        self, candidates: int, situations: list[int], previous: int | None
    ) -> tuple[int, int]:
        """The candidates that are taken not to apply, and those that need work as it runs."""
        rules = self._rules.path
        closed = 0
        unsettled = candidates & rules.noted
        for number, gate, _ in rules.gated:
            bit = candidates & 1 << number
            outcomes = {gate.is_open(situation | (previous or 0)) for situation in situations}
            is_known = len(outcomes) == 1 and (previous is not None or gate.mask == STRADDLES)
            if is_known and outcomes == {False}:
                closed |= bit
                unsettled &= ~bit
            elif not is_known or bit & rules.noted:
                unsettled |= bit
                if not gate.is_open(0):
                    closed |= bit
        return closed, unsettled

    def _test(self, holds: formulas.Condition, this: object, behind: object, after: object) -> int:
        """Evaluate a condition. Bit 0 says whether it holds, and bit 16 whether with the event."""
        if self._jumps:
            taken = bool(holds(this, _Nothing, _Nothing, behind, True, self._accesses))
            plainly = not self._always_jumps and holds(this, behind, after, behind, False, False)
            return bool(plainly) | taken << MAX_STALLS
        plainly = holds(this, behind, after, behind, False, False)
        crossing = holds(this, behind, after, behind, False, True) if self._accesses else plainly
        return bool(plainly) | bool(crossing) << MAX_STALLS

    def _priced(self, masks: int, path: int) -> Charge:
        rules, instruction = self._rules, self._instruction
        event_stalls, stalls = divmod(masks, 1 << MAX_STALLS)
        plainly, with_event = (
            sum(stall.cycles for number, stall in enumerate(rules.stalls) if mask >> number & 1)
            for mask in (stalls, event_stalls)
        )
        event_cycles = rules.beat if instruction.effects.stream else with_event - plainly
        cycles = rules.own_cycles(instruction) + plainly
        return Charge(cycles, event_cycles, stalls, event_stalls, path)


# What conditions see as `this`, `next`, `after_next` and `behind`


class _Undecided(Exception):
    """A condition has asked for more than a declaration says."""


class _Unknown:
    def __getattr__(self, fact: str) -> NoReturn:
        raise _Undecided


class _Nothing:
    """What follows a jump. An illegal word has these facts too, except for its size and bits."""

    mnemonic = cost = csr = ""
    loads = stores = writes_csr = size = straddles = word = 0
    reads = writes = loaded = destination = 0


class _Declared(_Unknown):
    """The facts that an instruction's declaration gives, whatever its operands are."""

    def __init__(self, instruction: Instruction, rules: StallRules) -> None:
        shape = shape_of(instruction)
        self.mnemonic = instruction.mnemonic
        self.cost = instruction.cost
        self.loads = shape.is_load
        self.stores = instruction.effects.access is not None and not self.loads
        if not shape.uses_csr:
            self.csr = ""
            self.writes_csr = False
        if not rules.can_straddle:
            self.straddles = False


class _Facts:
    def __init__(self, code: Surroundings, pc: int, decoded: Decoded | None = None) -> None:
        self._code, self._pc = code, pc
        self.word = decoded.word if decoded else code.word_at(pc)
        self._decoded = decoded = decoded or code.isa.decode(self.word)
        self.size = size_of(self.word, code.isa.alignment)
        self.straddles = straddles(pc, self.size)
        if decoded:
            self.mnemonic, self.cost = decoded.instruction.mnemonic, decoded.instruction.cost
            self.reads, self.writes = decoded.reads, decoded.writes

    @cached_property
    def following(self) -> _Facts:
        return _Facts(self._code, (self._pc + self.size) & WORD)

    def __getattr__(self, fact: str) -> object:
        """The facts that few conditions use are worked out only on demand."""
        if not self._decoded:
            return getattr(_Nothing, fact)
        instruction, fields = self._decoded.instruction, self._decoded.fields
        effects, shape = instruction.effects, shape_of(instruction)
        match fact:
            case "loads":
                return shape.is_load
            case "stores":
                return effects.access is not None and not shape.is_load
            case "loaded":
                return sum({1 << fields[operand] for operand in shape.loaded_into}) & self.writes
            case "destination":
                return sum({1 << fields[operand] for operand in effects.writes})
            case "csr":
                number = fields.get("csr")
                return "" if number is None else _CSR_NAMES.get(number, f"{number:#05x}")
            case "writes_csr":
                is_always = effects.csr_write and effects.csr_write[1].op == "const"
                return shape.uses_csr and bool(is_always or fields.get("rs1") or fields.get("uimm"))
        raise AttributeError(fact)


class _After(NamedTuple):
    """Decodes the instruction after another only if a condition asks about it."""

    facts: _Facts

    def __getattr__(self, fact: str) -> object:
        return getattr(self.facts.following, fact)
