"""Generates the code that counts toggles, in trace records and in streams' vectors.

`count` first rebuilds the nets of `toggles.SIGNALS` from a burst of records, then compares each
record's with the previous one's as one vector, and adds the outcome to the row of its site.
"""

from rvhd.isa import LANE_WIDTHS
from rvhd.simulator import records
from rvhd.simulator.energy import meter_layout as at
from rvhd.simulator.energy import toggles
from rvhd.simulator.energy.toggles import HELD, ISOLATED, OWN, SIGNALS, STREAM, Traits
from rvhd.simulator.engine.emitter import USUALLY, Function, Term
from rvhd.simulator.engine.layout import Field

_CHUNK, _WORDS = 64, "<16 x i32>"
_SCANNED = 2 * len(LANE_WIDTHS) + 2


def meter_module() -> str:
    """Exports `count`, `see_sources` and `see_result`."""
    return _find_row() + _count() + _scan() + _see_sources() + _see_result()


class _Maths(Function):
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

    def splat(self, value: Term, type: str, count: int) -> str:
        vector = f"<{count} x {type}>"
        one = self.let(f"insertelement {vector} poison, {type} {value}, i32 0")
        everywhere = f"<{count} x i32> zeroinitializer"
        return self.let(f"shufflevector {vector} {one}, {vector} poison, {everywhere}")

    def add_weighted(self, row: str, column: int, amount: Term) -> None:
        weighted = self.let(f"mul i64 {amount}, {self.get(at.WEIGHT)}")
        self.add_to(Field(8 + 8 * column, "i64"), weighted, row)


def _find_row() -> str:
    f = _Maths("internal ptr @find_row(ptr %base, i64 %key) alwaysinline", "i64")
    probe, again = f.variable("i64", f.op("lshr", "%key", 2)), f.label()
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
    fresh = f.op("add", f.get(at.ROW_COUNT), 1)
    with f.when(f.op("icmp eq", fresh, at.MAX_ROWS)):
        f.end(f"ret ptr {row}")
    f.set(at.ROW_COUNT, fresh)
    f.store("i32", f.let(f"trunc i64 {fresh} to i32"), entry)
    row = f.element(at.ROWS, fresh, at.ROW_SIZE)
    f.store("i64", "%key", row)
    f.end(f"ret ptr {row}")
    return f.text()


def _count() -> str:
    f = _Maths("void @count(ptr noalias %base, i64 %start, i64 %stop)", "i32")
    carried: tuple[str, ...] = ("operand1", "operand2", "computed", "written", "loaded")
    carried += ("port1", "port2", "word", "a", "b")
    carried += ("differing", "carries", "unlatched_differing", "unlatched_carries")
    homes = {name: Field(at.CARRIED + 4 * index, "i32") for index, name in enumerate(carried)}
    state = {name: f.variable("i32", f.get(home)) for name, home in homes.items()}
    lanes, sums = f"<{len(SIGNALS)} x i32>", f"<{len(SIGNALS)} x i64>"
    previous = f.variable(lanes, f.load(lanes, f.at(at.PREVIOUS)))
    weight = f.get(at.WEIGHT)
    weights = f.splat(f.let(f"and i64 {weight}, {(1 << 32) - 1}"), "i64", len(SIGNALS))
    compared, held = (
        "<" + ", ".join(f"i32 {-(name in names)}" for name in SIGNALS) + ">"
        for names in (HELD + ISOLATED, HELD)
    )
    with f.loop("%start", "%stop", at.BURST * records.SIZE) as first:
        left = f.let(f"udiv i64 {f.let(f'sub i64 %stop, {first}')}, {records.SIZE}")
        count = f.let(f"call i64 @llvm.umin(i64 {left}, i64 {at.BURST})")
        burst = f.let(f"inttoptr i64 {first} to ptr")
        with f.loop(0, count) as index:
            record = f.let(f"getelementptr [{records.SIZE} x i8], ptr {burst}, i64 {index}")
            _gather(f, record, f.element(at.SCRATCH, index, at.SIGNALS_SIZE), state)
        with f.loop(0, count) as index:
            gathered = f.element(at.SCRATCH, index, at.SIGNALS_SIZE)
            now, row = f.load(lanes, gathered), f.load("ptr", f.at(4 * len(SIGNALS), gathered))
            before = f.let(f"and {lanes} {f.load(lanes, previous)}, {compared}")
            f.store(lanes, now, previous)
            changed = f.let(f"xor {lanes} {now}, {before}")
            bits = f.let(f"and {lanes} {changed}, {f.let(f'or {lanes} {now}, {held}')}")
            counts = f.let(f"call {lanes} @llvm.ctpop({lanes} {bits})")
            counts = f.let(f"mul {sums} {f.let(f'zext {lanes} {counts} to {sums}')}, {weights}")
            f.add_to(Field(8, "i64"), weight, row)
            f.add_to(Field(8 + 8 * toggles.FIRST_SIGNAL, sums), counts, row)
    f.store(lanes, f.load(lanes, previous), f.at(at.PREVIOUS))
    for name, home in homes.items():
        f.set(home, f.load("i32", state[name]))
    f.end("ret void")
    return f.text()


