"""How long instructions are, where they may start, and how they lie in memory.

An instruction's *word* is its bytes read as one little-endian number. Nothing outside this file
knows that every instruction has four.
"""

from collections.abc import Callable, Iterator

from rvhd.isa.words import WORD

#: The address of every instruction is a multiple of this.
INSTRUCTION_ALIGNMENT = 4
#: The size of each base instruction, which is also the most that any instruction has.
BASE_SIZE = 4
INSTRUCTION_SIZES = range(BASE_SIZE, 0, -INSTRUCTION_ALIGNMENT)


def is_compressed(word: int) -> bool:
    """Whether the encoding is that of a 16-bit instruction. None of those is implemented."""
    return word & 0b11 != 0b11


def size_of(word: int) -> int:
    """The size in bytes of the instruction that is encoded so, whether or not it is declared."""
    return BASE_SIZE


def word_at(code: bytes | memoryview, offset: int) -> int | None:
    """The word that starts at `offset`, unless part of it lies outside `code`."""
    if not 0 <= offset <= len(code) - BASE_SIZE:
        return None
    return int.from_bytes(code[offset : offset + BASE_SIZE], "little")


def word_reader(memory: memoryview) -> Callable[[int], int]:
    """A quick `word_at` for a whole address space, which wraps. Addresses must be aligned."""
    words = words_of(memory)
    return lambda pc: words[(pc & WORD) // BASE_SIZE]


def words_of(code: bytes | memoryview) -> memoryview:
    """The words of consecutive instructions. An incomplete one at the end is left out."""
    return memoryview(code)[: len(code) - len(code) % BASE_SIZE].cast("I")


def masked_words(code: bytes, mask: int) -> memoryview:
    """As `words_of`, with only some bits of each. One long `&` is much quicker than a loop."""
    masks = mask.to_bytes(BASE_SIZE, "little") * (len(code) // BASE_SIZE)
    kept = int.from_bytes(code, "little") & int.from_bytes(masks, "little")
    return words_of(kept.to_bytes(len(masks), "little"))


def placed_words(code: bytes | memoryview, address: int) -> Iterator[tuple[int, int]]:
    """The address and word of each instruction in `code`, which lies at `address`."""
    return zip(range(address, address + len(code), BASE_SIZE), words_of(code), strict=False)


def word_text(word: int) -> str:
    """In hexadecimal, with two digits for each byte."""
    return f"{word:0{2 * size_of(word)}x}"


def word_bytes(word: int) -> bytes:
    return word.to_bytes(size_of(word), "little")
