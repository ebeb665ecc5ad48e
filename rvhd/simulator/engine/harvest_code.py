"""Generates the routines that list the sites which have counted, and find those that are alike."""

from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.native import HASH_FACTOR, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_layout
from rvhd.simulator.engine import harvest_layout as at
from rvhd.simulator.engine import runtime
from rvhd.simulator.layout import Slot

#: The bits of a row's key that hold its address.
_ADDRESS_BITS = call_layout.owner((1 << 32) - SHORT_SIZE, 0)


def harvest_functions(alignment: int) -> str:
    """Exports `gather_slots` and `gather_rows`."""
    return _note(alignment) + _gather_slots() + _gather_rows(alignment)


def _column(f: Function, column: int, index: Term) -> str:
    start = f.let(f"mul i64 {f.get(at.CAPACITY, '%job')}, {column}")
    words = f.let(f"add i64 {start}, {index}")
    return f.let(f"getelementptr i32, ptr {f.at(at.COLUMNS, '%job')}, i64 {words}")


def _fetch_shape(f: Function, pc: str) -> str:
    """Encode where an instruction lies in its word, and whether it and the next are compressed."""

    def is_long(address: str) -> str:
        low_bits = f.let(f"and i8 {f.load('i8', f.at(f.wide(address)))}, 3")
        return f.let(f"icmp eq i8 {low_bits}, 3")

    size = f.let(f"select i1 {is_long(pc)}, i32 {BASE_SIZE}, i32 {SHORT_SIZE}")
    next_is_long = f.let(f"zext i1 {is_long(f.let(f'add i32 {pc}, {size}'))} to i32")
    place = f.let(f"or i32 {f.let(f'and i32 {pc}, {SHORT_SIZE}')}, {next_is_long}")
    return f.let(f"or i32 {place}, {f.let(f'shl i32 {size}, 1')}")


def _note(alignment: int) -> str:
    """Makes an entry, unless all the counters are zero. It writes a record, and keeps it if new."""
    f = Function("internal void @note(ptr %base, ptr %job, ptr %slot, ptr %counters, i32 %context)")
    pc = f.get(Slot.PC, "%slot")
    width = f.get(at.WIDTH, "%job")
    size = f.let(f"add i64 {f.let(f'shl i64 {width}, 3')}, {at.RECORD_HEAD}")
    records = _column(f, at.RECORDS, 0)
    fresh = f.get(at.RECORD_COUNT, "%job")
    record = f.at(f.let(f"mul i64 {fresh}, {size}"), records)
    parts = [f.get(field, "%slot") for field in (Slot.OWN_HANDLER, Slot.STALLS, Slot.EVENT_STALLS)]
    if alignment == SHORT_SIZE:
        parts.append(f.let(f"trunc i32 {_fetch_shape(f, pc)} to i16"))
    description: Term = 0
    for number, part in enumerate(parts):
        placed = f.let(f"shl i64 {f.wide(part, 'i16')}, {16 * number}")
        description = f.let(f"or i64 {description}, {placed}")
    f.set(at.DESCRIPTION, description, record)
    f.set(at.EXAMPLE, f.wide(pc), record)

    digest = f.variable("i64", f.let(f"mul i64 {description}, {HASH_FACTOR}"))
    all_bits = f.variable("i64", 0)
    with f.loop(0, width) as index:
        offset = f.let(f"mul i64 {index}, {f.get(at.COUNTER_STRIDE, '%job')}")
        counter = f.load("i64", f.at(offset, "%counters"))
        cell = f.let(f"getelementptr i64, ptr {f.at(at.RECORD_HEAD, record)}, i64 {index}")
        f.store("i64", counter, cell)
        f.store("i64", f.let(f"or i64 {f.load('i64', all_bits)}, {counter}"), all_bits)
        mixed = f.let(f"xor i64 {f.load('i64', digest)}, {counter}")
        f.store("i64", f.let(f"mul i64 {mixed}, {HASH_FACTOR}"), digest)
    with f.when(f.let(f"icmp eq i64 {f.load('i64', all_bits)}, 0"), None):
        f.end("ret void")

    probe = f.variable("i64", f.let(f"call i64 @llvm.bswap(i64 {f.load('i64', digest)})"))
    again = f.label()
    f.jump(again)
    f.start(again)
    last = f.let(f"sub i64 {f.get(at.CAPACITY, '%job')}, 1")
    place = f.let(f"and i64 {f.load('i64', probe)}, {last}")
    f.store("i64", f.let(f"add i64 {place}, 1"), probe)
    cell = _column(f, at.INDEX, place)
    with f.when(f.let(f"icmp eq i32 {f.load('i32', cell)}, 0")):
        count = f.let(f"add i64 {fresh}, 1")
        f.set(at.RECORD_COUNT, count, "%job")
        f.store("i32", f.let(f"trunc i64 {count} to i32"), cell)
    found = f.let(f"sub i64 {f.wide(f.load('i32', cell))}, 1")
    kept = f.at(f.let(f"mul i64 {found}, {size}"), records)
    with f.loop(at.DESCRIPTION.offset, size, 8) as offset:
        old, new = (f.load("i64", f.at(offset, each)) for each in (kept, record))
        with f.when(f.let(f"icmp ne i64 {old}, {new}")):
            f.jump(again)

    entry = f.get(at.ENTRY_COUNT, "%job")
    row_number = f.let(f"add i64 {found}, {f.get(at.FIRST_NUMBER, '%job')}")
    f.store("i32", pc, _column(f, at.ADDRESSES, entry))
    f.store("i32", f.let(f"trunc i64 {row_number} to i32"), _column(f, at.NUMBERS, entry))
    with f.when(f.let("icmp ne i32 %context, 0"), None):
        f.store("i32", "%context", _column(f, at.CONTEXTS, entry))
    f.add_to(at.ENTRY_COUNT, 1, "%job")
    f.end("ret void")
    return f.text()


