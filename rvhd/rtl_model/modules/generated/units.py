"""Joins the logic of users' instructions to a core.

Addresses, targets, conditions and results are worked out in the execute stage, which an instruction
holds for its latency. What depends on a loaded value is worked out as that arrives: in the pipeline
a cycle later, from the operands that were carried along.

Without such instructions every output is a constant zero, so the core's hooks add no logic.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import and_
from typing import NamedTuple

from amaranth.hdl import Module, Signal, Value
from amaranth.utils import exact_log2

from rvhd import isa
from rvhd.flow import shape_of
from rvhd.isa.behaviour import State
from rvhd.rtl_model.modules.controls import own_line
from rvhd.rtl_model.modules.decoder import Controls, Operation, field, identifier
from rvhd.rtl_model.modules.generated.bits import Bit, Bits, Net, constant_bits, resized, selected
from rvhd.rtl_model.modules.generated.datapath import (
    ADDING_DEPTH,
    Datapath,
    Lowering,
    is_large,
    steps,
)
from rvhd.rtl_model.modules.generated.inputs import Inputs
from rvhd.rtl_model.modules.generated.operators import ADDER, MULTIPLIER, SHIFTER, Kind, Loan
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    delayed,
    gate,
    is_zero,
    one_hot,
    register,
    unless,
    wire,
)
from rvhd.rtl_model.modules.private_state import StateWrite
from rvhd.system.core import load_core

#: The module for selectors, and for logic that several instructions use.
SHARED = "generated"
#: The roles of the expressions that decide whether an instruction traps.
_CHECKED = ("address", "condition", "target", "unmet")

#: For each instruction that has an expression in some role: its control line, and the value.
Choices = list[tuple[Value, Bits]]
#: An instruction's expressions, each with what it is for: a name, or the state that it sets.
Roles = list[tuple[str | State, isa.Value]]


class _LateWork(NamedTuple):
    """What a load has left to do in the memory stage."""

    roles: Roles
    #: What the execute stage worked out for them, by the `id` of each node.
    operands: dict[int, Bits]


def module_names(instructions: Iterable[isa.Instruction]) -> dict[isa.Instruction, str]:
    """For each user's instruction, the module of the logic that only it uses, if it has any."""
    users = (instruction for instruction in instructions if instruction.is_user_defined)
    return {i: f"custom{number}_{identifier(i.mnemonic)}" for number, i in enumerate(users)}


def execute_cycles(instruction: isa.Instruction, memory_latency: int) -> int:
    """The instruction's cycles, without stalls or beats, in the core that has this latency."""
    return load_core("pipeline" if memory_latency else "single").timing.cycles_of(instruction)


class Surroundings(NamedTuple):
    """The signals and facts of the core that the generated logic uses."""

    states: Mapping[State, Value]
    loans: Mapping[Kind, Loan]
    #: The pc plus the distance of a label, and the address of the next instruction.
    target: Value
    following_pc: Value
    #: The instruction leaves the execute stage at this clock edge, and whether by a trap.
    done: Value
    trap: Value
    #: The bytes that a jump's target is a multiple of, and the cycles that memory takes.
    alignment: int
    latency: int
    #: How long an instruction holds the execute stage.
    cycles_of: Callable[[isa.Instruction], int]


