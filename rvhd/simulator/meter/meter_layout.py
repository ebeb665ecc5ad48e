"""The block of memory in which toggles are counted. Pages that are never touched cost nothing."""

from rvhd.isa import LANE_WIDTHS
from rvhd.native import Field
from rvhd.simulator import records
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.system.toggles import FIRST_STREAM, PER_WIDTH

#: A number for each lane width.
BY_WIDTH = f"<{len(LANE_WIDTHS)} x double>"

#: How many instructions each one counted stands for, and the most chunks of a vector to look at.
WEIGHT = Field(0, "i64")
MAX_CHUNKS = Field(8, "i64")
ROW_COUNT = Field(16, "i64")
#: Host addresses of the functions that a stream's routine calls.
COUNT_SOURCES = Field(24, "ptr")
COUNT_RESULT = Field(32, "ptr")
#: The row of the latest instruction with dedicated logic, and the index of the latest stream.
DEDICATED_ROW = Field(40, "ptr")
LATEST_STREAM = Field(48, "i64")

#: The integer registers as the records go by.
REGISTERS = 64
#: A beat's worth of the latest stream's counts, at each lane width.
KEPT_TOGGLES = Field(192, BY_WIDTH)
KEPT_CROSSED = Field(256, BY_WIDTH)
#: For each instruction, a word of `toggles.Traits`.
TRAITS = 320

#: Records are made a batch at a time, and read a burst at a time.
BATCH = 16384
BURST = 128
#: For a burst: up to 20 columns of words, then each record's counts, and the address of its row.
COLUMNS = TRAITS + 4 * MAX_INSTRUCTIONS
COLUMN_SIZE = 4 * BURST + 64
COUNTS = COLUMNS + 20 * COLUMN_SIZE
COUNTS_SIZE = 32
BURST_ROWS = COUNTS + BURST * COUNTS_SIZE
RECORDS = BURST_ROWS + 8 * BURST

#: A row is a key, then sums. The first `STREAM_ROWS` take the sites for which there is no room.
MAX_ROWS = 1 << 19
SUMS = 64
ROW_SIZE = SUMS + (8 * FIRST_STREAM + 63 & ~63) | 64  # not a power of two, which caches dislike
#: A stream's own sums take several rows. Each is a double for every lane width.
STREAM_ROWS = -(-(SUMS + 8 * PER_WIDTH * len(LANE_WIDTHS)) // ROW_SIZE)
#: A key is a pc, then an instruction's index, one of these, and a calling context at the top.
#: A stream has a row of each kind.
SCALAR_KEY = 1 << 46
STREAM_KEY = 2 << 46
CONTEXT_SHIFT = 48
INDEX_SIZE = 2 * MAX_ROWS
INDEX = (RECORDS + BATCH * records.SIZE | 4095) + 1
ROWS = INDEX + 4 * INDEX_SIZE
SIZE = ROWS + MAX_ROWS * ROW_SIZE
