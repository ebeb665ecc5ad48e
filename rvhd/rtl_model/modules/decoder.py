"""The decoder: one comparison for each declared instruction, ORed into control lines."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Elaboratable, Module, Signal, Value

from rvhd.isa import Instruction
from rvhd.isa.encoding import OPERANDS, Operand
from rvhd.rtl_model.modules.controls import core_controls
from rvhd.rtl_model.modules.logic import NEVER, any_of, extend, one_hot, wire

#: The name of rs3 in an instruction that reads rd too.
_FOURTH_SOURCE = "rs3_too"
#: The operands that each read port of the register file can serve.
READ_PORTS = (("rs1",), ("rs2",), ("rd", "rs3"), (_FOURTH_SOURCE,))
PORT_OPERANDS = [name for port in READ_PORTS for name in port]


class Controls(dict[str, Value]):
    """Control lines by name. One that no instruction of this core raises is constantly low."""

    def __missing__(self, name: str) -> Value:
        return NEVER

    def any(self, *names: str) -> Value:
        return any_of(self[name] for name in names)


class Operation(NamedTuple):
    """An instruction ready to execute. Without one, every control line is low."""

    pc: Value
    word: Value
    controls: Controls
    #: What each read port gave.
    sources: list[Value]

    def source(self, operand: str) -> Value:
        return next(self.sources[n] for n, port in enumerate(READ_PORTS) if operand in port)


class Decoder(Elaboratable):
    def __init__(
        self,
        instructions: Iterable[Instruction],
        lines: Callable[[Instruction], Iterable[str]],
        word: Value,
        enable: Value,
    ) -> None:
        self._word = word
        self._enable = enable
        self._lines = {instruction: list(lines(instruction)) for instruction in instructions}
        names = dict.fromkeys(name for names in self._lines.values() for name in names)
        self.controls = Controls({name: Signal(name=name) for name in names})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        matches = {
            i: wire(m, "is_" + identifier(i.mnemonic), self._word & i.mask == i.match)
            for i in self._lines
        }
        for name, line in self.controls.items():
            raised = any_of(matches[i] for i, names in self._lines.items() if name in names)
            m.d.comb += line.eq(self._enable & raised)
        return m


def core_lines(instruction: Instruction) -> list[str]:
    """The control table's lines, and those that follow from the declaration's operands."""
    effects = instruction.effects
    return [
        "legal",
        *core_controls(instruction),
        *reading_lines(instruction),
        *(f"writes_{name}" for name in list(effects.writes)[:1]),
        *(f"has_{o.name}" for o in instruction.operands if o.kind in ("immediate", "target")),
    ]


def reading_lines(instruction: Instruction) -> list[str]:
    return [f"reads_{port_operand(instruction, name)}" for name in instruction.effects.reads]


def port_operand(instruction: Instruction, name: str) -> str:
    """What `READ_PORTS` calls a register operand of this instruction."""
    return _FOURTH_SOURCE if name == "rs3" and "rd" in instruction.effects.reads else name


def read_ports(controls: Controls) -> tuple[tuple[str, ...], ...]:
    """The read ports that a core with these control lines needs."""
    return READ_PORTS if f"reads_{_FOURTH_SOURCE}" in controls else READ_PORTS[:-1]


def identifier(name: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else "_" for c in name)


def field(word: Value, operand: str | Operand) -> Value:
    """An operand's bits, gathered from the instruction word."""
    parts: list[Value] = []
    for piece in _operand(operand).pieces:
        if gap := piece.value_bit - sum(map(len, parts)):
            parts.append(Const(0, gap))
        parts.append(word[piece.word_bit : piece.word_bit + piece.length])
    return Cat(parts)


def extended_field(word: Value, operand: str | Operand) -> Value:
    return extend(field(word, operand), 32, int(_operand(operand).is_signed))


def _operand(operand: str | Operand) -> Operand:
    if operand == _FOURTH_SOURCE:
        return OPERANDS["rs3"]
    return OPERANDS[operand] if isinstance(operand, str) else operand


def source_number(word: Value, controls: Controls, port: tuple[str, ...]) -> Value:
    """The register that a read port must deliver: x0 if the instruction has no use for the port."""
    return one_hot(*((controls[f"reads_{name}"], field(word, name)) for name in port))


def destination_number(word: Value, controls: Controls) -> Value:
    return one_hot(*((controls[f"writes_{n}"], field(word, n)) for n in PORT_OPERANDS))
