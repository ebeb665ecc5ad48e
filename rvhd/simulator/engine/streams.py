"""Generates the routine for a streaming instruction, which both engines call.

It checks the operands, counts the beats, and leaves the data to `vector_loops`. It takes base, pc
and the registers that the instruction reads, and returns an `Exit` and the sum.
"""

from rvhd.isa import VECTOR_ALIGNMENT, VECTOR_LENGTH, Instruction, InstructionSet, Value
from rvhd.isa.behaviour import Stream, Vector
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.semantics import read_state, state_field
from rvhd.simulator.engine.vector_loops import stream_elements
from rvhd.simulator.engine.widening import widened
from rvhd.simulator.layout import Exit, Slot, control
from rvhd.simulator.meter import meter_layout
from rvhd.system.tally import EXTENT_COUNT

#: After this many elements the engine pauses, so that Ctrl-C is never kept waiting.
_PAUSE_AFTER = 1 << 28


def stream_module(instruction: Instruction, isa: InstructionSet) -> str:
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
        _bail_out(f, Exit.NONE)
    with f.when(f.let(f"icmp ugt i64 {f.get(control('streamed'))}, {_PAUSE_AFTER}")):
        _bail_out(f, Exit.PAUSE)
    _check_operands(f, stream, length)
    _count(f, stream, length)
    elements = widened(stream) if instruction.is_user_defined else stream
    key = f.let(f"or i64 {f.wide('%pc')}, {isa.index(instruction) << 32 | meter_layout.STREAM_KEY}")
    pointers = {vector.pointer for vector in stream.vectors}
    scalars = [name for name in instruction.effects.reads if name not in pointers]
    bits = f.let(f"mul i64 {length}, {stream.widest}")
    rest = [f"i64 {bits}", f"i32 {f'%{scalars[0]}' if scalars else 0}"]
    ratios = [*(stream.widest // source.width for source in stream.sources), 1, 1][:2]
    rest += [f"i64 {ratio.bit_length() - 1}" for ratio in ratios]
    _call_meter(
        f, meter_layout.COUNT_SOURCES, key, [*stream.sources, None, None][:2], length, *rest
    )
    total = stream_elements(f, elements, length, Expressions(f, inputs))
    if stream.destination:
        _call_meter(f, meter_layout.COUNT_RESULT, key, [stream.destination], length)
    f.end(f"ret {{i32, i64}} {f.let(f'insertvalue {{i32, i64}} zeroinitializer, i64 {total}, 1')}")
    return f.text()


def _bail_out(f: Function, reason: Term) -> None:
    f.end(f"ret {{i32, i64}} {f.let(f'insertvalue {{i32, i64}} zeroinitializer, i32 {reason}, 0')}")


def _span(f: Function, vector: Vector, length: str) -> tuple[Term, str]:
    """A vector's address and its size in bytes."""
    bits = f.let(f"add i64 {f.let(f'mul i64 {length}, {vector.width}')}, 7")
    return f.wide(f"%{vector.pointer}"), f.let(f"lshr i64 {bits}, 3")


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


def _check_operands(f: Function, stream: Stream, length: str) -> None:
    spans = [_span(f, vector, length) for vector in stream.vectors]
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
    for (address, size), stores in zip(spans, is_store, strict=True):
        reason = runtime.check_range(f, address, size, int(stores))
        with f.when(f.let(f"icmp ne i32 {reason}, 0")):
            _bail_out(f, reason)


def _count(f: Function, stream: Stream, length: str) -> None:
    last_bit = f.let(f"sub i64 {f.let(f'mul i64 {length}, {stream.widest}')}, 1")
    last_beat = f.let(f"lshr i64 {last_bit}, {f.get(control('lane_bits'))}")
    beats = f.let(f"add i64 {last_beat}, 1")
    slot, _ = runtime.find_slot(f, "%pc")
    cycles = f.let(f"mul i64 {beats}, {runtime.event_cycles(f, slot)}")
    total = f.let(f"add i64 {f.get(control('event_cycles'))}, {cycles}")
    last_allowed = f.let(f"sub i64 {f.get(control('event_limit'))}, 1")
    with f.when(f.let(f"icmp ugt i64 {total}, {last_allowed}")):
        _bail_out(f, Exit.EVENT_LIMIT)
    f.set(control("event_cycles"), total)
    f.add_to(control("streamed"), length)

    site = f.element(layout.EXTENTS, f.wide(f.get(Slot.SITE, slot), "i16"), layout.SITE_SIZE)
    _count_extents(f, stream, length, site)
    with f.when(call_code.is_tracking(f)):
        size = call_layout.ROW_HEADER + layout.SITE_SIZE
        row = call_code.row_at(f, "%pc", call_layout.STREAM, size)
        _count_extents(f, stream, length, f.at(call_layout.ROW_HEADER, row))


def _count_extents(f: Function, stream: Stream, length: str, site: str) -> None:
    for k in range(EXTENT_COUNT):
        extent = f.let(f"lshr i64 {f.let(f'add i64 {length}, {(1 << k) - 1}')}, {k}")
        f.add_to(Field(8 * k, "i64"), extent, site)
    for index, vector in enumerate(stream.vectors):
        with f.when(runtime.is_off_chip(f, f"%{vector.pointer}")):
            counter = Field(layout.SITE_OFF_CHIP + 8 * index, "i64")
            f.add_to(counter, _span(f, vector, length)[1], site)
