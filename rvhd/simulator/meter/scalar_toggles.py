"""Generates the code that counts toggles in a burst's columns, a group of instructions at a time.

It rebuilds the nets of `toggles.SIGNALS` as vectors, with an element for each instruction, and
compares each element with the one before it. There are no branches.
"""

from collections.abc import Iterable

from rvhd.native import Term
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.meter_code import TypedFunction, cell
from rvhd.system.toggles import ISOLATED, SIGNALS, Traits

_WORDS = f"<{at.GROUP} x i32>"
_RD = 31 << at.RD_BIT
#: What each register of the pipeline takes, and in which instructions.
_LATCHES = {
    "operand1": ("read_port1", Traits.READS_RS1),
    "operand2": ("read_port2", Traits.READS_RS2),
    "computed": ("result", Traits.COMPUTES),
    "written": ("result", Traits.WRITES),
    "loaded": ("data", Traits.LOADS),
}
_Nets = dict[str, str]


def latch_group(f: TypedFunction, place: str) -> None:
    """Fills in the columns of the pipeline's registers, for the group that starts at `place`.

    Each element takes the latest value before it, looking back twice as far in each step.
    """
    with f.typed(_WORDS):
        columns = _columns(f, place)
        to_x0 = _unless(f, _where(f, columns["word"], _RD), _all(Traits.COMPUTES | Traits.WRITES))
        known = f.op("and", columns["kind"], f.op("xor", to_x0, _all(-1)))
        latches = {name: columns[source] for name, (source, _) in _LATCHES.items()}
        for distance in (1 << step for step in range(at.GROUP.bit_length() - 1)):
            order = range(at.GROUP - distance, 2 * at.GROUP - distance)
            for name, (_, trait) in _LATCHES.items():
                earlier = _shuffle(f, latches[name], latches[name], order)
                latches[name] = _choose(f, _where(f, known, trait), latches[name], earlier)
            known = f.op("or", known, _shuffle(f, _all(0), known, order))
        for name, (_, trait) in _LATCHES.items():
            held = f.splat(f.load("i32", f.at(-4, cell(f, name, place))), "i32", at.GROUP)
            values = _choose(f, _where(f, known, trait), latches[name], held)
            f.store(_WORDS, values, cell(f, name, place))


def count_group(f: TypedFunction, place: str) -> None:
    """Fills in `COUNTS`, for the group that starts at `place`."""
    with f.typed(_WORDS):
        now, before = (_nets(f, _columns(f, place, shift)) for shift in (0, -1))
        _store_counts(f, _toggled_bits(f, now, before))


def counts_of(f: TypedFunction, member: Term) -> str:
    """The address of a byte for each count, in the order that transposing has left them in."""
    position = f.op("add", f.op("mul", f.op("urem", member, 4), 4), f.op("udiv", member, 4))
    return f.element(at.COUNTS, position, at.COUNTS_SIZE)


def _columns(f: TypedFunction, place: str, shift: int = 0) -> _Nets:
    return {name: f.load(_WORDS, f.at(4 * shift, cell(f, name, place))) for name in at.COLUMNS}


def _shuffle(f: TypedFunction, first: str, second: str, order: Iterable[int]) -> str:
    listed = ", ".join(f"i32 {element}" for element in order)
    return f.let(f"shufflevector {_WORDS} {first}, {_WORDS} {second}, {_WORDS} <{listed}>")


def _all(number: int) -> str:
    return f"splat (i32 {int(number)})"


def _where(f: TypedFunction, bits: str, mask: int) -> str:
    """Which elements have any of these bits."""
    return f.op("icmp ne", f.op("and", bits, _all(mask)), _all(0))


def _choose(f: TypedFunction, where: str, yes: Term, no: Term) -> str:
    return f.let(f"select <{at.GROUP} x i1> {where}, {_WORDS} {yes}, {_WORDS} {no}")


def _only(f: TypedFunction, where: str, values: str) -> str:
    return _choose(f, where, values, _all(0))


def _unless(f: TypedFunction, where: str, values: str) -> str:
    return _choose(f, where, _all(0), values)


def _merge(f: TypedFunction, mask: int, inside: str, outside: str) -> str:
    """The bits of one value inside a mask, and those of another outside it."""
    return f.op("xor", f.op("and", f.op("xor", inside, outside), _all(mask)), outside)


