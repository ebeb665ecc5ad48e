"""Generates the loop that runs the interpreter in bursts, and adds each burst's toggles to rows."""

from rvhd.native import USUALLY, Field, Term
from rvhd.simulator.layout import Exit, control
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.dedicated_toggles import dedicated_function
from rvhd.simulator.meter.meter_code import TypedFunction, cell, row_at, row_number, weights
from rvhd.simulator.meter.scalar_toggles import count_group, counts_of, latch_group

_COUNTS = f"<{at.COUNTS_SIZE} x i8>"
_RECENT = f"<{at.COUNTS_SIZE} x i16>"
_SUMS = f"<{at.COUNTS_SIZE} x i64>"


def burst_functions() -> str:
    """Exports `run` and `settle`."""
    return _run() + _count() + dedicated_function() + _move_to_row() + _settle()


def _run() -> str:
    """Like the interpreter's `run`, which it calls. Elements of streams use up fuel too."""
    f = TypedFunction("i32 @run(ptr %base, ptr %arena, ptr %interpreter, i64 %fuel)", "i64")

    def get(name: str) -> str:
        return f.get(control(name), "%arena")

    left, again = f.variable("i64", "%fuel"), f.label()
    f.store("ptr", "%base", f.at(control("meter").offset, "%arena"))
    f.jump(again)
    f.start(again)
    fuel, before = f.call("smin", f.load("i64", left), at.BURST), get("instructions")
    reason = f.let(f"call i32 %interpreter(ptr %arena, i64 {fuel})")
    done = f.op("sub", get("instructions"), before)
    with f.when(f.op("icmp ne", done, 0), None):
        start = f.op("sub", at.PLACES, fuel)
        f.do(f"call void @count(ptr %base, i64 {start}, i64 {f.op('add', start, done)})")
    f.store("i64", f.op("sub", f.load("i64", left), done, get("streamed")), left)
    now = f.op("add", get("cycles"), get("event_cycles"))
    is_due = f.op("icmp sge", now, get("deadline"))
    for must_stop in (
        f.let(f"icmp ne i32 {reason}, {Exit.PAUSE}"),
        f.op("icmp ne", done, fuel),
        f.op("icmp sle", f.load("i64", left), 0),
        f.op("icmp ne", get("pause_requested"), 0),
        f.let(f"and i1 {is_due}, {f.op('icmp ne', f.get(at.IS_TIMED), 0)}"),
    ):
        with f.when(must_stop, None):
            f.set(control("meter"), 0, "%arena")
            f.end(f"ret i32 {reason}")
    f.jump(again)
    return f.text()


def _count() -> str:
    """Counting and adding share a loop, so that the host overlaps vector and scalar work."""
    header = "internal void @count(ptr noalias %base, i64 %start, i64 %stop) noinline"
    f = TypedFunction(header, "i64")
    _copy_place(f, at.KEPT_PLACE, f.op("sub", "%start", 1))
    with f.loop("%start", "%stop", at.GROUP) as place:
        latch_group(f, place)
    with f.loop("%start", "%stop", at.GROUP) as place:
        count_group(f, place)
        size = f.call("umin", f.op("sub", "%stop", place), at.GROUP)
        is_whole = f.op("icmp eq", size, at.GROUP)
        is_usual = f.let(f"and i1 {is_whole}, {f.op('icmp eq', f.get(at.WEIGHT), 1)}")
        with f.when(is_usual, USUALLY):
            for member in range(at.GROUP):
                _add_to_recent(f, place, member)
        with f.when(f.let(f"xor i1 {is_usual}, true")), f.loop(0, size) as index:
            _add_to_row(f, place, index)
    f.do("call void @count_dedicated(ptr %base, i64 %start, i64 %stop)")
    _copy_place(f, f.op("sub", "%stop", 1), at.KEPT_PLACE)
    f.end("ret void")
    return f.text()


def _copy_place(f: TypedFunction, source: Term, destination: Term) -> None:
    for name in at.COLUMNS:
        f.store("i32", f.load("i32", cell(f, name, source)), cell(f, name, destination))
    site = f.load("i64", f.element(at.SITES, source, 8))
    f.store("i64", site, f.element(at.SITES, destination, 8))


def _row_and_counts(f: TypedFunction, group: str, member: Term, type: str) -> tuple[str, str]:
    number = row_number(f, f.load("i64", f.element(at.SITES, f.op("add", group, member), 8)))
    counts = f.load(_COUNTS, counts_of(f, member))
    return number, f.let(f"zext {_COUNTS} {counts} to {type}")


def _add_to_recent(f: TypedFunction, group: str, member: int) -> None:
    number, counts = _row_and_counts(f, group, member, _RECENT)
    recent = f.element(at.RECENT, number, at.RECENT_SIZE)
    executions = f.load("i16", recent)
    f.add_to(Field(0, _RECENT), counts, recent)
    with f.when(f.let(f"icmp eq i16 {executions}, {at.MAX_RECENT - 1}")):
        f.do(f"call void @move_to_row(ptr %base, i64 {number})")


def _add_to_row(f: TypedFunction, group: str, member: str) -> None:
    number, counts = _row_and_counts(f, group, member, _SUMS)
    weighted = f.let(f"mul {_SUMS} {counts}, {weights(f, at.COUNTS_SIZE)}")
    f.add_to(Field(0, _SUMS), weighted, row_at(f, number))


def _move_to_row() -> str:
    f = TypedFunction("internal void @move_to_row(ptr %base, i64 %number) noinline", "i64")
    recent = f.element(at.RECENT, "%number", at.RECENT_SIZE)
    sums = f.let(f"zext {_RECENT} {f.load(_RECENT, recent)} to {_SUMS}")
    f.add_to(Field(0, _SUMS), sums, row_at(f, "%number"))
    f.store(_RECENT, "zeroinitializer", recent)
    f.end("ret void")
    return f.text()


def _settle() -> str:
    """Moves all recent counts to their rows."""
    f = TypedFunction("void @settle(ptr %base)", "i64")
    with f.loop(0, f.get(at.ROW_COUNT)) as number:
        executions = f.load("i16", f.element(at.RECENT, number, at.RECENT_SIZE))
        with f.when(f.let(f"icmp ne i16 {executions}, 0"), None):
            f.do(f"call void @move_to_row(ptr %base, i64 {number})")
    f.end("ret void")
    return f.text()
