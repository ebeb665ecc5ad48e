"""Generates the routine for a streaming instruction, which both engines call.

It checks the operands, counts its lines, and leaves the data to `vector_loops`. It takes base, pc
and the registers that the instruction reads, and returns an `Exit` and the sum.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rvhd.isa import (
    UNIT_WIDTHS,
    VECTOR_ALIGNMENT,
    VECTOR_LENGTH,
    Instruction,
    InstructionSet,
    Value,
)
from rvhd.isa.behaviour import Stream, Vector
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout, records
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.semantics import read_state, state_field
from rvhd.simulator.engine.vector_loops import stream_elements
from rvhd.simulator.engine.wait_helpers import StreamWaits
from rvhd.simulator.engine.widening import widened
from rvhd.simulator.layout import Exit, Slot, control
from rvhd.simulator.meter import meter_layout
from rvhd.system import tally
from rvhd.system.tally import EXTENT_COUNT, Place
from rvhd.system.timing import traffic
from rvhd.system.toggles import stalls_of

#: After this many elements the engine pauses, so that Ctrl-C is never kept waiting.
_PAUSE_AFTER = 1 << 28
#: 2^64 over the golden ratio, as an i64. Multiplying by it mixes a key into the top bits.
_GOLDEN_RATIO = -7046029254386353131
#: A count for each width that the unit may have.
_COUNTS = f"<{len(UNIT_WIDTHS)} x i64>"
#: The low bit of each of three vectors' places. Only `Place.OFF_CHIP` has both its bits set.
_LOW_PLACE_BITS = 0b010101


def stream_module(instruction: Instruction, isa: InstructionSet, has_waits: bool = False) -> str:
    """Exports `stream`."""
    stream = instruction.effects.stream
    assert stream is not None
    operands = "".join(f", i32 %{name}" for name in instruction.effects.reads)
    f = Function(f"{{i32, i64}} @stream(ptr %base, i32 %pc{operands})")

    def inputs(value: Value) -> Term:
        if value.op == "state":
            return read_state(f, isa, value.detail)
        if value.op == "field":
            return runtime.extract(f, instruction, value.detail, "%pc")
        return "%pc" if value.op == "pc" else f"%{value.detail}"

    length = f.get(state_field(isa, VECTOR_LENGTH))
    with f.when(f.let(f"icmp eq i64 {length}, 0")):
        for state in stream.row_sums:
            f.set(state_field(isa, state), 0)
        _bail_out(f, Exit.NONE)
    with f.when(f.let(f"icmp ugt i64 {f.get(control('streamed'))}, {_PAUSE_AFTER}")):
        _bail_out(f, Exit.PAUSE)
    places = _check_operands(f, stream, length)
    waits = StreamWaits(f, stream, length, places) if has_waits else None
    _count(f, stream, length, places, isa.alignment, waits)
    elements = widened(stream) if instruction.is_user_defined else stream
    key = f.let(f"or i64 {f.wide('%pc')}, {isa.index(instruction) << 32 | meter_layout.STREAM_KEY}")
    _meter_sources(f, stream, instruction.effects.reads, key, length, places)
    total: Term = 0
    if stream.row_sums:
        _sum_rows(f, isa, elements, length, inputs)
    else:
        total = stream_elements(f, elements, length, Expressions(f, inputs))
    if stream.destination:
        _call_meter(f, meter_layout.COUNT_RESULT, key, [stream.destination], length)
    f.end(f"ret {{i32, i64}} {f.let(f'insertvalue {{i32, i64}} zeroinitializer, i64 {total}, 1')}")
    return f.text()


def _meter_sources(
    f: Function, stream: Stream, reads: Sequence[str], key: str, length: str, places: Term
) -> None:
    """The meter always takes two sources and a scalar, so missing ones are filled in."""
    pointers = {vector.pointer for vector in stream.vectors}
    scalar = next((f"%{name}" for name in reads if name not in pointers), 0)
    bits = f.let(f"mul i64 {length}, {stream.widest}")
    sources = [*stream.sources, None, None][:2]
    arguments = [f"i64 {bits}", f"i32 {scalar}"]
    for source in sources:
        ratio = stream.widest // source.width if source else 1
        arguments.append(f"i64 {ratio.bit_length() - 1}")
    for column in zip(*(stalls_of(stream, each) for each in _placements(stream)), strict=True):
        arguments.append(f"i64 {_look_up(f, column, places)}")
    _call_meter(f, meter_layout.COUNT_SOURCES, key, sources, length, *arguments)


def _sum_rows(
    f: Function, isa: InstructionSet, stream: Stream, length: str, inputs: Callable[[Value], Term]
) -> None:
    """Each row in turn takes the matrix's place, as a vector."""
    offsets = f.table("i64", [state_field(isa, state).offset for state in stream.row_sums])
    masks = f.table("i64", [(1 << state.width) - 1 for state in stream.row_sums])
    with f.loop(0, len(stream.row_sums)) as row:
        sources = []
        for source in stream.sources:
            step = f"%{source.stride}" if source.stride else 0
            skipped = f.let(f"mul i32 {step}, {f.let(f'trunc i64 {row} to i32')}")
            start = f.let(f"add i32 %{source.pointer}, {skipped}")
            sources.append(Vector(start.removeprefix("%"), source.width // source.rows))
        one_row = replace(stream, sources=sources)
        total = stream_elements(f, one_row, length, Expressions(f, inputs))
        offset, mask = (
            f.load("i64", f.let(f"getelementptr i64, ptr {table}, i64 {row}"))
            for table in (offsets, masks)
        )
        f.store("i64", f.let(f"and i64 {total}, {mask}"), f.at(offset))


def _bail_out(f: Function, reason: Term) -> None:
    f.end(f"ret {{i32, i64}} {f.let(f'insertvalue {{i32, i64}} zeroinitializer, i32 {reason}, 0')}")


def _span(f: Function, vector: Vector, length: str) -> tuple[Term, str]:
    """A vector's address and its size in bytes."""
    bits = f.let(f"add i64 {f.let(f'mul i64 {length}, {vector.width}')}, 7")
    return f.wide(f"%{vector.pointer}"), f.let(f"lshr i64 {bits}, 3")


def _reach(f: Function, vector: Vector, length: str) -> tuple[Term, str]:
    """As `_span`, with the gaps between a matrix's rows."""
    address, size = _span(f, vector, length)
    if not vector.stride:
        return address, size
    last_row = f.let(f"mul i64 {f.wide(f'%{vector.stride}')}, {vector.rows - 1}")
    return address, f.let(f"add i64 {last_row}, {f.let(f'udiv i64 {size}, {vector.rows}')}")


def _call_meter(
    f: Function, function: Field, key: str, vectors: list[Vector | None], length: str, *rest: str
) -> None:
    """Let the meter see some vectors, if it is counting toggles."""
    meter = f.load("ptr", f.at(control("meter").offset))
    with f.when(f.let(f"icmp ne ptr {meter}, null")):
        context = f.let(f"shl i64 {f.get(call_code.CONTEXT)}, {meter_layout.CONTEXT_SHIFT}")
        key = f.let(f"or i64 {key}, {context}")
        spans = (_span(f, vector, length) if vector else (0, "0") for vector in vectors)
        shown = [f"ptr {f.at(address)}, i64 {size}" for address, size in spans]
        arguments = ", ".join([f"ptr {meter}, i64 {key}", *shown, *rest])
        f.do(f"call void {f.get(function, meter)}({arguments})")


def _check_operands(f: Function, stream: Stream, length: str) -> Term:
    """Gives the vectors' places, as a trace record has them."""
    spans = [_reach(f, vector, length) for vector in stream.vectors]
    is_store = [index == len(stream.sources) for index in range(len(spans))]
    for (address, _), stores in zip(spans, is_store, strict=True):
        with f.when(f.has_bits("i64", address, VECTOR_ALIGNMENT - 1)):
            f.set(control("address"), address)
            _bail_out(f, Exit.MISALIGNED_STORE if stores else Exit.MISALIGNED_LOAD)
    if stream.destination:
        start, size = spans[-1]
        for source, (address, source_size) in zip(stream.sources, spans, strict=False):
            before = f.let(f"icmp ult i64 {address}, {f.let(f'add i64 {start}, {size}')}")
            after = f.let(f"icmp ult i64 {start}, {f.let(f'add i64 {address}, {source_size}')}")
            overlaps = f.let(f"and i1 {before}, {after}")
            if source.width == stream.destination.width:
                overlaps = f.let(f"and i1 {overlaps}, {f.let(f'icmp ne i64 {start}, {address}')}")
            with f.when(overlaps):
                _bail_out(f, Exit.OVERLAP)
    places: Term = 0
    for index, (address, size) in enumerate(spans):
        reason = runtime.check_range(f, address, size, int(is_store[index]))
        with f.when(f.let(f"icmp ne i32 {reason}, 0")):
            _bail_out(f, reason)
        place = f.let(f"shl i64 {f.get(control('places'))}, {records.PLACE_BITS * index}")
        places = f.let(f"or i64 {places}, {place}")
    return places


def _placements(stream: Stream) -> list[Sequence[Place]]:
    """Every way to place the vectors, in the order of a trace record's field `places`."""
    count = len(stream.vectors)
    return [records.placement(places, count) for places in range(len(Place) ** count)]


def _look_up(f: Function, values: Sequence[int], index: Term) -> str:
    table = f.table("i8", [*map(int, values)])
    return f.let(f"zext i8 {f.load('i8', f.at(index, table))} to i64")


def _count(
    f: Function,
    stream: Stream,
    length: str,
    places: Term,
    alignment: int,
    waits: StreamWaits | None,
) -> None:
    """Add the stream's cycles. A length and placement that the site has seen is only counted."""
    slot, _ = runtime.find_slot(f, "%pc", alignment)
    site = f.element(layout.EXTENTS, f.wide(f.get(Slot.SITE, slot), "i16"), layout.SITE_SIZE)
    shape = f.let(f"or i64 {f.let(f'shl i64 {length}, {layout.SHAPE_LENGTH_SHIFT}')}, {places}")
    spare_bits = 64 - (layout.SHAPE_COUNT - 1).bit_length()
    hashed = f.let(f"lshr i64 {f.let(f'mul i64 {shape}, {_GOLDEN_RATIO}')}, {spare_bits}")
    entry = f.at(f.let(f"mul i64 {hashed}, {layout.SHAPE_SIZE}"), f.at(layout.ROW_SIZE, site))
    known = f.get(layout.SHAPE, entry)
    is_new = f.let(f"icmp ne i64 {known}, {shape}")
    cycles = f.variable("i64", 0)
    f.store("i64", f.get(layout.SHAPE_CYCLES, entry), cycles)
    with f.when(is_new, None):
        f.store("i64", _cycles(f, stream, length, places, runtime.event_cycles(f, slot)), cycles)
    total = f.let(f"add i64 {f.load('i64', cycles)}, {f.get(control('event_cycles'))}")
    if waits:
        total = f.let(f"add i64 {total}, {waits.cycles}")
    last_allowed = f.let(f"sub i64 {f.get(control('event_limit'))}, 1")
    with f.when(f.let(f"icmp ugt i64 {total}, {last_allowed}")):
        _bail_out(f, Exit.EVENT_LIMIT)
    f.set(control("event_cycles"), total)
    if waits:
        waits.count(slot)
    f.set(control("places"), places)
    f.add_to(control("streamed"), length)
    both_bits = f.let(f"and i64 {places}, {f.let(f'lshr i64 {places}, 1')}")
    with f.when(f.has_bits("i64", both_bits, _LOW_PLACE_BITS), None):  # a vector is off chip
        f.set(control("burst"), 0)

    f.add_to(layout.SHAPE_REPEATS, f.wide(f.let(f"xor i1 {is_new}, true"), "i1"), entry)
    with f.when(is_new, None):
        _fill_row(f, stream, length, places, site)
        with f.when(f.let(f"icmp eq i64 {known}, 0")):
            f.set(layout.SHAPE, shape, entry)
            f.set(layout.SHAPE_CYCLES, f.load("i64", cycles), entry)
    with f.when(call_code.is_tracking(f)):
        size = call_layout.ROW_HEADER + layout.ROW_SIZE
        row = call_code.row_at(f, "%pc", call_layout.MEMORY, size)
        _fill_row(f, stream, length, places, f.at(call_layout.ROW_HEADER, row))


def _traffic(
    f: Function, stream: Stream, length: str, places: Term
) -> Iterator[tuple[int, str, Term]]:
    """Each counter that may grow, how many times, and the last bit of the lines that it counts.

    `traffic` is worked out now for every placement, and looked up when the stream runs.
    """
    by_placement = [traffic(stream, placement) for placement in _placements(stream)]
    for term in dict.fromkeys(term for counted in by_placement for term in counted):
        times = _look_up(f, [counted.count(term) for counted in by_placement], places)
        last_bit: Term = term.bits - 1
        if term.vector is not None:
            last_bit = _last_bit(f, length, stream.vectors[term.vector].width)
        yield term.counter, times, last_bit


def _last_bit(f: Function, length: str, width: int) -> str:
    return f.let(f"sub i64 {f.let(f'mul i64 {length}, {width}')}, 1")


def _cycles(f: Function, stream: Stream, length: str, places: Term, beat: str) -> str:
    prices = {
        tally.CONFLICTS: beat,
        tally.LAG: beat,
        tally.BURSTS: f.get(control("burst_cycles")),
        tally.LINES_READ + Place.OFF_CHIP: f.get(control("line_cycles")),
        tally.LINES_WRITTEN + Place.OFF_CHIP: f.get(control("line_cycles")),
    }

    def priced(last_bit: Term, price: str) -> str:
        last_line = f.let(f"lshr i64 {last_bit}, {f.get(control('lane_bits'))}")
        return f.let(f"mul i64 {f.let(f'add i64 {last_line}, 1')}, {price}")

    total = priced(_last_bit(f, length, stream.widest), beat)
    for counter, times, last_bit in _traffic(f, stream, length, places):
        if counter in prices:
            price = f.let(f"mul i64 {times}, {prices[counter]}")
            total = f.let(f"add i64 {total}, {priced(last_bit, price)}")
    return total


def _fill_row(f: Function, stream: Stream, length: str, places: Term, row: str) -> None:
    for k in range(EXTENT_COUNT):
        extent = f.let(f"lshr i64 {f.let(f'add i64 {length}, {(1 << k) - 1}')}, {k}")
        f.add_to(Field(8 * k, "i64"), extent, row)
    shifts = ", ".join(f"i64 {lanes.bit_length() - 1}" for lanes in UNIT_WIDTHS)
    for counter, times, last_bit in _traffic(f, stream, length, places):
        with f.when(f.let(f"icmp ne i64 {times}, 0"), None):
            last_lines = f.let(f"lshr {_COUNTS} {_for_each_width(f, last_bit)}, <{shifts}>")
            lines = f.let(f"add {_COUNTS} {last_lines}, {_for_each_width(f, 1)}")
            counts = f.let(f"mul {_COUNTS} {lines}, {_for_each_width(f, times)}")
            f.add_to(Field(8 * tally.counter_start(counter), _COUNTS), counts, row)


def _for_each_width(f: Function, value: Term) -> str:
    return f.splat(value, "i64", len(UNIT_WIDTHS))
