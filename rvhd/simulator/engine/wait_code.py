"""Generated code for wait states and caches: the look-ups that both engines make.

An instruction waits for its own words before it starts, and fetching it again costs nothing, so
it may still stop and be retried. Its data is served once nothing can stop it any more.
Whatever a look-up does not settle is left to `wait_helpers`.
"""

from rvhd.flow import shape_of
from rvhd.isa import Instruction
from rvhd.isa.behaviour import Access
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator import wait_layout as at
from rvhd.simulator.engine import runtime
from rvhd.simulator.layout import PAGE_BITS, control
from rvhd.simulator.wait_layout import field
from rvhd.system.tally import Wait


def line_state(f: Function, side: str, address: Term, bits: Term) -> str:
    """The byte of the line that holds an address."""
    return f.load("i8", line_cell(f, side, f.let(f"lshr i64 {f.wide(address)}, {bits}")))


def is_missing(f: Function, pc: Term, size: int, alignment: int, bits: Term) -> str:
    """Whether an instruction needs `fetch`."""
    state = line_state(f, "fetch", pc, bits)
    if size > alignment:
        last = f.let(f"add i32 {pc}, {size - 1}")
        state = f.let(f"and i8 {state}, {line_state(f, 'fetch', last, bits)}")
    return f.let(f"icmp eq i8 {state}, 0")


def lacks_lines(f: Function, lines: list[int]) -> str:
    """As `is_missing`, for lines of the instruction cache whose numbers are known."""
    state: Term = at.CACHED
    for line in lines:
        state = f.let(f"and i8 {state}, {f.load('i8', line_cell(f, 'fetch', line))}")
    return f.let(f"icmp eq i8 {state}, 0")


def fetch(f: Function, pc: Term, size: Term, row: str, cycles: Term) -> None:
    """`cycles` are those so far, without `event_cycles`."""
    arguments = f"ptr %base, i32 {pc}, i32 {size}, ptr {row}, i64 {cycles}"
    f.do(f"call preserve_mostcc void {_helper(f, 'fetch')}({arguments})")


def fetch_line(f: Function, line: int, row: str, cycles: int) -> None:
    arguments = f"ptr %base, i32 {line}, ptr {row}, i32 {cycles}"
    f.do(f"call preserve_mostcc void {_helper(f, 'fetch_line')}({arguments})")


def data_state(f: Function, access: Access, address: Term, bits: Term, is_aligned: bool) -> str:
    """The byte of an access's line, or zero if it spans two words."""
    state = line_state(f, "data", address, bits)
    if is_aligned or access.size == 1:
        return state
    return f.let(f"select i1 {runtime.crosses(f, address, access.size)}, i8 0, i8 {state}")


def count_hit(f: Function, state: str, row: str) -> None:
    """For a load, whether or not it hits."""
    f.add_to(counter(Wait.LOAD_HITS), _hits(f, state), row)


def count_usual(f: Function, state: str, row: str, cycles: Term, looks_up: Term) -> None:
    """For an access that goes to main memory itself, if its line is `USUAL`."""
    with f.when(f.has_bits("i8", state, at.USUAL), None):
        f.add_to(control("event_cycles"), cycles)
        f.add_to(counter(Wait.DATA_CYCLES), cycles, row)
        if looks_up != 0:
            f.add_to(counter(Wait.CACHED_STORES), looks_up, row)
            f.add_to(counter(Wait.STORE_HITS), _hits(f, state), row)


def _hits(f: Function, state: str) -> Term:
    return f.wide(f.has_bits("i8", state, at.CACHED), "i1")


def serve(f: Function, pc: Term, slot: str, access: Access, address: Term) -> None:
    arguments = f"ptr %base, i32 {pc}, ptr {slot}, i32 {address}, i32 {access.size}"
    arguments += f", i1 {int(access.stored is not None)}"
    f.do(f"call preserve_mostcc void {_helper(f, 'serve')}({arguments})")


def note_jump(f: Function, is_taken: Term | None) -> None:
    held: Term = at.REDIRECTED
    if is_taken is not None:
        held = f.let(f"select i1 {is_taken}, i64 {held}, i64 {f.get(field('held_word'))}")
    f.set(field("held_word"), held)


def describe_previous(
    f: Function, instruction: Instruction, rereads: Term, leaves_bubble: Term
) -> None:
    """For `prefetch_code`. `rereads` is whether it reads a register that it writes."""
    effects, facts = instruction.effects, 0
    if effects.jump:
        facts = at.JUMPS if effects.jump.condition is None else at.BRANCHES
    elif effects.access:
        facts = at.ACCESSES
    chases = at.CHASES if shape_of(instruction).is_load else 0
    known = f.let(f"select i1 {rereads}, i64 {facts | chases}, i64 {facts}")
    bubble = f.let(f"select i1 {leaves_bubble}, i64 {at.BUBBLE}, i64 0")
    f.set(field("previous"), f.let(f"or i64 {known}, {bubble}"))


def row_of(f: Function, slot: str) -> str:
    """The counters that go with a slot."""
    slot_at, first_at = (f.let(f"ptrtoint ptr {p} to i64") for p in (slot, f.at(layout.SLOTS)))
    offset = f.let(f"udiv i64 {f.let(f'sub i64 {slot_at}, {first_at}')}, {at.SLOTS_SCALE}")
    return f.at(at.ROWS, f.at(offset))


def row_at(f: Function, pc: int, alignment: int) -> str:
    page = f.wide(f.load("i32", f.at(layout.CODE_PAGES + 4 * (pc >> PAGE_BITS))))
    within = pc % layout.PAGE_SIZE // alignment * at.COUNTER_SIZE
    return f.element(at.ROWS + within, f.let(f"udiv i64 {page}, {at.SLOTS_SCALE}"), 1)


def counter(wait: Wait) -> Field:
    return Field(at.COLUMN_SIZE * wait, "i64")


def line_cell(f: Function, side: str, line: Term) -> str:
    return f.element(at.LINES[side], line, 1)


def _helper(f: Function, name: str) -> str:
    return f.load("ptr", f.at(field(name).offset))
