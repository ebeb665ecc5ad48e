"""What is counted about the data that an instruction handles. A cost table prices each count.

The counts mirror the cores' busiest nets, but depend on neither core nor unit width, so one run can
be priced for all. A site's activity is a tuple: how many executions it covers, `SIGNALS`, `OWN`,
then if needed `DEDICATED`, and for a stream its beats and `STREAM`, at each unit width.
"""

from collections.abc import Sequence
from enum import IntFlag, auto

from rvhd.isa import UNIT_WIDTHS, Instruction
from rvhd.isa.behaviour import Stream
from rvhd.system.tally import Place

#: Bits that differ from the previous instruction's.
HELD = (
    "word",
    "read_port1",
    "read_port2",
    "operand1",
    "operand2",
    "addend",
    "carries",
    "sum",
    "unlatched_addend",  # in the single-cycle core, whose adder sees the read ports
    "unlatched_carries",
    "computed",
    "written",
    "loaded",
)
#: Nets that fall back to zero after use. An instruction pays for the bits that it raises.
ISOLATED = ("kind", "result", "address", "to_left", "to_right", "shifted")
#: Bits that are set.
DIRECT = ("overwritten", "selects", "selected", "flushed_word", "flushed_read")
#: Bits of the sum that flip and flip back: in the pipeline, in the single-cycle core, and there on
#: the way to a register.
GLITCHES = ("glitches", "unlatched_glitches", "written_glitches")
#: Glitches that only the single-cycle core has, where all settles between two edges of the clock.
UNSETTLED = (
    "dipped",  # ones that a read port has in both its old and its new register
    "reread",  # bits that the previous instruction changed in the register on its own first port
    "word_after_access",  # changes of the word while the address is not yet isolated
)
SIGNALS = (*HELD, *ISOLATED, *DIRECT, *GLITCHES, *UNSETTLED)

#: For an instruction with dedicated logic, products of measures of its operands a and b: `ones`,
#: `edges` (neighbouring bits that differ), `length`, `size` (the length without sign bits), `any`
#: (not zero), and `raised` (ones that the previous instruction did not leave there).
_OF_OPERANDS = (
    "raised_a",
    "raised_b",
    "ones_a*ones_b",
    "ones_a*length_b",
    "length_a*ones_b",
    "length_a*length_b",
    "edges_a*ones_b",
    "ones_a*edges_b",
    "edges_a*edges_b",
    "size_a*size_b",
    "size_a*any_b",
    "any_a*size_b",
    "size_a*size_a*any_b",
    "excess*size_b",  # by how much a is longer than b
    "excess*any_b",
    "any_a*any_b",
    "ones_result",
    "size_result",
)
#: `held` operands are those that the previous instruction left in the same logic.
ENTERING = (*_OF_OPERANDS, "ones_held_a*ones_held_b")
#: For a divider that was idle. `lead` is 32 - `length`, and `room` is 32 - `size`.
WAKING = ("any_b", "any_b*any_lead_b", "any_b*lead_b", "any_b*room_b")
#: After the `last` of a run, isolation closes late. Till then the logic sees the pipeline's `next`
#: operands or, in the single-cycle core, its own `written` register and then the next read `port`s.
LEAVING = (
    "ones_last_a*ones_last_b",
    "ones_next_a*ones_next_b",
    "ones_written_a*ones_written_b",
    "ones_port_a*ones_port_b",
)
DEDICATED = (*ENTERING, *WAKING, *LEAVING)
#: For a stream, in bits.
_OF_VECTORS = (
    "a",  # that differ from one beat's share of a source, or one line of the result, to the next
    "b",
    "out",
    "root_a",  # the geometric mean of `a` and all bits, since glitches saturate
    "root_b",
    "both",  # `a` times the share of b that toggles
    "crossed",  # each source's toggles times the other's share of ones
    "crossed_twice",  # crossed² / bits of a
    "crossed_edges",  # each source's toggles times the other's share of edges
    "scaled",  # the last source's toggles times the scalar operand's share of ones
    "signs_a",  # toggles of the top bit of a byte
    "signs_b",
    "crossed_signs",  # those times the other source's share of ones
    "both_signs",  # as `both`, for those of a and b, of a alone, and of b alone
    "both_sign_a",
    "both_sign_b",
    "edges_a",
    "edges_b",
)
#: Signs of products spread through the adders. These go by bytes that are negative, or not zero.
_OF_PRODUCTS = (
    "negative_a",  # times b's share of bytes that are not zero
    "negative_b",  # and the other way round
    "dense_a",  # `a` times its own such share
    "dense_b",
    "dense_scaled",  # b's bytes that are not zero, times the scalar operand's share of ones
    "negative_scalar",  # `root_b`, if the scalar operand is negative
)
#: Sources in one memory reach the lanes in turn, so the lanes settle twice in a beat.
_OF_STALLS = (
    "staggered",  # such beats
    "staggered_crossed",
    "staggered_both",
    "staggered_signs",  # `both_signs`
    "staggered_negatives",  # `negative_a` + `negative_b`
    "alternating",  # bits that differ between a and b, as their shares of ones imply
    "in_place",  # beats whose result waits its turn at a source's memory
    "off_chip",  # beats with a vector there
    "paused_ones",  # in either case, the single-cycle core's selectors fall to zero meanwhile
    "ones_a",
    "ones_b",
)
#: One beat's worth of a + b, `crossed` and `both`. Those take the lanes to start and end at zero,
#: but lanes keep their last operands. So these may have prices below zero.
SURPLUS = ("beat_toggles", "beat_crossed", "beat_both")
#: A beat's worth of the previous stream's counts. If that was another instruction, its operands run
#: through this one's logic, and its own logic falls to zero.
_OF_PREVIOUS = (
    "kept_toggles",
    "kept_crossed",
    "switched",  # 1 if it was another
    "switched_toggles",
    "switched_crossed",
    "switched_products",  # the same, if it multiplied
)
STREAM = (*_OF_VECTORS, *_OF_PRODUCTS, *_OF_STALLS, *SURPLUS, *_OF_PREVIOUS)
#: A table need not price these, which format 1 does not have.
OPTIONAL = {*UNSETTLED, *DEDICATED[len(_OF_OPERANDS) :], *STREAM[len(_OF_VECTORS) :]}

