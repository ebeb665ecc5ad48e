"""Generates the code that counts toggles in a stream's vectors, for every lane width at once."""

from rvhd.isa import LANE_WIDTHS
from rvhd.native import Function, Term
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.meter_code import TypedFunction
from rvhd.system import toggles
from rvhd.system.toggles import STREAM

_CHUNK = 64
_WORDS = "<16 x i32>"
_WIDTHS = len(LANE_WIDTHS)
_SCANNED = 2 * _WIDTHS + 2


def stream_functions() -> str:
    """Exports `count_sources` and `count_result`."""
    return _scan() + _count_sources() + _count_result()


def _scan() -> str:
    """Gives a vector's toggles and its sign bits' at each lane width, then its ones and edges."""
    f = TypedFunction(
        "internal void @scan(ptr %base, ptr %vector, i64 %size, ptr %found) noinline", "i64"
    )
    whole = f.op("udiv", f.op("add", "%size", _CHUNK - 1), _CHUNK)
    step = f.op("or", f.op("udiv", whole, f.get(at.MAX_CHUNKS)), 1)  # odd, against regular data
    # Two widest lines further on, the lanes have fallen back to zero.
    chunks = f.choose(f.op("icmp eq", step, 1), f.op("add", whole, 4), whole)
    first = f.op("lshr", step, 1)
    visits = f.op("udiv", f.op("add", f.op("sub", chunks, first), step, -1), step)
    totals = [f.variable(_WORDS, "zeroinitializer") for _ in range(_SCANNED)]
    offsets = "<" + ", ".join(f"i32 {4 * lane}" for lane in range(16)) + ">"

    def spread(value: str) -> str:
        return f.splat(f.let(f"trunc i64 {value} to i32"), "i32", 16)

    def words(start: str, line: int) -> str:
        """Zeros outside the lines that the vector spans."""
        end = f.op("and", f.op("add", "%size", line - 1), -line)
        places = f.let(f"add {_WORDS} {spread(start)}, {offsets}")
        inside = f.let(f"icmp ult {_WORDS} {places}, {spread(end)}")
        loaded = f.load(_WORDS, f.at(start, "%vector"))
        return f.let(f"select <16 x i1> {inside}, {_WORDS} {loaded}, {_WORDS} zeroinitializer")

    with f.loop(0, visits) as visit:
        start = f.op("mul", f.op("add", f.op("mul", visit, step), first), _CHUNK)
        found = [
            f.let(f"xor {_WORDS} {words(start, line)}, {words(f.op('sub', start, line), line)}")
            for line in (lanes // 8 for lanes in LANE_WIDTHS)
        ]
        found += [f.let(f"and {_WORDS} {bits}, splat (i32 {0x80808080})") for bits in found]
        own = words(start, 4)
        edges = f.let(f"xor {_WORDS} {own}, {f.let(f'lshr {_WORDS} {own}, splat (i32 1)')}")
        found += [own, f.let(f"and {_WORDS} {edges}, splat (i32 {0x7F7F7F7F})")]
        for total, bits in zip(totals, found, strict=True):
            counts = f.let(f"call {_WORDS} @llvm.ctpop({_WORDS} {bits})")
            f.store(_WORDS, f.let(f"add {_WORDS} {f.load(_WORDS, total)}, {counts}"), total)
    scale = f.let(f"fdiv double {_real(f, chunks)}, {_real(f, visits)}")
    for index, total in enumerate(totals):
        bits = f.let(f"call i32 @llvm.vector.reduce.add({_WORDS} {f.load(_WORDS, total)})")
        scaled = f.let(f"fmul double {_real(f, f.wide(bits))}, {scale}")
        f.store("double", scaled, f.at(8 * index, "%found"))
    f.end("ret void")
    return f.text()


def _real(f: Function, whole: Term) -> str:
    return f.let(f"uitofp i64 {whole} to double")


def _scanned(f: Function, name: str, narrower: Term = 0) -> list[str]:
    """A vector whose elements are 2^`narrower` times narrower than the widest moves that slowly."""
    found = f.variable(f"[{_SCANNED} x double]", "zeroinitializer")
    with f.when(f.let(f"icmp ne i64 %{name}_size, 0"), None):
        f.do(f"call void @scan(ptr %base, ptr %{name}, i64 %{name}_size, ptr {found})")
    widths = [f.let(f"call i64 @llvm.usub.sat(i64 {w}, i64 {narrower})") for w in range(_WIDTHS)]
    places: list[Term] = [*widths, *(f.let(f"add i64 {width}, {_WIDTHS}") for width in widths)]
    places += 2 * _WIDTHS, 2 * _WIDTHS + 1
    return [f.load("double", f.let(f"getelementptr double, ptr {found}, i64 {p}")) for p in places]


def _add_at_width(f: TypedFunction, row: str, width: int, name: str, amount: str) -> None:
    whole = f.let(f"fptoui double {f.op('fadd', amount, '0.5')} to i64")
    f.add_weighted(row, toggles.PER_WIDTH * width + 1 + STREAM.index(name), whole)


def _count_sources() -> str:
    """A missing source has size zero. `bits` is the length times the widest element."""
    vectors = "ptr %a, i64 %a_size, ptr %b, i64 %b_size"
    rest = "i64 %bits, i32 %scalar, i64 %a_narrower, i64 %b_narrower"
    f = TypedFunction(f"void @count_sources(ptr %base, i64 %key, {vectors}, {rest})", "double")
    row = f.let("call ptr @find_row(ptr %base, i64 %key)")
    *in_a, ones_a, edges_a = _scanned(f, "a", "%a_narrower")
    *in_b, ones_b, edges_b = _scanned(f, "b", "%b_narrower")
    bits_a, bits_b = (f.op("fmul", _real(f, f"%{name}_size"), "8.0") for name in "ab")
    per_a, per_b = (f.op("fdiv", "1.0", f.op("fadd", bits, "1.0")) for bits in (bits_a, bits_b))
    scalar = f.let(f"call i64 @llvm.ctpop(i64 {f.wide(f.let('and i32 %scalar, 65535'))})")
    dense_scalar = f.op("fdiv", _real(f, scalar), "16.0")
    is_single = f.let("icmp eq i64 %b_size, 0")

    def cross(a: str, b: str, of_a: str, of_b: str) -> str:
        return f.op("fadd", f.op("fmul", a, of_b, per_b), f.op("fmul", b, of_a, per_a))

    for width, lanes in enumerate(LANE_WIDTHS):
        (a, signs_a), (b, signs_b) = (found[width :: len(LANE_WIDTHS)] for found in (in_a, in_b))
        beats = f.let(f"udiv i64 {f.let(f'add i64 %bits, {lanes - 1}')}, {lanes}")
        f.add_weighted(row, toggles.PER_WIDTH * width, beats)
        crossed = cross(a, b, ones_a, ones_b)
        amounts = {
            "a": a,
            "b": b,
            "root_a": f.call("sqrt", f.op("fmul", a, bits_a)),
            "root_b": f.call("sqrt", f.op("fmul", b, bits_b)),
            "crossed": crossed,
            "both": f.op("fmul", a, b, per_b),
            "crossed_twice": f.op("fmul", crossed, crossed, per_a),
            "crossed_edges": cross(a, b, edges_a, edges_b),
            "signs_a": signs_a,
            "signs_b": signs_b,
            "crossed_signs": cross(signs_a, signs_b, ones_a, ones_b),
            "both_signs": f.op("fmul", signs_a, signs_b, per_b, "64.0"),
            "both_sign_a": f.op("fmul", signs_a, b, per_b, "8.0"),
            "both_sign_b": f.op("fmul", a, signs_b, per_b, "8.0"),
            "scaled": f.op("fmul", f.choose(is_single, a, b), dense_scalar),
            "edges_a": edges_a,
            "edges_b": edges_b,
        }
        for name, amount in amounts.items():
            _add_at_width(f, row, width, name, amount)
    f.end("ret void")
    return f.text()


def _count_result() -> str:
    f = TypedFunction("void @count_result(ptr %base, i64 %key, ptr %out, i64 %out_size)", "double")
    row = f.let("call ptr @find_row(ptr %base, i64 %key)")
    for width, amount in enumerate(_scanned(f, "out")[: len(LANE_WIDTHS)]):
        _add_at_width(f, row, width, "out", amount)
    f.end("ret void")
    return f.text()
