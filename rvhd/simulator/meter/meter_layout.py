"""The block of memory in which toggles are counted. Pages that are never touched cost nothing."""

from rvhd.native import Field
from rvhd.simulator import records
from rvhd.simulator.layout import MAX_INSTRUCTIONS

#: How many instructions each one counted stands for, and the most chunks of a vector to look at.
WEIGHT = Field(0, "i64")
MAX_CHUNKS = Field(8, "i64")
ROW_COUNT = Field(16, "i64")
#: Host addresses of the functions that a stream's routine calls.
COUNT_SOURCES = Field(24, "ptr")
COUNT_RESULT = Field(32, "ptr")

#: The integer registers as the records go by.
REGISTERS = 64
#: For each instruction, a word of `toggles.Traits`.
TRAITS = 256

#: Records are made a batch at a time, and read a burst at a time.
BATCH = 4096
BURST = 128
#: For a burst: up to 20 columns of words, then each record's counts, and the address of its row.
COLUMNS = TRAITS + 4 * MAX_INSTRUCTIONS
COLUMN_SIZE = 4 * BURST + 64
COUNTS = COLUMNS + 20 * COLUMN_SIZE
COUNTS_SIZE = 32
BURST_ROWS = COUNTS + BURST * COUNTS_SIZE
RECORDS = BURST_ROWS + 8 * BURST

#: A row is a key, then sums. Row 0 takes the sites for which there is no room.
MAX_ROWS = 1 << 19
ROW_SIZE = 1088  # not a power of two, which caches dislike
SUMS = 64
#: A key is a pc, then an instruction's index, one of these, and a calling context at the top.
#: A stream has a row of each kind.
SCALAR_KEY = 1 << 46
STREAM_KEY = 2 << 46
CONTEXT_SHIFT = 48
INDEX_SIZE = 2 * MAX_ROWS
INDEX = (RECORDS + BATCH * records.SIZE | 4095) + 1
ROWS = INDEX + 4 * INDEX_SIZE
SIZE = ROWS + MAX_ROWS * ROW_SIZE