FIRST_SIGNAL = 1
#: One count whose meaning and price depend on the instruction. For an addition, the bits that a
#: carry runs through; for a store, those that it raises on the unit's wide bus; for any other, the
#: ones of its result, if the previous instruction was of another kind.
OWN = FIRST_SIGNAL + len(SIGNALS)
FIRST_DEDICATED = OWN + 1
FIRST_STREAM = FIRST_DEDICATED + len(DEDICATED)
PER_WIDTH = 1 + len(STREAM)

Activity = tuple[float, ...]


_SUBTRACTING = {"sub", "slt", "slti", "sltu", "sltiu", "blt", "bge", "bltu", "bgeu"}
_SUBTRACTING |= {"min", "minu", "max", "maxu", "andn", "orn", "xnor"}  # these invert rs2 too
_SHIFTING = {"sll", "slli", "srl", "srli", "sra", "srai", "rol", "ror", "rori"}


class Traits(IntFlag):
    READS_RS1 = auto()
    READS_RS2 = auto()
    WRITES = auto()
    LOADS = auto()
    STORES = auto()
    SUBTRACTS = auto()
    SHIFTS = auto()
    IMMEDIATE = auto()
    LEFTWARDS = auto()
    DEDICATED_LOGIC = auto()
    STREAMS = auto()
    JUMPS = auto()
    ADDS = auto()
    COMPUTES = auto()
    DIVIDES = auto()
    MULTIPLIES = auto()


def traits_of(instruction: Instruction) -> int:
    effects = instruction.effects
    operands = {operand.name for operand in instruction.operands}
    has = {
        Traits.READS_RS1: "rs1" in effects.reads,
        Traits.READS_RS2: "rs2" in effects.reads,
        Traits.WRITES: list(effects.writes)[:1] == ["rd"],
        Traits.LOADS: effects.access and effects.access.stored is None,
        Traits.STORES: effects.access and effects.access.stored is not None,
        Traits.SUBTRACTS: instruction.mnemonic in _SUBTRACTING,
        Traits.SHIFTS: instruction.mnemonic in _SHIFTING,
        Traits.IMMEDIATE: operands & {"imm12", "offset12", "shamt"},
        Traits.LEFTWARDS: instruction.mnemonic in ("sll", "slli", "rol"),
        Traits.DEDICATED_LOGIC: has_dedicated_logic(instruction),
        Traits.STREAMS: effects.stream,
        Traits.JUMPS: effects.jump,
        Traits.COMPUTES: effects.writes and not effects.access,
        Traits.ADDS: instruction.mnemonic in ("add", "addi", "sub"),
        Traits.DIVIDES: instruction.cost == "div",
        Traits.MULTIPLIES: multiplies(instruction),
    }
    return sum(trait for trait, holds in has.items() if holds)


def multiplies(instruction: Instruction) -> bool:
    return instruction.effects.uses("mul")


def has_dedicated_logic(instruction: Instruction) -> bool:
    is_users = instruction.is_user_defined and not instruction.effects.stream
    return is_users or instruction.cost in ("mul", "div")


def stalls_of(stream: Stream, places: Sequence[Place]) -> tuple[bool, bool, bool]:
    """Whether a stream with its vectors there counts `staggered`, `in_place` and `off_chip`."""
    sources, written = places[: len(stream.sources)], places[len(stream.sources) :]
    is_in_place = any(place in sources for place in written)
    return len(set(sources)) < len(sources), is_in_place, Place.OFF_CHIP in places


def stream_part(activity: Activity, lanes: int) -> Activity:
    """The beats covered, then `STREAM`."""
    start = FIRST_STREAM + PER_WIDTH * UNIT_WIDTHS.index(lanes)
    return activity[start : start + PER_WIDTH]
