"""How long instructions are, where they may start, and how they lie in memory.

An instruction's *word* is its bytes read as one little-endian number. An instruction set's
`alignment` is `SHORT_SIZE` with the C extension, and otherwise `BASE_SIZE`: then every word has
four bytes, whatever its low bits. Only for a word that may be no instruction does that matter.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress

from rvhd.isa.words import WORD

#: The size of each base instruction, which is also the most that any instruction has.
BASE_SIZE = 4
#: The size of each compressed instruction.
SHORT_SIZE = 2

#: What a halfword of compressed code is: a whole instruction, or the first or second half of one.
_SHORT = b"s"
_FIRST = b"f"
_SECOND = b"2"
#: By its low byte, a halfword that would start a 32-bit instruction, if it starts any.
_LONG = b"L"
_BY_LOW_BYTE = (_SHORT * 3 + _LONG) * 64


def is_compressed(word: int) -> bool:
    """Whether the encoding is that of a 16-bit instruction."""
    return word & 0b11 != 0b11


def size_of(word: int, alignment: int = SHORT_SIZE) -> int:
    """The size in bytes of the instruction that is encoded so, whether or not it is declared."""
    return alignment if is_compressed(word) else BASE_SIZE


def straddles(pc: int, size: int) -> bool:
    """Whether an instruction lies in two words of memory."""
    return pc % BASE_SIZE + size > BASE_SIZE


def sizes_for(alignment: int) -> range:
    """The sizes that instructions can have, longest first."""
    return range(BASE_SIZE, 0, -alignment)


def word_at(code: bytes | memoryview, offset: int, alignment: int) -> int | None:
    """The word that starts at `offset`, unless part of it lies outside `code`."""
    if not 0 <= offset < len(code):
        return None
    end = offset + size_of(code[offset], alignment)
    return int.from_bytes(code[offset:end], "little") if end <= len(code) else None


def word_reader(memory: memoryview, alignment: int) -> Callable[[int], int]:
    """A quick `word_at` for a whole address space, which wraps. Addresses must be aligned."""
    if alignment == BASE_SIZE:
        words = memory.cast("I")
        return lambda pc: words[(pc & WORD) // BASE_SIZE]
    halves = memory.cast("H")

    def read(pc: int) -> int:
        low = halves[(pc & WORD) // SHORT_SIZE]
        if low & 0b11 != 0b11:
            return low
        return low | halves[((pc + SHORT_SIZE) & WORD) // SHORT_SIZE] << 16

    return read


def words_of(code: bytes | memoryview, alignment: int = BASE_SIZE) -> Sequence[int]:
    """The words of consecutive instructions. An incomplete one at the end is left out."""
    if alignment == BASE_SIZE:
        return memoryview(code)[: len(code) - len(code) % BASE_SIZE].cast("I")
    roles, halves = _roles(code), _halves(code)
    seconds = compress(halves, _marked(roles, _SECOND))
    firsts = compress(halves, _marked(roles, _SHORT + _FIRST))
    return [low | next(seconds) << 16 if low & 0b11 == 0b11 else low for low in firsts]


def whole_instructions(code: memoryview, alignment: int) -> memoryview:
    """`code` without an incomplete instruction at its end."""
    if alignment == BASE_SIZE:
        return code[: len(code) - len(code) % BASE_SIZE]
    return code[: len(_roles(code).removesuffix(_LONG)) * SHORT_SIZE]


def base_instructions(code: bytes) -> bytes:
    """The 32-bit instructions in compressed code."""
    return array("H", compress(_halves(code), _marked(_roles(code), _FIRST + _SECOND))).tobytes()


def short_words(code: bytes | memoryview) -> Iterator[int]:
    """The 16-bit instructions in compressed code."""
    return compress(_halves(code), _marked(_roles(code), _SHORT))


def masked_words(code: bytes, mask: int) -> Sequence[int]:
    """Each 32-bit word ANDed with `mask`. One long `&` is much quicker than a loop."""
    masks = mask.to_bytes(BASE_SIZE, "little") * (len(code) // BASE_SIZE)
    kept = int.from_bytes(code, "little") & int.from_bytes(masks, "little")
    return words_of(kept.to_bytes(len(masks), "little"))


def placed_words(
    code: bytes | memoryview, address: int, alignment: int = BASE_SIZE
) -> Iterator[tuple[int, int]]:
    """The address and word of each instruction in `code`, which lies at `address`."""
    words = words_of(code, alignment)
    if alignment == BASE_SIZE:
        return zip(range(address, address + len(code), BASE_SIZE), words, strict=False)
    return zip(accumulate(map(size_of, words), initial=address), words, strict=False)


def word_text(word: int, alignment: int = SHORT_SIZE) -> str:
    """The word in hexadecimal, with two digits for each byte."""
    return f"{word:0{2 * size_of(word, alignment)}x}"


def word_bytes(word: int, alignment: int = SHORT_SIZE) -> bytes:
    return word.to_bytes(size_of(word, alignment), "little")


def _halves(code: bytes | memoryview) -> memoryview:
    return memoryview(code)[: len(code) - len(code) % SHORT_SIZE].cast("H")


def _roles(code: bytes | memoryview) -> bytes:
    """A letter for each halfword of compressed code. An incomplete instruction keeps `_LONG`."""
    letters = bytes(code)[: len(code) - 1 : SHORT_SIZE].translate(_BY_LOW_BYTE)
    # An instruction starts after any halfword that looks short, so each run pairs off from there.
    whole = _FIRST + _SECOND
    return letters.replace(_LONG + _LONG, whole).replace(_LONG + _SHORT, whole)


def _marked(roles: bytes, wanted: bytes) -> bytes:
    return roles.translate(bytes(byte in wanted for byte in range(256)))