def _gather(f: _Maths, record: str, gathered: str, state: dict[str, str]) -> None:
    pc, word, rs1, rs2, result, address, data = (
        f.get(records.FIELDS[name], record)
        for name in ("pc", "word", "rs1", "rs2", "result", "address", "data")
    )
    index = f.wide(f.get(records.FIELDS["instruction"], record), "i16")
    traits = f.load("i32", f.element(at.TRAITS, index, 4))
    key = f.let(f"or i64 {f.let(f'shl i64 {index}, 32')}, {f.wide(f.op('or', pc, at.SCALAR_KEY))}")
    row = f.let(f"call ptr @find_row(ptr %base, i64 {key})")

    def mask(trait: Traits) -> str:
        """All ones if the instruction has the trait. A branch would be mispredicted."""
        return f.op("ashr", f.op("shl", traits, 32 - trait.bit_length()), 31)

    def blend(ones: str, yes: Term, no: Term) -> str:
        return f.op("xor", f.op("and", f.op("xor", yes, no), ones), no)

    def swap(name: str, value: str) -> str:
        old = f.load("i32", state[name])
        f.store("i32", value, state[name])
        return old

    def latch(name: str, enable: str, value: str) -> str:
        f.store("i32", blend(enable, value, f.load("i32", state[name])), state[name])
        return f.load("i32", state[name])

    def register(source: str, shift: int) -> str:
        return f.element(at.REGISTERS, f.wide(f.op("and", f.op("lshr", source, shift), 31)), 4)

    def unless_zero(value: str) -> str:
        return f.let(f"sext i1 {f.op('icmp ne', value, 0)} to i32")

    ports = [f.load("i32", register(word, shift)) for shift in (15, 20)]
    moved = f.op("xor", word, swap("word", word))
    switched = [unless_zero(f.op("and", moved, 31 << shift)) for shift in (15, 20)]
    old_ports = swap("port1", ports[0]), swap("port2", ports[1])
    stirred = [f.op("and", f.op("or", ports[n], old_ports[n]), switched[n]) for n in (0, 1)]
    loads, stores, subtracts = map(mask, (Traits.LOADS, Traits.STORES, Traits.SUBTRACTS))
    writes = f.op("and", mask(Traits.WRITES), unless_zero(f.op("and", word, 31 << 7)))
    overwritten = f.load("i32", register(word, 7))
    new_value = blend(writes, result, overwritten)
    f.store("i32", new_value, register(word, 7))

    low_five = blend(stores, f.op("lshr", word, 7), f.op("lshr", word, 20))
    immediate = blend("31", low_five, f.op("ashr", word, 20))
    a, b = (
        latch("operand1", mask(Traits.READS_RS1), rs1),
        latch("operand2", mask(Traits.READS_RS2), rs2),
    )

    def add(left: str, second: str, prefix: str) -> tuple[str, str, str, str]:
        addend = f.op("xor", blend(mask(Traits.IMMEDIATE), immediate, second), subtracts)
        total = f.op("sub", f.op("add", left, addend), subtracts)
        inner = {
            "differing": f.op("xor", left, addend),
            "carries": f.op("xor", total, left, addend),
        }
        flipped = (f.op("xor", value, swap(prefix + name, value)) for name, value in inner.items())
        return addend, total, inner["carries"], f.op("and", *flipped)

    addend, total, carries, glitches = add(a, b, "")
    unlatched = add(ports[0], ports[1], "unlatched_")
    flags = f.let(f"zext i16 {f.get(records.FIELDS['flags'], record)} to i32")
    taken = f.op("sub", 0, f.op("and", flags, records.TAKEN))
    flushed = f.op("or", *(f.load("i32", register(data, shift)) for shift in (15, 20)))
    shifts, leftwards = mask(Traits.SHIFTS), mask(Traits.LEFTWARDS)
    signals = {
        "word": word,
        "read_port1": ports[0],
        "read_port2": ports[1],
        "operand1": a,
        "operand2": b,
        "addend": addend,
        "carries": carries,
        "sum": total,
        "glitches": glitches,
        "unlatched_addend": unlatched[0],
        "unlatched_carries": unlatched[2],
        "unlatched_glitches": unlatched[3],
        "written_glitches": f.op("and", unlatched[3], mask(Traits.ADDS)),
        "computed": latch("computed", f.op("and", writes, f.op("xor", loads, -1)), result),
        "written": latch("written", writes, result),
        "loaded": latch("loaded", loads, data),
        "kind": traits,
        "result": f.op("and", result, f.op("xor", loads, -1)),
        "address": f.op("and", address, f.op("or", loads, stores)),
        "to_left": f.op("and", rs1, leftwards),
        "to_right": f.op("and", rs1, f.op("xor", shifts, leftwards)),
        "shifted": f.op("and", result, shifts),
        "overwritten": f.op("xor", overwritten, new_value),
        "selects": f.op("and", moved, 0x3FF << 15),
        "selected": blend("1431655765", *stirred),  # every other bit of each stands for all
        "flushed_word": f.op("and", f.op("xor", word, data), taken),
        "flushed_read": f.op("and", flushed, taken),
    }
    for place, name in enumerate(SIGNALS):
        f.do(f"store volatile i32 {signals[name]}, ptr {f.at(4 * place, gathered)}, align 4")
    f.store("ptr", row, f.at(4 * len(SIGNALS), gathered))

    own = mask(Traits.OWN_UNIT)
    before = swap("a", f.op("and", rs1, own)), swap("b", f.op("and", rs2, own))
    with f.when(f.op("icmp ne", own, 0), None):
        for column, amount in enumerate(_own_counts(f, (rs1, rs2), before, result)):
            f.add_weighted(row, toggles.FIRST_OWN + column, f.wide(amount))


