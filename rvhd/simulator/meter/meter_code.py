"""What the code for counting toggles is built from, and how a site finds its row of sums."""

from rvhd.isa.sizes import SHORT_SIZE
from rvhd.native import USUALLY, Function, Term
from rvhd.simulator.meter import meter_layout as at


class TypedFunction(Function):
    """A function whose arithmetic is mostly on one `type`."""

    def __init__(self, header: str, type: str) -> None:
        super().__init__(header)
        self.type = type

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


def find_row() -> str:
    f = TypedFunction("internal ptr @find_row(ptr %base, i64 %key, i64 %rows) alwaysinline", "i64")
    place = f.op("udiv", "%key", SHORT_SIZE)
    spread = f.op("mul", f.op("lshr", "%key", at.CONTEXT_SHIFT), 0x9E3779B1)
    probe, again = f.variable("i64", f.op("add", place, spread)), f.label()
    f.jump(again)
    f.start(again)
    place = f.op("and", f.load("i64", probe), at.INDEX_SIZE - 1)
    entry = f.element(at.INDEX, place, 4)
    number = f.wide(f.load("i32", entry))
    row = f.element(at.ROWS, number, at.ROW_SIZE)
    with f.when(f.op("icmp eq", f.load("i64", row), "%key"), USUALLY):
        f.end(f"ret ptr {row}")
    with f.when(f.op("icmp ne", number, 0), None):
        f.store("i64", f.op("add", place, 0x9E375), probe)
        f.jump(again)
    fresh = f.get(at.ROW_COUNT)
    count = f.op("add", fresh, "%rows")
    with f.when(f.op("icmp ugt", count, at.MAX_ROWS)):
        f.end(f"ret ptr {row}")
    f.set(at.ROW_COUNT, count)
    f.store("i32", f.let(f"trunc i64 {fresh} to i32"), entry)
    row = f.element(at.ROWS, fresh, at.ROW_SIZE)
    f.store("i64", "%key", row)
    f.end(f"ret ptr {row}")
    return f.text()
