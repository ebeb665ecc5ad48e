"""The one block of host memory that Python and generated code share.

Generated code gets a single pointer, `base`, the host address of guest address 0. The guest's 4 GiB
lie above it and everything else at fixed offsets below, out of reach of any guest address.
"""

import ctypes
import struct
from enum import IntEnum

from rvhd.isa.sizes import BASE_SIZE
from rvhd.native import HUGE_PAGE, Field, address_of, prefer_huge_page, reserve
from rvhd.platforms import platform
from rvhd.system.stalls import MAX_GATED
from rvhd.system.tally import STREAM_ROW

PAGE_BITS = 12
PAGE_SIZE = 1 << PAGE_BITS


class Exit(IntEnum):
    """Why native code gave control back. The instruction at `pc` has not run."""

    NONE = 0
    PAUSE = 1
    UNDECODED = 2
    SYSTEM = 3
    ILLEGAL = 4
    OVERLAP = 5
    # The next seven leave an address, and the last four a size, in the control block.
    MISALIGNED_FETCH = 6
    MISALIGNED_LOAD = 7
    MISALIGNED_STORE = 8
    ABSENT_LOAD = 9
    ABSENT_STORE = 10
    WATCHED_LOAD = 11
    WATCHED_STORE = 12
    EVENT_LIMIT = 13
    SELF_JUMP = 14  # an indirect one; a direct one is left undecoded
    NEW_CONTEXT = 15  # which context follows at the control block's address is not yet known
    DOUBT = 16  # see `check_layout`


class Control(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "pc",
            "instructions",
            "translated",  # how many of the instructions ran in translated code
            "cycles",
            "event_cycles",  # for beats, word crossings and operands, on top of `cycles`
            "event_limit",  # unless zero, no stream may bring `event_cycles` up to this
            "cycle_offset",  # what the guest's writes have added to its counters
            "instret_offset",
            "time_offset",  # `mtime`, less the cycles
            "deadline",  # see `engine.device_code`
            "cycle_was_read",
            "stopped_reads",  # of a counter that has stood since reset, and not by the guest's wish
            "csr_cycles",  # from the start of a write to a counter until it holds what was written
            "denied_csrs",  # a CSR with one of these bits in its number is illegal
            "alignment_traps",  # the core does not split a misaligned load or store
            "noted_pc",  # one more than the address that a note is for; see `engine.path_code`
            "noted_stalls",
            "noted_writes",
            "relayed_writes",  # those in the note that its writer had been left
            "address",
            "size",
            "stored",  # what a refused store would write, unless that is simply rs2
            "last_jump",  # the latest indirect jump, to blame if it leads nowhere
            "pause_requested",  # another thread wants a pause, or the interpreter has been busy
            "spare_fuel",  # what is left of the run's fuel, beyond what the interpreter holds
            "ignore_watches",
            "streamed",  # elements since the engine was entered
            "stack_limit",
            "native_budget",
            "record",  # host address for the next trace record
            "meter",  # while toggles are being counted, the host address of their block
            "lane_bits",
            "places",  # as in a trace record; `check_range` leaves the place of its bytes here
            "bursts",  # as in a trace record
            "burst",  # the latest word off chip, plus 2^30 for a store; 0 after a stream's line
            "burst_cycles",  # what is added off chip: for a new burst, a word and a line
            "word_cycles",
            "line_cycles",
            "check_range",  # host addresses of the helpers in `runtime`
            "slow_access",
            "check_block",  # the host address of the block in `check_layout`
            # The rest is for machines that track calls; see `rvhd.simulator.calls`.
            "context",
            "call_block",  # host addresses: the tracker's block, its top frame and its last
            "call_top",
            "last_frame",
            "measured_calls",
            "measured_left",  # the engine pauses once so many more measured instructions have run
            "last_measured",  # `instructions` after the latest of them that was interpreted
            "find_row",  # host addresses of the helpers in `call_code`
            "unwind",
            "shorten_stack",
        )
    )


