"""Generates the slow paths of wait states and caches: the helpers, and the waits of streams.

The helpers read the caches' geometry and the address maps from `wait_layout`'s control block, so
one compiled copy serves every system.
"""

from collections.abc import Iterator
from functools import partial

from rvhd.isa.behaviour import Stream, Vector
from rvhd.isa.words import WORD
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout, records
from rvhd.simulator import wait_layout as at
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine import prefetch_code, runtime
from rvhd.simulator.engine.wait_code import counter, fetch, line_cell, row_of
from rvhd.simulator.layout import PAGE_BITS, control
from rvhd.simulator.wait_layout import field
from rvhd.system.tally import Place, Wait


class StreamWaits:
    """A stream bypasses the data cache, and each of its lines waits as its first word would."""

    def __init__(self, f: Function, stream: Stream, length: str, places: Term) -> None:
        self._f = f
        self._stream = stream
        self._length = length
        self._places = places
        self._line_bits = f.let(f"sub i64 {f.get(control('lane_bits'))}, 3")
        cycles, self._flash_lines = f.variable("i64", 0), f.variable("i64", 0)
        for index, vector in enumerate(stream.vectors):
            with f.when(f.let(f"icmp eq i64 {self._place(index)}, {Place.MAIN}"), None):
                for span, _, lines in self._pieces(vector):
                    waits = f.get(at.SPAN_WAIT_STATES, span)
                    _increase(f, cycles, f.let(f"mul i64 {lines}, {waits}"))
                    if index < len(stream.sources):
                        is_flash = f.get(at.SPAN_IS_FLASH, span)
                        _increase(f, self._flash_lines, f.let(f"mul i64 {lines}, {is_flash}"))
        self.cycles = f.load("i64", cycles)

    def count(self, slot: str) -> None:
        """Count the waits, once the stream is sure to run."""
        f, stream = self._f, self._stream
        flash_lines = f.load("i64", self._flash_lines)
        amounts = (Wait.DATA_CYCLES, self.cycles), (Wait.FLASH_ACCESSES, flash_lines)
        _count(f, row_of(f, slot), *amounts)
        _set_flag(f, records.FLASH, f.wide(f.let(f"icmp ne i64 {flash_lines}, 0"), "i1"))
        if stream.destination:
            place = self._place(len(stream.sources))
            for span, first, lines in self._pieces(stream.destination):
                is_cached = _is_cached(f, place, f.get(at.SPAN_WAIT_STATES, span))
                with f.when(is_cached, None):
                    start, size = (f.let(f"shl i64 {n}, {self._line_bits}") for n in (first, lines))
                    _empty_sets(f, start, size)

    def _place(self, index: int) -> str:
        shifted = self._f.let(f"lshr i64 {self._places}, {records.PLACE_BITS * index}")
        return self._f.let(f"and i64 {shifted}, {len(Place) - 1}")

    def _pieces(self, vector: Vector) -> Iterator[tuple[str, str, str]]:
        """Each span that a vector's lines start in, with the first of those and their number."""
        f = self._f
        bits = f.let(f"mul i64 {self._length}, {vector.width // vector.rows}")
        lines = _rounded_up(f, bits, f.get(control("lane_bits")))
        stride = f.wide(f"%{vector.stride}") if vector.stride else 0
        with f.loop(0, vector.rows) as row:
            skipped = f.let(f"mul i64 {row}, {stride}")
            address = f.let(f"add i64 {f.wide(f'%{vector.pointer}')}, {skipped}")
            first = f.let(f"lshr i64 {address}, {self._line_bits}")
            stop = f.let(f"add i64 {first}, {lines}")
            yield from self._by_span(first, stop)
            if vector.rotated:  # its last line is read twice
                yield from self._by_span(f.let(f"sub i64 {stop}, 1"), stop)

    def _by_span(self, first: str, stop: str) -> Iterator[tuple[str, str, str]]:
        f = self._f
        done, again = f.variable("i64", first), f.label()
        f.jump(again)
        f.start(again)
        line = f.load("i64", done)
        with f.when(f.let(f"icmp ult i64 {line}, {stop}"), None):
            span = _span_at(f, "data", f.let(f"shl i64 {line}, {self._line_bits}"))
            span_stop = _rounded_up(f, f.get(at.SPAN_STOP, span), self._line_bits)
            end = _extreme(f, "umin", span_stop, stop)
            yield span, line, f.let(f"sub i64 {end}, {line}")
            f.store("i64", end, done)
            f.jump(again)


