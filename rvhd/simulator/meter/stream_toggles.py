"""Generates the code that counts toggles in a stream's vectors, for every unit width at once."""

from collections.abc import Sequence

from rvhd.isa import UNIT_WIDTHS
from rvhd.isa.words import WORD
from rvhd.native import Function, Term
from rvhd.simulator.layout import MAX_INSTRUCTIONS
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.meter_code import TypedFunction, row_at, row_number
from rvhd.system.toggles import STREAM, Traits

_CHUNK = 64
_WORDS = "<16 x i32>"
_LONGS = "<8 x i64>"
_BYTES = "<64 x i8>"
_WIDTHS = len(UNIT_WIDTHS)
_KEPT = (at.LATEST_STREAM, at.KEPT_TOGGLES, at.KEPT_CROSSED)
_SCANNED = 2 * _WIDTHS + 4


def stream_functions() -> str:
    """Exports `count_sources` and `count_result`."""
    return _scan() + _count_sources() + _count_result()


def _scan() -> str:
    """Gives a vector's toggles and its sign bits' at each unit width.

    Then come its ones, its edges, and its bytes that are negative and that are not zero.
    """
    f = TypedFunction(
        "internal void @scan(ptr %base, ptr %vector, i64 %size, ptr %found) noinline", "i64"
    )
    whole = f.op("udiv", f.op("add", "%size", _CHUNK - 1), _CHUNK)
    step = f.op("or", f.op("udiv", whole, f.get(at.MAX_CHUNKS)), 1)  # odd, against regular data
    # Two widest lines further on, the lanes have fallen back to zero.
    chunks = f.choose(f.op("icmp eq", step, 1), f.op("add", whole, 4), whole)
    first = f.op("lshr", step, 1)
    visits = f.op("udiv", f.op("add", f.op("sub", chunks, first), step, -1), step)
    totals = [f.variable(_LONGS, "zeroinitializer") for _ in range(_SCANNED)]
    cells = [f.variable(_WORDS, "zeroinitializer") for _ in range(_WIDTHS + 1)]
    offsets = "<" + ", ".join(f"i32 {4 * lane}" for lane in range(16)) + ">"

    def spread(value: str) -> str:
        return f.splat(f.let(f"trunc i64 {value} to i32"), "i32", 16)

    def words(start: str, line: int) -> str:
        return f.load(_WORDS, f.at(start, "%vector"))

    def masked_words(start: str, line: int) -> str:
        """Zeros outside the lines that the vector spans."""
        end = f.op("and", f.op("add", "%size", line - 1), -line)
        places = f.let(f"add {_WORDS} {spread(start)}, {offsets}")
        inside = f.let(f"icmp ult {_WORDS} {places}, {spread(end)}")
        loaded = words(start, line)
        return f.let(f"select <16 x i1> {inside}, {_WORDS} {loaded}, {_WORDS} zeroinitializer")

    with f.loop(0, visits) as visit:
        start = f.op("mul", f.op("add", f.op("mul", visit, step), first), _CHUNK)
        is_past_start = f.op("icmp uge", start, UNIT_WIDTHS[-1] // 8)
        is_before_end = f.op("icmp ule", f.op("add", start, _CHUNK), "%size")
        is_inside = f.let(f"and i1 {is_past_start}, {is_before_end}")
        for test, read in ((is_inside, words), (f.let(f"xor i1 {is_inside}, 1"), masked_words)):
            with f.when(test, None):
                for cell, line in zip(cells, (lanes // 8 for lanes in UNIT_WIDTHS), strict=False):
                    pair = read(start, line), read(f.op("sub", start, line), line)
                    f.store(_WORDS, f.let(f"xor {_WORDS} {pair[0]}, {pair[1]}"), cell)
                f.store(_WORDS, read(start, 4), cells[-1])
        *found, own = (f.load(_WORDS, cell) for cell in cells)
        found += [f.let(f"and {_WORDS} {bits}, splat (i32 {0x80808080})") for bits in found]
        edges = f.let(f"xor {_WORDS} {own}, {f.let(f'lshr {_WORDS} {own}, splat (i32 1)')}")
        found += [own, f.let(f"and {_WORDS} {edges}, splat (i32 {0x7F7F7F7F})")]
        octets = f.let(f"bitcast {_WORDS} {own} to {_BYTES}")
        any_bit = f.let(f"call {_BYTES} @llvm.umin({_BYTES} {octets}, {_BYTES} splat (i8 1))")
        found.append(f.let(f"and {_WORDS} {own}, splat (i32 {0x80808080})"))
        found.append(f.let(f"bitcast {_BYTES} {any_bit} to {_WORDS}"))
        for total, bits in zip(totals, found, strict=True):
            longs = f.let(f"bitcast {_WORDS} {bits} to {_LONGS}")
            counts = f.let(f"call {_LONGS} @llvm.ctpop({_LONGS} {longs})")
            f.store(_LONGS, f.let(f"add {_LONGS} {f.load(_LONGS, total)}, {counts}"), total)
    scale = f.let(f"fdiv double {_real(f, chunks)}, {_real(f, visits)}")
    for index in range(0, _SCANNED, 2):  # each fits 32 bits, so two are summed at once
        low, high = (f.load(_LONGS, total) for total in totals[index : index + 2])
        both = f.let(f"or {_LONGS} {low}, {f.let(f'shl {_LONGS} {high}, splat (i64 32)')}")
        sums = f.let(f"call i64 @llvm.vector.reduce.add({_LONGS} {both})")
        for place, bits in enumerate((f.op("and", sums, WORD), f.op("lshr", sums, 32)), index):
            scaled = f.let(f"fmul double {_real(f, bits)}, {scale}")
            f.store("double", scaled, f.at(8 * place, "%found"))
    f.end("ret void")
    return f.text()


def _real(f: Function, whole: Term) -> str:
    return f.let(f"sitofp i64 {whole} to double")


def _by_width(f: Function, values: Sequence[str]) -> str:
    vector = "poison"
    for width, value in enumerate(values):
        vector = f.let(f"insertelement {at.BY_WIDTH} {vector}, double {value}, i32 {width}")
    return vector


def _everywhere(f: Function, value: str) -> str:
    return f.splat(value, "double", _WIDTHS)


def _scanned(f: Function, name: str, narrower: Term = 0) -> list[str]:
    """A vector whose elements are 2^`narrower` times narrower than the widest moves that slowly."""
    found = f.variable(f"[{_SCANNED} x double]", "zeroinitializer")
    with f.when(f.let(f"icmp ne i64 %{name}_size, 0"), None):
        f.do(f"call void @scan(ptr %base, ptr %{name}, i64 %{name}_size, ptr {found})")

    def take(first: int, index: Term = 0) -> str:
        entry = f.let(f"getelementptr double, ptr {f.at(8 * first, found)}, i64 {index}")
        return f.load("double", entry)

    widths = [f.let(f"call i64 @llvm.usub.sat(i64 {w}, i64 {narrower})") for w in range(_WIDTHS)]
    toggling = [_by_width(f, [take(first, width) for width in widths]) for first in (0, _WIDTHS)]
    return [*toggling, *(_everywhere(f, take(2 * _WIDTHS + index)) for index in range(4))]


def _add(f: TypedFunction, amounts: dict[str, str]) -> None:
    """To the stream's row. They are rounded, so that sums and their differences are exact."""
    row = row_at(f, row_number(f, "%key", at.STREAM_ROWS))
    weight = _everywhere(f, _real(f, f.get(at.WEIGHT)))
    for name, amount in amounts.items():
        cell = f.at(8 * _WIDTHS * ("beats", *STREAM).index(name), row)
        whole = f.call("floor", f.op("fadd", amount, _everywhere(f, "0.5")))
        f.store(f.type, f.op("fadd", f.load(f.type, cell), f.op("fmul", whole, weight)), cell)


def _count_sources() -> str:
    """A missing source has size zero. `bits` is the length times the widest element."""
    vectors = "ptr %a, i64 %a_size, ptr %b, i64 %b_size"
    rest = "i64 %bits, i32 %scalar, i64 %a_narrower, i64 %b_narrower"
    rest += ", i64 %staggered, i64 %in_place, i64 %off_chip"
    f = TypedFunction(f"void @count_sources(ptr %base, i64 %key, {vectors}, {rest})", at.BY_WIDTH)

    def real(whole: Term) -> str:
        return _everywhere(f, _real(f, whole))

    def times(*factors: str) -> str:
        return f.op("fmul", *factors)

    def cross(a: str, b: str, of_a: str, of_b: str) -> str:
        return f.op("fadd", times(a, of_b, per_b), times(b, of_a, per_a))

    a, signs_a, ones_a, edges_a, negatives_a, nonzero_a = _scanned(f, "a", "%a_narrower")
    b, signs_b, ones_b, edges_b, negatives_b, nonzero_b = _scanned(f, "b", "%b_narrower")
    bits_a, bits_b = (times(real(f"%{name}_size"), real(8)) for name in "ab")
    per_a, per_b = (f.op("fdiv", real(1), f.op("fadd", bits, real(1))) for bits in (bits_a, bits_b))
    scalar = f.let(f"call i64 @llvm.ctpop(i64 {f.wide(f.let('and i32 %scalar, 65535'))})")
    last = f.choose(f.let("icmp eq i64 %b_size, 0"), a, b)
    lines = (f.let(f"udiv i64 {f.let(f'add i64 %bits, {n - 1}')}, {n}") for n in UNIT_WIDTHS)
    beats = _by_width(f, [_real(f, count) for count in lines])
    per_beat = f.op("fdiv", real(1), beats)
    index = f.let(f"urem i64 {f.let('lshr i64 %key, 32')}, {MAX_INSTRUCTIONS}")
    latest, kept_toggles, kept_crossed = map(f.get, _KEPT)
    switched = real(f.wide(f.let(f"icmp ne i64 {index}, {latest}"), "i1"))
    traits = f.load("i32", f.element(at.TRAITS, latest, 4))
    multiplied = real(f.wide(f.has_bits("i32", traits, int(Traits.MULTIPLIES)), "i1"))
    staggered, paused = real("%staggered"), real(f.let("or i64 %in_place, %off_chip"))

    crossed, both = cross(a, b, ones_a, ones_b), times(a, b, per_b)
    both_signs = times(signs_a, signs_b, per_b, real(64))
    beat_toggles, beat_crossed = times(f.op("fadd", a, b), per_beat), times(crossed, per_beat)
    zeros_a, zeros_b = f.op("fsub", bits_a, ones_a), f.op("fsub", bits_b, ones_b)
    dense_a, dense_b = times(nonzero_a, per_a, real(8)), times(nonzero_b, per_b, real(8))
    negative_a, negative_b = times(negatives_a, dense_b), times(negatives_b, dense_a)
    root_b, dense_scalar = f.call("sqrt", times(b, bits_b)), f.op("fdiv", real(scalar), real(16))
    amounts = {
        "beats": beats,
        "a": a,
        "b": b,
        "root_a": f.call("sqrt", times(a, bits_a)),
        "root_b": root_b,
        "crossed": crossed,
        "both": both,
        "crossed_twice": times(crossed, crossed, per_a),
        "crossed_edges": cross(a, b, edges_a, edges_b),
        "signs_a": signs_a,
        "signs_b": signs_b,
        "crossed_signs": cross(signs_a, signs_b, ones_a, ones_b),
        "both_signs": both_signs,
        "both_sign_a": times(signs_a, b, per_b, real(8)),
        "both_sign_b": times(a, signs_b, per_b, real(8)),
        "scaled": times(last, dense_scalar),
        "edges_a": edges_a,
        "edges_b": edges_b,
        "negative_a": negative_a,
        "negative_b": negative_b,
        "dense_a": times(a, dense_a),
        "dense_b": times(b, dense_b),
        "dense_scaled": times(nonzero_b, dense_scalar),
        "negative_scalar": times(root_b, real(f.wide(f.has_bits("i32", "%scalar", 1 << 15), "i1"))),
        "staggered_negatives": times(staggered, f.op("fadd", negative_a, negative_b)),
        "staggered": times(staggered, beats),
        "staggered_crossed": times(staggered, crossed),
        "staggered_both": times(staggered, both),
        "staggered_signs": times(staggered, both_signs),
        "alternating": times(staggered, cross(ones_a, ones_b, zeros_a, zeros_b)),
        "in_place": times(real("%in_place"), beats),
        "off_chip": times(real("%off_chip"), beats),
        "paused_ones": times(paused, f.op("fadd", ones_a, ones_b)),
        "ones_a": ones_a,
        "ones_b": ones_b,
        "beat_toggles": beat_toggles,
        "beat_crossed": beat_crossed,
        "beat_both": times(both, per_beat),
        "kept_toggles": kept_toggles,
        "kept_crossed": kept_crossed,
        "switched": switched,
        "switched_toggles": times(switched, kept_toggles),
        "switched_crossed": times(switched, kept_crossed),
        "switched_products": times(switched, kept_crossed, multiplied),
    }
    for field, value in zip(_KEPT, (index, beat_toggles, beat_crossed), strict=True):
        f.set(field, value)
    _add(f, amounts)
    f.end("ret void")
    return f.text()


def _count_result() -> str:
    f = TypedFunction(
        "void @count_result(ptr %base, i64 %key, ptr %out, i64 %out_size)", at.BY_WIDTH
    )
    _add(f, {"out": _scanned(f, "out")[0]})
    f.end("ret void")
    return f.text()
