"""Generates the code that tracks calls, for both engines.

A call pushes a frame. A jump to the top frame's return address pops it, and restores the caller's
context. A `ret` to any other address, as in `longjmp`, pops the frames that the stack pointer has
left behind. Arriving at a marked address looks up the next context, so that calls, tail calls and
falls into a function are all alike. What follows what is Python's choice, made once for each pair.
"""

from collections.abc import Callable, Iterator

from rvhd.isa.registers import SP
from rvhd.isa.sizes import SHORT_SIZE
from rvhd.native import USUALLY, Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_layout as at
from rvhd.simulator.layout import control

CONTEXT = control("context")
MEASURED_LEFT = control("measured_left")
_BLOCK = Field(control("call_block").offset, "ptr")
_TOP = Field(control("call_top").offset, "ptr")
_LAST_FRAME = Field(control("last_frame").offset, "ptr")
#: 2^32 over the golden ratio, which spreads consecutive contexts over the index.
_GOLDEN_RATIO = 0x9E3779B1
#: It is odd, so a search visits every entry.
_PROBE_STEP = 0x9E375


def row(f: Function, owner: Term, size: Term) -> str:
    """The current context's row for an owner. A new one is all zeros."""
    context, block = f.get(CONTEXT), f.get(_BLOCK)
    key = f.let(f"or i64 {f.let(f'shl i64 {context}, {at.CONTEXT_SHIFT}')}, {owner}")
    place = f.let(f"add i64 {f.let(f'mul i64 {context}, {_GOLDEN_RATIO}')}, {owner}")
    usual = f.at(f.wide(f.load("i32", _index_entry(f, block, place))), block)
    is_elsewhere = f.let(f"icmp ne i64 {f.get(at.KEY, usual)}, {key}")
    before = f.block
    with f.when(is_elsewhere):
        arguments = f"ptr %base, i64 {key}, i64 {place}, i64 {size}"
        found = f.let(f"call preserve_mostcc ptr {_helper(f, 'find_row')}({arguments})")
        searched = f.block
    return f.let(f"phi ptr [{usual}, %{before}], [{found}, %{searched}]")


def row_at(f: Function, address: Term, kind: int, size: int) -> str:
    return row(f, f.let(f"add i64 {f.let(f'shl i64 {f.wide(address)}, 1')}, {kind}"), size)


def region_row(f: Function, cells: str, size: Term) -> str:
    """A region is known by the address of its cells among its unit's counters."""
    return row(f, f.let(f"ptrtoint ptr {cells} to i64"), size)


def either_row(f: Function, cells: str, size: Term) -> str:
    """A quicker `region_row` for just two contexts, which keeps their rows in the two cells."""
    cell = f.let(f"getelementptr ptr, ptr {cells}, i64 {is_measured(f, f.get(CONTEXT))}")
    with f.when(f.let(f"icmp eq ptr {f.load('ptr', cell)}, null")):
        f.store("ptr", region_row(f, cells, size), cell)
    return f.load("ptr", cell)


def slot_and_row(f: Function, slot: str, pc: Term) -> Iterator[str]:
    """Where a rare event is counted: in the slot, and if calls are tracked, in a copy of it."""
    yield slot
    with f.when(is_tracking(f)):
        yield row_at(f, pc, at.INSTRUCTION, layout.Slot.SIZE)


def is_tracking(f: Function) -> str:
    return f.let(f"icmp ne i64 {f.get(CONTEXT)}, 0")


def is_measured(f: Function, context: Term) -> str:
    """An i64 that is 1 inside a measured call, and 0 outside."""
    return f.let(f"and i64 {context}, {at.MEASURED}")


def differ_in_measuring(f: Function, first: Term, second: Term) -> str:
    return f.has_bits("i64", f.let(f"xor i64 {first}, {second}"), at.MEASURED)


def is_marked(f: Function, address: Term) -> str:
    word = f.wide(f.let(f"udiv i32 {address}, {layout.WATCH_SIZE}"))
    watches = f.let(f"zext i8 {f.load('i8', f.element(layout.WATCHES, word, 1))} to i32")
    within = f.let(f"and i32 {address}, {layout.WATCH_SIZE - SHORT_SIZE}")
    return f.has_bits("i32", watches, f.let(f"shl i32 {layout.CALL_MARK}, {within}"))


def next_context(f: Function, address: Term, ask_python: Callable[[], None]) -> str:
    following = f.get(at.NEXT_CONTEXT, row_at(f, address, at.TRANSITION, at.TRANSITION_SIZE))
    with f.when(f.let(f"icmp eq i64 {following}, 0")):
        ask_python()
    return following


def arrive(f: Function, following: str, start_measuring: Callable[[], None]) -> None:
    """Change to the context that follows at a marked address."""
    with f.when(differ_in_measuring(f, following, f.get(CONTEXT)), None):
        start_measuring()
        f.add_to(control("measured_calls"), 1)
    f.set(CONTEXT, following)


def check_callee(f: Function, target: Term, ask_python: Callable[[], None]) -> None:
    """Before a call to an unmarked address, make sure that its context is known."""
    with f.when(f.let(f"xor i1 {is_marked(f, target)}, true"), None):
        next_context(f, target, ask_python)


def enter_callee(f: Function, target: Term) -> None:
    """Change to the callee's context. `check_callee` and `push` must have run."""
    with f.when(f.let(f"xor i1 {is_marked(f, target)}, true"), None):
        transition = row_at(f, target, at.TRANSITION, at.TRANSITION_SIZE)
        f.set(CONTEXT, f.get(at.NEXT_CONTEXT, transition))


