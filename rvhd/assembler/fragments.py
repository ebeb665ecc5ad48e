"""The fragments whose size is settled by relaxation."""

from bisect import bisect_right

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Expression, Symbol, high_part, low_part, split
from rvhd.assembler.fields import Field, field_of, fits, show
from rvhd.assembler.sections import Evaluate, Fragment, Section
from rvhd.elf.dwarf import leb128
from rvhd.isa import STANDARD_ISA
from rvhd.isa.encoding import OPERANDS
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE, word_bytes

_NEAR = field_of(OPERANDS["near"])
_FAR = field_of(OPERANDS["far"])
_RD = OPERANDS["rd"].insert
_RS1 = OPERANDS["rs1"].insert
_IMMEDIATE = OPERANDS["imm12"].insert
_UPPER_IMMEDIATE = OPERANDS["imm20"].insert
_ADDI = STANDARD_ISA["addi"]
_LUI = STANDARD_ISA["lui"]
_JAL = STANDARD_ISA["jal"]
_OPPOSITE_CONDITION = 1 << 12
_COMPRESSED_NOP = b"\1\0"
_OPPOSITE_COMPRESSED_CONDITION = 1 << 13
#: The size of the opposite branch with a jump after it.
_LONG = 2 * BASE_SIZE


def pack(*words: int) -> bytes:
    return b"".join(map(word_bytes, words))


