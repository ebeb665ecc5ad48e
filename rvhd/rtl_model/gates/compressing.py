"""Lays a microbenchmark's code out, with 16-bit encodings wherever they exist."""

from collections.abc import Sequence
from itertools import accumulate

from rvhd.isa import InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE


def laid_out(words: Sequence[int], isa: InstructionSet, compress: bool) -> list[bytes]:
    """Each instruction's bytes. Jumps stay within the code, and a `jalr` counts from its start."""
    if not compress:
        return [word.to_bytes(BASE_SIZE, "little") for word in words]
    # Compression brings targets nearer, so an offset that fits now will fit then.
    sizes = [BASE_SIZE if _short(word, isa) is None else SHORT_SIZE for word in words]
    starts = [0, *accumulate(sizes)]
    code = []
    for index, (word, size) in enumerate(zip(words, sizes, strict=True)):
        if (decoded := isa.decode(word)) and decoded.instruction.effects.jump:
            fields = dict(decoded.fields)
            for operand in decoded.instruction.operands:
                distance = fields[operand.name] // BASE_SIZE
                if operand.kind == "target":
                    fields[operand.name] = starts[index + distance] - starts[index]
                elif operand.name == "imm12":
                    fields[operand.name] = starts[distance]
            word = decoded.instruction.encode(**fields)
        encoding = _short(word, isa) if size == SHORT_SIZE else word
        assert encoding is not None
        code.append(encoding.to_bytes(size, "little"))
    return code


def _short(word: int, isa: InstructionSet) -> int | None:
    instruction = isa.find(word)
    halfwords = (short.compress(word) for short in isa.compressed if short.base is instruction)
    return next((half for half in halfwords if half and isa.expand(half) == word), None)
