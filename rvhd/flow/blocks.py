"""Cuts code into basic blocks."""

from collections.abc import Container, Mapping

from rvhd.flow.shapes import shape_of
from rvhd.isa import Decoded


def basic_blocks(code: Mapping[int, Decoded], entries: Container[int]) -> list[list[int]]:
    """The addresses in each block. `code` is in address order; jumps lead only to `entries`."""
    blocks: list[list[int]] = []
    continues_at = None
    for pc, decoded in code.items():
        if pc != continues_at or pc in entries:
            blocks.append([])
        blocks[-1].append(pc)
        continues_at = pc + decoded.size if shape_of(decoded.instruction).flow == "next" else None
    return blocks
