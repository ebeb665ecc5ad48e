"""Generates the code that counts toggles in trace records, a burst at a time, in three passes.

The first follows the register file from one instruction to the next, and lays out columns.
The second rebuilds the nets of `toggles.SIGNALS` and counts their bits, for 16 records at once. The
third adds each record's counts to the row of its site.
"""

from rvhd.native import Field, Term
from rvhd.simulator import records
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.meter_code import TypedFunction
from rvhd.system import toggles
from rvhd.system.toggles import DEDICATED, ENTERING, ISOLATED, LEAVING, SIGNALS, WAKING, Traits

_GROUP = 16
#: What each register of the pipeline takes, and in which instructions.
_LATCHES = {
    "operand1": ("rs1", Traits.READS_RS1),
    "operand2": ("rs2", Traits.READS_RS2),
    "computed": ("result", Traits.COMPUTES),
    "written": ("result", Traits.WRITES),
    "loaded": ("data", Traits.LOADS),
}
#: Where the word names the register of each read port.
_PORTS = {1: 15, 2: 20}
_COPIED = ("rs1", "rs2", "result", "address", "data")
_FOUND = ("word", "kind", "flags", "read_port1", "read_port2", "overwritten", "flushed")
_COLUMNS = (*_LATCHES, *_COPIED, *_FOUND)


def count_function() -> str:
    """Exports `count`, which takes the meter's block and the addresses that bound the records."""
    f = TypedFunction("void @count(ptr noalias %base, i64 %start, i64 %stop)", "i32")
    with f.loop("%start", "%stop", at.BURST * records.SIZE) as first:
        left = f.let(f"udiv i64 {f.let(f'sub i64 %stop, {first}')}, {records.SIZE}")
        count = f.let(f"call i64 @llvm.umin(i64 {left}, i64 {at.BURST})")
        burst = f.let(f"inttoptr i64 {first} to ptr")
        with f.loop(0, count) as index:
            record = f.let(f"getelementptr [{records.SIZE} x i8], ptr {burst}, i64 {index}")
            _follow(f, record, index)
        f.type = f"<{_GROUP} x i32>"
        with f.loop(0, count, _GROUP) as index:
            _latch(f, index)
        with f.loop(0, count, _GROUP) as index:
            _count_bits(f, index)
        f.type = "i32"
        _add_up(f, count)
        for name in _COLUMNS:
            f.store("i32", f.load("i32", _cell(f, name, count, -1)), _cell(f, name, 0, -1))
    f.end("ret void")
    return f.text()


def _cell(f: TypedFunction, column: str, index: Term, shift: int = 0) -> str:
    """Each column starts with the last record of the burst before."""
    start = at.COLUMNS + at.COLUMN_SIZE * _COLUMNS.index(column) + 4 * _GROUP
    return f.element(start + 4 * shift, index, 4)


def _follow(f: TypedFunction, record: str, index: str) -> None:
    def keep(name: str, value: str) -> str:
        f.store("i32", value, _cell(f, name, index))
        return value

    def given(name: str) -> str:
        return f.get(records.FIELDS[name], record)

    def register(source: str, shift: int) -> str:
        return f.element(at.REGISTERS, f.wide(f.op("and", f.op("lshr", source, shift), 31)), 4)

    number = f.wide(given("instruction"), "i16")
    site = f.let(f"or i64 {f.let(f'shl i64 {number}, 32')}, {f.wide(given('pc'))}")
    context = f.let(f"shl i64 {f.wide(given('context'), 'i16')}, {at.CONTEXT_SHIFT}")
    key = f.let(f"or i64 {f.let(f'or i64 {site}, {context}')}, {at.SCALAR_KEY}")
    row = f.let(f"call ptr @find_row(ptr %base, i64 {key}, i64 1)")
    f.store("ptr", row, f.element(at.BURST_ROWS, index, 8))
    traits = f.load("i32", f.element(at.TRAITS, number, 4))
    keep("kind", traits)
    keep("flags", f.let(f"zext i16 {given('flags')} to i32"))
    _, _, result, _, data = (keep(name, given(name)) for name in _COPIED)
    is_long = f.op("icmp eq", f.op("and", given("word"), 0b11), 0b11)
    choice = f"select i1 {is_long}, i32 {given('word')}, i32 {given('expanded')}"
    word = keep("word", f.let(choice + ", !unpredictable !{}"))
    for n, bit in _PORTS.items():
        keep(f"read_port{n}", f.load("i32", register(word, bit)))
    old = f.load("i32", register(word, 7))
    writes = f.let(f"and i1 {_has(f, traits, Traits.WRITES)}, {f.has_bits('i32', word, 31 << 7)}")
    new = f.let(f"select i1 {writes}, i32 {result}, i32 {old}, !unpredictable !{{}}")
    f.store("i32", new, register(word, 7))
    with f.when(f.op("icmp ugt", traits, 0xFFFF)):
        for name, shift in toggles.OTHER_WRITES.items():
            word_bit = f.op("and", f.op("lshr", traits, shift), 31)
            named = f.choose(f.has_bits("i32", word_bit, 31), f.op("lshr", word, word_bit), 0)
            f.store("i32", given(name), register(named, 0))
        f.store("i32", 0, f.at(at.REGISTERS))
    keep("overwritten", f.op("xor", old, new))
    keep("flushed", f.op("or", *(f.load("i32", register(data, shift)) for shift in (15, 20))))
    kinds = f.op("or", traits, f.load("i32", _cell(f, "kind", index, -1)))
    with f.when(_has(f, kinds, Traits.DEDICATED_LOGIC), None):
        _count_dedicated(f, index)