class GeneratedUnits:
    """Whoever places it adds `modules` to the design, and calls `finish_load`."""

    def __init__(
        self, instructions: Iterable[isa.Instruction], operation: Operation, core: Surroundings
    ) -> None:
        self._operation = operation
        self._core = core
        self._names = module_names(instructions)
        self.modules: dict[str, Module] = defaultdict(Module)
        self._choices: dict[str | State, Choices] = defaultdict(list)
        self._late_choices: dict[str | State, Choices] = defaultdict(list)
        self.state_writes: list[StateWrite] = []
        #: The writes of a load in the memory stage. The execute stage must see them at once.
        self.late_state_writes: list[StateWrite] = []
        #: The hypervector unit drives it with a stream's sum.
        self.sum = Signal(64, name="stream_sum")
        #: What a load in the memory stage has read, if the core has a user's load.
        self.loaded = Signal(32, name="loaded_value")
        self.changes_loads = any(shape_of(instruction).is_load for instruction in self._names)
        #: The address and the target that the core has without a selector.
        self._usual: dict[str, Bits] = {}
        if self._names:
            self._lower_all()

        self.result = self._output("first")
        self.second_result = self._output("second")
        self.illegal = self._uninterrupted(self._output("unmet"))
        self.stream_illegal = self._output("stream_unmet")
        #: What a store writes, the core's own included.
        self.stored = self._instead("stored", operation.source("rs2"))
        self._count_cycles()
        self._decide_jump()
        self._number_results()
        self._write_states()

    def address(self, usual: Value) -> Value:
        return self._instead("address", usual)

    def accessing(self, operation: Operation) -> Operation:
        """The operation as the load-store unit is to see it, with what a user's store writes."""
        controls = Controls(operation.controls)
        if any(i.effects.access and i.effects.requirements for i in self._names):
            for name in controls.keys() & {"load", "store"}:
                controls[name] = self._wire(f"allowed_{name}", controls[name] & ~self.illegal)
        rs1, _, *others = operation.sources
        return operation._replace(controls=controls, sources=[rs1, self.stored, *others])

    def finish_load(self, m: Module, loaded: Value, second: Value) -> tuple[Value, Value]:
        """Both results of the instruction in the memory stage, given the aligner's value."""
        if self.changes_loads:
            m.d.comb += self.loaded.eq(loaded)
        return (
            self._instead("first", loaded, is_late=True),
            self._instead("second", second, is_late=True),
        )

    def _lower_all(self) -> None:
        controls, core = self._operation.controls, self._core
        # The core's adder is on its longest path, unless the multiplier's is longer.
        needs = {ADDER: "multiply", SHIFTER: "shift", MULTIPLIER: "multiply"}
        datapath = Datapath({k: loan for k, loan in core.loans.items() if needs[k] in controls})
        inputs = Inputs(self._operation, core.states)
        total = Net(self.sum, ADDING_DEPTH).bits
        target = Net(core.target, ADDING_DEPTH).bits
        following_pc = Net(core.following_pc, ADDING_DEPTH).bits
        self._usual["target"] = target
        if ADDER in core.loans:
            self._usual["address"] = core.loans[ADDER].output.bits[:32]

        def read(instruction: isa.Instruction, node: isa.Value) -> Bits:
            return total if node.op == "sum" else inputs.read(instruction, node)

        loads = {}
        for instruction, name in self._names.items():
            datapath.known_sums = {frozenset([inputs.pc, constant_bits(4, 32)]): following_pc}
            for label in (o for o in instruction.operands if o.kind == "target"):
                datapath.known_sums[frozenset([inputs.pc, inputs.field(label)])] = target
            enable = controls[own_line(instruction)]
            own = checks = Lowering(datapath, name, enable, self._shares(instruction))
            if self._is_slow(instruction):  # a trap is decided in the first cycle
                checks = Lowering(datapath, SHARED, enable, shares=False)
            reading = partial(read, instruction)
            early, late = _roles(instruction)
            for role, root in early:
                lowering = checks if role in _CHECKED else own
                self._choices[role].append((enable, lowering.lower(root, reading)))
            if late:
                nodes = _carried([root for _, root in late])
                operands = {id(node): own.lower(node, reading) for node in nodes}
                loads[instruction] = _LateWork(late, operands)
        datapath.place(self._module)
        if loads:
            self._lower_loads(loads)

    def _lower_loads(self, loads: Mapping[isa.Instruction, _LateWork]) -> None:
        """In the pipeline, all loads share one register that carries their operands along."""
        m, latency = self.modules[SHARED], self._core.latency
        datapath = Datapath()
        wires = {
            instruction: tuple(dict.fromkeys(b for row in rows.values() for b in row if b.net))
            for instruction, (_, rows) in loads.items()
        }
        carried: Bits = ()
        width = max(map(len, wires.values()))
        if latency and width:
            choices = [(self._enable(i), resized(bits, width)) for i, bits in wires.items() if bits]
            loading = any_of(enable for enable, _ in choices)
            carried = Net(register(m, "carried", selected(choices), loading)).bits
        loaded = Net(self.loaded).bits
        retiring = self._core.done & ~self._core.trap
        for instruction, (roles, rows) in loads.items():
            enable = self._enable(instruction)
            if latency:
                enable = delayed(m, "arriving", enable & retiring)
            moved: dict[Bit, Bit] = dict(zip(wires[instruction], carried, strict=False))
            name = SHARED if self._is_slow(instruction) else self._names[instruction]
            lowering = Lowering(datapath, name, enable, not is_large(instruction))
            for node, row in rows.items():
                lowering.lowered[node] = tuple(moved.get(bit, bit) for bit in row)
            for role, root in roles:
                bits = lowering.lower(root, lambda node: loaded[: node.width])
                if role != "first" or bits != resized(loaded[: _access_bits(instruction)], 32):
                    self._late_choices[role].append((enable, bits))
        datapath.place(self._module)

    def _count_cycles(self) -> None:
        cycles = {i: self._core.cycles_of(i) for i in self._names if self._is_slow(i)}
        #: The instruction may not act yet. If it is going to trap, it does so at once.
        self.settling: Value = NEVER
        self.busy: Value = NEVER
        if cycles:
            m, cycle = self.modules[SHARED], Signal(range(max(cycles.values())))
            waits = ((self._enable(i), cycle != count - 1) for i, count in cycles.items())
            self.settling = self._wire("settling", one_hot(*waits))
            self.busy = self._wire("generated_busy", self.settling & ~self._core.trap)
            with m.If(self._core.done):
                m.d.sync += cycle.eq(0)
            with m.Elif(self.settling):
                m.d.sync += cycle.eq(cycle + 1)

    def _decide_jump(self) -> None:
        jumping = self._wire("jumping", gate(self._output("condition"), ~self.illegal))
        low_bits = exact_log2(self._core.alignment)
        #: The target of any jump, the core's own included.
        self.target = self._instead("target", self._core.target)
        self.misaligned = self._wire("astray", gate(jumping, self.target[:low_bits].any()))
        self.misaligned = self._uninterrupted(self.misaligned)
        self.taken = self._wire("generated_taken", gate(jumping, ~self.settling))

    def _number_results(self) -> None:
        """Where both results go to one register, the first is dropped."""
        pairs = {}
        for instruction in self._names:
            names = instruction.effects.writes
            if len(names) == 2:
                pairs[instruction] = [field(self._operation.word, name) for name in names]
        numbers = ((self._enable(i), second) for i, (_, second) in pairs.items())
        clashes = ((self._enable(i), first == second) for i, (first, second) in pairs.items())
        retiring = self._core.done & ~self._core.trap
        self.second_destination = self._wire("second_number", gate(retiring, one_hot(*numbers)))
        self.is_overwritten = self._wire("is_overwritten", one_hot(*clashes))

        def loading_into(position: int) -> list[isa.Instruction]:
            return [
                instruction
                for instruction in self._names
                for name in list(instruction.effects.writes)[position : position + 1]
                if name in shape_of(instruction).loaded_into
            ]

        loads = (i for i in self._names if shape_of(i).is_load and i.effects.writes)
        #: For the pipeline's stall: a load has its first result already, or lacks its second.
        self.has_first = any_of(self._enable(i) for i in loads if i not in loading_into(0))
        self.lacks_second = any_of(
            [
                *map(self._enable, loading_into(1)),
                *(gate(self._enable(i), self.is_overwritten) for i in loading_into(0)),
            ]
        )

    def _write_states(self) -> None:
        retiring = self._core.done & ~self._core.trap
        for is_late, choices in ((False, self._choices), (True, self._late_choices)):
            for state in (role for role in choices if isinstance(role, State)):
                enable = any_of(enable for enable, _ in choices[state])
                value = self._wire("new_state", selected(choices[state]))
                if is_late and self._core.latency:
                    self.late_state_writes.append(
                        StateWrite(state, self._wire("setting", enable), value)
                    )
                else:
                    enable = self._wire("setting", enable & retiring)
                    self.state_writes.append(StateWrite(state, enable, value))

    def _instead(self, role: str, usual: Value, is_late: bool = False) -> Value:
        """What the executing instruction has for that role, where it is not what the core has."""
        choices = (self._late_choices if is_late else self._choices)[role]
        if not choices:
            return usual
        same = self._usual.get(role)
        choices = [(enable, resized(bits, 32)) for enable, bits in choices if bits != same]
        chosen = any_of(enable for enable, _ in choices)
        if is_zero(chosen):
            return usual
        return self._wire(f"chosen_{role}", gate(~chosen, usual) | selected(choices))

    def _is_slow(self, instruction: isa.Instruction) -> bool:
        """Whether its own module has several cycles to settle. The unit times a stream."""
        return not instruction.effects.stream and self._core.cycles_of(instruction) > 1

    def _shares(self, instruction: isa.Instruction) -> bool:
        return not (self._is_slow(instruction) or is_large(instruction))

    def _uninterrupted(self, fault: Value) -> Value:
        """An interrupt leaves an instruction's control line raised, and takes its traps' place."""
        return fault if is_zero(fault) else unless(self._operation.controls["interrupt"], fault)

    def _output(self, role: str) -> Value:
        return self._wire(f"generated_{role}", selected(self._choices[role]))

    def _enable(self, instruction: isa.Instruction) -> Value:
        return self._operation.controls[own_line(instruction)]

    def _wire(self, name: str, value: Value) -> Value:
        return value if is_zero(value) else wire(self.modules[SHARED], name, value)

    def _module(self, name: str | None) -> Module:
        return self.modules[name or SHARED]


