"""The block of memory in which calls are tracked. Pages that are never touched cost nothing."""

from typing import NamedTuple

from rvhd.native import Field


class Tracking(NamedTuple):
    """All that translated code needs to know of how calls are tracked."""

    #: The addresses at which the context may change, however control gets there.
    marks: frozenset[int]
    #: Whether a call to any other address opens a context too. If not, there are just two.
    sees_every_call: bool


#: Routines of the tracking interpreter, which other code calls through the control block.
HELPERS = ("find_row", "unwind", "shorten_stack")

#: Contexts are numbered from 2, so that 0 means none. Odd ones are inside a measured call.
ROOT = 2
MEASURED = 1

#: A frame of the shadow stack: where the call returns to, and the caller's sp and context.
FRAME_SIZE = 16
RETURN_ADDRESS = Field(0, "i32")
STACK_POINTER = Field(4, "i32")
CALLER_CONTEXT = Field(8, "i32")
#: The frame's last word is 1 for a trap. A call clears it by writing its context as 64 bits.
WIDE_CONTEXT = Field(CALLER_CONTEXT.offset, "i64")
#: A stack that fills, as when `jal` serves as a jump, loses the middle half of its frames.
STACK_SIZE = FRAME_SIZE << 22

#: A row starts with its key and its size. A key is a context above the row's owner.
KEY = Field(0, "i64")
ROW_SIZE = Field(8, "i64")
ROW_HEADER = 16
CONTEXT_SHIFT = 48
#: An owner is twice a guest address plus one of these, or else a host address in a region's module.
INSTRUCTION = 1
MEMORY = 2
TRANSITION = 3
#: Two more kinds, above all guest addresses. They are odd, which no host address of a region is.
PATH = INSTRUCTION + (1 << 34)
WAITS = INSTRUCTION + (1 << 35)
#: A transition's row holds the context that follows at its address, or 0 until Python has said.
NEXT_CONTEXT = Field(ROW_HEADER, "i64")
TRANSITION_SIZE = ROW_HEADER + 8

#: How many bytes of rows are in use.
USED = Field(0, "i64")
STACK = 4096
#: An open-addressed hash table of the rows' offsets in the block.
INDEX = STACK + STACK_SIZE
INDEX_ENTRIES = 1 << 23
ROWS = INDEX + 4 * INDEX_ENTRIES
ROWS_SIZE = 192 << 20
#: Takes the counts for which there is no room. It is larger than any row.
SPARE_ROW = ROWS + ROWS_SIZE
SIZE = SPARE_ROW + (1 << 20)


def owner(address: int, kind: int) -> int:
    return 2 * address + kind
