"""Rewrites a user's stream so that its elements are worked out only at widths that hosts have.

LLVM takes vectors of other widths apart one element at a time, and aborts on some. Here a value of
an odd width lives, zero-extended, in the next wider lane, and is masked after each operation.
"""

from dataclasses import replace

from rvhd.isa import Value, constant
from rvhd.isa.behaviour import VARYING, Stream
from rvhd.simulator.engine.expressions import COMPARISONS

_LANES = (8, 16, 32, 64)
#: The operations that single bits keep; hosts have masks for them.
_BITWISE = frozenset(("and", "or", "xor", "view", "select"))
_SIGNED = frozenset(("sext", "ashr", "sdiv", "srem", "smin", "smax", "slt", "sle"))


def widened(stream: Stream) -> Stream:
    """The same stream. What does not vary from element to element is left as it is."""
    held: dict[int, Value] = {}

    def lane(node: Value) -> Value:
        return held[id(node)] if id(node) in held else _in_lane(node)

    result, summand = stream.result, stream.summand
    for node in (node for root in (result, summand) if root is not None for node in root.walk()):
        if node.op in VARYING:
            held[id(node)] = _in_lane(node)
        elif id(node) not in held and any(id(arg) in held for arg in node.args):
            held[id(node)] = _rewrite(node, [lane(arg) for arg in node.args])
    if result is not None:
        result = lane(result)[: result.width]
    if summand is not None:
        term = lane(summand)
        if summand.width != term.width:
            term = _extended(term, summand.width, term.width, summand.is_signed)
        summand = term.signed if summand.is_signed else term.unsigned
    return replace(stream, result=result, summand=summand)


def _lane_width(width: int) -> int:
    return next(lane for lane in _LANES if lane >= width)


def _in_lane(value: Value) -> Value:
    return value if value.width in (1, *_LANES) else value.zext(_lane_width(value.width))


def _extended(lane: Value, width: int, to: int, is_signed: bool) -> Value:
    """The `width`-bit value that `lane` holds, as `to` bits."""
    if is_signed and (spare := lane.width - width):
        lane = (lane << spare).signed >> spare
    return lane.sext(to) if is_signed else lane.zext(to)


def _rewrite(node: Value, lanes: list[Value]) -> Value:
    op, width = node.op, node.width
    if op in ("partner", "is_second"):
        return Value(op, lanes[0].width if op == "partner" else 1, tuple(lanes), node.detail)
    if op in _BITWISE or all(value.width in _LANES for value in (node, *node.args)):
        size = lanes[-1].width if op in _BITWISE else width
        return Value(op, size, tuple(lanes), node.detail, node.is_signed)
    size = _lane_width(max(width, node.args[0].width))
    first = _extended(lanes[0], node.args[0].width, size, op in _SIGNED)
    if op in ("zext", "sext"):
        whole = first
    elif op == "slice":
        whole = first >> node.detail
    elif op in ("popcount", "lookup"):
        whole = Value(op, size, (first,), node.detail)
    elif op in ("shl", "lshr", "ashr"):
        whole = Value(op, size, (first, lanes[1].zext(max(lanes[1].width, 8))))
    else:
        second = _extended(lanes[1], node.args[1].width, size, op in _SIGNED)
        whole = Value(op, 1 if op in COMPARISONS else size, (first, second))
    if width == 1 or width in _LANES:
        return whole if whole.width == width else whole[:width]
    kept = _lane_width(width)
    return whole[:kept] & constant((1 << width) - 1, kept)
