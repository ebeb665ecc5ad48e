"""Adds up, for each instruction, the activity that the samples imply for the counts of its sites.

Native code weighs each site's sums by its count over the executions that were sampled. It adds in
fixed point, so the order of the rows makes no difference.
"""

import ctypes
import struct
from array import array

from rvhd.costs.samples import Samples, width_of
from rvhd.isa import Instruction
from rvhd.native import Library, address_of, reserve
from rvhd.system.packed_tally import PackedTally
from rvhd.system.toggles import FIRST_STREAM, Activity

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
    *("totals", "cells", "sums", "keys", "starts", "widths"),
    *("addresses", "numbers", "indexes", "counts"),
    *("cell_count", "key_count", "entry_count"),
)
_WEIGH = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(PARAMETERS))


def weigh(library: Library, samples: Samples, tally: PackedTally) -> dict[Instruction, Activity]:
    instructions = samples.instructions
    index_of: dict[Instruction | None, int] = {i: n for n, i in enumerate(instructions)}
    widths = array("Q", map(width_of, instructions))
    indexes = array("Q", [index_of.get(i, len(instructions)) for i, _ in tally.rows])
    counts = array("q", [events.count for _, events in tally.rows])
    cell_count, size = 2 << len(samples.keys).bit_length(), TOTALS_SIZE * (len(instructions) + 1)
    memory = reserve(size + CELL_SIZE * cell_count)
    columns = samples.keys, samples.starts, widths, tally.addresses, tally.numbers, indexes, counts
    _WEIGH(library["weigh"])(
        address_of(memory),
        address_of(memory) + size,
        samples.rows,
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
