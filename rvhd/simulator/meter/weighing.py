"""Takes the samples out of the meter's block, and adds up the activity that they imply.

Native code weighs each site's sums by its count over the executions that were sampled. It adds in
fixed point, so the order of the rows makes no difference.
"""

import ctypes
import mmap
import struct
from array import array
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import partial
from itertools import compress

from rvhd.costs.samples import INDEX_SHIFT, Samples, width_of
from rvhd.isa import UNIT_WIDTHS, Instruction
from rvhd.isa.words import WORD
from rvhd.native import Library, address_of, reserve
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.simulator.meter import meter_layout as at
from rvhd.system.packed_tally import PackedTally, runs_in
from rvhd.system.toggles import FIRST_STREAM, PER_WIDTH, Activity

FRACTION_BITS = 60
#: An instruction's totals: the counts of its sites without samples, and then for each sum, its
#: plain total in 64 bits and its weighted total in 128.
UNMET_SIZE = 8
TOTAL = struct.Struct("=qQq")
TOTALS_SIZE = UNMET_SIZE + FIRST_STREAM * TOTAL.size
#: A cell of the hash table has a site's key plus one, its sampled executions and its count.
CELL_SIZE = 24
#: The parameters of `weigh`, which are host addresses but for the last three.
PARAMETERS = (
    "totals",
    "cells",
    "sums",
    "keys",
    "starts",
    "widths",
    "addresses",
    "numbers",
    "indexes",
    "counts",
    "cell_count",
    "key_count",
    "entry_count",
)
_SCALAR_ROW = struct.Struct(f"={FIRST_STREAM}q")
_STREAM_ROW = struct.Struct(f"={PER_WIDTH * len(UNIT_WIDTHS)}d")
_COLLECT = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5)
_WEIGH = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(PARAMETERS))


def collect(
    library: Library, block: mmap.mmap, instructions: list[Instruction], streams: Container[int]
) -> dict[int, Samples]:
    """A copy of the samples so far, by context. `streams` has the indexes of those instructions."""
    (count,) = struct.unpack_from("=q", block, at.ROW_COUNT.offset)
    (size,) = struct.unpack_from("=q", block, at.ROW_BYTES.offset)
    widths = array("Q", [0 if n in streams else width_of(i) for n, i in enumerate(instructions)])
    keys, starts, contexts = (array("Q", [0]) * count for _ in range(3))
    rows = bytearray(memoryview(block)[at.ROWS : at.ROWS + size])
    columns = (column.buffer_info()[0] for column in (widths, keys, starts, contexts))
    listed = _COLLECT(library["collect"])(address_of(block), *columns)
    parts: dict[int, Samples] = defaultdict(
        partial(Samples, instructions, rows, partial(_weigh, library))
    )
    for context, run in runs_in(contexts[:listed]):
        parts[context].keys += keys[run]
        parts[context].starts += starts[run]
    for context, (pc, index), sums in _stream_sums(block, count, streams):
        parts[context].streams[pc, instructions[index]] = sums
    return dict(parts)


def _stream_sums(
    block: mmap.mmap, count: int, streams: Container[int]
) -> Iterator[tuple[int, tuple[int, int], Activity]]:
    """A stream has a scalar row and, if any beats were seen, a row for those."""
    keys, starts = (array("Q", block[c : c + 8 * count]) for c in (at.KEYS, at.STARTS))
    # A key's upper half has the instruction's index, and takes few values however many rows exist.
    uppers = memoryview(keys).cast("B").cast("I")[1::2]
    wanted = {upper for upper in set(uppers) if upper and upper % MAX_INSTRUCTIONS in streams}
    numbers = compress(range(count), map(wanted.__contains__, uppers)) if wanted else ()
    rows = {keys[number]: at.ROWS + starts[number] for number in numbers}
    widths = len(UNIT_WIDTHS)
    for key, row in rows.items():
        sums = _SCALAR_ROW.unpack_from(block, row)
        if key & at.SCALAR_KEY and sums[0]:
            own = rows.get(key ^ at.SCALAR_KEY | at.STREAM_KEY)
            beats = _STREAM_ROW.unpack_from(block, own) if own else (0,) * PER_WIDTH * widths
            site = key & WORD, (key >> INDEX_SHIFT) % MAX_INSTRUCTIONS
            for width in range(widths):
                sums += beats[width::widths]
            yield key >> at.CONTEXT_SHIFT, site, sums


def _weigh(library: Library, samples: Samples, tally: PackedTally) -> dict[Instruction, Activity]:
    instructions = samples.instructions
    index_of: dict[Instruction | None, int] = {i: n for n, i in enumerate(instructions)}
    widths = array("Q", map(width_of, instructions))
    indexes = array("Q", [index_of.get(i, len(instructions)) for i, _ in tally.rows])
    counts = array("q", [events.count for _, events in tally.rows])
    cell_count = 2 << len(samples.keys).bit_length()
    size = TOTALS_SIZE * (len(instructions) + 1)  # the last is for rows without an instruction
    memory = reserve(size + CELL_SIZE * cell_count)
    columns = samples.keys, samples.starts, widths, tally.addresses, tally.numbers, indexes, counts
    _WEIGH(library["weigh"])(
        address_of(memory),
        address_of(memory) + size,
        address_of(samples.rows),
        *(column.buffer_info()[0] for column in columns),
        cell_count,
        len(samples.keys),
        len(tally.numbers),
    )
    activities = {}
    for index in set(indexes) - {len(instructions)}:
        start = index * TOTALS_SIZE + UNMET_SIZE
        unmet, sampled = struct.unpack_from("=2q", memory, start - UNMET_SIZE)
        if sampled:
            totals = TOTAL.iter_unpack(memory[start : start + widths[index] * TOTAL.size])
            executions, *toggles = (
                ((high << 64) + low) / (1 << FRACTION_BITS) + unmet * plain / sampled
                for plain, low, high in totals
            )
            activities[instructions[index]] = round(executions), *toggles
    return activities
