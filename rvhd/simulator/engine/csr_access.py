"""Generated access to the CSRs, driven by the table that `rvhd.simulator.hart` fills in."""

from collections.abc import Iterable

from rvhd.isa import Value
from rvhd.isa.csrs import CSRS, INHIBITED_BY
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.layout import control
from rvhd.system.formulas import calculation

#: The fields of a CSR's entry. ASKED is what the program last wrote, before any bits were dropped.
VALUE = Field(0, "i32")
WRITABLE = Field(4, "i32")
FLAGS = Field(8, "i32")
ASKED = Field(12, "i32")
ENTRY_SIZE = 16
_FIRST_READ_ONLY = 0xC00
_MCOUNTINHIBIT = CSRS["mcountinhibit"].number
_INHIBITED_BY = {
    layout.CSR_CYCLE: INHIBITED_BY["cycle"],
    layout.CSR_INSTRET: INHIBITED_BY["instret"],
}
_OFFSETS = {
    layout.CSR_CYCLE: control("cycle_offset"),
    layout.CSR_INSTRET: control("instret_offset"),
    layout.CSR_TIME: control("time_offset"),
}


def is_illegal(f: Function, number: Term, is_written: Term) -> str:
    absent = f.lacks_bits("i32", f.get(FLAGS, _entry(f, number)), layout.CSR_EXISTS)
    read_only = f.let(f"icmp uge i32 {number}, {_FIRST_READ_ONLY}")
    denied = f.has_bits("i64", f.wide(number), f.get(control("denied_csrs")))
    absent = f.let(f"or i1 {absent}, {denied}")
    return f.let(f"or i1 {absent}, {f.let(f'and i1 {read_only}, {is_written}')}")


def read(f: Function, number: Term, fuel: Term, cycles: Term) -> str:
    return f.let(f"call i32 @read_csr(ptr %base, i32 {number}, i64 {fuel}, i64 {cycles})")


def write(f: Function, number: Term, value: Term, fuel: Term, cycles: Term) -> None:
    arguments = f"ptr %base, i32 {number}, i64 {fuel}, i64 {cycles}, i32 {value}"
    f.do(f"call void @write_csr({arguments})")


def helpers(stored: Iterable[tuple[int, str]]) -> str:
    return _read() + _write(stored)


def _entry(f: Function, number: Term) -> str:
    return f.element(layout.CSRS, f.wide(number), ENTRY_SIZE)


def _counter(f: Function, flag: int) -> tuple[str, Field]:
    """A counter as the guest sees it, and the offset through which it is written."""
    offset = _OFFSETS[flag]
    if flag != layout.CSR_INSTRET:
        f.set(control("cycle_was_read"), 1)
    counted = _while_running(f, flag, _true_count(f, flag))
    return f.let(f"add i64 {counted}, {f.get(offset)}"), offset


def _true_count(f: Function, flag: int) -> str:
    if flag == layout.CSR_INSTRET:
        return f.let(f"sub i64 {f.get(control('instructions'))}, %fuel")
    return f.let(f"add i64 %cycles, {f.get(control('event_cycles'))}")


def _while_running(f: Function, flag: int, count: Term) -> Term:
    """Zero while `mcountinhibit` stops the counter, whose offset then holds all its value."""
    if flag not in _INHIBITED_BY:
        return count
    inhibited = f.get(VALUE, _entry(f, _MCOUNTINHIBIT))
    is_stopped = f.has_bits("i32", inhibited, _INHIBITED_BY[flag])
    return f.let(f"select i1 {is_stopped}, i64 0, i64 {count}")


def _count_stopped_read(f: Function, flag: int) -> None:
    inhibit = _entry(f, _MCOUNTINHIBIT)
    with f.when(f.has_bits("i32", f.get(VALUE, inhibit), _INHIBITED_BY[flag])):
        is_unasked = f.lacks_bits("i32", f.get(ASKED, inhibit), _INHIBITED_BY[flag])
        f.add_to(control("stopped_reads"), f.wide(is_unasked, "i1"))


def _start_helper(header: str) -> tuple[Function, str, str, str]:
    f = Function(f"internal {header} noinline")
    entry = _entry(f, "%number")
    flags = f.get(FLAGS, entry)
    shift = f.let(f"select i1 {f.has_bits('i32', flags, layout.CSR_HIGH)}, i64 32, i64 0")
    return f, entry, flags, shift


def _read() -> str:
    f, entry, flags, shift = _start_helper(
        "i32 @read_csr(ptr %base, i32 %number, i64 %fuel, i64 %cycles)"
    )
    for flag in (layout.CSR_CYCLE, layout.CSR_INSTRET, layout.CSR_TIME):
        with f.when(f.has_bits("i32", flags, flag), None):
            if flag in _INHIBITED_BY:
                _count_stopped_read(f, flag)
            half = f.let(f"lshr i64 {_counter(f, flag)[0]}, {shift}")
            f.end(f"ret i32 {f.let(f'trunc i64 {half} to i32')}")
    f.end(f"ret i32 {f.get(VALUE, entry)}")
    return f.text()


def _write(stored: Iterable[tuple[int, str]]) -> str:
    f, entry, flags, shift = _start_helper(
        "void @write_csr(ptr %base, i32 %number, i64 %fuel, i64 %cycles, i32 %value)"
    )

    def merge(type: str, old: Term, new: Term, mask: Term) -> str:
        changed = f.let(f"and {type} {f.let(f'xor {type} {old}, {new}')}, {mask}")
        return f.let(f"xor {type} {old}, {changed}")

    own_shares = {layout.CSR_CYCLE: f.get(control("csr_cycles")), layout.CSR_INSTRET: "1"}
    for flag, own_share in own_shares.items():
        with f.when(f.has_bits("i32", flags, flag), None):
            now, offset = _counter(f, flag)
            half = f.let(f"shl i64 {f.wide('%value')}, {shift}")
            wanted = merge("i64", now, half, f.let(f"shl i64 {0xFFFFFFFF}, {shift}"))
            after = f.let(f"add i64 {now}, {_while_running(f, flag, own_share)}")
            f.add_to(offset, f.let(f"sub i64 {wanted}, {after}"))
            f.end("ret void")
    f.set(ASKED, "%value", entry)
    value = "%value"
    lower = Expressions(f, lambda _: "%value")
    trees = [(n, calculation(text, {"value": Value("register", 32)})) for n, text in stored]
    for number, tree in trees:
        is_this = f.let(f"icmp eq i32 %number, {number}")
        value = f.let(f"select i1 {is_this}, i32 {lower(tree)}, i32 {value}")
    # A counter that this write stops or starts goes on from the value that it has by then.
    ends = {n: f.let(f"add i64 {_true_count(f, n)}, {share}") for n, share in own_shares.items()}
    before = {flag: _while_running(f, flag, end) for flag, end in ends.items()}
    f.set(VALUE, merge("i32", f.get(VALUE, entry), value, f.get(WRITABLE, entry)), entry)
    for flag, end in ends.items():
        f.add_to(_OFFSETS[flag], f.let(f"sub i64 {before[flag]}, {_while_running(f, flag, end)}"))
    f.end("ret void")
    return f.text()
