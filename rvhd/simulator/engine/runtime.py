"""Generated helpers for both engines: finding a slot, and checking memory accesses.

An ordinary access costs one look-up in the permission table. Whatever is unusual (misaligned,
outside main memory, near code, watched or not yet touched) fails it and goes through `slow_access`.
"""

from rvhd.isa import Instruction
from rvhd.isa.encoding import Operand
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, Exit, Slot, control
from rvhd.system.tally import WORD_BURSTS, WORD_ROW, Place

#: The helpers live in the interpreter's library; other modules call them through these cells.
CHECK_RANGE = control("check_range")
SLOW_ACCESS = control("slow_access")
_ON_STORE = layout.WATCH_CODE | layout.WATCH_HOST | layout.WATCH_STORE


def fast_bit(is_store: bool) -> int:
    return layout.FAST_STORE if is_store else layout.FAST_LOAD


def permissions(f: Function, address: Term, alignment: int, type: str = "i8") -> str:
    """The permission byte for an address, or zero if it is misaligned. An i16 adds the next."""
    if isinstance(address, int) and address % alignment == 0:
        return f.load(type, f.element(layout.PERMISSIONS, (address & WORD) >> PAGE_BITS, 1))
    turn = alignment.bit_length() - 1
    if turn:  # rotating puts the low bits above the page number
        address = f.let(f"call i32 @llvm.fshr.i32(i32 {address}, i32 {address}, i32 {turn})")
    index = f.wide(f.let(f"lshr i32 {address}, {PAGE_BITS - turn}"))
    return f.load(type, f.element(layout.PERMISSIONS, index, 1))


def is_unusual_store(f: Function, address: Term, size: int) -> str:
    """Finer than FAST_STORE, which a page loses as soon as any of it is code or is watched."""
    word = f.let(f"udiv i64 {f.wide(address)}, {layout.WATCH_SIZE}")
    is_watched = f.has_bits("i8", f.load("i8", f.element(layout.WATCHES, word, 1)), _ON_STORE)
    is_slow = f.lacks_bits("i8", permissions(f, address, size), layout.FAST_LOAD)
    return f.let(f"or i1 {is_slow}, {is_watched}")


def find_slot(f: Function, pc: Term, alignment: int) -> tuple[str, str]:
    """The slot for an address, and its page's offset, which is zero if the page has no slots."""
    address = f.wide(pc)
    number: Term
    within: Term
    if isinstance(address, int):
        number, within = address >> PAGE_BITS, address & PAGE_SIZE - alignment
    else:
        number = f.let(f"lshr i64 {address}, {PAGE_BITS}")
        within = f.let(f"and i64 {address}, {PAGE_SIZE - alignment}")
    page = f.load("i32", f.element(layout.CODE_PAGES, number, 4))
    slot = f.element(layout.SLOTS, within, layout.slot_scale(alignment))
    return f.at(f.wide(page), slot), page


def load_word(f: Function, pc: Term, size: int) -> str:
    """The instruction word of this size in guest memory, as an i32."""
    word = f.load("i32", f.at(f.wide(pc)))
    return word if size == BASE_SIZE else f.let(f"and i32 {word}, {(1 << 8 * size) - 1}")


def extract(f: Function, instruction: Instruction, name: str, pc: Term) -> str:
    """An operand's number, taken from the instruction word in guest memory."""
    operand, word, value = instruction.operand(name), load_word(f, pc, BASE_SIZE), "0"
    for word_bit, value_bit, length in operand.pieces:
        piece = f.let(f"and i32 {f.let(f'lshr i32 {word}, {word_bit}')}, {(1 << length) - 1}")
        value = f.let(f"or i32 {value}, {f.let(f'shl i32 {piece}, {value_bit}')}")
    if operand.is_signed:
        spare = 32 - operand.width
        value = f.let(f"ashr i32 {f.let(f'shl i32 {value}, {spare}')}, {spare}")
    return value


