"""The block of memory in which toggles are counted. Pages that are never touched cost nothing."""

from rvhd.isa import UNIT_WIDTHS
from rvhd.isa.encoding import OPERANDS
from rvhd.native import Field
from rvhd.simulator.calls import call_layout
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.system.toggles import FIRST_DEDICATED, FIRST_STREAM, PER_WIDTH

#: A number for each unit width.
BY_WIDTH = f"<{len(UNIT_WIDTHS)} x double>"

#: How many instructions each one counted stands for, and the most chunks of a vector to look at.
WEIGHT = Field(0, "i64")
MAX_CHUNKS = Field(8, "i64")
ROW_COUNT = Field(16, "i64")
#: Host addresses of the functions that a stream's routine calls.
COUNT_SOURCES = Field(24, "ptr")
COUNT_RESULT = Field(32, "ptr")
#: The index of the latest stream instruction.
LATEST_STREAM = Field(40, "i64")
#: How many entries `DEDICATED_PLACES` has.
DEDICATED_COUNT = Field(48, "i64")
#: Whether the interpreter stops at the deadline.
IS_TIMED = Field(56, "i64")
#: How many bytes of `ROWS` are in use.
ROW_BYTES = Field(64, "i64")
#: A beat's worth of the latest stream's counts, at each unit width.
KEPT_TOGGLES = Field(128, BY_WIDTH)
KEPT_CROSSED = Field(192, BY_WIDTH)
#: For each instruction, a word of `toggles.Traits`.
TRAITS = 256

#: The interpreter notes a burst of instructions in columns, whose toggles are then counted while
#: they are in the host's fastest cache. An instruction's place is `PLACES` less the fuel before it.
BURST = 512
#: Toggles are counted for so many instructions at once, which may reach past a burst's end.
GROUP = 16
PLACES = GROUP + BURST
#: The last instruction of a burst is kept here, until it is put before the first of the next.
KEPT_PLACE = 0
#: Columns of words. Where one does not apply to an instruction, it is left as it was.
COLUMNS = (
    "word",  # expanded, if it is compressed
    "kind",  # its `toggles.Traits`, and `TAKEN`
    "read_port1",  # the registers that its word names, whether or not it reads them
    "read_port2",
    "result",  # the first that it writes to a register, or zero
    "replaced",  # what its rd held before
    "address",  # of a load or store
    "data",  # what it loaded or, for a taken jump, the word after it
    "flushed",  # for a taken jump, the or of the two registers that the word after it names
    # The pipeline's registers, which the meter fills in.
    "operand1",
    "operand2",
    "computed",
    "written",
    "loaded",
)
TAKEN = 1 << 16
#: Where a word names the register of each read port, and rd.
PORT_BITS = {1: OPERANDS["rs1"].pieces[0].word_bit, 2: OPERANDS["rs2"].pieces[0].word_bit}
RD_BIT = OPERANDS["rd"].pieces[0].word_bit
_FIRST_COLUMN = TRAITS + 4 * MAX_INSTRUCTIONS
_COLUMN_SIZE = 4 * (PLACES + GROUP)
COLUMN_STARTS = {name: _FIRST_COLUMN + _COLUMN_SIZE * n for n, name in enumerate(COLUMNS)}
#: For each place, the key of its site.
SITES = _FIRST_COLUMN + _COLUMN_SIZE * len(COLUMNS)
#: A list of the places whose instructions have dedicated logic.
DEDICATED_PLACES = SITES + 8 * PLACES
#: For each member of a group, a byte for each count.
COUNTS = DEDICATED_PLACES + 8 * PLACES
COUNTS_SIZE = FIRST_DEDICATED

#: Each site has a numbered row of sums. The first `STREAM_ROWS` take those that find no room.
MAX_ROWS = 1 << 19
#: Only an instruction that has dedicated logic, or is a stream, needs a long row.
SHORT_ROW_SIZE = 8 * FIRST_DEDICATED
LONG_ROW_SIZE = (8 * FIRST_STREAM + 63 & ~63) | 64  # not a power of two, which caches dislike
#: A stream's own sums take several long rows. Each is a double for every unit width.
STREAM_ROWS = -(-8 * PER_WIDTH * len(UNIT_WIDTHS) // LONG_ROW_SIZE)
#: Counts of weight 1 gather in 16 bits each, and move to their row before they can overflow.
RECENT_SIZE = 2 * COUNTS_SIZE
MAX_RECENT = 0xFFFF // 32
#: A key is a pc, then an instruction's index, one of these, and a calling context at the top.
#: A stream has a row of each kind.
SCALAR_KEY = 1 << 46
STREAM_KEY = 2 << 46
CONTEXT_SHIFT = call_layout.CONTEXT_SHIFT
#: For the low bits of an address, the number of the row that it last had.
HINT_COUNT = 1 << 18
HINTS = (COUNTS + GROUP * COUNTS_SIZE | 4095) + 1
#: A hash table of row numbers.
INDEX = HINTS + 4 * HINT_COUNT
INDEX_SIZE = 2 * MAX_ROWS
#: By row number: the key, the recent counts, and where in `ROWS` the row starts.
KEYS = INDEX + 4 * INDEX_SIZE
RECENT = KEYS + 8 * MAX_ROWS
STARTS = RECENT + RECENT_SIZE * MAX_ROWS
ROWS = STARTS + 8 * MAX_ROWS
SIZE = ROWS + MAX_ROWS * LONG_ROW_SIZE