def _has(f: TypedFunction, kind: str, traits: Traits) -> str:
    return f.has_bits("i32", kind, int(traits))


def _count_dedicated(f: TypedFunction, index: str) -> None:
    """For a record that has dedicated logic, or follows one that has."""
    now, before = ({n: f.load("i32", _cell(f, n, index, s)) for n in _COLUMNS} for s in (0, -1))
    was_dedicated = _has(f, before["kind"], Traits.DEDICATED_LOGIC)
    changed = f.op("xor", now["kind"], before["kind"])
    is_other = _has(f, changed, Traits.DEDICATED_LOGIC | Traits.DIVIDES)
    with f.when(f.let(f"and i1 {was_dedicated}, {is_other}"), None):
        seen = {}
        for name, (n, bit) in zip("ab", _PORTS.items(), strict=True):
            own, port = before[f"rs{n}"], now[f"read_port{n}"]
            apart = f.op("xor", f.op("lshr", before["word"], bit - 7), before["word"])
            is_apart = f.has_bits("i32", apart, 31 << 7)
            seen[f"last_{name}"], seen[f"port_{name}"] = own, port
            seen[f"written_{name}"] = f.choose(is_apart, own, before["result"])
            seen[f"next_{name}"] = f.choose(_has(f, now["kind"], Traits[f"READS_RS{n}"]), port, own)
        _add_products(f, f.get(at.DEDICATED_ROW), LEAVING, _measures(f, seen))
    with f.when(_has(f, now["kind"], Traits.DEDICATED_LOGIC), None):
        seen, measures = {"result": now["result"]}, {}
        for name, column in (("a", "rs1"), ("b", "rs2")):
            seen[name], held = now[column], f.choose(was_dedicated, before[column], 0)
            seen[f"held_{name}"] = f.choose(is_other, 0, held)
            raised = f.op("and", seen[name], f.op("xor", held, -1))
            measures[f"raised_{name}"] = f.call("ctpop", raised)
        measures |= _measures(f, seen)
        measures["excess"] = f.call("usub.sat", measures["size_a"], measures["size_b"])
        row = f.load("ptr", f.element(at.BURST_ROWS, index, 8))
        _add_products(f, row, ENTERING, measures)
        f.set(at.DEDICATED_ROW, row)
        with f.when(f.let(f"and i1 {is_other}, {_has(f, now['kind'], Traits.DIVIDES)}"), None):
            _add_products(f, row, WAKING, measures)


def _latch(f: TypedFunction, index: str) -> None:
    """Each lane takes the latest value before it, looking back twice as far in each step."""
    kind, word = (f.load(f.type, _cell(f, name, index)) for name in ("kind", "word"))

    def from_earlier(vector: str, distance: int) -> str:
        order = ", ".join(f"i32 {_GROUP + lane - distance}" for lane in range(_GROUP))
        return f.let(f"shufflevector {f.type} {_all(0)}, {f.type} {vector}, {f.type} <{order}>")

    for name, (source, trait) in _LATCHES.items():
        values, known = f.load(f.type, _cell(f, source, index)), _where(f, kind, trait)
        if source == "result":
            known = f.op("and", known, _where(f, word, 31 << 7))
        for distance in (1, 2, 4, 8):
            values = _blend(f, known, values, from_earlier(values, distance))
            known = f.op("or", known, from_earlier(known, distance))
        held = f.splat(f.load("i32", _cell(f, name, index, -1)), "i32", _GROUP)
        f.store(f.type, _blend(f, known, values, held), _cell(f, name, index))


