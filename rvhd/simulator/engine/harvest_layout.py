"""The block of memory in which native code gathers one kind of counters."""

import struct

from rvhd.native import Field

#: What to read. Either slots or a tracker's rows lie between these two host addresses.
START = Field(0, "ptr")
END = Field(8, "ptr")
#: For slots: the offset of a halfword that is zero where there is nothing to read.
#: For rows: the kind that is wanted.
CHOICE = Field(16, "i64")
#: For slots: the host address of the first one's counters. For rows: their offset in each.
COUNTERS = Field(24, "i64")
#: From one slot's counters to the next one's, and from one counter to the next.
SLOT_STRIDE = Field(32, "i64")
COUNTER_STRIDE = Field(40, "i64")
#: How many counters each site has.
WIDTH = Field(48, "i64")
#: A power of two, and at least twice the number of entries that there can be.
CAPACITY = Field(56, "i64")
#: The number that the first record gets.
FIRST_NUMBER = Field(64, "i64")
JOB = struct.Struct("=9Q")

ENTRY_COUNT = Field(72, "i64")
RECORD_COUNT = Field(80, "i64")
RESULT = struct.Struct("=2q")

#: Each of these has room for CAPACITY words, from COLUMNS on. The last is a hash table of records.
COLUMNS = 128
ADDRESSES = 0
NUMBERS = 1
CONTEXTS = 2
INDEX = 3
RECORDS = 4

#: What some sites have in common. It starts with the address of one, which is not compared.
EXAMPLE = Field(0, "i64")
#: The own handler, the two masks of stalls, and all that `spared_fetches` asks of the address.
DESCRIPTION = Field(8, "i64")
RECORD_HEAD = 16
RECORD_FORMAT = "=Q3H2x{width}q"
