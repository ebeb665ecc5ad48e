"""The part of the arena in which Python teaches the native decoder."""

import struct
from hashlib import blake2b

from rvhd.isa.sizes import BASE_SIZE
from rvhd.native import Field
from rvhd.simulator import layout
from rvhd.simulator.layout import DECODER, PAGE_BITS

#: The host address of the routine that the interpreter calls at an undecoded slot, or zero.
RESUME = Field(DECODER, "i64")
#: How many slots are decoded.
COUNT = Field(DECODER + 8, "i64")
#: The end of the bytes that the latest instructions, and their charges, were read from.
WATCHED_END = Field(DECODER + 16, "i64")
#: A `CHARGE` from Python for the first instruction. Its key is zero if there is none.
GIVEN = DECODER + 32
#: In what `decode` returns, beside an address: the block goes on there, with Python's help.
NEEDS_HELP = 1 << 32

#: An instruction and the two after it, which are all that a charge can depend on.
WIDEST_VIEW = 3 * BASE_SIZE

#: A key, the second quarter of a slot, and a `PathRow.PATH`.
CHARGE = struct.Struct("=QHHihHHHI4x")
CHARGE_KEY = Field(0, "i64")
CHARGE_FOR_SLOT = Field(8, "i128")
CHARGE_PATH = Field(24, "i32")


class Pattern:
    """One encoding of an instruction. The words that it matches differ only in their operands."""

    SIZE = 2048
    MASK = Field(0, "i32")
    MATCH = Field(4, "i32")
    #: The offset in PATTERNS of another in the same bucket, or zero.
    NEXT = Field(8, "i32")
    FLAGS = Field(12, "i16")
    HANDLER = Field(14, "i16")
    BYTES = Field(16, "i8")
    REACH = Field(17, "i8")
    # These three have a bit for each of REGISTER_OPERANDS.
    READS = Field(18, "i8")
    WRITES = Field(19, "i8")
    LOADED = Field(20, "i8")
    PIECE_COUNT = Field(21, "i8")
    # These two are a `name_number`.
    MNEMONIC = Field(24, "i64")
    COST = Field(32, "i64")
    #: A slot's registers and immediate, as one number, before the pieces are added.
    OPERANDS = Field(40, "i64")
    #: Masks, each with the value that a word must not have under it.
    EXCLUSIONS = (Field(48, "i32"), Field(52, "i32")), (Field(56, "i32"), Field(60, "i32"))
    HEAD = struct.Struct("=IIIHH6B2xQQQ4I")

    #: A piece adds `(word >> shift & mask) * weight` to the operands.
    PIECES = 64
    PIECE = struct.Struct("=IIQ")
    PIECE_SHIFT = Field(0, "i32")
    PIECE_MASK = Field(4, "i32")
    PIECE_WEIGHT = Field(8, "i64")

    #: The charges that Python has given it. The list ends at the first whose key is zero.
    CHARGES = 512
    MAX_CHARGES = (SIZE - CHARGES) // CHARGE.size


#: Bits of `Pattern.FLAGS`.
GOES_ON = 1
JUMPS = 2
IS_DIRECT = 4
IS_INDIRECT = 8
LOADS = 16
STORES = 32
HAS_FIXED_CHARGE = 64
#: Only Python can charge it.
ASKS = 128
#: Only Python can charge an instruction whose stalls depend on this one.
IS_OPAQUE = 256

#: For each `bucket_of`, the offset in PATTERNS of its first pattern, or zero.
BUCKETS = DECODER + 64
#: For each own handler: its instruction's size, and its row and its column in PAIRS, or zeros.
HANDLERS = BUCKETS + 4 * 128
HANDLER_ENTRY = struct.Struct("=3Bx")
HANDLER_BYTES = Field(0, "i8")
HANDLER_ROW = Field(1, "i8")
HANDLER_COLUMN = Field(2, "i8")
#: The handler of each pair, or zero.
PAIRS = HANDLERS + HANDLER_ENTRY.size * layout.FIRST_PAIR
PAIR_COLUMNS = 64
#: A byte for each guest page, set once stores to the page look at its watches.
GUARDED_PAGES = PAIRS + 2 * PAIR_COLUMNS**2
PATTERNS = GUARDED_PAGES + (1 << 32 - PAGE_BITS)


def bucket_of(word: int) -> int:
    """The opcode or, for a compressed word, the quadrant and funct3."""
    return word & 0x7F if word & 3 == 3 else word & 3 | word >> 11 & 0x1C


def name_number(name: str) -> int:
    """What stands for a name where a stall's condition compares two."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest())