def _roles(instruction: isa.Instruction) -> tuple[Roles, Roles]:
    """The expressions of the execute stage, and those of the memory stage, and what each is for.

    The address and the condition come first, and so get the core's adder.
    """
    effects = instruction.effects
    early: Roles = []
    late: Roles = []
    if access := effects.access:
        early.append(("address", access.address))
        if access.stored is not None:
            early.append(("stored", access.stored))
    if jump := effects.jump:
        condition = isa.constant(1, 1) if jump.condition is None else jump.condition
        early += [("condition", condition), ("target", jump.target)]
    if effects.requirements:
        unmet = ~reduce(and_, effects.requirements)
        early.append(("stream_unmet" if effects.stream else "unmet", unmet))
    results: Roles = [*zip(("first", "second"), effects.writes.values(), strict=False)]
    for role, root in [*results, *effects.state_writes.items()]:
        is_loaded = any(node.op == "loaded" for node in root.walk())
        if not is_loaded:
            early.append((role, root))
        # The pipeline takes any load's first result from the memory stage.
        if is_loaded or (role == "first" and shape_of(instruction).is_load):
            late.append((role, root))
    return early, late


def _carried(roots: Sequence[isa.Value]) -> list[isa.Value]:
    """The operands that the memory stage needs, beside what is loaded."""
    late: set[int] = set()
    operands = list(roots)
    for node, op, args in steps(*roots):
        if op == "loaded" or any(id(arg) in late for arg in args):
            late.add(id(node))
            operands += args
    return [node for node in operands if id(node) not in late]


def _access_bits(instruction: isa.Instruction) -> int:
    assert instruction.effects.access
    return 8 * instruction.effects.access.size
