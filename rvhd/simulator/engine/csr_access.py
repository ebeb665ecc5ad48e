"""Generated access to the CSRs, driven by the table that `rvhd.simulator.hart` fills in."""

from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.layout import control

VALUE = Field(0, "i32")
WRITABLE = Field(4, "i32")
FLAGS = Field(8, "i32")
ENTRY_SIZE = 16
_FIRST_READ_ONLY = 0xC00


def is_illegal(f: Function, number: Term, is_written: Term) -> str:
    absent = f.lacks_bits("i32", f.get(FLAGS, _entry(f, number)), layout.CSR_EXISTS)
    read_only = f.let(f"icmp uge i32 {number}, {_FIRST_READ_ONLY}")
    return f.let(f"or i1 {absent}, {f.let(f'and i1 {read_only}, {is_written}')}")


def read(f: Function, number: Term, fuel: Term, cycles: Term) -> str:
    return f.let(f"call i32 @read_csr(ptr %base, i32 {number}, i64 {fuel}, i64 {cycles})")


def write(f: Function, number: Term, value: Term, fuel: Term, cycles: Term, cost: Term) -> None:
    arguments = f"ptr %base, i32 {number}, i64 {fuel}, i64 {cycles}, i32 {value}, i64 {cost}"
    f.do(f"call void @write_csr({arguments})")


def helpers() -> str:
    return _read() + _write()


def _entry(f: Function, number: Term) -> str:
    return f.element(layout.CSRS, f.wide(number), ENTRY_SIZE)


def _counter(f: Function, flag: int) -> tuple[str, Field]:
    """A counter as the guest sees it, and the offset through which it is written."""
    if flag != layout.CSR_INSTRET:
        f.set(control("cycle_was_read"), 1)
        true = f.let(f"add i64 %cycles, {f.get(control('event_cycles'))}")
        offset = "cycle_offset" if flag == layout.CSR_CYCLE else "time_offset"
    else:
        true, offset = f.let(f"sub i64 {f.get(control('instructions'))}, %fuel"), "instret_offset"
    return f.let(f"add i64 {true}, {f.get(control(offset))}"), control(offset)


def _open(header: str) -> tuple[Function, str, str, str]:
    f = Function(f"internal {header} noinline")
    entry = _entry(f, "%number")
    flags = f.get(FLAGS, entry)
    shift = f.let(f"select i1 {f.has_bits('i32', flags, layout.CSR_HIGH)}, i64 32, i64 0")
    return f, entry, flags, shift


def _read() -> str:
    f, entry, flags, shift = _open("i32 @read_csr(ptr %base, i32 %number, i64 %fuel, i64 %cycles)")
    for flag in (layout.CSR_CYCLE, layout.CSR_INSTRET, layout.CSR_TIME):
        with f.when(f.has_bits("i32", flags, flag), None):
            half = f.let(f"lshr i64 {_counter(f, flag)[0]}, {shift}")
            f.end(f"ret i32 {f.let(f'trunc i64 {half} to i32')}")
    f.end(f"ret i32 {f.get(VALUE, entry)}")
    return f.text()


def _write() -> str:
    f, entry, flags, shift = _open(
        "void @write_csr(ptr %base, i32 %number, i64 %fuel, i64 %cycles, i32 %value, i64 %cost)"
    )

    def merge(type: str, old: Term, new: Term, mask: Term) -> str:
        changed = f.let(f"and {type} {f.let(f'xor {type} {old}, {new}')}, {mask}")
        return f.let(f"xor {type} {old}, {changed}")

    for flag, own_share in ((layout.CSR_CYCLE, "%cost"), (layout.CSR_INSTRET, "1")):
        with f.when(f.has_bits("i32", flags, flag), None):
            now, offset = _counter(f, flag)
            half = f.let(f"shl i64 {f.wide('%value')}, {shift}")
            wanted = merge("i64", now, half, f.let(f"shl i64 {0xFFFFFFFF}, {shift}"))
            after = f.let(f"add i64 {now}, {own_share}")
            f.add_to(offset, f.let(f"sub i64 {wanted}, {after}"))
            f.end("ret void")
    f.set(VALUE, merge("i32", f.get(VALUE, entry), "%value", f.get(WRITABLE, entry)), entry)
    f.end("ret void")
    return f.text()