def _is_decoded(f: Function, slot: str) -> str:
    return f.let(f"icmp uge i16 {f.get(Slot.OWN_HANDLER, slot)}, {layout.FIRST_INSTRUCTION}")


def _length(f: Function) -> str:
    end, start = (f.let(f"ptrtoint ptr {f.get(x, '%job')} to i64") for x in (at.END, at.START))
    return f.let(f"sub i64 {end}, {start}")


def _gather_slots() -> str:
    f = Function("void @gather_slots(ptr %base, ptr %job)")
    first_counters = f.let(f"inttoptr i64 {f.get(at.COUNTERS, '%job')} to ptr")
    with f.loop(0, f.let(f"udiv i64 {_length(f)}, {Slot.SIZE}")) as index:
        slot = f.at(f.let(f"mul i64 {index}, {Slot.SIZE}"), f.get(at.START, "%job"))
        is_chosen = f.let(f"icmp ne i16 {f.load('i16', f.at(f.get(at.CHOICE, '%job'), slot))}, 0")
        with f.when(f.let(f"and i1 {is_chosen}, {_is_decoded(f, slot)}"), None):
            offset = f.let(f"mul i64 {index}, {f.get(at.SLOT_STRIDE, '%job')}")
            counters = f.at(offset, first_counters)
            f.do(f"call void @note(ptr %base, ptr %job, ptr {slot}, ptr {counters}, i32 0)")
    f.end("ret void")
    return f.text()


def _gather_rows(alignment: int) -> str:
    f = Function("void @gather_rows(ptr %base, ptr %job)")
    cursor = f.variable("i64", 0)
    again = f.label()
    f.jump(again)
    f.start(again)
    offset = f.load("i64", cursor)
    with f.when(f.let(f"icmp uge i64 {offset}, {_length(f)}")):
        f.end("ret void")
    row = f.at(offset, f.get(at.START, "%job"))
    f.store("i64", f.let(f"add i64 {offset}, {f.get(call_layout.ROW_SIZE, row)}"), cursor)
    key = f.get(call_layout.KEY, row)
    kind = f.let(f"and i64 {key}, {(1 << call_layout.CONTEXT_SHIFT) - 1 & ~_ADDRESS_BITS}")
    with f.when(f.let(f"icmp eq i64 {kind}, {f.get(at.CHOICE, '%job')}"), None):
        address = f.let(f"lshr i64 {f.let(f'and i64 {key}, {_ADDRESS_BITS}')}, 1")
        slot, _ = runtime.find_slot(f, f.let(f"trunc i64 {address} to i32"), alignment)
        with f.when(_is_decoded(f, slot), None):
            context = f.let(
                f"trunc i64 {f.let(f'lshr i64 {key}, {call_layout.CONTEXT_SHIFT}')} to i32"
            )
            counters = f.at(f.get(at.COUNTERS, "%job"), row)
            f.do(f"call void @note(ptr %base, ptr %job, ptr {slot}, ptr {counters}, i32 {context})")
    f.jump(again)
    return f.text()
