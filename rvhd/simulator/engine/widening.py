"""Rewrites a user's stream so that its elements are worked out only at widths that hosts have.

LLVM takes vectors of other widths apart one element at a time, and aborts on some. Here a value of
an odd width is zero-extended to the next *container*, and is masked after each operation.
"""

from dataclasses import replace

from rvhd.isa import Value, constant
from rvhd.isa.behaviour import VARYING, Stream
from rvhd.simulator.engine.expressions import COMPARISONS

#: The widths of the hosts' vector elements.
_CONTAINERS = (8, 16, 32, 64)
#: The operations that single bits keep; hosts have masks for them.
_BITWISE = frozenset(("and", "or", "xor", "view", "select"))
_SIGNED = frozenset(("sext", "ashr", "sdiv", "srem", "smin", "smax", "slt", "sle"))


def widened(stream: Stream) -> Stream:
    """The same stream. What does not vary from element to element is left as it is."""
    held: dict[int, Value] = {}

    def container(node: Value) -> Value:
        return held[id(node)] if id(node) in held else _in_container(node)

    result, summand = stream.result, stream.summand
    for node in (node for root in (result, summand) if root is not None for node in root.walk()):
        if node.op in VARYING:
            held[id(node)] = _in_container(node)
        elif id(node) not in held and any(id(arg) in held for arg in node.args):
            held[id(node)] = _rewrite(node, [container(arg) for arg in node.args])
    if result is not None:
        result = container(result)[: result.width]
    if summand is not None:
        term = container(summand)
        if summand.width != term.width:
            term = _extended(term, summand.width, term.width, summand.is_signed)
        summand = term.signed if summand.is_signed else term.unsigned
    return replace(stream, result=result, summand=summand)


def _container_width(width: int) -> int:
    return next(size for size in _CONTAINERS if size >= width)


def _in_container(value: Value) -> Value:
    return value if value.width in (1, *_CONTAINERS) else value.zext(_container_width(value.width))


def _extended(container: Value, width: int, to: int, is_signed: bool) -> Value:
    """The `width`-bit value that `container` holds, as `to` bits."""
    if is_signed and (spare := container.width - width):
        container = (container << spare).signed >> spare
    return container.sext(to) if is_signed else container.zext(to)


def _rewrite(node: Value, operands: list[Value]) -> Value:
    op, width = node.op, node.width
    if op in ("partner", "is_second"):
        return Value(op, operands[0].width if op == "partner" else 1, tuple(operands), node.detail)
    if op in _BITWISE or all(value.width in _CONTAINERS for value in (node, *node.args)):
        size = operands[-1].width if op in _BITWISE else width
        return Value(op, size, tuple(operands), node.detail, node.is_signed)
    size = _container_width(max(width, node.args[0].width))
    first = _extended(operands[0], node.args[0].width, size, op in _SIGNED)
    if op in ("zext", "sext"):
        whole = first
    elif op == "slice":
        whole = first >> node.detail
    elif op in ("popcount", "lookup"):
        whole = Value(op, size, (first,), node.detail)
    elif op in ("shl", "lshr", "ashr"):
        whole = Value(op, size, (first, operands[1].zext(max(operands[1].width, 8))))
    else:
        second = _extended(operands[1], node.args[1].width, size, op in _SIGNED)
        whole = Value(op, 1 if op in COMPARISONS else size, (first, second))
    if width == 1 or width in _CONTAINERS:
        return whole if whole.width == width else whole[:width]
    kept = _container_width(width)
    return whole[:kept] & constant((1 << width) - 1, kept)
