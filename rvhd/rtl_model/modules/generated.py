"""The logic for a user's instruction, generated from the expression trees of its declaration.

It serves register operations: up to three source registers, immediates, pc and private state in;
one register and private state out. The logic is combinational, and has `cycles` to settle.
"""

import operator
from collections.abc import Callable, Mapping
from copy import copy

from amaranth.hdl import Array, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd import isa
from rvhd.isa import DeclarationError
from rvhd.isa.behaviour import State
from rvhd.rtl_model.modules.decoder import Operation, extended_field
from rvhd.rtl_model.modules.logic import any_of, gate, total, wire
from rvhd.rtl_model.modules.private_state import StateWrite


def _signed(operation: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: operation(a.as_signed(), b.as_signed())


def _shift_left(a: Value, amount: Value) -> Value:
    bits = len(a).bit_length()  # Amaranth widens the result for every bit of the amount
    return Mux(amount[bits:].any(), 0, a << amount[:bits])


def _signed_quotient(a: Value, b: Value) -> Value:
    magnitude = abs(a) // abs(b)
    return Mux(b == 0, -1, Mux(a[-1] ^ b[-1], -magnitude, magnitude))


def _signed_remainder(a: Value, b: Value) -> Value:
    magnitude = abs(a) % abs(b)
    return Mux(b == 0, a, Mux(a[-1], -magnitude, magnitude))


_ORDERED: dict[str, Callable[[Value, Value], Value]] = {
    "min": lambda a, b: Mux(a < b, a, b),
    "max": lambda a, b: Mux(a < b, b, a),
    "lt": operator.lt,
    "le": operator.le,
}
#: Operands come unsigned; the result is cut or extended to the node's width.
_OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", "eq", "ne")},
    **{f"u{name}": operation for name, operation in _ORDERED.items()},
    **{f"s{name}": _signed(operation) for name, operation in _ORDERED.items()},
    "and": operator.and_,
    "or": operator.or_,
    "shl": _shift_left,
    "lshr": operator.rshift,
    "ashr": lambda a, amount: a.as_signed() >> amount,
    "udiv": lambda a, b: Mux(b == 0, -1, a // b),
    "urem": lambda a, b: Mux(b == 0, a, a % b),
    "sdiv": _signed(_signed_quotient),
    "srem": _signed(_signed_remainder),
    "zext": lambda a: a,
    "view": lambda a: a,
    "sext": lambda a: a.as_signed(),
    "popcount": lambda a: total(list(a)),
    "select": Mux,
}


def obstacle_to_hardware(instruction: isa.Instruction) -> str | None:
    """Why no logic can be generated for a user's instruction, as a phrase after "it"."""
    effects = instruction.effects
    obstacles = {
        "loads or stores": effects.access,
        "streams vectors": effects.stream,
        "jumps": effects.jump,
        "writes more than one register": len(effects.writes) > 1,
        "reads both rd and rs3, which share a read port": {"rd", "rs3"} <= set(effects.reads),
        f"has the cost class {instruction.cost}": instruction.cost not in ("alu", "mul", "div"),
    }
    return next((obstacle for obstacle, found in obstacles.items() if found), None)


def check_generable(instruction: isa.Instruction) -> None:
    if obstacle := obstacle_to_hardware(instruction):
        raise DeclarationError(
            f"{instruction.mnemonic}: hardware is generated only for register operations, and it "
            f"{obstacle}. --tailor leaves it out of the core of a program that does not use it",
            instruction.place,
        )


def with_hardware(whole: isa.InstructionSet) -> isa.InstructionSet:
    """Without the users' instructions for which no logic can be generated."""
    extensions = [copy(e) if e.is_user_defined else e for e in whole.extensions]
    for extension in (e for e in extensions if e.is_user_defined):
        extension.instructions = [
            i for i in extension.instructions if not (i.is_user_defined and obstacle_to_hardware(i))
        ]
    return isa.InstructionSet(extensions, whole.inputs)


class GeneratedLogic(Elaboratable):
    def __init__(
        self,
        instruction: isa.Instruction,
        operation: Operation,
        states: Mapping[State, Value],
        cycles: int,
    ) -> None:
        self._instruction, self._operation = instruction, operation
        self._states, self._cycles = states, cycles
        self._lowered: dict[int, Value] = {}
        self._enable, self._finishing = Signal(name="selected"), Signal(name="finishing")
        self.result = Signal(32, name="generated_result")
        self.busy = Signal(name="settling")
        self.illegal = Signal(name="requirement_unmet")
        self.state_writes = [
            StateWrite(state, self._finishing, Signal(state.width, name="new_state"))
            for state in instruction.effects.state_writes
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        instruction, effects, enable = self._instruction, self._instruction.effects, self._enable
        matches = self._operation.word & instruction.mask == instruction.match
        unmet = any_of(~self._lower(m, condition) for condition in effects.requirements)
        m.d.comb += [
            enable.eq(self._operation.controls["generated"] & matches),
            self.illegal.eq(enable & unmet),
            self._finishing.eq(enable & ~self.illegal & ~self.busy),
        ]
        for value in effects.writes.values():
            m.d.comb += self.result.eq(gate(enable, self._lower(m, value)))
        for write in self.state_writes:
            m.d.comb += write.value.eq(self._lower(m, effects.state_writes[write.state]))
        if self._cycles > 1:
            cycle = Signal(range(self._cycles))
            m.d.comb += self.busy.eq(enable & ~self.illegal & (cycle != self._cycles - 1))
            with m.If(enable):
                m.d.sync += cycle.eq(gate(self.busy, cycle + 1))
        return m

    def _lower(self, m: Module, root: isa.Value) -> Value:
        for node in root.walk():
            if id(node) in self._lowered:
                continue
            if node.op == "const":
                self._lowered[id(node)] = Const(node.detail, node.width)
                continue
            args = [self._lowered[id(arg)] for arg in node.args]
            if node.op == "slice":
                value = args[0][node.detail :]
            elif node.op == "lookup":
                value = Array(Const(entry, node.width) for entry in node.detail)[args[0]]
            else:
                value = _OPERATIONS[node.op](*args) if args else self._input(m, node)
            signal = self._lowered[id(node)] = Signal(node.width, name=f"{node.op}_node")
            m.d.comb += signal.eq(value)
        return self._lowered[id(root)]

    def _input(self, m: Module, node: isa.Value) -> Value:
        operation = self._operation
        if node.op == "state":
            return self._states[node.detail]
        if node.op == "register":
            value = operation.source(node.detail)
        elif node.op == "field":
            value = extended_field(operation.word, self._instruction.operand(node.detail))
        else:
            value = operation.pc
        return wire(m, "isolated", gate(self._enable, value))
