"""The block of memory in which a checking machine keeps what it knows about each value.

Every register and byte has *unset bits*, which the program has never given a value. Every register
and word also has a *tag*. If any bit is unset, the tag is an `Origin`, which says why. Otherwise it
names the *object* that the value points into: an array, a heap block or a stack frame. Tags add and
subtract as their values do, so `p + (q - p)` points into the object of `q`, and `q - p` into none.
"""

import struct
from enum import IntEnum, IntFlag

from rvhd.native import Field
from rvhd.simulator import layout

#: Routines of the checking interpreter that Python calls too.
HELPERS = ("check_push", "check_new_object")
ALL_BITS = 0xFFFFFFFF
#: sp and s0 to s11.
PRESERVED = 0x0FFC0304


class Doubt(IntFlag):
    """What native code stops for. Python judges it, and may mute it for that instruction."""

    READS_UNSET = 1  # an operand is wholly unset
    DEPENDS_ON_UNSET = 2  # unset bits decide a jump, an address or a stream
    STORES_CLOBBERED = 4
    UNSET_VECTOR = 8
    MISALIGNED = 16
    OUT_OF_BOUNDS = 32
    PARTLY_OUT_OF_BOUNDS = 64  # an aligned load that starts inside
    NOT_RESTORED = 128
    WRONG_RETURN = 256
    FALLS_IN = 512
    FREES_AGAIN = 1024


class Entry(IntEnum):
    """What starts at an instruction. From ALLOCATOR on, it is a function of C's allocator."""

    NONE = 0
    FUNCTION = 1
    ALLOCATOR = 2
    MALLOC = 3
    CALLOC = 4
    REALLOC = 5
    FREE = 6


class Origin:
    """A cause, and the number of the slot that first read the value or, until then, caused it."""

    NEVER_SET = 0
    CLOBBERED = 1
    MEMORY = 2
    CAUSE = 3
    WAS_READ = 4
    REGISTER_SHIFT = 3
    SLOT_SHIFT = 8


class Kind(IntEnum):
    ARRAY = 0
    #: In compiled code, one base address may serve several neighbouring variables.
    LIKELY_ARRAY = 1
    HEAP = 2
    FREED = 3
    FRAME = 4


class Object:
    """The low bits of a tag are its index. The rest tell it from a mere sum of other tags."""

    SIZE = 32
    INDEX_BITS = 20
    #: Frames have the indexes below this. Other objects take the rest in turn.
    FIRST_BLOCK = 1 << 18
    TAG = Field(0, "i32")
    START = Field(4, "i32")
    END = Field(8, "i32")
    KIND = Field(12, "i32")
    #: For a heap block, the instruction that asked for it.
    SITE = Field(16, "i32")


class Frame:
    """A call that is under way. It starts with a copy of the registers' unset bits and tags."""

    SIZE = 448
    VALUES = 256
    RETURN_ADDRESS = Field(384, "i32")
    CALLEE = Field(388, "i32")
    TAG = Field(392, "i32")
    #: The registers that its caller may not rely on afterwards, and their `Origin`.
    CLOBBERS = Field(396, "i32")
    ORIGIN = Field(400, "i32")
    #: The registers that are not its fault, since a function that it called has changed them.
    EXCUSED = Field(404, "i32")


#: The return address of a frame that no call has opened. Any return from it is accepted.
UNKNOWN_RETURN = 1


class Row:
    """What Python has worked out about an instruction. Rows are laid out as slots are."""

    ENTRY = Field(0, "i32")
    MUTED = Field(4, "i32")
    #: If its result or address is this, then that points into the object with this tag.
    NAMED_ADDRESS = Field(8, "i32")
    NAMED_TAG = Field(12, "i32")
    #: All ones if its result may lie in a neighbour of the LIKELY_ARRAY that it starts from.
    MAY_LEAVE = Field(16, "i32")
    #: For a call, `Frame.CLOBBERS`. For a return, the changed registers that have been judged.
    REGISTERS = Field(20, "i32")
    #: This return goes to another stack, or far up its own, so all frames are forgotten.
    SWITCHES = Field(24, "i32")
    LAST_ADDRESS = Field(28, "i32")
    #: The object that it last overran, or that it is freeing again. Python has judged that.
    JUDGED_TAG = Field(32, "i32")
    #: Its result is set whatever its operands hold, as in `xor t0, t0, t0`.
    IS_CONSTANT = Field(36, "i32")

    #: What is known before it runs: the first six fields, zeros for the next three, and the last.
    PREPARED = struct.Struct("=6I12xI")


REGISTER_UNSET = 0
REGISTER_TAGS = 128
#: The offset of the top frame in the block.
TOP = Field(256, "i32")
#: Where the latest call or jump led. A function that starts elsewhere has been fallen into.
LAST_TARGET = Field(260, "i32")
#: Since sp last moved: the lowest address below it that was written, or all ones.
LOWEST_STORE = Field(264, "i32")
OBJECT_COUNT = Field(268, "i32")
#: While C's allocator runs, nothing is doubted. These are its frame, its `Entry` and its arguments.
ALLOCATOR_FRAME = Field(272, "i32")
ALLOCATOR_ENTRY = Field(276, "i32")
ALLOCATOR_SIZE = Field(280, "i32")
ALLOCATOR_BLOCK = Field(284, "i32")
#: The doubt that native code has stopped for, and what goes with it.
DOUBT = Field(288, "i32")
DOUBTED_VALUE = Field(292, "i32")  # an address, or a mask of registers
DOUBTED_SIZE = Field(296, "i32")
DOUBTED_TAG = Field(300, "i32")

FRAMES = 4096
LAST_FRAME = FRAMES + Frame.SIZE * (Object.FIRST_BLOCK - 2)
OBJECTS = FRAMES + Frame.SIZE * Object.FIRST_BLOCK
ROWS = OBJECTS + (Object.SIZE << Object.INDEX_BITS)
#: Both are laid out as guest memory, with room for an access that runs off its end.
UNSET = ROWS + layout.SLOTS_SIZE
TAGS = UNSET + (1 << 32) + layout.PAGE_SIZE
SIZE = TAGS + (1 << 32) + layout.PAGE_SIZE
