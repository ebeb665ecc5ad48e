"""Where a program starts.

RARS and Ripes start at the first instruction, whatever the labels say. But RARS can be set to start
at `main`, and GNU's habits turn up in course files. So unless the user has named the dialect, the
code that comes before such a label decides: is it start-up code, or a routine?
"""

from collections.abc import Mapping, Sequence

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Symbol
from rvhd.assembler.host_calls import HostCalls
from rvhd.assembler.linker import Linker
from rvhd.dialects import GNU
from rvhd.errors import RvhdError
from rvhd.flow import Code, flow_of, values


def labelled_entry(
    linker: Linker, shared: Mapping[str, Symbol], labels: Sequence[str]
) -> Symbol | None:
    """The first of these labels, or else the first instruction. Only `_start` may be local."""
    for name in labels:
        if symbol := _defined(linker, shared, name) if name == "_start" else shared.get(name):
            return symbol
    return next((obj.first_instruction for obj in linker.objects if obj.first_instruction), None)


def named_entry(linker: Linker, shared: Mapping[str, Symbol], name: str) -> Symbol:
    if symbol := _defined(linker, shared, name):
        return symbol
    raise RvhdError(f"--entry {name}: the program has no such label")


def recognised_entry(
    linker: Linker, shared: Mapping[str, Symbol], code: Code, calls: HostCalls
) -> Symbol | None:
    """Reports a problem at the label if the code does not settle it."""
    dialect = linker.context.choice.dialect
    own = labelled_entry(linker, shared, dialect.entry_labels)
    other = labelled_entry(linker, shared, GNU.entry_labels)
    if not other or own is other or (own and own.name in dialect.entry_labels):
        return own
    if not own or not other.section or other.section.kind != "code":
        return other
    first = linker.evaluate(own)
    label = linker.evaluate(other)
    if first == label:
        return own
    ahead = _body(code, calls, first, label)
    if _returns(code, ahead - {label}) and label not in map(code.callee, ahead):
        return other
    waiting = list(ahead)
    while waiting:
        callee = code.callee(waiting.pop())
        if callee is not None and callee not in ahead:
            body = _body(code, calls, callee, label) - ahead
            ahead |= body
            waiting += body
    is_used = any(
        _refers_to(code, pc, first)
        for output in linker.outputs
        if output.kind == "code"
        for pc in range(output.address, output.end, code.isa.alignment)
        if pc not in ahead or pc == label
    )
    if (label in ahead) == is_used:
        assert other.line
        message = (
            "tools start this program in two places, and it does not settle which is meant\n"
            f"--dialect {dialect.name}: at its first instruction\n"
            f"--entry {other.name}: at this label"
        )
        linker.context.diagnostics.add(other.line, Problem(message, other.name))
    return other if is_used else own


def entry_address(linker: Linker, symbol: Symbol | None) -> int:
    code = [output for output in linker.outputs if output.kind == "code"]
    if symbol is None:
        return next((o.address for o in code if o.end > o.address), linker.origin)
    address = linker.evaluate(symbol)
    if symbol.section and not any(o.address <= address <= o.end for o in code):
        raise Problem(f"the program starts in {symbol.section.name}; put '.text' before the code")
    if address % linker.context.alignment:
        raise Problem("the program starts at an unaligned address; put '.align 2' before this")
    return address


def returns_from(code: Code, calls: HostCalls, start: int) -> bool:
    return _returns(code, _body(code, calls, start))


def _defined(linker: Linker, shared: Mapping[str, Symbol], name: str) -> Symbol | None:
    local = (obj.symbols[name] for obj in linker.objects if obj.is_defined(name))
    return shared.get(name) or next(local, None)


def _body(code: Code, calls: HostCalls, start: int, end: int | None = None) -> set[int]:
    """What runs from `start` on, outside calls, up to an exit, an `ebreak` or `end`."""
    exits = calls.exits

    def is_last(pc: int) -> bool:
        decoded = code.at(pc)
        is_ebreak = decoded is not None and decoded.instruction.mnemonic == "ebreak"
        return pc == end or pc in exits or is_ebreak

    return code.reachable(start, is_last)


def _returns(code: Code, body: set[int]) -> bool:
    instructions = filter(None, map(code.at, body))
    return any(flow_of(d) == "return" or d.instruction.mnemonic == "mret" for d in instructions)


def _refers_to(code: Code, pc: int, address: int) -> bool:
    """As the target of a jump, or with `la`."""
    upper = code.before(pc)
    lower = code.at(pc)
    if upper and lower and upper.instruction.mnemonic == "auipc":
        known = values.after(values.after({}, upper, pc - upper.size), lower, pc)
        if known.get(upper.fields["rd"]) == values.ZERO.plus(address):
            return True
    return code.target(pc) == address
