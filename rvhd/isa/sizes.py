"""How long instructions are, where they may start, and how they lie in memory.

An instruction's *word* is its bytes read as one little-endian number. Nothing outside this file
knows that every instruction has four.
"""

from collections.abc import Iterator, Sequence

#: The address of every instruction is a multiple of this.
INSTRUCTION_ALIGNMENT = 4
#: The size of each base instruction, which is also the most that any instruction has.
BASE_SIZE = 4


def size_of(word: int) -> int:
    """The size in bytes of the instruction that is encoded so, whether or not it is declared."""
    return BASE_SIZE


def word_at(code: bytes | memoryview, offset: int) -> int | None:
    """The word that starts at `offset`, unless part of it lies outside `code`."""
    if not 0 <= offset <= len(code) - BASE_SIZE:
        return None
    return int.from_bytes(code[offset : offset + BASE_SIZE], "little")


def words_of(code: bytes | memoryview) -> Sequence[int]:
    """The words of consecutive instructions. An incomplete one at the end is left out."""
    return memoryview(code)[: len(code) - len(code) % BASE_SIZE].cast("I")


def placed_words(code: bytes | memoryview, address: int) -> Iterator[tuple[int, int]]:
    """The address and word of each instruction in `code`, which lies at `address`."""
    return zip(range(address, address + len(code), BASE_SIZE), words_of(code), strict=False)


def word_bytes(word: int) -> bytes:
    return word.to_bytes(size_of(word), "little")