class Slot:
    """A decoded instruction and its counters. A code page has one at each aligned address."""

    SIZE = 64
    HANDLER = Field(0, "i16")  # ENTER where translated code starts, a pair, or OWN_HANDLER
    OWN_HANDLER = Field(2, "i16")
    REGISTERS = 4  # a byte for each of REGISTER_OPERANDS
    IMMEDIATE = Field(8, "i32")
    PC = Field(12, "i32")
    CYCLES = Field(16, "i16")
    SITE = Field(18, "i16")  # a stream's row in EXTENTS; an indirect jump's mask for JUMP_LOG
    TARGET = Field(20, "i32")  # the slot of a direct jump's target, as an offset from base
    # The rest of its `Charge`, whose `cycles` are above.
    EVENT_CYCLES = Field(24, "i16")
    STALLS = Field(26, "i16")
    EVENT_STALLS = Field(28, "i16")
    HAS_PATH = Field(30, "i16")  # and so a `PathRow`
    COUNT = Field(32, "i64")
    # An instruction that loads or stores uses these two counters for other things than the rest.
    # ELSEWHERE says that it has left main memory, and so has counters in WORD_ROWS.
    TAKEN = ELSEWHERE = Field(40, "i64")
    LATENCY = CROSSINGS = Field(48, "i64")
    NATIVE = Field(56, "ptr")

    #: From CYCLES on: a `Charge`, with HAS_PATH in place of its path.
    CHARGE = struct.Struct("=H6xhHHH")


class PathRow:
    """For an instruction whose charge has a `path`."""

    #: For each stall with a gate: how much more often it has applied than the charge assumes.
    COUNTERS = struct.Struct(f"={MAX_GATED}q")
    PATH = Field(COUNTERS.size, "i32")


class Pass:
    """Lets one instruction at one address of a device, in one context; see `devices.bus`."""

    COUNT = 64
    SIZE = 64
    KEY = Field(0, "i64")  # pc, above the address
    CONTEXT = Field(8, "i64")
    # The next four are a `Reading`.
    VALUE = Field(16, "i64")
    UNTIL = Field(24, "i64")
    RATE = Field(32, "i64")
    SHIFT = Field(40, "i64")
    WAIT = Field(48, "i64")
    USES = Field(56, "i64")

    WHOLE = struct.Struct("=Q7q")


#: A cycle that no run reaches.
NO_DEADLINE = 1 << 62

REGISTER_OPERANDS = ("rd", "rs1", "rs2", "rs3")
#: Handlers that are not instructions. NEXT_PAGE fills the slots past the end of a page.
UNDECODED, ENTER, NEXT_PAGE, FIRST_INSTRUCTION = range(4)
#: The commonest instructions in compiled code have a handler for each pair, which saves a dispatch.
LEADING = (
    "addi",
    "lw",
    "sw",
    "add",
    "lui",
    "slli",
    "srli",
    "andi",
    "lbu",
    "xor",
    "or",
    "and",
    "sub",
)
FOLLOWING = (*LEADING, "mul", "sb", "beq", "bne", "blt", "bge", "bltu", "bgeu", "jal", "jalr")
#: Each of the two may be compressed.
MAX_PAIRS = 4 * len(LEADING) * len(FOLLOWING)

#: Bits of a page's byte in PERMISSIONS. Without its FAST bit, an access takes the slow path.
FAST_LOAD = 1
FAST_STORE = 2
FAST_AROUND = 4  # this page and both its neighbours are fast
PRESENT = 8
GUARDED = 16  # it has WATCHES
PLACE_SHIFT = 6  # its `Place` is in the top two bits
#: WATCHES has a byte for each word of this many bytes.
WATCH_SIZE = 4
#: Bits of a word's byte in WATCHES.
WATCH_CODE = 1
WATCH_HOST = 2
WATCH_STORE = 4
WATCH_LOAD = 8
#: In the same byte, shifted by an address's place in the word: the context may change there.
CALL_MARK = 16
#: Likewise: it has been one of the engine's stops, so only Python may have it decoded.
STOP_MARK = 32
#: Bits of a CSR's flags. Its entry is four words: value, writable bits, flags, unused.
CSR_EXISTS = 1
CSR_CYCLE = 2
CSR_INSTRET = 4
CSR_HIGH = 8
CSR_TIME = 16

#: Translated code keeps time in one register: instructions left, above this many bits of cycles.
CLOCK_BITS = 24
MAX_REGION_SIZE = 1024
#: Translated code may overrun its budget by this much, so the last of a limit is interpreted.
NATIVE_MARGIN = 4 * MAX_REGION_SIZE