def _empty_sets(f: Function, address: Term, size: str) -> None:
    """The hardware cannot compare tags as fast as a stream writes, so whole sets go."""
    first, stop = _units(f, address, size, f.get(field("data_line_bits")))
    all_sets = f.let(f"add i64 {f.let(f'add i64 {first}, 1')}, {f.get(field('data_set_mask'))}")
    with f.loop(first, _extreme(f, "umin", stop, all_sets)) as line:
        entries = _set_of(f, "data", line)
        with f.loop(0, f.get(field("data_ways"))) as way:
            _replace(f, "data", entries, way, 0)


def helpers_module() -> str:
    """Exports `HELPERS` and `fetch_for_python`."""
    f = Function("void @fetch_for_python(ptr %base, i32 %pc, i32 %size)")
    fetch(f, "%pc", "%size", f.at(at.ROWS), f.get(control("cycles")))
    f.end("ret void")
    return _fetch() + _fetch_line() + _serve() + f.text()


def _fetch_line() -> str:
    """A shorter `fetch`, for an untraced miss whose line and cost are known."""
    f = Function("preserve_mostcc void @fetch_line(ptr %base, i32 %line, ptr %row, i32 %cycles)")
    _insert(f, "fetch", str(f.wide("%line")))
    waited = f.let(f"sub i64 {f.wide('%cycles')}, {f.get(field('overlap'))}")
    f.add_to(control("event_cycles"), waited)
    f.add_to(counter(Wait.FETCH_CYCLES), waited, "%row")
    f.add_to(counter(Wait.FETCH_MISSES), 1, "%row")
    f.end("ret void")
    return f.text()


def _fetch() -> str:
    parameters = "ptr %base, i32 %pc, i32 %size, ptr %row, i64 %cycles"
    f = Function(f"preserve_mostcc void @fetch({parameters})")
    address = f.wide("%pc")
    size = f.wide("%size")
    cycles, misses = f.variable("i64", 0), f.variable("i64", 0)
    has_cache = f.let(f"icmp ne i64 {f.get(field('fetch_ways'))}, 0")
    hidden = f.variable("i64", f.get(field("overlap")))
    with f.when(has_cache, None):
        bits = f.get(field("fetch_line_bits"))
        with (
            f.loop(*_units(f, address, size, bits)) as line,
            f.when(f.let(f"icmp eq i8 {f.load('i8', line_cell(f, 'fetch', line))}, 0"), None),
        ):
            _insert(f, "fetch", line)
            waits = _fetch_waits(f, f.let(f"shl i64 {line}, {bits}"))
            _increase(f, cycles, _miss_cycles(f, "fetch", waits))
            _increase(f, misses, 1)
    is_direct = f.let(f"xor i1 {has_cache}, true")
    prefetches = f.let(f"icmp ne i64 {f.get(field('prefetch'))}, 0")
    with f.when(f.let(f"and i1 {is_direct}, {prefetches}"), None):
        now = f.let(f"add i64 %cycles, {f.get(control('event_cycles'))}")
        f.store("i64", prefetch_code.wait(f, address, size, now, _fetch_waits(f, address)), cycles)
        f.store("i64", 0, hidden)
    with f.when(f.let(f"and i1 {is_direct}, {f.let(f'xor i1 {prefetches}, true')}"), None):
        first, stop = _units(f, address, size, 2)
        held = f.get(field("held_word"))
        is_held = f.let(f"icmp ult i64 {f.let(f'sub i64 {held}, {first}')}, 2")  # or it is retried
        first = f.let(f"select i1 {is_held}, i64 {f.let(f'add i64 {held}, 1')}, i64 {first}")
        with f.when(f.let(f"icmp uge i64 {first}, {stop}"), None):
            f.end("ret void")
        f.set(field("held_word"), f.let(f"sub i64 {stop}, 1"))
        with f.loop(first, stop) as word:
            _increase(f, cycles, _fetch_waits(f, f.let(f"shl i64 {word}, 2")))
    waited = f.let(f"sub i64 {f.load('i64', cycles)}, {f.load('i64', hidden)}")
    waited, missed = _extreme(f, "smax", waited, 0), f.load("i64", misses)
    f.add_to(control("event_cycles"), waited)
    f.add_to(field("fetch_wait"), waited)
    _add_to_flags(f, records.FETCH_MISSES, missed)
    _count(f, "%row", (Wait.FETCH_CYCLES, waited), (Wait.FETCH_MISSES, missed))
    f.end("ret void")
    return f.text()