def _all(number: int) -> str:
    return f"splat (i32 {int(number)})"


def _blend(f: TypedFunction, ones: str, yes: str, no: str) -> str:
    return f.op("xor", f.op("and", f.op("xor", yes, no), ones), no)


def _where(f: TypedFunction, bits: str, mask: int) -> str:
    """All ones in the lanes that have any of these bits."""
    found = f.op("icmp ne", f.op("and", bits, _all(mask)), _all(0))
    return f.let(f"sext <{_GROUP} x i1> {found} to {f.type}")


def _nets(f: TypedFunction, index: str, shift: int) -> dict[str, str]:
    """The columns, and all that follows from one record alone."""
    nets = {name: f.load(f.type, _cell(f, name, index, shift)) for name in _COLUMNS}
    word, result = nets["word"], nets["result"]

    def during(traits: Traits) -> str:
        return _where(f, nets["kind"], traits)

    low_five = _blend(f, during(Traits.STORES), *(f.op("lshr", word, _all(s)) for s in (7, 20)))
    immediate = _blend(f, _all(31), low_five, f.op("ashr", word, _all(20)))
    for prefix, source in (("", "operand"), ("unlatched_", "read_port")):
        left, right = nets[f"{source}1"], nets[f"{source}2"]
        right = _blend(f, during(Traits.IMMEDIATE), immediate, right)
        addend = nets[f"{prefix}addend"] = f.op("xor", right, during(Traits.SUBTRACTS))
        nets[f"{prefix}sum"] = f.op("sub", f.op("add", left, addend), during(Traits.SUBTRACTS))
        nets[f"{prefix}differing"] = f.op("xor", left, addend)
        nets[f"{prefix}carries"] = f.op("xor", nets[f"{prefix}sum"], left, addend)
    leftwards = during(Traits.LEFTWARDS)
    return nets | {
        "kind": f.op(
            "and", nets["kind"], _all(Traits.COMPUTES - 1)
        ),  # the rest are not control lines
        "result": _blend(f, during(Traits.LOADS), _all(0), result),
        "any_result": result,
        "stored": f.op("and", nets["rs2"], during(Traits.STORES)),
        "address": f.op("and", nets["address"], during(Traits.LOADS | Traits.STORES)),
        "to_left": f.op("and", nets["operand1"], leftwards),
        "to_right": f.op("and", nets["operand1"], f.op("xor", during(Traits.SHIFTS), leftwards)),
        "shifted": f.op("and", result, during(Traits.SHIFTS)),
    }


