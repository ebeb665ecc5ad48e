"""Generates the reference page and `rvhd isa`'s text from the declarations."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Collection, Iterator
from types import FunctionType

from rvhd.isa.compression import Compressed
from rvhd.isa.csrs import CSRS
from rvhd.isa.declaration import Extension, Instruction, InstructionSet
from rvhd.isa.encoding import OPERANDS, Operand
from rvhd.isa.placement import as_keywords

_INTRODUCTION = """\
# Instruction set

This page lists every instruction that rvhd has, with its syntax, its encoding and its behaviour.
`rvhd isa --format markdown` generates it from the declarations in `rvhd/isa/`, which the assembler
and the simulator use too. [extending.md](extending.md) shows how to declare your own.

An encoding is drawn with bit 31 on the left. The letters `d`, `a`, `b` and `c` mark the bits of
`rd`, `rs1`, `rs2` and `rs3`, and `i` marks those of any other operand. A `-` is a bit that is
ignored. The cost class after the encoding says which of a core's timing rules applies.

The Python under each instruction is its behaviour. It reads as follows:

- `x` is the machine. Every read sees the state before the instruction, and all writes take effect
  together after it.
- A value is an unsigned bit vector, and arithmetic wraps at its width. `.signed` reads it as two's
  complement, and `.sext` and `.zext` widen it.
- `v[a:b]` is bits a to b - 1 of `v`, counted from the lowest.
- `x.imm` is the immediate, extended to 32 bits.
- `x.vector(address, width)` is element i of a vector in memory, and `x.write_vector` sets element i
  of another. The instruction does this for every i.
"""
_LETTERS = {"rd": "d", "rs1": "a", "rs2": "b", "rs3": "c"}


def bit_pattern(instruction: Instruction) -> str:
    """The 32 bits, grouped as the fields of an R-type instruction."""
    match, mask = instruction.match, instruction.mask
    bits = [str(match >> n & 1) if mask >> n & 1 else "-" for n in range(32)]
    for operand in instruction.operands:
        for n in range(32):
            if operand.mask >> n & 1:
                bits[n] = _LETTERS.get(operand.name, "i")
    edges = (32, 25, 20, 15, 12, 7, 0)
    return " ".join("".join(reversed(bits[low:high])) for high, low in itertools.pairwise(edges))


def summary(instruction: Instruction) -> str:
    return _description(instruction).partition("\n")[0]


def _description(instruction: Instruction) -> str:
    if not isinstance(instruction.behaviour, FunctionType):
        return ""
    return inspect.getdoc(instruction.behaviour) or ""


def _costs(instruction: Instruction) -> str:
    """What a user's declaration says beyond its cost class."""
    stated = zip(instruction.stated, ("pJ", "ns", "µm²"), strict=True)
    figures = ", ".join(f"{value:g} {symbol}" for value, symbol in stated if value is not None)
    latency = f", latency {instruction.latency}" if instruction.latency else ""
    return latency + (f", stated {figures}" if figures else "")


def behaviour_source(instruction: Instruction) -> str:
    """The body of the declared function, as its author wrote it."""
    try:
        source = textwrap.dedent(inspect.getsource(instruction.behaviour))
        function = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or a part of an expression
        return "..."
    if not isinstance(function, ast.FunctionDef):
        return source.strip()
    body = function.body[1:] if ast.get_docstring(function) else function.body
    lines = source.splitlines()[body[0].lineno - 1 :] if body else ["pass"]
    return textwrap.dedent("\n".join(lines))


def _expansion(short: Compressed) -> str:
    return f"{short.base.mnemonic} {short.expansion}".strip()


def _exceptions(short: Compressed) -> str:
    return ", ".join(f"{name} = {value}" for name, value in short.never.items())