def _own_counts(f: _Maths, now: tuple[str, str], before: tuple[str, str], result: str) -> list[str]:
    def length(value: str) -> str:
        return f.op("sub", 32, f.call("ctlz", value, extra=", i1 0"))

    measures: dict[str, str] = {}
    for name, value, old in zip(("a", "b", "result"), (*now, result), (*before, "0"), strict=True):
        measures |= {
            f"ones_{name}": f.call("ctpop", value),
            f"edges_{name}": f.call("ctpop", f.op("xor", value, f.op("ashr", value, 1))),
            f"length_{name}": length(value),
            f"size_{name}": length(f.op("xor", value, f.op("ashr", value, 31))),
            f"any_{name}": f.call("umin", value, 1),
            f"raised_{name}": f.call("ctpop", f.op("and", value, f.op("xor", old, -1))),
        }
    measures["excess"] = f.call("usub.sat", measures["size_a"], measures["size_b"])
    return [f.op("mul", *(measures[name] for name in product.split("*"))) for product in OWN]


def _scan() -> str:
    """Gives a vector's toggles and its sign bits' at each lane width, then its ones and edges."""
    f = _Maths("internal void @scan(ptr %base, ptr %vector, i64 %size, ptr %found) noinline", "i64")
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


def _scanned(f: Function, name: str) -> list[str]:
    found = f.variable(f"[{_SCANNED} x double]", "zeroinitializer")
    with f.when(f.let(f"icmp ne i64 %{name}_size, 0"), None):
        f.do(f"call void @scan(ptr %base, ptr %{name}, i64 %{name}_size, ptr {found})")
    return [f.load("double", f.at(8 * index, found)) for index in range(_SCANNED)]


def _add_at_width(f: _Maths, row: str, width: int, name: str, amount: str) -> None:
    whole = f.let(f"fptoui double {f.op('fadd', amount, '0.5')} to i64")
    f.add_weighted(row, toggles.PER_WIDTH * width + 1 + STREAM.index(name), whole)


def _see_sources() -> str:
    """A missing source has size zero. `bits` is the length times the widest element."""
    vectors = "ptr %a, i64 %a_size, ptr %b, i64 %b_size"
    f = _Maths(
        f"void @see_sources(ptr %base, i64 %key, {vectors}, i64 %bits, i32 %scalar)", "double"
    )
    row = f.let("call ptr @find_row(ptr %base, i64 %key)")
    (*in_a, ones_a, edges_a), (*in_b, ones_b, edges_b) = _scanned(f, "a"), _scanned(f, "b")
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
            "scaled": f.op("fmul", f.choose(is_single, a, b), dense_scalar),
            "edges_a": edges_a,
            "edges_b": edges_b,
        }
        for name, amount in amounts.items():
            _add_at_width(f, row, width, name, amount)
    f.end("ret void")
    return f.text()


def _see_result() -> str:
    f = _Maths("void @see_result(ptr %base, i64 %key, ptr %out, i64 %out_size)", "double")
    row = f.let("call ptr @find_row(ptr %base, i64 %key)")
    for width, amount in enumerate(_scanned(f, "out")[: len(LANE_WIDTHS)]):
        _add_at_width(f, row, width, "out", amount)
    f.end("ret void")
    return f.text()