def push(f: Function, return_address: Term, stack_pointer: Term) -> None:
    top = f.at(at.FRAME_SIZE, f.get(_TOP))
    f.set(at.RETURN_ADDRESS, return_address, top)
    f.set(at.STACK_POINTER, stack_pointer, top)
    f.set(at.WIDE_CONTEXT, f.get(CONTEXT), top)
    f.set(_TOP, top)
    with f.when(f.let(f"icmp uge ptr {top}, {f.get(_LAST_FRAME)}")):
        f.do(f"call preserve_mostcc void {_helper(f, 'shorten_stack')}(ptr %base)")


def pop(f: Function, target: Term, is_ret: Term) -> None:
    """Pop what an indirect jump returns from. For a `ret`, all registers must be in memory."""
    top = f.get(_TOP)
    matches = f.let(f"icmp eq i32 {f.get(at.RETURN_ADDRESS, top)}, {target}")
    done = f.label()
    with f.when(matches, USUALLY if is_ret == "true" else None):
        _pop_frame(f, top)
        f.jump(done)
    with f.when(is_ret, None):
        f.do(f"call preserve_mostcc void {_helper(f, 'unwind')}(ptr %base, i32 {target})")
    f.jump(done)
    f.start(done)


def helpers() -> str:
    """Exports `find_row`, `unwind` and `shorten_stack`, and `find_row_for_python`."""
    return _find_row() + _unwind() + _shorten_stack() + _for_python()


def _helper(f: Function, name: str) -> str:
    return f.load("ptr", f.at(control(name).offset))


def _index_entry(f: Function, block: str, place: Term) -> str:
    within = f.let(f"and i64 {place}, {at.INDEX_ENTRIES - 1}")
    return f.at(at.INDEX, f.let(f"getelementptr i32, ptr {block}, i64 {within}"))


def _pop_frame(f: Function, top: str) -> None:
    f.set(CONTEXT, f.wide(f.get(at.CALLER_CONTEXT, top)))
    f.set(_TOP, f.at(-at.FRAME_SIZE, top))


def _find_row() -> str:
    f = Function("preserve_mostcc ptr @find_row(ptr %base, i64 %key, i64 %place, i64 %size)")
    block = f.get(_BLOCK)
    with f.loop(0, _PROBE_STEP * at.INDEX_ENTRIES, _PROBE_STEP) as distance:
        entry = _index_entry(f, block, f.let(f"add i64 %place, {distance}"))
        offset = f.wide(f.load("i32", entry))
        with f.when(f.let(f"icmp eq i64 {f.get(at.KEY, f.at(offset, block))}, %key"), None):
            f.end(f"ret ptr {f.at(offset, block)}")
        with f.when(f.let(f"icmp eq i64 {offset}, 0"), None):
            used = f.get(at.USED, block)
            now_used = f.let(f"add i64 {used}, %size")
            with f.when(f.let(f"icmp ugt i64 {now_used}, {at.ROWS_SIZE}")):
                f.set(at.KEY, 1, f.at(at.SPARE_ROW, block))
                f.end(f"ret ptr {f.at(at.SPARE_ROW, block)}")
            fresh = f.let(f"add i64 {used}, {at.ROWS}")
            f.set(at.KEY, "%key", f.at(fresh, block))
            f.set(at.ROW_SIZE, "%size", f.at(fresh, block))
            f.store("i32", f.let(f"trunc i64 {fresh} to i32"), entry)
            f.do("fence release")  # the compiler's thread reads the rows that are in use
            f.set(at.USED, now_used, block)
            f.end(f"ret ptr {f.at(fresh, block)}")
    f.end("unreachable")  # the rows run out before the index does
    return f.text()


def _for_python() -> str:
    f = Function("ptr @find_row_for_python(ptr %base, i64 %owner, i64 %size)")
    f.end(f"ret ptr {row(f, '%owner', '%size')}")
    return f.text()


def _unwind() -> str:
    f = Function("preserve_mostcc void @unwind(ptr %base, i32 %target)")
    stack_pointer = f.get(Field(layout.REGISTERS + 4 * SP, "i32"))
    bottom, again = f.at(at.STACK, f.get(_BLOCK)), f.label()
    f.jump(again)
    f.start(again)
    top = f.get(_TOP)
    is_live = f.let(f"icmp ugt i32 {f.get(at.STACK_POINTER, top)}, {stack_pointer}")
    with f.when(f.let(f"or i1 {is_live}, {f.let(f'icmp eq ptr {top}, {bottom}')}"), None):
        f.end("ret void")
    _pop_frame(f, top)
    with f.when(f.let(f"icmp ne i32 {f.get(at.RETURN_ADDRESS, top)}, %target"), None):
        f.jump(again)
    f.end("ret void")
    return f.text()


def _shorten_stack() -> str:
    f = Function("preserve_mostcc void @shorten_stack(ptr %base)")
    quarter = at.STACK_SIZE // 4
    second_quarter = f.at(at.STACK + quarter, f.get(_BLOCK))
    with f.loop(0, quarter, 8) as offset:
        kept = f.at(offset, second_quarter)
        f.store("i64", f.load("i64", f.at(2 * quarter, kept)), kept)
    f.set(_TOP, f.at(-2 * quarter, f.get(_TOP)))
    f.end("ret void")
    return f.text()
