"""Lays out an instruction word: where the operands go, and which fixed bits are still free.

A free encoding is drawn from a hash of the mnemonic, so it depends neither on the instruction's
position in its file nor on which other extensions are loaded. Each shape of instruction draws from
its own part of the custom opcodes, so that the many small ones do not block the few large ones.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, product
from zlib import crc32

from rvhd.isa.encoding import CUSTOM_0, CUSTOM_1, CUSTOM_2, CUSTOM_3, OPERANDS, Operand, Piece
from rvhd.isa.errors import DeclarationError

#: The fixed fields by name, as masks.
FIELDS = {"opcode": 0x7F, "funct3": 0x7000, "funct7": 0xFE000000}

_SIZED = re.compile(r"(u?)imm([1-9]\d?)[a-z]?")
_UPPER_BITS = range(20, 32)
_RD_BITS = range(7, 12)
_RS1_BITS = range(15, 20)
# Pairs of opcode and funct3. Xhd keeps the first six of CUSTOM_0.
_WITH_FUNCT7 = list(product([CUSTOM_3], range(4)))
_WITH_PART_OF_FUNCT7 = list(product([CUSTOM_3], range(4, 8)))
_WITHOUT_FUNCT7 = list(product([CUSTOM_1, CUSTOM_2], range(8)))
_LAST_RESORT = list(product([CUSTOM_0], range(6, 8)))


@cache
def operands_of(syntax: str) -> tuple[Operand, ...]:
    """Place a syntax's operands: standard ones first, then immediates such as `uimm7`."""
    names = re.findall(r"\w+", syntax)
    placed: dict[str, Operand] = {}
    taken = 0
    sized_last = sorted(names, key=lambda n: (bool(_SIZED.fullmatch(n)), n not in OPERANDS))
    for name in sized_last:
        operand = OPERANDS.get(name)
        if name in placed:
            raise DeclarationError(f"the syntax has {name} twice")
        if (sized := _SIZED.fullmatch(name)) and (operand is None or operand.mask & taken):
            pieces = _free_pieces(name, int(sized[2]), taken)
            operand = Operand(name, "immediate", pieces, is_signed=not sized[1])
        if operand is None:
            raise DeclarationError(
                f"unknown operand '{name}'; use rd, rs1, rs2, rs3, a signed immediate such as "
                "imm12, an unsigned one such as uimm5, or a branch target, near or far"
            )
        for other in placed.values():
            if other.mask & operand.mask:
                raise DeclarationError(f"{other.name} and {name} need the same bits of the word")
        placed[name] = operand
        taken |= operand.mask
    return tuple(placed[name] for name in names)


def free_encoding(
    mnemonic: str, variable: int, wanted: dict[str, int], taken: Sequence[tuple[int, int]]
) -> int | None:
    """Fixed bits that agree with the `wanted` fields and overlap no `taken` match and mask."""
    for match in _candidates(crc32(mnemonic.encode()), variable, wanted):
        if all((match ^ other) & mask & ~variable for other, mask in taken):
            return match
    return None


def field_bits(name: str, value: int) -> int:
    mask = FIELDS[name]
    lowest = mask & -mask
    if type(value) is not int or not 0 <= value <= mask // lowest:
        raise DeclarationError(f"{name} runs from 0 to {mask // lowest}, not {value!r}")
    return value * lowest


def as_keywords(match: int, variable: int) -> str:
    """The arguments that ask for this encoding, such as `opcode=0x2b, funct3=1`."""
    values = {n: (match & m) // (m & -m) for n, m in FIELDS.items() if m & ~variable}
    return ", ".join(f"{n}={v:#x}" if n == "opcode" else f"{n}={v}" for n, v in values.items())


def _free_pieces(name: str, width: int, taken: int) -> tuple[Piece, ...]:
    """Place an immediate in the upper bits, or if they are too few, from an absent rd up."""

    def unused(*fields: range) -> list[int]:
        return [bit for bit in chain(*fields) if not taken >> bit & 1]

    free = unused(_UPPER_BITS)
    if width > len(free):
        free = unused(_RD_BITS, _UPPER_BITS, _RS1_BITS)
    if width > len(free):
        raise DeclarationError(
            f"{name} does not fit: the other operands leave {len(free)} bits of the word for it"
        )
    pieces: list[Piece] = []
    for value_bit, word_bit in enumerate(free[:width]):
        if pieces and pieces[-1].word_bit + pieces[-1].length == word_bit:
            pieces[-1] = pieces[-1]._replace(length=pieces[-1].length + 1)
        else:
            pieces.append(Piece(word_bit, value_bit, 1))
    return tuple(pieces)


def _candidates(seed: int, variable: int, wanted: dict[str, int]) -> Iterator[int]:
    def allowed(name: str, values: Iterable[int]) -> list[int]:
        values = [wanted[name]] if name in wanted else values
        return [bits for value in values if not (bits := field_bits(name, value)) & variable]

    funct7s = allowed("funct7", range(128))
    spare = FIELDS["funct7"] & ~variable
    if spare == FIELDS["funct7"]:
        pools = [_WITH_FUNCT7, _WITHOUT_FUNCT7, _WITH_PART_OF_FUNCT7, _LAST_RESORT]
    elif spare:
        pools = [_WITH_PART_OF_FUNCT7, _WITHOUT_FUNCT7, _WITH_FUNCT7, _LAST_RESORT]
    else:
        pools = [_WITHOUT_FUNCT7, _WITH_PART_OF_FUNCT7, _WITH_FUNCT7, _LAST_RESORT]
    if "opcode" in wanted:
        own = [(opcode, funct3) for opcode, funct3 in chain(*pools) if opcode == wanted["opcode"]]
        pools = [own or list(product([wanted["opcode"]], range(8)))]
    for pool in pools:
        majors = dict.fromkeys(
            opcode | bits for opcode, funct3 in pool for bits in allowed("funct3", [funct3])
        )
        matches = [major | funct7 for major in majors for funct7 in funct7s]
        first = seed % len(matches) if matches else 0
        yield from matches[first:] + matches[:first]