#: The engine pauses after interpreting so many instructions, for Python to look for hot code.
INTERPRETER_FUEL = 1_000_000

MAX_STATES = 256
MAX_INSTRUCTIONS = 4096
MAX_COMPRESSIBLE = 32
FIRST_PAIR = FIRST_INSTRUCTION + MAX_INSTRUCTIONS + MAX_COMPRESSIBLE
MAX_STREAM_SITES = 1 << 16
#: Room for the slots of 32 MiB of code, or of half as much with compressed instructions.
SLOTS_SIZE = (8192 + 2) * (PAGE_SIZE // BASE_SIZE + 1) * Slot.SIZE
JUMP_LOG_SIZE = 1 << 14
#: A stream's site has its row, and then a small hash table of the shapes that it has run with.
#: A shape is a length above the vectors' places. Counting its repeats spares filling in the row.
SHAPE_COUNT = 8
SHAPE_SIZE = 24
SHAPE_LENGTH_SHIFT = 8
SHAPE = Field(0, "i64")
SHAPE_CYCLES = Field(8, "i64")
SHAPE_REPEATS = Field(16, "i64")
ROW_SIZE = 8 * STREAM_ROW
SITE_SIZE = ROW_SIZE + SHAPE_COUNT * SHAPE_SIZE

REGISTERS = -128
CONTROL = -1024
STATES = CONTROL - 8 * MAX_STATES
ROUTINES = STATES - 8 * MAX_INSTRUCTIONS
HANDLERS = ROUTINES - 8 * (FIRST_PAIR + MAX_PAIRS)
PASSES = HANDLERS - Pass.COUNT * Pass.SIZE
#: See `wait_layout`.
WAIT_CONTROL = PASSES - 256
CSRS = -(1 << 18)
JUMP_LOG = CSRS - 8 * JUMP_LOG_SIZE
#: Generated code runs on a stack of its own, since that of the caller's thread may be small.
#: Translated guest calls nest down to STACK_LIMIT; the rest is for helpers and signal handlers.
STACK_TOP = JUMP_LOG
STACK_LIMIT = STACK_TOP - (256 << 10)
STACK_BOTTOM = STACK_TOP - (1 << 20)
#: A byte a page, then zeros three times as long: a misaligned address is made to index those.
PERMISSIONS = STACK_BOTTOM - (4 << 20)
#: For each guest page, where its slots start in SLOTS. Zero leads to a page of empty slots.
CODE_PAGES = PERMISSIONS - (4 << 20)
EXTENTS = CODE_PAGES - SITE_SIZE * MAX_STREAM_SITES
SLOTS = EXTENTS - SLOTS_SIZE
#: Laid out as SLOTS, with a `WORD_ROW` in place of each slot.
WORD_ROWS = SLOTS - SLOTS_SIZE
#: Likewise, with a `PathRow`.
PATH_ROWS = WORD_ROWS - SLOTS_SIZE
#: See `engine.decoder_layout`.
DECODER_SIZE = 10 << 20
DECODER = PATH_ROWS - DECODER_SIZE
WATCHES = DECODER - (1 << 30)


def slot_scale(alignment: int) -> int:
    """Bytes of slots for each byte of code."""
    return Slot.SIZE // alignment


def control(name: str) -> Field:
    return Field(CONTROL + getattr(Control, name).offset, "i64")


class Arena:
    """The reservation itself. Pages that are never touched cost nothing."""

    def __init__(self, lowest: int = WATCHES) -> None:
        # Vector code reads a little past the end of a vector, and base is aligned for huge pages.
        size = -lowest + (1 << 32) + 2 * HUGE_PAGE
        self.map = reserve(size)
        start = address_of(self.map)
        self.base = -(-(start - lowest) // HUGE_PAGE) * HUGE_PAGE
        #: The index of guest address 0 in `map`.
        self.origin = self.base - start
        self.control = Control.from_buffer(self.map, self.origin + CONTROL)
        platform.prepare_stack(self.view(STACK_BOTTOM, STACK_TOP - STACK_BOTTOM))

    def view(self, offset: int, size: int) -> memoryview:
        return memoryview(self.map)[self.origin + offset : self.origin + offset + size]

    def prefer_huge_page(self, address: int) -> None:
        prefer_huge_page(self.map, self.origin + address)