def insert(f: Function, word: Term, operand: Operand, value: Term) -> Term:
    """`word`, with an operand's number in its place."""
    for word_bit, value_bit, length in operand.pieces:
        piece = f.let(f"and i32 {f.let(f'lshr i32 {value}, {value_bit}')}, {(1 << length) - 1}")
        word = f.let(f"or i32 {word}, {f.let(f'shl i32 {piece}, {word_bit}')}")
    return word


def check_range(f: Function, address: Term, size: Term, is_store: Term) -> str:
    """Zero if the guest may access these bytes now, else why not. Address and size are i64.

    Bytes that lie partly off chip all go through the off-chip port, so that is their place.
    """
    arguments = f"ptr %base, i64 {address}, i64 {size}, i1 {is_store}"
    return f.let(f"call i32 {_helper(f, CHECK_RANGE)}({arguments})")


def slow_access(f: Function, pc: Term, address: Term, size: int, is_store: bool) -> str:
    """As `check_range`, and counts the events of an access that may go ahead."""
    arguments = f"ptr %base, i32 {pc}, i32 {address}, i64 {size}, i1 {int(is_store)}"
    return f.let(f"call preserve_mostcc i32 {_helper(f, SLOW_ACCESS)}({arguments})")


def crosses(f: Function, address: Term, size: Term) -> str:
    """Whether an access spans two words. Its size is i64."""
    reach = f.let(f"add i64 {f.let(f'and i64 {f.wide(address)}, 3')}, {size}")
    return f.let(f"icmp ugt i64 {reach}, 4")


def event_cycles(f: Function, slot: str) -> str:
    return f.let(f"sext i16 {f.get(Slot.EVENT_CYCLES, slot)} to i64")


def helpers(alignment: int, has_waits: bool) -> str:
    return _check_range() + _slow_access(alignment, has_waits)


def _helper(f: Function, cell: Field) -> str:
    return f.load("ptr", f.at(cell.offset))


def _check_range() -> str:
    f = Function("i32 @check_range(ptr %base, i64 %address, i64 %size, i1 %is_store)")

    def refuse(reason: Term) -> None:
        f.set(control("address"), "%address")
        f.set(control("size"), "%size")
        f.end(f"ret i32 {reason}")

    def indexes(size: int) -> tuple[str, str]:
        """The range of pages, or of words, that the bytes fall in."""
        bits = size.bit_length() - 1
        end = f.let(f"add i64 {f.let('add i64 %address, %size')}, {size - 1}")
        return f.let(f"lshr i64 %address, {bits}"), f.let(f"lshr i64 {end}, {bits}")

    seen = f.variable("i8", 0)
    with f.loop(*indexes(PAGE_SIZE)) as page:
        bits = f.load("i8", f.element(layout.PERMISSIONS, page, 1))
        with f.when(f.lacks_bits("i8", bits, layout.PRESENT)):
            refuse(f.let(f"select i1 %is_store, i32 {Exit.ABSENT_STORE}, i32 {Exit.ABSENT_LOAD}"))
        f.store("i8", f.let(f"or i8 {f.load('i8', seen)}, {bits}"), seen)
    place = f.let(f"lshr i8 {f.load('i8', seen)}, {layout.PLACE_SHIFT}")
    f.set(control("places"), f.wide(place, "i8"))
    with f.when(f.lacks_bits("i8", f.load("i8", seen), layout.GUARDED), None):
        f.end("ret i32 0")
    with f.when(f.has_bits("i64", f.get(control("ignore_watches")), 1)):
        f.end("ret i32 0")
    wanted = f.let(f"select i1 %is_store, i8 {_ON_STORE}, i8 {layout.WATCH_LOAD}")
    with f.loop(*indexes(layout.WATCH_SIZE)) as word:
        watches = f.load("i8", f.element(layout.WATCHES, word, 1))
        with f.when(f.has_bits("i8", watches, wanted)):
            refuse(f.let(f"select i1 %is_store, i32 {Exit.WATCHED_STORE}, i32 {Exit.WATCHED_LOAD}"))
    f.end("ret i32 0")
    return f.text()


