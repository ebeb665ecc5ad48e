"""Generates the code that measures the operands of multipliers, dividers and users' logic."""

from rvhd.native import Field, Term
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.meter_code import TypedFunction, cell, row_at, row_number, weights
from rvhd.system.toggles import DEDICATED, ENTERING, FIRST_DEDICATED, LEAVING, WAKING, Traits

#: What was noted at one place, by the names of the columns, and its operands `rs1` and `rs2`.
_Noted = dict[str, str]


def dedicated_function() -> str:
    """Counts at the place before the burst and those in `DEDICATED_PLACES`, which it empties."""
    header = "internal void @count_dedicated(ptr noalias %base, i64 %start, i64 %stop)"
    f = TypedFunction(header, "i32")
    earlier = f.let("sub i64 %start, 1")
    last = _noted(f, earlier)
    with f.when(_has(f, last["kind"], Traits.DEDICATED_LOGIC), None):
        _leave(f, _row(f, earlier), last, _noted(f, "%start"))
    with f.loop(0, f.get(at.DEDICATED_COUNT)) as entry:
        place = f.load("i64", f.element(at.DEDICATED_PLACES, entry, 8))
        row, now = _row(f, place), _noted(f, place)
        _enter(f, row, _noted(f, f.let(f"sub i64 {place}, 1")), now)
        following = f.let(f"add i64 {place}, 1")
        with f.when(f.let(f"icmp ult i64 {following}, %stop"), None):
            _leave(f, row, now, _noted(f, following))
    f.set(at.DEDICATED_COUNT, 0)
    f.end("ret void")
    return f.text()


def _noted(f: TypedFunction, place: Term) -> _Noted:
    noted = {name: f.load("i32", cell(f, name, place)) for name in at.COLUMNS}
    for port in at.PORT_BITS:
        is_read = _has(f, noted["kind"], Traits[f"READS_RS{port}"])
        noted[f"rs{port}"] = f.choose(is_read, noted[f"read_port{port}"], 0)
    return noted


def _row(f: TypedFunction, place: str) -> str:
    return row_at(f, row_number(f, f.load("i64", f.element(at.SITES, place, 8))))


def _has(f: TypedFunction, kind: str, traits: Traits) -> str:
    return f.has_bits("i32", kind, int(traits))


def _is_other_logic(f: TypedFunction, before: _Noted, now: _Noted) -> str:
    return _has(
        f, f.op("xor", now["kind"], before["kind"]), Traits.DEDICATED_LOGIC | Traits.DIVIDES
    )


def _enter(f: TypedFunction, row: str, before: _Noted, now: _Noted) -> None:
    is_other = _is_other_logic(f, before, now)
    was_dedicated = _has(f, before["kind"], Traits.DEDICATED_LOGIC)
    seen, measures = {"result": now["result"]}, {}
    for name, operand in (("a", "rs1"), ("b", "rs2")):
        seen[name], held = now[operand], f.choose(was_dedicated, before[operand], 0)
        seen[f"held_{name}"] = f.choose(is_other, 0, held)
        raised = f.op("and", seen[name], f.op("xor", held, -1))
        measures[f"raised_{name}"] = f.call("ctpop", raised)
    measures |= _measures(f, seen)
    measures["excess"] = f.call("usub.sat", measures["size_a"], measures["size_b"])
    _add_products(f, row, ENTERING, measures)
    with f.when(f.let(f"and i1 {is_other}, {_has(f, now['kind'], Traits.DIVIDES)}"), None):
        _add_products(f, row, WAKING, measures)


def _leave(f: TypedFunction, row: str, last: _Noted, following: _Noted) -> None:
    with f.when(_is_other_logic(f, last, following), None):
        seen = {}
        for name, (n, bit) in zip("ab", at.PORT_BITS.items(), strict=True):
            own, port = last[f"rs{n}"], following[f"read_port{n}"]
            apart = f.op("xor", f.op("lshr", last["word"], bit - at.RD_BIT), last["word"])
            is_apart = f.has_bits("i32", apart, 31 << at.RD_BIT)
            is_read = _has(f, following["kind"], Traits[f"READS_RS{n}"])
            seen[f"last_{name}"], seen[f"port_{name}"] = own, port
            seen[f"written_{name}"] = f.choose(is_apart, own, last["result"])
            seen[f"next_{name}"] = f.choose(is_read, port, own)
        _add_products(f, row, LEAVING, _measures(f, seen))


def _measures(f: TypedFunction, values: dict[str, str]) -> dict[str, str]:
    """Gives every measure of each value. The optimiser drops those that no product uses."""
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
    """Adds them as one vector, which takes far fewer instructions than a sum at a time."""
    type = f"<{len(products)} x i64>"
    amounts = "poison"
    for place, product in enumerate(products):
        amount = f.wide(f.op("mul", *(measures[name] for name in product.split("*"))))
        amounts = f.let(f"insertelement {type} {amounts}, i64 {amount}, i32 {place}")
    weighted = f.let(f"mul {type} {amounts}, {weights(f, len(products))}")
    column = FIRST_DEDICATED + DEDICATED.index(products[0])
    f.add_to(Field(8 * column, type), weighted, row)
