"""The block of memory in which toggles are counted. Pages that are never touched cost nothing."""

from rvhd.simulator import records
from rvhd.simulator.energy.toggles import SIGNALS
from rvhd.simulator.engine.layout import MAX_INSTRUCTIONS, Field

#: How many instructions each one counted stands for, and the most chunks of a vector to look at.
WEIGHT, MAX_CHUNKS = Field(0, "i64"), Field(8, "i64")
ROW_COUNT = Field(16, "i64")
#: Host addresses of the functions that a stream's routine calls.
SEE_SOURCES, SEE_RESULT = Field(24, "ptr"), Field(32, "ptr")

#: The integer registers as the records go by.
REGISTERS = 64
#: What one batch of records leaves for the next: signals, and a few other words.
PREVIOUS, CARRIED = 256, 512
HISTORY = range(PREVIOUS, 1024)
#: For each instruction, a word of `toggles.Traits`.
TRAITS = HISTORY.stop

BATCH = 4096
#: Signals are gathered for this many records, then compared.
BURST, SIGNALS_SIZE = 64, 4 * len(SIGNALS) + 8
SCRATCH = TRAITS + 4 * MAX_INSTRUCTIONS
RECORDS = SCRATCH + (BURST + 1) * SIGNALS_SIZE

#: A row is a key, then sums. Row 0 takes the sites for which there is no room.
MAX_ROWS, ROW_SIZE = 1 << 19, 832
#: A key is an instruction's index above a pc and one of these. A stream has a row of each kind.
SCALAR_KEY, STREAM_KEY = 1, 2
INDEX_SIZE = 2 * MAX_ROWS
INDEX = (RECORDS + BATCH * records.SIZE | 4095) + 1
ROWS = INDEX + 4 * INDEX_SIZE
SIZE = ROWS + MAX_ROWS * ROW_SIZE