def _serve() -> str:
    """Each word of an access goes to its own memory."""
    parameters = "ptr %base, i32 %pc, ptr %slot, i32 %address, i32 %size, i1 %is_store"
    f = Function(f"preserve_mostcc void @serve({parameters})")
    row, bursts = row_of(f, "%slot"), f.variable("i64", 0)
    count = partial(_count, f, row)
    with f.loop(*_units(f, f.wide("%address"), f.wide("%size"), 2)) as word:
        address = f.let(f"shl i64 {word}, 2")
        page = f.element(layout.PERMISSIONS, f.let(f"lshr i64 {address}, {PAGE_BITS}"), 1)
        permissions = f.wide(f.load("i8", page), "i8")
        with f.when(f.lacks_bits("i64", permissions, layout.PRESENT)):  # a device
            f.end("ret void")
        place = f.let(f"lshr i64 {permissions}, {layout.PLACE_SHIFT}")
        span = _span_at(f, "data", address)
        waits = _if_main(f, place, f.get(at.SPAN_WAIT_STATES, span))
        is_flash = _if_main(f, place, f.get(at.SPAN_IS_FLASH, span))
        in_flash, is_cached = f.has_bits("i64", is_flash, 1), _is_cached(f, place, waits)
        line = f.let(f"lshr i64 {address}, {f.get(field('data_line_bits'))}")
        cell = line_cell(f, "data", line)
        is_hit = f.has_bits("i8", f.load("i8", cell), at.CACHED)
        hits = f.wide(is_hit, "i1")
        f.set(control("places"), place)
        _add_to_flags(f, records.HITS, hits)
        _set_flag(f, records.FLASH, is_flash)
        uses_cache = f.let(f"and i1 {is_cached}, {f.let('xor i1 %is_store, true')}")
        with f.when(f.let(f"and i1 {uses_cache}, {is_hit}"), None):
            count((Wait.LOAD_HITS, 1))
        with f.when(f.let(f"and i1 {uses_cache}, {f.let(f'xor i1 {is_hit}, true')}"), None):
            is_off_chip = f.let(f"icmp eq i64 {place}, {Place.OFF_CHIP}")
            cycles = _fill(f, line, waits, is_off_chip)
            _add_to_flags(f, records.DATA_MISSES, 1)
            count((Wait.DATA_MISSES, 1), (Wait.MISS_CYCLES, cycles))
            with f.when(in_flash, None):
                count((Wait.FLASH_FILLS, 1))
            with f.when(is_off_chip, None):
                count((Wait.OFF_CHIP_FILLS, 1))
        with f.when(f.let(f"xor i1 {uses_cache}, true"), None):
            looks_up = f.wide(is_cached, "i1")  # a store, which reads the tags in its first cycle
            cycles = _extreme(f, "umax", waits, looks_up)
            f.add_to(control("event_cycles"), cycles)
            _set_flag(f, records.CACHED_STORE, looks_up)
            count(
                (Wait.DATA_CYCLES, cycles),
                (Wait.CACHED_STORES, looks_up),
                (Wait.STORE_HITS, hits),
            )
            with f.when(in_flash, None):
                count((Wait.FLASH_ACCESSES, 1))
            with f.when(f.let(f"icmp ne i64 {place}, {Place.MAIN}"), None):
                runtime.count_elsewhere(f, "%slot", place, address, 0)
                _increase(f, bursts, f.get(control("bursts")))
            is_plain = f.let(f"icmp eq i64 {f.let(f'or i64 {place}, {is_flash}')}, 0")
            with f.when(is_plain, None):
                _learn_line(f, cell, line, span, cycles)
    f.set(control("bursts"), f.load("i64", bursts))
    f.end("ret void")
    return f.text()