def _slow_access(alignment: int, has_waits: bool) -> str:
    parameters = "ptr %base, i32 %pc, i32 %address, i64 %size, i1 %is_store"
    f = Function(f"preserve_mostcc i32 @slow_access({parameters})")
    address = f.wide("%address")
    with (
        f.when(f.has_bits("i64", f.get(control("alignment_traps")), 1)),
        f.when(f.has_bits("i64", address, f.let("sub i64 %size, 1"))),
    ):
        f.set(control("address"), address)
        f.set(control("size"), "%size")
        choice = f"i32 {Exit.MISALIGNED_STORE}, i32 {Exit.MISALIGNED_LOAD}"
        f.end(f"ret i32 {f.let(f'select i1 %is_store, {choice}')}")
    reason = f.let(f"call i32 @check_range(ptr %base, i64 {address}, i64 %size, i1 %is_store)")
    with f.when(f.let(f"icmp ne i32 {reason}, 0")):
        f.end(f"ret i32 {reason}")
    slot, _ = find_slot(f, "%pc", alignment)
    is_crossing = crosses(f, "%address", "%size")
    with f.when(is_crossing, None):
        for counters in call_code.slot_and_row(f, slot, "%pc"):
            f.add_to(Slot.CROSSINGS, 1, counters)
        f.add_to(control("event_cycles"), event_cycles(f, slot))
    if not has_waits:  # or else `wait_code.serve` sees to it
        place = f.get(control("places"))
        with f.when(f.let(f"icmp ne i64 {place}, {Place.MAIN}"), None):
            count_elsewhere(f, slot, place, address, f.wide(is_crossing, "i1"))
    f.end("ret i32 0")
    return f.text()


def count_elsewhere(f: Function, slot: str, place: str, address: Term, more_words: Term) -> None:
    """For words outside main memory, in a helper that has `%pc` and `%is_store`."""
    words = f.let(f"add i64 {more_words}, 1")
    f.set(control("bursts"), 0)
    with f.when(f.let(f"icmp eq i64 {place}, {Place.OFF_CHIP}"), None):
        wait_off_chip(f, address, words, more_words)

    def count(row: str) -> None:
        f.add_to(Field(0, "i64"), words, f.at(f.let(f"shl i64 {place}, 3"), row))
        f.add_to(Field(8 * WORD_BURSTS, "i64"), f.get(control("bursts")), row)

    f.set(Slot.ELSEWHERE, 1, slot)
    count(f.at(layout.WORD_ROWS - layout.SLOTS, slot))
    with f.when(call_code.is_tracking(f)):
        row = call_code.row_at(f, "%pc", call_layout.MEMORY, call_layout.ROW_HEADER + 8 * WORD_ROW)
        count(f.at(call_layout.ROW_HEADER, row))


def wait_off_chip(f: Function, address: Term, words: str, more_words: Term) -> None:
    """A burst goes on in the same direction, at the same word or the next."""
    direction = f.let(f"shl i64 {f.wide('%is_store', 'i1')}, 30")
    first = f.let(f"or i64 {f.let(f'lshr i64 {address}, 2')}, {direction}")
    step = f.let(f"sub i64 {first}, {f.get(control('burst'))}")
    bursts = f.wide(f.let(f"icmp ugt i64 {step}, 1"), "i1")
    f.set(control("burst"), f.let(f"add i64 {first}, {more_words}"))
    f.set(control("bursts"), bursts)
    for count, price in ((bursts, "burst_cycles"), (words, "word_cycles")):
        f.add_to(control("event_cycles"), f.let(f"mul i64 {count}, {f.get(control(price))}"))