def _nets(f: TypedFunction, noted: _Nets) -> _Nets:
    """The columns, and all that follows from one instruction alone."""
    nets = dict(noted)
    word, result = noted["word"], noted["result"]

    def during(traits: int) -> str:
        return _where(f, noted["kind"], traits)

    shifted = (f.op("lshr", word, _all(bit)) for bit in (at.RD_BIT, at.PORT_BITS[2]))
    low_five = _choose(f, during(Traits.STORES), *shifted)
    immediate = _merge(f, 31, low_five, f.op("ashr", word, _all(20)))
    inverted = _only(f, during(Traits.SUBTRACTS), _all(-1))
    for prefix, source in (("", "operand"), ("unlatched_", "read_port")):
        left = noted[f"{source}1"]
        right = _choose(f, during(Traits.IMMEDIATE), immediate, noted[f"{source}2"])
        addend = nets[f"{prefix}addend"] = f.op("xor", right, inverted)
        nets[f"{prefix}sum"] = f.op("sub", f.op("add", left, addend), inverted)
        nets[f"{prefix}differing"] = f.op("xor", left, addend)
        nets[f"{prefix}carries"] = f.op("xor", nets[f"{prefix}sum"], left, addend)
    changed = _only(f, _where(f, word, _RD), f.op("xor", noted["replaced"], result))
    rs2 = _only(f, during(Traits.READS_RS2), noted["read_port2"])
    shifter = _only(f, during(Traits.SHIFTS), noted["operand1"])
    return nets | {
        "kind": f.op("and", noted["kind"], _all(Traits.COMPUTES - 1)),  # the control lines
        "result": _unless(f, during(Traits.LOADS), result),
        "any_result": result,
        "overwritten": _only(f, during(Traits.WRITES), changed),
        "stored": _only(f, during(Traits.STORES), rs2),
        "address": _only(f, during(Traits.LOADS | Traits.STORES), noted["address"]),
        "to_left": _only(f, during(Traits.LEFTWARDS), shifter),
        "to_right": _unless(f, during(Traits.LEFTWARDS), shifter),
        "shifted": _only(f, during(Traits.SHIFTS), result),
        "flushed_word": _only(f, during(at.TAKEN), f.op("xor", word, noted["data"])),
        "flushed_read": _only(f, during(at.TAKEN), noted["flushed"]),
    }


def _toggled_bits(f: TypedFunction, now: _Nets, before: _Nets) -> _Nets:
    bits = {name: f.op("xor", now[name], before[name]) for name in now}
    bits |= {name: f.op("and", bits[name], now[name]) for name in ISOLATED}

    def switched(operation: str) -> str:
        """Of each port's old and new value, if its register is another. Half stand for all."""
        first, second = (
            _only(
                f,
                _where(f, bits["word"], 31 << bit),
                f.op(operation, now[f"read_port{n}"], before[f"read_port{n}"]),
            )
            for n, bit in at.PORT_BITS.items()
        )
        return _merge(f, 0x55555555, first, second)

    port_over_rd = f.op("lshr", before["word"], _all(at.PORT_BITS[1] - at.RD_BIT))
    is_other_port = _where(f, f.op("xor", port_over_rd, before["word"]), _RD)
    accessed = _where(f, before["kind"], Traits.LOADS | Traits.STORES)
    adds = _where(f, now["kind"], Traits.ADDS)
    carried = f.op("and", now["unlatched_differing"], now["unlatched_carries"])
    entered = _only(f, _where(f, bits["kind"], -1), now["any_result"])
    raised = f.op("and", bits["stored"], now["stored"])
    unlatched = f.op("and", bits["unlatched_differing"], bits["unlatched_carries"])
    return bits | {
        "overwritten": now["overwritten"],
        "selects": f.op("and", bits["word"], _all(0x3FF << at.PORT_BITS[1])),
        "selected": switched("or"),
        "flushed_word": now["flushed_word"],
        "flushed_read": now["flushed_read"],
        "glitches": f.op("and", bits["differing"], bits["carries"]),
        "unlatched_glitches": unlatched,
        "written_glitches": _only(f, adds, unlatched),
        "dipped": switched("and"),
        "reread": _unless(f, is_other_port, before["overwritten"]),
        "word_after_access": _only(f, accessed, bits["word"]),
        "own": _choose(f, adds, carried, f.op("or", entered, raised)),
    }


def _store_counts(f: TypedFunction, bits: _Nets) -> None:
    """A byte for each count, four to a word. Transposing then puts an instruction's together."""
    counts = [_all(1), *(f.call("ctpop", bits[name]) for name in (*SIGNALS, "own"))]
    assert len(counts) == at.COUNTS_SIZE
    shifted = [f.op("shl", count, _all(index % 4 * 8)) for index, count in enumerate(counts)]
    parts = [f.op("or", *shifted[first : first + 4]) for first in range(0, len(counts), 4)]
    blocks = zip(_transposed(f, parts[:4]), _transposed(f, parts[4:]), strict=True)
    order = [n // 8 * 4 + n % 4 + n // 4 % 2 * at.GROUP for n in range(2 * at.GROUP)]
    halves = order[: at.GROUP], order[at.GROUP :]
    for index, words in enumerate(_shuffle(f, *pair, half) for pair in blocks for half in halves):
        f.store(_WORDS, words, f.at(at.COUNTS + 4 * at.GROUP * index))


def _transposed(f: TypedFunction, rows: list[str]) -> list[str]:
    """Four vectors, as blocks of 4 by 4 words. Every host has quick shuffles for that."""
    low = [n // 4 * 4 + n % 4 // 2 + n % 2 * at.GROUP for n in range(at.GROUP)]
    high = [element + 2 for element in low]
    for _ in range(2):
        pairs = zip(rows[:2], rows[2:], strict=True)
        rows = [_shuffle(f, *pair, order) for pair in pairs for order in (low, high)]
    return rows