def _learn_line(f: Function, cell: str, line: str, span: str, cycles: str) -> None:
    """Spare later accesses the helper, unless part of the line lies in another span."""
    bits = f.get(field("data_line_bits"))
    first = _span_at(f, "data", f.let(f"shl i64 {line}, {bits}"))
    whole_lines = f.let(f"lshr i64 {f.get(at.SPAN_STOP, span)}, {bits}")
    with (
        f.when(f.let(f"icmp eq ptr {first}, {span}"), None),
        f.when(f.let(f"icmp ult i64 {line}, {whole_lines}"), None),
    ):
        usual = f.get(field("usual_data_wait"))
        is_usual = f.let(f"icmp eq i64 {f.get(at.SPAN_WAIT_STATES, span)}, {usual}")
        bit = f.let(f"select i1 {is_usual}, i8 {at.USUAL}, i8 0")
        bit = f.let(f"select i1 {f.let(f'icmp eq i64 {cycles}, 0')}, i8 {at.FREE}, i8 {bit}")
        f.store("i8", f.let(f"or i8 {f.load('i8', cell)}, {bit}"), cell)


def _fill(f: Function, line: str, waits: str, is_off_chip: str) -> str:
    """Bring a line into the data cache. Gives the cycles that it took."""
    before = f.get(control("event_cycles"))
    _insert(f, "data", line)
    f.add_to(control("event_cycles"), _miss_cycles(f, "data", waits))
    with f.when(is_off_chip, None):
        words = _line_words(f, "data")
        start = f.let(f"shl i64 {line}, {f.get(field('data_line_bits'))}")
        runtime.wait_off_chip(f, start, words, f.let(f"sub i64 {words}, 1"))
    return f.let(f"sub i64 {f.get(control('event_cycles'))}, {before}")


def _miss_cycles(f: Function, side: str, waits: str) -> str:
    """As `Cache.miss_cycles`."""
    each = f.let(f"add i64 {waits}, 1")
    return f.let(f"add i64 {f.let(f'mul i64 {_line_words(f, side)}, {each}')}, 1")


def _line_words(f: Function, side: str) -> str:
    bits = f.get(field(f"{side}_line_bits"))
    return f.let(f"lshr i64 {f.let(f'shl i64 1, {bits}')}, 2")


def _insert(f: Function, side: str, line: str) -> None:
    entries = _set_of(f, side, line)
    way = f.wide(f.load("i32", entries))
    _replace(f, side, entries, way, f.let(f"trunc i64 {f.let(f'add i64 {line}, 1')} to i32"))
    _mark_cached(f, side, line, at.CACHED)
    last_way = f.let(f"sub i64 {f.get(field(f'{side}_ways'))}, 1")
    following = f.let(f"and i64 {f.let(f'add i64 {way}, 1')}, {last_way}")
    f.store("i32", f.let(f"trunc i64 {following} to i32"), entries)


def _replace(f: Function, side: str, entries: str, way: Term, entry: Term) -> None:
    cell = f.at(at.ENTRY_SIZE, f.let(f"getelementptr i32, ptr {entries}, i64 {way}"))
    evicted = f.wide(f.load("i32", cell))
    with f.when(f.let(f"icmp ne i64 {evicted}, 0"), None):
        _mark_cached(f, side, f.let(f"sub i64 {evicted}, 1"), 0)
    f.store("i32", entry, cell)


def _mark_cached(f: Function, side: str, line: str, bit: int) -> None:
    cell = line_cell(f, side, line)
    learned = f.let(f"and i8 {f.load('i8', cell)}, {at.USUAL}") if side == "data" else 0
    f.store("i8", f.let(f"or i8 {learned}, {bit}"), cell)