def _count_bits(f: TypedFunction, index: str) -> None:
    now, before = _nets(f, index, 0), _nets(f, index, -1)
    bits = {name: f.op("xor", now[name], before[name]) for name in now}
    bits |= {name: f.op("and", bits[name], now[name]) for name in ISOLATED}

    def switched(operation: str) -> str:
        """Of each port's old and new value, if its register is another. Half stand for all."""
        first, second = (
            f.op(
                "and",
                f.op(operation, now[f"read_port{n}"], before[f"read_port{n}"]),
                _where(f, bits["word"], 31 << bit),
            )
            for n, bit in _PORTS.items()
        )
        return _blend(f, _all(0x55555555), first, second)

    other_port = f.op("xor", f.op("lshr", before["word"], _all(8)), before["word"])
    accessed = _where(f, before["kind"], Traits.LOADS | Traits.STORES)
    adds = _where(f, now["kind"], Traits.ADDS)
    carried = f.op("and", now["unlatched_differing"], now["unlatched_carries"])
    entered = f.op("and", now["any_result"], _where(f, bits["kind"], -1))
    raised = f.op("and", bits["stored"], now["stored"])
    taken = _where(f, now["flags"], records.TAKEN)
    unlatched = f.op("and", bits["unlatched_differing"], bits["unlatched_carries"])
    bits |= {
        "overwritten": now["overwritten"],
        "selects": f.op("and", bits["word"], _all(0x3FF << 15)),
        "selected": switched("or"),
        "flushed_word": f.op("and", f.op("xor", now["word"], now["data"]), taken),
        "flushed_read": f.op("and", now["flushed"], taken),
        "glitches": f.op("and", bits["differing"], bits["carries"]),
        "unlatched_glitches": unlatched,
        "written_glitches": f.op("and", unlatched, adds),
        "dipped": switched("and"),
        "reread": _blend(f, _where(f, other_port, 31 << 7), _all(0), before["overwritten"]),
        "word_after_access": f.op("and", bits["word"], accessed),
        "own": _blend(f, adds, carried, f.op("or", entered, raised)),
    }
    # A byte for each count, four to a word. Interleaving the words then puts a record's together.
    counts = [_all(1), *(f.call("ctpop", bits[name]) for name in (*SIGNALS, "own"))]
    assert len(counts) == at.COUNTS_SIZE
    shifted = [f.op("shl", count, _all(8 * (place % 4))) for place, count in enumerate(counts)]
    parts, size = [f.op("or", *shifted[i : i + 4]) for i in range(0, len(counts), 4)], _GROUP
    while half := len(parts) // 2:
        order = ", ".join(f"i32 {place // 2 + place % 2 * size}" for place in range(2 * size))
        type, size = f"<{size} x i32>", 2 * size
        parts = [
            f.let(f"shufflevector {type} {a}, {type} {b}, <{size} x i32> <{order}>")
            for a, b in zip(parts[:half], parts[half:], strict=True)
        ]
    f.store(f"<{size} x i32>", parts[0], f.element(at.COUNTS, index, at.COUNTS_SIZE))


def _add_up(f: TypedFunction, count: str) -> None:
    octets, sums = f"<{at.COUNTS_SIZE} x i8>", f"<{at.COUNTS_SIZE} x i64>"
    weights = _weights(f, at.COUNTS_SIZE)
    for test in ("eq", "ne"):  # where every instruction is counted, nothing need be multiplied
        with f.when(f.let(f"icmp {test} i64 {f.get(at.WEIGHT)}, 1"), None), f.loop(0, count) as i:
            counts = f.load(octets, f.element(at.COUNTS, i, at.COUNTS_SIZE))
            amounts = f.let(f"zext {octets} {counts} to {sums}")
            if test == "ne":
                amounts = f.let(f"mul {sums} {amounts}, {weights}")
            f.add_to(Field(at.SUMS, sums), amounts, f.load("ptr", f.element(at.BURST_ROWS, i, 8)))


def _measures(f: TypedFunction, values: dict[str, str]) -> dict[str, str]:
    """All of them, for the optimiser to drop those that no product has."""
    measures: dict[str, str] = {}
    for name, value in values.items():
        unsigned = f.op("xor", value, f.op("ashr", value, 31))
        lead, room = (f.call("ctlz", bits, extra=", i1 0") for bits in (value, unsigned))
        measures |= {
            f"ones_{name}": f.call("ctpop", value),
            f"edges_{name}": f.call("ctpop", f.op("xor", value, f.op("ashr", value, 1))),
            f"length_{name}": f.op("sub", 32, lead),
            f"size_{name}": f.op("sub", 32, room),
            f"lead_{name}": lead,
            f"room_{name}": room,
            f"any_{name}": f.call("umin", value, 1),
            f"any_lead_{name}": f.call("umin", lead, 1),
        }
    return measures


def _add_products(
    f: TypedFunction, row: str, products: tuple[str, ...], measures: dict[str, str]
) -> None:
    """As one vector, which takes far fewer instructions than a sum at a time."""
    type = f"<{len(products)} x i64>"
    amounts = "poison"
    for place, product in enumerate(products):
        amount = f.wide(f.op("mul", *(measures[name] for name in product.split("*"))))
        amounts = f.let(f"insertelement {type} {amounts}, i64 {amount}, i32 {place}")
    weighted = f.let(f"mul {type} {amounts}, {_weights(f, len(products))}")
    column = toggles.FIRST_DEDICATED + DEDICATED.index(products[0])
    f.add_to(Field(at.SUMS + 8 * column, type), weighted, row)


def _weights(f: TypedFunction, count: int) -> str:
    return f.splat(f.let(f"and i64 {f.get(at.WEIGHT)}, {(1 << 31) - 1}"), "i64", count)
