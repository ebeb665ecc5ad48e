"""Checks a user's declaration as a whole, so that both engines can carry it out.

Mistakes in a single statement are caught where it runs, in `values` and `behaviour`.
"""

import dis
import math
import re
from collections.abc import Callable, Sequence
from types import FunctionType, GeneratorType

from rvhd.isa.behaviour import Effects, Hart, State, Stream
from rvhd.isa.encoding import Operand
from rvhd.isa.errors import DeclarationError, Place
from rvhd.isa.sizes import is_compressed
from rvhd.isa.values import Value

MAX_LATENCY = 1000
MAX_OPERATIONS = 10_000
#: A stream's operations are compiled for 64 elements at once, which takes longer.
MAX_STREAM_OPERATIONS = 1000
_PUNCTUATION = r"[A-Za-z0-9_ ,()\[\]+!]*"
#: The assembler expands these by the value of their operand.
_RESERVED = ("li", "la", "lla")
_DIVISIONS = {"udiv", "sdiv", "urem", "srem"}


def check_name(name: object, what: str, pattern: str = r"[A-Za-z_][\w.]*") -> None:
    if not isinstance(name, str) or not re.fullmatch(pattern, name, re.ASCII) or len(name) > 64:
        raise DeclarationError(
            f"{name!r} cannot name {what}: use at most 64 letters, digits, _ and ., a letter first"
        )


def check_syntax(mnemonic: str, written: str, operands: Sequence[Operand]) -> None:
    check_name(mnemonic, "an instruction")
    if not mnemonic.islower():
        raise DeclarationError(f"write {mnemonic} in lower case; programs may then use either")
    if mnemonic in _RESERVED:
        raise DeclarationError(f"the assembler keeps {mnemonic} for itself; choose another name")
    if not re.fullmatch(_PUNCTUATION, written) or re.search(r"\w +\w|^,|,$|, *,", written):
        raise DeclarationError(
            f"cannot read the operands '{written}': put a comma between them, "
            "and use no punctuation but ( ) [ ] + and !"
        )
    for operand in operands:
        if operand.kind in ("csr", "ordering"):
            raise DeclarationError(f"{operand.name} is only for the built-in instructions")


def check_encoding(match: object, variable: int) -> None:
    if type(match) is not int or not 0 <= match < 1 << 32:
        raise DeclarationError(f"an encoding is a 32-bit number, not {match!r}")
    if is_compressed(match) or match & 0x1F == 0x1F or variable & 0x7F:
        raise DeclarationError(
            f"{match & 0x7F:#04x} is not the opcode of a 32-bit instruction; the custom ones are "
            "CUSTOM_0 to CUSTOM_3: 0x0b, 0x2b, 0x5b and 0x7b"
        )


def check_costs(latency: object, stated: dict[str, object]) -> None:
    if latency is not None and (type(latency) is not int or not 1 <= latency <= MAX_LATENCY):
        raise DeclarationError(
            f"latency is a whole number of cycles from 1 to {MAX_LATENCY}, not {latency!r}"
        )
    for name, value in stated.items():
        is_number = isinstance(value, int | float) and 0 <= value < math.inf
        if value is not None and not is_number:
            raise DeclarationError(f"{name} is a number, zero or more, not {value!r}")


def checked_effects(behaviour: Callable[[Hart], object], operands: Sequence[Operand]) -> Effects:
    """Run a behaviour, and refuse what the machine has no way to do."""
    _check_assignments(behaviour, operands)
    hart = Hart(operands)
    returned = behaviour(hart)
    effects = hart.effects
    if isinstance(returned, Value | int | GeneratorType):
        raise DeclarationError("a behaviour returns nothing; assign its result, as in x.rd = ...")
    names = {operand.name for operand in operands}
    nodes = _distinct_nodes(effects)
    if effects.system:
        raise DeclarationError("x.system is only for the built-in instructions")
    if "rd" in names - {*effects.reads, *effects.writes}:
        raise DeclarationError("the syntax has rd, and the behaviour never sets x.rd")
    if sum(part is not None for part in (effects.access, effects.stream, effects.jump)) > 1:
        raise DeclarationError("an instruction may load or store, stream, or jump, but only one")
    stream = effects.stream
    if stream:
        _check_stream(stream, effects, nodes)
    if any(node.op in ("register", "field") and not hart.gave(node) for node in nodes):
        raise DeclarationError("this uses a value that was kept from another instruction")
    limit = MAX_STREAM_OPERATIONS if stream else MAX_OPERATIONS
    if (count := sum(bool(node.args) for node in nodes)) > limit:
        raise DeclarationError(f"the behaviour has {count:,} operations; the limit is {limit:,}")
    return effects


