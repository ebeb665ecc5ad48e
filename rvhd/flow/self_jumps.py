"""Instructions that jump to themselves: the way to halt, or a loop that can never end.

Once such an instruction has jumped, it jumps until an interrupt comes, unless running it changes
what it does next.
"""

from rvhd.flow.shapes import direct_target, shape_of
from rvhd.isa import Decoded, Instruction, Value


def changes_only_registers(instruction: Instruction) -> bool:
    """A user's jump may also count in a private register, or wait for a counter."""
    return not (instruction.effects.state_writes or shape_of(instruction).uses_csr)


def is_self_jump(decoded: Decoded | None, pc: int) -> bool:
    """It is a direct jump or branch to itself, and would do the same the second time."""
    return (
        decoded is not None
        and direct_target(decoded, pc) == pc
        and not decoded.reads & decoded.writes
        and changes_only_registers(decoded.instruction)
    )


def is_always_taken(decoded: Decoded) -> bool:
    """It jumps whatever the registers hold, as `j`, `beq t0, t0` and `bgeu t0, zero` do."""
    jump = decoded.instruction.effects.jump
    if jump is None or jump.condition is None:
        return jump is not None
    if jump.condition.op not in ("eq", "sle", "ule"):
        return False
    left, right = (_operand(value, decoded) for value in jump.condition.args)
    return left == right or (jump.condition.op == "ule" and left == 0)


def _operand(value: Value, decoded: Decoded) -> int | str:
    """Its number if that is known, or else a name that only an equal value shares."""
    while value.op == "view":
        value = value.args[0]
    if value.op == "const":
        return int(value.detail)
    if value.op == "field":
        return decoded.fields[value.detail]
    if value.op == "register":
        register = decoded.fields[value.detail]
        return f"x{register}" if register else 0
    return f"node {id(value)}"