def padding(size: int, fill: bytes | None) -> bytes:
    """`size` bytes of `fill`; without one, what GNU as pads code with."""
    if fill is None:
        nops, rest = divmod(size, BASE_SIZE)
        return bytes(rest % 2) + _COMPRESSED_NOP * (rest // 2) + pack(_ADDI.match) * nops
    return bytes(size % len(fill)) + fill * (size // len(fill))


def load_immediate(register: int, value: int, *, both: bool = False) -> bytes:
    if not fits(value, 32):
        raise Problem(f"{show(value)} does not fit in a 32-bit register; is this RV64 code?")
    high, low = high_part(value), low_part(value)
    if not high and not both:
        return pack(_addi(register, 0, low))
    upper = _LUI.match | _RD(register) | _UPPER_IMMEDIATE(high)
    if not low and register and not both:
        return pack(upper)
    return pack(upper, _addi(register, register, low))


def _addi(destination: int, source: int, immediate: int) -> int:
    return _ADDI.match | _RD(destination) | _RS1(source) | _IMMEDIATE(immediate)


class Branch(Fragment):
    """A conditional branch, or the opposite one over a jump where the target is out of reach.

    As in GNU as, a target in another file or section, or a weak one, always counts as far.
    """

    __slots__ = ("addend", "label", "target", "word")
    granule = BASE_SIZE

    def __init__(self, word: int, target: Expression) -> None:
        self.word = word
        self.target = target
        self.label: Symbol | None = None
        self.addend = 0

    def aimed_at(self, target: Expression) -> "Branch":
        """A new branch that differs only in its target."""
        return Branch(self.word, target)

    def estimate(self, section: Section, index: int, position: int) -> int:
        label, self.addend = split(self.target)
        seen = set()
        while label and label.value is not None and label not in seen:
            seen.add(label)
            label, addend = split(label.value)
            self.addend += addend
        if not label or not label.section or label.section.name != section.name:
            return self._size_for(None)
        if label.binding == "weak":
            return self._size_for(None)
        self.label = label
        if label.section is not section:
            return self._size_for(0)
        if label.frag <= index:
            guess = label.offset + section.growth[label.frag]
        else:  # GNU as starts as if the target's fragment still lay at address zero
            starts = section.gnu_boundaries
            guess = label.offset - starts[bisect_right(starts, label.offset) - 1]
        return self._size_for(guess + self.addend - position)

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        return self._size_for(evaluate(self.label) + self.addend - address if self.label else None)

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        target = evaluate(self.target)
        if self.size == BASE_SIZE:
            return pack(self.word | _NEAR.bits(target, address))
        skip = self.word ^ _OPPOSITE_CONDITION | _NEAR.insert(_LONG)
        return pack(skip, _JAL.match | _FAR.bits(target, address + BASE_SIZE))

    def _size_for(self, distance: int | None) -> int:
        """None is a distance that GNU as would leave to the linker."""
        return BASE_SIZE if distance is not None and -4096 <= distance < 4096 else _LONG


class CompressedBranch(Branch):
    """A 16-bit jump or branch, which grows as its target needs, even if it was written `c.j`."""

    __slots__ = ("halfword", "offset_field")
    granule = SHORT_SIZE

    def __init__(self, word: int, halfword: int, offset_field: Field, target: Expression) -> None:
        super().__init__(word, target)
        self.halfword = halfword
        self.offset_field = offset_field

    def aimed_at(self, target: Expression) -> Branch:
        return CompressedBranch(self.word, self.halfword, self.offset_field, target)

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        target = evaluate(self.target)
        if self.size == SHORT_SIZE:
            return pack(self.halfword | self.offset_field.bits(target, address))
        if self._is_jump():
            return pack(self.word | _FAR.bits(target, address))
        if self.size == SHORT_SIZE + BASE_SIZE:
            skip = self.halfword ^ _OPPOSITE_COMPRESSED_CONDITION
            skip |= self.offset_field.insert(self.size)
            return pack(skip, _JAL.match | _FAR.bits(target, address + SHORT_SIZE))
        return super().content(address, evaluate)

    def _size_for(self, distance: int | None) -> int:
        reach = self.offset_field.values
        if distance is not None and reach.start <= distance < reach.stop:
            return SHORT_SIZE
        if self._is_jump():
            return BASE_SIZE
        size = super()._size_for(distance)
        return SHORT_SIZE + BASE_SIZE if size == _LONG and distance is not None else size

    def _is_jump(self) -> bool:
        return self.word & _JAL.mask == _JAL.match


class LateImmediate(Fragment):
    """`li` of a value that is not known yet."""

    granule = BASE_SIZE

    def __init__(self, register: int, value: Expression) -> None:
        self.register = register
        self.value = value

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        return max(self.size, len(load_immediate(self.register, evaluate(self.value) & 0xFFFFFFFF)))

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        return load_immediate(self.register, evaluate(self.value), both=self.size > BASE_SIZE)


class Alignment(Fragment):
    pads = True

    def __init__(self, boundary: int, fill: bytes | None, most: int, granule: int) -> None:
        self.boundary = boundary
        self.fill = fill
        self.most = most
        self.granule = granule

    def estimate(self, section: Section, index: int, position: int) -> int:
        return self._size_at(position)

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        return self._size_at(address)

    def _size_at(self, address: int) -> int:
        size = -address % self.boundary
        return size if size <= self.most else 0

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        return padding(self.size, self.fill)


class Space(Fragment):
    """A count of `fill` patterns that is not known yet."""

    def __init__(self, count: Expression, fill: bytes) -> None:
        self.count = count
        self.fill = fill
        self.wanted = 0

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        self.wanted = evaluate(self.count) * len(self.fill)
        return max(self.wanted, 0)

    def check(self, evaluate: Evaluate) -> None:
        evaluate(self.count)
        if self.wanted < 0:
            raise Problem(f"this would move back by {-self.wanted} bytes")

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        self.check(evaluate)
        return padding(self.size, self.fill)


class Origin(Space):
    """`.org`: fill up to a label's address, or up to a distance from the section's start."""

    pads = True

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        label, _ = split(self.count)
        start = 0 if label and label.section else section.address
        self.wanted = start + evaluate(self.count) - address
        return max(self.wanted, 0)


class Leb128(Fragment):
    def __init__(self, value: Expression, is_signed: bool) -> None:
        self.value = value
        self.is_signed = is_signed

    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        return len(self.content(address, evaluate))

    def content(self, address: int, evaluate: Evaluate) -> bytes:
        return leb128(evaluate(self.value), self.is_signed)