def explain(instruction: Instruction | Compressed) -> str:
    """One instruction, as plain text."""
    if isinstance(instruction, Compressed):
        but = f", except with {_exceptions(instruction)}" if instruction.never else ""
        facts = f"{instruction.bits}   {instruction.extension}{but}"
        return f"{instruction.written}\n\nExpands to {_expansion(instruction)}.\n\n{facts}\n"
    facts = f"{instruction.extension}, cost class {instruction.cost}{_costs(instruction)}"
    if instruction.is_user_defined:
        facts += f"\n{as_keywords(instruction.match, ~instruction.mask)}; from {instruction.place}"
    parts = [
        instruction.written,
        _description(instruction),
        f"{bit_pattern(instruction)}   {facts}",
        textwrap.indent(behaviour_source(instruction), "    "),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def listing(isa: InstructionSet) -> str:
    """A line for each instruction."""
    lines = []
    for extension in isa.extensions:
        lines += ["", extension.name]
        for instruction in extension.instructions:
            lines.append(f"  {instruction.written:<30} {summary(instruction)}".rstrip())
        lines += [f"  {short.written:<30} {_expansion(short)}" for short in extension.compressed]
    return "\n".join(lines[1:]) + "\n"


def markdown(isa: InstructionSet, only: Collection[Instruction | Compressed] | None = None) -> str:
    sections: list[str] = []
    for extension in isa.extensions:
        if chosen := [i for i in extension.instructions if only is None or i in only]:
            sections += _extension(extension, chosen)
        if shorts := [short for short in extension.compressed if only is None or short in only]:
            sections += [*_extension(extension, []), _compressed_table(shorts)]
    whole = [_INTRODUCTION, _operand_table(), *sections, _csr_table()]
    return "\n".join(whole if only is None else sections)


def _operand_table() -> str:
    def bits(operand: Operand) -> str:
        return ", ".join(
            f"[{p.value_bit}:{p.value_bit + p.length}] at {p.word_bit}" for p in operand.pieces
        )

    rows = [
        f"| `{o.name}` | {o.kind} | {o.values[0]} to {o.values[-1]} | {bits(o)} |"
        for o in OPERANDS.values()
    ]
    head = (
        "## Operands\n\n"
        "Each operand has a fixed place in the word. For example, `[5:12] at 25` means that the\n"
        "operand's bits 5 to 11 lie in the word from bit 25 up. A target is written as an\n"
        "address, and encoded as its distance from the instruction.\n\n"
        "| Name | Kind | Range | Its bits, and where they start in the word |"
    )
    return "\n".join([head, "|---|---|---|---|", *rows, ""])


def _extension(extension: Extension, instructions: list[Instruction]) -> Iterator[str]:
    yield f"## {extension.name}\n\n{extension.description.strip()}\n"
    if extension.states:
        listed = ", ".join(f"`{state.name}` ({state.width} bits)" for state in extension.states)
        yield f"Its private registers are zero at reset: {listed}.\n"
    helpers: dict[str, FunctionType] = {}
    for instruction in instructions:
        yield f"### `{instruction.written}`\n"
        yield f"{_description(instruction)}\n"
        costs = f"cost class `{instruction.cost}`{_costs(instruction)}"
        yield f"`{bit_pattern(instruction)}`, {costs}\n"
        yield f"```py\n{behaviour_source(instruction)}\n```\n"
        if isinstance(behaviour := instruction.behaviour, FunctionType):
            for name, value in inspect.getclosurevars(behaviour).globals.items():
                if isinstance(value, FunctionType) and value.__module__ == behaviour.__module__:
                    helpers[name] = value
    if helpers:
        sources = "\n\n".join(inspect.getsource(helper) for helper in helpers.values())
        yield f"### Functions that {extension.name} shares\n\n```py\n{sources}```\n"


def _compressed_table(shorts: list[Compressed]) -> str:
    lines = [
        "The bits are listed from 15 down to 0. `rd'`, `rs1'` and `rs2'` are three-bit fields that",
        "name x8 to x15. `imm` and `offset` are signed, and `uimm` is not. `c.lui` is written with",
        "the 20 bits that `lui` would have. The last column lists the values that are reserved, or",
        "that make it another instruction.",
        "",
        "| Instruction | Bits | Expands to | Not with |",
        "|---|---|---|---|",
    ]
    for short in shorts:
        bits = short.bits.replace("|", r"\|")
        lines.append(
            f"| `{short.written}` | `{bits}` | `{_expansion(short)}` | {_exceptions(short)} |"
        )
    return "\n".join([*lines, ""])


def _csr_table() -> str:
    rows, zeros = [], []
    for csr in CSRS.values():
        if csr.writable or csr.reset or csr.counter:
            counted = f"{csr.counter}, bits {csr.shift} to {csr.shift + 31}"
            value = counted if csr.counter else f"{csr.reset:#x}"
            rows.append(f"| `{csr.name}` | {csr.number:#05x} | {csr.writable:#x} | {value} |")
        else:
            zeros.append(re.sub(r"\d+", "N", f"`{csr.name}`"))
    head = (
        "## CSRs\n\n"
        "rvhd's own cores have these control and status registers.\n\n"
        "| Name | Number | Writable bits | Value at reset, or counter |"
    )
    foot = (
        f"\nThe following also exist, and always read as zero: {', '.join(dict.fromkeys(zeros))}.\n"
        "\nIn a system with a timer, `mie`, `mip`, `mtvec` and `time` also serve its interrupts; "
        "see [devices.md](devices.md#interrupts).\n"
    )
    return "\n".join([head, "|---|---|---|---|", *rows, foot])
