"""Analyses one program, and rewrites it for any set of new instructions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from rvhd.costs.pricing import Cost
from rvhd.elf.patching import patched_elf
from rvhd.elf.writer import write_elf
from rvhd.flow import direct_target
from rvhd.isa import Instruction, InstructionSet
from rvhd.isa.stamps import stamp
from rvhd.program import SourceLine
from rvhd.suggest.allocation import Step
from rvhd.suggest.candidates import Candidate
from rvhd.suggest.control import ControlFlow
from rvhd.suggest.covering import Coverer, Use
from rvhd.suggest.hardware import Hardware
from rvhd.suggest.layout import Arranger, Item, Layout, Replacement, rotated_loop
from rvhd.suggest.liveness import Liveness
from rvhd.suggest.matching import Matcher
from rvhd.suggest.pointers import OFFSET_REACH
from rvhd.suggest.proof import Claim, Prover, may_precede
from rvhd.suggest.regions import Prices, Region, Regions
from rvhd.suggest.running import Run
from rvhd.suggest.scheduling import Schedule, Scheduler
from rvhd.suggest.selection import MatchedRegion
from rvhd.suggest.terms import MULTIPLICATIONS
from rvhd.system.tally import Events

Objective = Literal["cycles", "energy"]
#: The search covers this share of a program's executed instructions, up to `_MAX_NODES` of them.
_HOT_SHARE = 0.998
_MAX_NODES = 4000
#: What a compiler leaves in an ELF file's `.comment`.
_COMPILERS = (b"GCC: ", b"clang version ")
#: The standard instruction whose cost a new one has, by an operation that the new one holds.
_PRICED_AS = {"load": "lw", "store": "sw", "branch": "bne", **{op: op for op in MULTIPLICATIONS}}


class Rewritten(NamedTuple):
    elf: bytes
    #: For each new instruction, the old addresses where it is used, and how often those ran.
    places: dict[Candidate, Counter[int]]
    #: The regions that were left alone because the solver could not prove them.
    unproved: int


class _Part(NamedTuple):
    """A region, or a part of one, that gains from new instructions."""

    region: Region
    schedule: Schedule
    #: None if it could not be proved.
    replacement: Replacement | None


class Rewriter:
    def __init__(self, run: Run, objective: Objective, hardware: Hardware) -> None:
        self._report = report = run.report
        self._program = report.program
        self._objective = objective
        self._hardware = hardware
        self._elf = self._program.elf or write_elf(self._program)
        flow = ControlFlow(self._program, report.isa, run.executed, run.jumps)
        liveness = Liveness(flow, any(name in self._elf for name in _COMPILERS))
        fixed = (cost.cycles for pc, cost in report.by_address.items() if pc not in flow.movable)
        #: The share of the cycles that are spent in code which must stay as it is.
        self.fixed_share = sum(fixed) / (report.cycles or 1)
        self._prices: dict[Instruction, float] = {}
        self._fall_throughs = {
            pc: events.count - events.taken for (pc, _), events in report.tally.items()
        }
        prices = Prices(
            {pc: cost.count for pc, cost in report.by_address.items()},
            {pc: self._in_objective_units(cost) for pc, cost in report.by_address.items()},
            lambda decoded: self._price(decoded.instruction),
            self._fall_throughs,
            self._in_objective_units(
                report.pricing.cost(report.isa["jal"], Events(count=1, taken=1))
            ),
        )
        stalls = report.system.timing.stalls
        self._stall: float = sum(stall.cycles for stall in stalls if stall.cause == "load-use")
        if objective == "energy":
            self._stall *= report.system.table.events["load_use"]
        self._regions = Regions(flow, liveness, prices)
        self._matched_by_span: dict[tuple[int, int, tuple[int, ...]], MatchedRegion] = {}
        self.matched = [
            self._matched_region(region) for region in self._regions.hottest(_HOT_SHARE, _MAX_NODES)
        ]
        self._templates = {s.coverer.region: {m.template for m in s.matches} for s in self.matched}
        self._known_replacements: dict[tuple[object, ...], list[_Part]] = {}
        self._prover = Prover()

    def cost_of(self, candidate: Candidate) -> float:
        """What one execution of a candidate would cost."""
        isa = self._report.isa
        like = [_PRICED_AS[part.op] for part in candidate.term.walk() if part.op in _PRICED_AS]
        if self._objective == "energy":  # the model of the logic accounts for a multiplication
            plain = next((mnemonic for mnemonic in like if mnemonic not in MULTIPLICATIONS), "add")
            return self._price(isa[plain]) + self._hardware.energy(candidate.term)
        if port_cycles := self._report.system.timing.coprocessor:
            return port_cycles + 1
        return self._price(isa[like[-1] if like else "add"])

    def rewritten(
        self, declared: Mapping[Candidate, Instruction], isa: InstructionSet
    ) -> Rewritten:
        """`isa` has the program's instructions, and those in `declared`."""
        replacements = {}
        unproved = 0
        uses: list[tuple[Region, Step]] = []
        for hot in self.matched:
            for region, schedule, replacement in self._replacements(hot, declared, isa):
                if replacement:
                    replacements[region.start] = replacement
                    uses += [(region, step) for step in schedule.steps]
                else:
                    unproved += 1
        regions = [hot.coverer.region for hot in self.matched]
        layout = Arranger(self._regions, regions, self._fall_throughs, isa).arrange(replacements)
        places: defaultdict[Candidate, Counter[int]] = defaultdict(Counter)
        for region, step in uses:
            if step.use and region.start in layout.replaced:
                places[step.use.candidate][region.nodes[step.node].pc] += region.runs
        stamps = b"".join(stamp(declared[candidate]).encode() + b"\0" for candidate in places)
        stamps = self._program.stamps + stamps
        elf = patched_elf(self._elf, layout.patches, layout.moved, self._lines(layout), stamps)
        return Rewritten(elf, dict(places), unproved)

    def _in_objective_units(self, cost: Cost) -> float:
        return cost.energy_pj if self._objective == "energy" else cost.cycles

    def _price(self, instruction: Instruction) -> float:
        if instruction not in self._prices:
            cost = self._report.pricing.cost(instruction, Events(count=1))
            self._prices[instruction] = self._in_objective_units(cost)
        return self._prices[instruction]

    def _matched_region(self, region: Region) -> MatchedRegion:
        key = region.start, region.end, tuple(region.diamonds)
        if key not in self._matched_by_span:
            matches = list(Matcher(region, self._hardware.is_fast, self._is_address).matches())
            weight = region.runs / self._in_objective_units(self._report.total)
            coverer = Coverer(region)
            self._matched_by_span[key] = MatchedRegion(
                coverer, matches, weight, Scheduler(coverer, self._stall)
            )
        return self._matched_by_span[key]

    def _is_address(self, number: int) -> bool:
        """Hardware that knew an address would be useless once the program was linked again."""
        segments = self._program.segments
        if number < OFFSET_REACH:
            return False
        return any(0 < number - s.address < s.size + OFFSET_REACH for s in segments)

    def _replacements(
        self, hot: MatchedRegion, declared: Mapping[Candidate, Instruction], isa: InstructionSet
    ) -> list[_Part]:
        region = hot.coverer.region
        relevant = {c: declared[c] for c in declared if c.template in self._templates[region]}
        key = region, *relevant.values()
        if key not in self._known_replacements:
            self._known_replacements[key] = [
                self._part(part, schedule, relevant, isa)
                for part, schedule in self._schedules(hot, relevant)
            ]
        return self._known_replacements[key]

    def _part(
        self,
        hot: MatchedRegion,
        schedule: Schedule,
        declared: Mapping[Candidate, Instruction],
        isa: InstructionSet,
    ) -> _Part:
        region = hot.coverer.region
        items = [self._item(region, step, schedule, declared) for step in schedule.steps]
        if not self._is_proved(region, schedule, items, isa):
            return _Part(region, schedule, None)
        if schedule.rotated:
            items = rotated_loop(items, schedule.rotated, isa)
        cycles = hot.weight * schedule.saving * self._report.cycles
        return _Part(region, schedule, Replacement(region.end, items, cycles))

    def _schedules(
        self, hot: MatchedRegion, declared: Mapping[Candidate, Instruction]
    ) -> Iterator[tuple[MatchedRegion, Schedule]]:
        """A diamond that no instruction replaces stays a branch, and cuts the region in two."""
        region = hot.coverer.region
        by_template = defaultdict(list)
        for candidate in declared:
            by_template[candidate.template].append(candidate)
        uses = [
            Use(match, candidate, self.cost_of(candidate))
            for match in hot.matches
            for candidate in by_template.get(match.template, ())
            if candidate.immediates(match.constants) is not None
        ]
        schedule = hot.scheduler.schedule(uses)
        if schedule:
            unchanged = (region.nodes[step.node] for step in schedule.steps if not step.use)
            kept = {node.pc for node in unchanged if node.decoded is None}
        else:
            kept = set(region.diamonds)
        if kept:
            for part in self._regions.within(region.start, region.end, kept):
                yield from self._schedules(self._matched_region(part), declared)
        elif schedule:
            yield hot, schedule

    def _item(
        self,
        region: Region,
        step: Step,
        schedule: Schedule,
        declared: Mapping[Candidate, Instruction],
    ) -> Item:
        pc, decoded, *_ = region.nodes[step.node]
        fields = {name: schedule.registers[v] for name, v in (step.reads | step.writes).items()}
        target = direct_target(self._regions.code[pc], pc) if step.jumps else None
        if step.use:
            match, candidate, _ = step.use
            numbers = candidate.immediates(match.constants) or {}
            return Item(declared[candidate], {"near": 0, **numbers, **fields}, pc, target)
        assert decoded
        return Item(decoded.instruction, decoded.fields | {"near": 0, **fields}, pc, target)

    def _is_proved(
        self, region: Region, schedule: Schedule, items: list[Item], isa: InstructionSet
    ) -> bool:
        claims = []
        for step, item in zip(schedule.steps, items, strict=True):
            decoded = isa.decode(item.instruction.encode(**item.fields))
            assert decoded
            nodes = {name: region.nodes[value] for name, value in step.writes.items()}
            claims.append(Claim(decoded, {name: (n.pc, n.register) for name, n in nodes.items()}))
        *body, last = (claim.decoded for claim in claims)
        if schedule.rotated and not may_precede(last, body[-schedule.rotated :]):
            return False
        joins = {pc: diamond.join for pc, diamond in region.diamonds.items()}
        span, code = range(region.start, region.end), self._regions.code
        return self._prover.proves(code, span, joins, claims, region.constants, region.results)

    def _lines(self, layout: Layout) -> list[SourceLine]:
        """The new line table, in which each instruction has the line of the one it replaces."""
        program = self._program
        lines = []
        step = self._report.isa.alignment
        changed = {a + n for a, (size, _) in layout.origins.items() for n in range(0, size, step)}
        for line in program.lines:
            addresses = range(line.address, line.address + line.size, step)
            if changed.isdisjoint(addresses):
                lines.append(line)
            else:
                lines += (
                    line._replace(address=a, size=step) for a in addresses if a not in changed
                )
        for address, (size, origin) in layout.origins.items():
            if old := program.line_at(origin):
                lines.append(old._replace(address=address, size=size))
        return sorted(lines)
