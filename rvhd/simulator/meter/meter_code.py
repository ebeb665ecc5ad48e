"""What the code for counting toggles is built from, and how a site finds its row of sums."""

from collections.abc import Iterator
from contextlib import contextmanager

from rvhd.isa.sizes import SHORT_SIZE
from rvhd.native import Field, Function, Term
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.simulator.meter import meter_layout as at
from rvhd.system.toggles import Traits


class TypedFunction(Function):
    """A function whose arithmetic is mostly on one `type`."""

    def __init__(self, header: str, type: str) -> None:
        super().__init__(header)
        self.type = type

    @contextmanager
    def typed(self, type: str) -> Iterator[None]:
        usual, self.type = self.type, type
        yield
        self.type = usual

    def op(self, operation: str, *terms: Term) -> str:
        value = terms[0]
        for term in terms[1:]:
            value = self.let(f"{operation} {self.type} {value}, {term}")
        return str(value)

    def call(self, intrinsic: str, *terms: Term, extra: str = "") -> str:
        arguments = ", ".join(f"{self.type} {term}" for term in terms)
        return self.let(f"call {self.type} @llvm.{intrinsic}({arguments}{extra})")

    def choose(self, test: str, yes: Term, no: Term) -> str:
        return self.let(f"select i1 {test}, {self.type} {yes}, {self.type} {no}")


def cell(f: Function, column: str, place: Term) -> str:
    return f.element(at.COLUMN_STARTS[column], place, 4)


def weights(f: Function, count: int) -> str:
    return f.splat(f.let(f"and i64 {f.get(at.WEIGHT)}, {(1 << 31) - 1}"), "i64", count)


def row_number(f: Function, key: str, rows: int = 1) -> str:
    """A key that is new is given so many rows. Its address's hint is nearly always right."""
    low_bits = f.let(f"and i64 {key}, {(at.HINT_COUNT - 1) * SHORT_SIZE}")
    hint = f.element(at.HINTS, low_bits, 4 // SHORT_SIZE)
    number = f.variable("i64", f.wide(f.load("i32", hint)))
    with f.when(f.let(f"icmp ne i64 {_key_of(f, f.load('i64', number))}, {key}")):
        found = f.let(f"call i64 @search_rows(ptr %base, i64 {key}, i64 {rows})")
        f.store("i32", f.let(f"trunc i64 {found} to i32"), hint)
        f.store("i64", found, number)
    return f.load("i64", number)


def row_at(f: Function, number: Term) -> str:
    return f.element(at.ROWS, f.load("i64", f.element(at.STARTS, number, 8)), 1)


def search_function() -> str:
    f = TypedFunction("internal i64 @search_rows(ptr %base, i64 %key, i64 %rows) noinline", "i64")
    spread = f.op("mul", f.op("lshr", "%key", at.CONTEXT_SHIFT), 0x9E3779B1)
    probe = f.variable("i64", f.op("add", f.op("udiv", "%key", SHORT_SIZE), spread))
    again = f.label()
    f.jump(again)
    f.start(again)
    entry = f.element(at.INDEX, f.op("and", f.load("i64", probe), at.INDEX_SIZE - 1), 4)
    number = f.wide(f.load("i32", entry))
    with f.when(f.op("icmp eq", _key_of(f, number), "%key"), None):
        f.end(f"ret i64 {number}")
    with f.when(f.op("icmp ne", number, 0), None):
        f.add_to(Field(0, "i64"), 0x9E375, probe)
        f.jump(again)
    fresh = f.get(at.ROW_COUNT)
    count = f.op("add", fresh, "%rows")
    with f.when(f.op("icmp ugt", count, at.MAX_ROWS)):
        f.end("ret i64 0")
    f.set(at.ROW_COUNT, count)
    f.store("i32", f.let(f"trunc i64 {fresh} to i32"), entry)
    f.store("i64", "%key", f.element(at.KEYS, fresh, 8))
    index = f.op("urem", f.op("lshr", "%key", 32), MAX_INSTRUCTIONS)
    traits = f.load("i32", f.element(at.TRAITS, index, 4))
    is_long = f.has_bits("i32", traits, int(Traits.DEDICATED_LOGIC | Traits.STREAMS))
    size = f.choose(is_long, f.op("mul", "%rows", at.LONG_ROW_SIZE), at.SHORT_ROW_SIZE)
    f.store("i64", f.get(at.ROW_BYTES), f.element(at.STARTS, fresh, 8))
    f.add_to(at.ROW_BYTES, size)
    f.end(f"ret i64 {fresh}")
    return f.text()


def _key_of(f: Function, number: Term) -> str:
    return f.load("i64", f.element(at.KEYS, number, 8))