def _set_of(f: Function, side: str, line: str) -> str:
    index = f.let(f"and i64 {line}, {f.get(field(f'{side}_set_mask'))}")
    entries = f.let(f"add i64 {f.get(field(f'{side}_ways'))}, 1")
    return f.element(at.SETS[side], f.let(f"mul i64 {index}, {entries}"), at.ENTRY_SIZE)


def _is_cached(f: Function, place: str, waits: str) -> str:
    is_off_chip = f.wide(f.let(f"icmp eq i64 {place}, {Place.OFF_CHIP}"), "i1")
    in_main = _if_main(f, place, f.let(f"or i64 {waits}, {f.get(field('caches_main'))}"))
    is_served = f.let(f"icmp ne i64 {f.let(f'or i64 {is_off_chip}, {in_main}')}, 0")
    has_cache = f.let(f"icmp ne i64 {f.get(field('data_ways'))}, 0")
    return f.let(f"and i1 {is_served}, {has_cache}")


def _count(f: Function, row: str, *amounts: tuple[Wait, Term]) -> None:
    """For the instruction at `%pc`, and if calls are tracked, for the current context too."""
    for wait, amount in amounts:
        f.add_to(counter(wait), amount, row)
    with f.when(call_code.is_tracking(f)):
        size = call_layout.ROW_HEADER + len(Wait) * at.COUNTER_SIZE
        copy = f.at(call_layout.ROW_HEADER, call_code.row_at(f, "%pc", call_layout.WAITS, size))
        for wait, amount in amounts:
            f.add_to(Field(at.COUNTER_SIZE * wait, "i64"), amount, copy)


def _add_to_flags(f: Function, unit: int, times: Term) -> None:
    """Add to one of the counts in the next record's flags."""
    f.add_to(field("served"), f.let(f"mul i64 {times}, {unit}"))


def _set_flag(f: Function, flag: int, is_set: Term) -> None:
    bit = f.let(f"mul i64 {is_set}, {flag}")
    f.set(field("served"), f.let(f"or i64 {f.get(field('served'))}, {bit}"))


def _rounded_up(f: Function, count: Term, bits: Term) -> str:
    """`count` divided by 2^bits and rounded up. `count` is not zero."""
    return f.let(f"add i64 {f.let(f'lshr i64 {_less_one(f, count)}, {bits}')}, 1")


def _less_one(f: Function, value: Term) -> str:
    return f.let(f"sub i64 {value}, 1")


def _units(f: Function, address: Term, size: Term, bits: Term) -> tuple[str, str]:
    """The range of the words or lines that some bytes fall in."""
    stop = _rounded_up(f, f.let(f"add i64 {address}, {size}"), bits)
    return f.let(f"lshr i64 {address}, {bits}"), stop


def _span_at(f: Function, side: str, address: Term) -> str:
    """An address map has few spans, so they are tried in turn."""
    cursor, again = f.variable("ptr", f.at(at.MAPS[side])), f.label()
    wrapped = f.let(f"and i64 {address}, {WORD}")
    f.jump(again)
    f.start(again)
    span = f.load("ptr", cursor)
    with f.when(f.let(f"icmp uge i64 {wrapped}, {f.get(at.SPAN_STOP, span)}"), None):
        f.store("ptr", f.at(at.SPAN.size, span), cursor)
        f.jump(again)
    return span


def _fetch_waits(f: Function, address: Term) -> str:
    return f.get(at.SPAN_WAIT_STATES, _span_at(f, "fetch", address))


def _if_main(f: Function, place: str, value: Term) -> str:
    return f.let(f"select i1 {f.let(f'icmp eq i64 {place}, {Place.MAIN}')}, i64 {value}, i64 0")


def _extreme(f: Function, kind: str, first: Term, second: Term) -> str:
    return f.let(f"call i64 @llvm.{kind}(i64 {first}, i64 {second})")


def _increase(f: Function, variable: str, amount: Term) -> None:
    f.store("i64", f.let(f"add i64 {f.load('i64', variable)}, {amount}"), variable)
