"""The places that numbers go into, each with its range check: operand fields and data."""

from functools import cache

from rvhd.assembler.diagnostics import Problem
from rvhd.isa.encoding import Operand
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import signed


def fits(value: int, width: int) -> bool:
    """GNU's rule: signed, unsigned, or the complement of either."""
    return -(1 << width) <= value < 1 << width


def show(value: int) -> str:
    return str(value) if abs(value) < 256 else f"{value} ({value:#x})"


class Field:
    """An instruction's operand."""

    size = BASE_SIZE

    def __init__(self, operand: Operand) -> None:
        self.kind = operand.kind
        self.values = operand.values
        self.insert = operand.insert

    def bits(self, value: int, pc: int = 0) -> int:
        if self.kind == "target":
            return self._distance(signed(value - pc, 32))
        if value in self.values:
            return self.insert(value)
        if fits(value, 32) and signed(value, 32) in self.values:
            return self.insert(value)
        low, high, step = self.values[0], self.values[-1], self.values.step
        steps = f" in steps of {step}" if step > 1 else ""
        raise OutOfRange(
            f"{show(value)} is out of range: this operand takes {low} to {high}{steps}"
        )

    def _distance(self, distance: int) -> int:
        if distance % self.values.step:
            raise Problem("the target is at an odd address; put '.align 2' before its label")
        if distance not in self.values:
            raise Problem(
                f"the target is {distance} bytes away, and this instruction reaches "
                f"{self.values[0]} to {self.values[-1]}; 'call' and 'tail' reach any address"
            )
        return self.insert(distance)


class OutOfRange(Problem):
    #: Which dialects would take the value, as the end of a message.
    advice = ""


class DataField:
    def __init__(self, size: int) -> None:
        self.size = size

    def bits(self, value: int, pc: int = 0) -> int:
        width = 8 * self.size
        if not fits(value, width):
            low, high = -(1 << width - 1), (1 << width) - 1
            raise Problem(f"{show(value)} does not fit in {width} bits, which hold {low} to {high}")
        return value & (1 << width) - 1


field_of = cache(Field)