def _check_stream(stream: Stream, effects: Effects, nodes: list[Value]) -> None:
    if not stream.vectors:
        raise DeclarationError("x.sum adds up elements, and no x.vector gives any")
    if stream.result is None and stream.summand is None:
        raise DeclarationError("the elements go nowhere: pass them to x.write_vector or x.sum")
    if stream.parts > 1:
        _check_parts(stream)
    if stream.row_sums or any(source.stride for source in stream.sources):
        _check_rows(stream, effects, nodes)


def _check_parts(stream: Stream) -> None:
    """The unit goes from part to part after each line, in all vectors at once."""
    if stream.group > 1:
        raise DeclarationError("partners are found by apart= or by parts=, but not by both")
    if any(v.rotated or v.width != max(stream.widest, 8) for v in stream.vectors):
        raise DeclarationError(
            "with parts=, all vectors have the same width, of 8 bits or more, and none is rotated"
        )


def _check_rows(stream: Stream, effects: Effects, nodes: list[Value]) -> None:
    """The unit takes a line from each row in turn, and keeps a line of the vector meanwhile."""
    rows = max(source.rows for source in stream.sources)
    own_states = set(stream.row_sums) - effects.state_writes.keys()
    if not 1 < rows == len(own_states) == len(stream.row_sums):
        raise DeclarationError("x.matrix goes with x.sum_rows, which takes a state for each row")
    is_mixed = any(v.rotated or v.width * rows != stream.widest * v.rows for v in stream.sources)
    is_mixed |= sum(source.rows > 1 for source in stream.sources) > 1
    if is_mixed or stream.destination or any(node.op in ("partner", "is_second") for node in nodes):
        raise DeclarationError("beside a matrix, a stream may only read a vector of the same width")
    if any(node.op == "state" and node.detail in stream.row_sums for node in nodes):
        raise DeclarationError("the states of x.sum_rows change as it runs, so it cannot read them")


def _check_assignments(behaviour: object, operands: Sequence[Operand]) -> None:
    """`rs1 = ...` or `total = ...` sets only a Python variable, so the effect would be lost."""
    if not isinstance(behaviour, FunctionType):
        return
    meant = {n: f"x[{n}]" for n, v in behaviour.__globals__.items() if isinstance(v, State)}
    meant |= {o.name: f"x.{o.name}" for o in operands if o.kind == "register"}
    code = behaviour.__code__
    steps = list(dis.get_instructions(behaviour))
    for name, target in meant.items():
        # Python may fuse two steps, which then name a pair of variables.
        uses = [s for s in steps if "FAST" in s.opname and name in s.argrepr.split(", ")]
        lost = [s for s in steps if (s.opname, s.argrepr) == ("STORE_GLOBAL", name)]
        if all(step.opname == "STORE_FAST" for step in uses):  # it is set, and never read
            lost += uses
        if lost and (at := lost[0].positions):
            raise DeclarationError(
                f"this sets only a Python variable, and never sets {target}; write {target} = ...",
                Place(code.co_filename, at.lineno or code.co_firstlineno),
            )


def natural_cost(effects: Effects) -> str:
    """The cost class of the built-in instruction that is most like this one."""
    if effects.stream:
        return "stream"
    if effects.access:
        return "load" if effects.access.stored is None else "store"
    if effects.jump:
        return "jump" if effects.jump.condition is None else "branch"
    if any(node.op in _DIVISIONS for node in effects.nodes()):
        return "div"
    return "mul" if effects.uses("mul") else "alu"


def _distinct_nodes(effects: Effects) -> list[Value]:
    return list({id(node): node for node in effects.nodes()}.values())
