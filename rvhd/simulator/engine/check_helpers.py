"""The routines that the checking interpreter's handlers share: frames, objects and doubts.

Each takes base, the instruction's slot and some words. Those that give an i1 say whether to stop.
"""

from rvhd.isa.registers import A0, A1, SP
from rvhd.native import Field, Function, Term
from rvhd.simulator import check_layout as at
from rvhd.simulator import layout
from rvhd.simulator.check_layout import Doubt, Entry, Frame, Kind, Object, Origin, Row
from rvhd.simulator.engine import runtime
from rvhd.simulator.layout import Slot, control

BLOCK = Field(control("check_block").offset, "ptr")
_REGISTERS = "<32 x i32>"
#: 2^32 over the golden ratio, for hashing.
_GOLDEN_RATIO = 0x9E3779B1
#: A step of sp that is longer than this opens no frame.
_LARGEST_FRAME = 64 << 20


def call(f: Function, result: str, name: str, slot: str, *words: Term) -> str:
    arguments = "".join(f", i32 {word if isinstance(word, str) else int(word)}" for word in words)
    operation = f"call preserve_mostcc {result} @check.{name}(ptr %base, ptr {slot}{arguments})"
    if result != "void":
        return f.let(operation)
    f.do(operation)
    return ""


def row_of(f: Function, block: str, slot: str) -> str:
    return f.at(_slot_offset(f, slot), f.at(at.ROWS, block))


def top_frame(f: Function, block: str) -> str:
    return f.at(f.wide(f.get(at.TOP, block)), block)


def object_of(f: Function, block: str, tag: Term) -> str:
    """The entry that the tag would have. It is the tag's own only if its `TAG` says so."""
    index = f.wide(f.let(f"and i32 {tag}, {(1 << Object.INDEX_BITS) - 1}"))
    return f.at(f.let(f"mul i64 {index}, {Object.SIZE}"), f.at(at.OBJECTS, block))


def tag_if_inside(f: Function, block: str, tag: Term, address: Term) -> str:
    """The tag, or none if the address has left a LIKELY_ARRAY."""
    entry = object_of(f, block, tag)
    is_likely = f.let(f"icmp eq i32 {f.get(Object.KIND, entry)}, {Kind.LIKELY_ARRAY}")
    is_kept = f.let(f"select i1 {is_likely}, i1 {_is_inside(f, entry, address)}, i1 true")
    return f.let(f"select i1 {is_kept}, i32 {tag}, i32 0")


def fill(f: Function, block: str, address: Term, size: Term, unset: int) -> None:
    """Make memory set with 0, or unset with -1. Either way, it points to nothing."""
    f.do(f"call void @check.fill(ptr {block}, i32 {address}, i32 {size}, i32 {unset})")


def helpers() -> str:
    """Exports `check_layout.HELPERS`."""
    parts = (
        *(_doubt, _overrun, _read_vector, _read_origin, _loaded_origin, _fill, _move_sp),
        *(_enter, _call, _push, _may_return, _pop, _allocated, _new_object),
    )
    return "".join(part().text() for part in parts)


def _helper(result: str, name: str, *words: str) -> tuple[Function, str]:
    parameters = "".join(f", i32 %{word}" for word in words)
    f = Function(
        f"internal preserve_mostcc {result} @check.{name}(ptr %base, ptr %slot{parameters})"
    )
    return f, f.get(BLOCK)


def _slot_offset(f: Function, slot: str) -> str:
    first = f.let(f"ptrtoint ptr {f.at(layout.SLOTS)} to i64")
    return f.let(f"sub i64 {f.let(f'ptrtoint ptr {slot} to i64')}, {first}")


def _origin_here(f: Function, rest: Term) -> str:
    offset = f.let(f"trunc i64 {_slot_offset(f, '%slot')} to i32")
    return f.let(
        f"or i32 {f.let(f'mul i32 {offset}, {(1 << Origin.SLOT_SHIFT) // Slot.SIZE}')}, {rest}"
    )


def _register(table: int, number: int) -> Field:
    return Field(table + 4 * number, "i32")


def _is_inside(f: Function, entry: str, address: Term) -> str:
    start = f.get(Object.START, entry)
    size = f.let(f"sub i32 {f.get(Object.END, entry)}, {start}")
    return f.let(f"icmp ult i32 {f.let(f'sub i32 {address}, {start}')}, {size}")


def _is(f: Function, first: Term, second: Term) -> str:
    return f.let(f"icmp eq i32 {first}, {second}")


def _is_not(f: Function, first: Term, second: Term) -> str:
    return f.let(f"icmp ne i32 {first}, {second}")


def _end_in_doubt(f: Function, doubt: Term, value: Term = 0, size: Term = 0, tag: Term = 0) -> None:
    f.end(f"ret i1 {call(f, 'i1', 'doubt', '%slot', doubt, value, size, tag)}")


def _doubt() -> Function:
    f, block = _helper("i1", "doubt", "doubt", "value", "size", "tag")
    is_muted = f.has_bits("i32", f.get(Row.MUTED, row_of(f, block, "%slot")), "%doubt")
    is_allocating = _is_not(f, f.get(at.ALLOCATOR_FRAME, block), 0)
    with f.when(f.let(f"or i1 {is_muted}, {is_allocating}"), None):
        f.end("ret i1 false")
    f.set(at.DOUBT, "%doubt", block)
    f.set(at.DOUBTED_VALUE, "%value", block)
    f.set(at.DOUBTED_SIZE, "%size", block)
    f.set(at.DOUBTED_TAG, "%tag", block)
    f.end("ret i1 true")
    return f


def _overrun() -> Function:
    f, block = _helper("i1", "overrun", "address", "size", "tag", "is_store")
    entry = object_of(f, block, "%tag")
    is_store = _is_not(f, "%is_store", 0)
    with f.when(f.let(f"and i1 {is_store}, {_is(f, f.get(Object.KIND, entry), Kind.FRAME)}"), None):
        lowest = f.let(f"call i32 @llvm.umin(i32 %address, i32 {f.get(at.LOWEST_STORE, block)})")
        f.set(at.LOWEST_STORE, lowest, block)
    is_whole = f.let(f"or i1 {is_store}, {runtime.crosses(f, '%address', f.wide('%size'))}")
    is_partly = f.let(f"select i1 {is_whole}, i1 false, i1 {_is_inside(f, entry, '%address')}")
    is_judged = _is(f, f.get(Row.JUDGED_TAG, row_of(f, block, "%slot")), "%tag")
    with f.when(f.let(f"select i1 {is_partly}, i1 false, i1 {is_judged}"), None):
        f.end("ret i1 false")
    choice = f"i32 {Doubt.PARTLY_OUT_OF_BOUNDS.value}, i32 {Doubt.OUT_OF_BOUNDS.value}"
    _end_in_doubt(f, f.let(f"select i1 {is_partly}, {choice}"), "%address", "%size", "%tag")
    return f


def _read_vector() -> Function:
    """Only the heap and the stack start unset, so other vectors are not searched."""
    f, block = _helper("i1", "read_vector", "address", "size", "tag")
    entry = object_of(f, block, "%tag")
    starts_unset = f.let(f"icmp uge i32 {f.get(Object.KIND, entry)}, {Kind.HEAP}")
    with f.when(f.let(f"and i1 {starts_unset}, {_is_inside(f, entry, '%address')}"), None):
        first = f.wide("%address")
        end = f.let(f"add i64 {first}, {f.wide('%size')}")
        with f.loop(first, f.let(f"call i64 @llvm.umin(i64 {end}, i64 {1 << 32})")) as address:
            unset = f.load("i8", f.at(address, f.at(at.UNSET, block)))
            with f.when(f.let(f"icmp eq i8 {unset}, -1")):
                _end_in_doubt(
                    f, Doubt.UNSET_VECTOR, f.let(f"trunc i64 {address} to i32"), 1, "%tag"
                )
    f.end("ret i1 false")
    return f


def _read_origin() -> Function:
    f, _ = _helper("i32", "read_origin", "origin", "register")
    with f.when(f.has_bits("i32", "%origin", Origin.WAS_READ), None):
        f.end("ret i32 %origin")
    cause = f.let(f"or i32 {f.let(f'and i32 %origin, {Origin.CAUSE}')}, {Origin.WAS_READ}")
    register = f.let(f"shl i32 %register, {Origin.REGISTER_SHIFT}")
    f.end(f"ret i32 {_origin_here(f, f.let(f'or i32 {cause}, {register}'))}")
    return f


def _loaded_origin() -> Function:
    """For memory that was never set, the latest load is the one to blame."""
    f, _ = _helper("i32", "loaded_origin", "origin")
    state = f.let(f"and i32 %origin, {Origin.WAS_READ | Origin.MEMORY}")
    with f.when(_is(f, state, Origin.WAS_READ), None):
        f.end("ret i32 %origin")
    f.end(f"ret i32 {_origin_here(f, Origin.MEMORY | Origin.WAS_READ)}")
    return f


def _fill() -> Function:
    f = Function("internal void @check.fill(ptr %block, i32 %address, i32 %size, i32 %unset)")
    address, size = f.wide("%address"), f.wide("%size")
    whole = f.let(f"and i64 {size}, -4")
    unset, tags = (f.at(address, f.at(table, "%block")) for table in (at.UNSET, at.TAGS))
    with f.loop(0, whole, 4) as offset:
        f.store("i32", "%unset", f.at(offset, unset))
        f.store("i32", 0, f.at(offset, tags))
    with f.loop(whole, size) as offset:
        f.store("i8", f.let("trunc i32 %unset to i8"), f.at(offset, unset))
    f.end("ret void")
    return f


def _move_sp() -> Function:
    """A frame reaches down to sp, and what it gains is unset."""
    f, block = _helper("void", "move_sp")
    tag, sp = f.get(Frame.TAG, top_frame(f, block)), f.get(_register(layout.REGISTERS, SP))
    entry = object_of(f, block, tag)
    with f.when(_is_not(f, f.get(_register(at.REGISTER_TAGS, SP), block), tag)):
        f.set(Object.START, 0, entry)  # sp has come from elsewhere
        f.end("ret void")
    written = f.get(at.LOWEST_STORE, block)
    end = f.let(f"call i32 @llvm.umin(i32 {f.get(Object.START, entry)}, i32 {written})")
    gained = f.let(f"call i32 @llvm.usub.sat(i32 {end}, i32 {sp})")
    f.set(Object.START, sp, entry)
    f.set(at.LOWEST_STORE, -1, block)
    with f.when(f.let(f"icmp ult i32 {f.let(f'sub i32 {gained}, 1')}, {_LARGEST_FRAME}"), None):
        fill(f, block, sp, gained, -1)
    f.end("ret void")
    return f


def _enter() -> Function:
    f, block = _helper("i1", "enter", "pc")
    row = row_of(f, block, "%slot")
    kind = f.get(Row.ENTRY, row)
    with f.when(_is(f, kind, Entry.FUNCTION), None):
        with f.when(_is_not(f, f.get(at.LAST_TARGET, block), "%pc")):
            _end_in_doubt(f, Doubt.FALLS_IN)
        f.end("ret i1 false")
    with f.when(_is(f, f.get(at.ALLOCATOR_FRAME, block), 0), None):
        first, second = (f.get(_register(layout.REGISTERS, n)) for n in (A0, A1))
        tag = f.get(_register(at.REGISTER_TAGS, A0), block)
        frees = f.let(f"or i1 {_is(f, kind, Entry.FREE)}, {_is(f, kind, Entry.REALLOC)}")
        is_freed = _is(f, f.get(Object.KIND, object_of(f, block, tag)), Kind.FREED)
        with f.when(f.let(f"and i1 {frees}, {is_freed}")):
            with f.when(_is_not(f, f.get(Row.JUDGED_TAG, row), tag), None):
                _end_in_doubt(f, Doubt.FREES_AGAIN, first, 0, tag)
            f.set(Row.JUDGED_TAG, 0, row)  # the next call may come from another line
        size = f.let(f"select i1 {_is(f, kind, Entry.REALLOC)}, i32 {second}, i32 {first}")
        count = f.let(f"select i1 {_is(f, kind, Entry.CALLOC)}, i32 {second}, i32 1")
        f.set(at.ALLOCATOR_FRAME, f.get(at.TOP, block), block)
        f.set(at.ALLOCATOR_ENTRY, kind, block)
        f.set(at.ALLOCATOR_SIZE, f.let(f"mul i32 {size}, {count}"), block)
        f.set(at.ALLOCATOR_BLOCK, tag, block)
    f.end("ret i1 false")
    return f


def _call() -> Function:
    f, block = _helper("void", "call", "return_address", "callee")
    f.do("call void @check_push(ptr %base, i32 %return_address, i32 %callee)")
    frame = top_frame(f, block)
    f.set(Frame.CLOBBERS, f.get(Row.REGISTERS, row_of(f, block, "%slot")), frame)
    f.set(Frame.ORIGIN, _origin_here(f, Origin.CLOBBERED), frame)
    f.end("ret void")
    return f


def _forget_frames(f: Function, block: str) -> None:
    f.set(at.TOP, at.FRAMES, block)
    f.set(at.ALLOCATOR_FRAME, 0, block)


def _push() -> Function:
    f = Function("void @check_push(ptr %base, i32 %return_address, i32 %callee)")
    block = f.get(BLOCK)
    with f.when(f.let(f"icmp uge i32 {f.get(at.TOP, block)}, {at.LAST_FRAME}")):
        _forget_frames(f, block)
    f.add_to(at.TOP, Frame.SIZE, block)
    frame = top_frame(f, block)
    for table in (at.REGISTER_UNSET, at.REGISTER_TAGS):
        f.set(Field(table, _REGISTERS), f.get(Field(table, _REGISTERS), block), frame)
    f.set(Field(Frame.VALUES, _REGISTERS), f.get(Field(layout.REGISTERS, _REGISTERS)), frame)
    offset = f.let(f"sub i32 {f.get(at.TOP, block)}, {at.FRAMES}")
    tag = _tag_for(f, f.let(f"udiv i32 {offset}, {Frame.SIZE}"), 0)
    f.set(Frame.RETURN_ADDRESS, "%return_address", frame)
    f.set(Frame.CALLEE, "%callee", frame)
    f.set(Frame.TAG, tag, frame)
    f.set(Frame.CLOBBERS, 0, frame)
    f.set(Frame.EXCUSED, 0, frame)
    sp = f.get(_register(layout.REGISTERS, SP))
    _describe_object(f, object_of(f, block, tag), tag, sp, sp, Kind.FRAME)
    f.set(_register(at.REGISTER_UNSET, SP), 0, block)
    f.set(_register(at.REGISTER_TAGS, SP), tag, block)
    f.set(at.LAST_TARGET, "%callee", block)
    f.set(at.LOWEST_STORE, -1, block)
    f.end("ret void")
    return f


def _tag_for(f: Function, index: Term, generation: Term) -> str:
    """The top bits are a hash that is not linear, plus how often the index has been used."""
    mixed = f.let(f"mul i32 {index}, {_GOLDEN_RATIO}")
    squared = f.let(f"mul i32 {mixed}, {f.let(f'lshr i32 {mixed}, 13')}")
    check = f.let(f"add i32 {f.let(f'lshr i32 {squared}, {Object.INDEX_BITS}')}, {generation}")
    return f.let(f"or i32 {f.let(f'shl i32 {check}, {Object.INDEX_BITS}')}, {index}")


def _describe_object(
    f: Function, entry: str, tag: Term, start: Term, end: Term, kind: Term
) -> None:
    f.set(Object.TAG, tag, entry)
    f.set(Object.START, start, entry)
    f.set(Object.END, end, entry)
    f.set(Object.KIND, kind, entry)


def _changed(f: Function, block: str, frame: str) -> str:
    """A mask of the preserved registers that have another value now, or have got their first."""

    def differing(now: str, table: int) -> str:
        selected = f.let(f"icmp ne {_REGISTERS} {now}, {f.get(Field(table, _REGISTERS), frame)}")
        return f.let(f"bitcast <32 x i1> {selected} to i32")

    values = differing(f.get(Field(layout.REGISTERS, _REGISTERS)), Frame.VALUES)
    unset = differing(f.get(Field(at.REGISTER_UNSET, _REGISTERS), block), at.REGISTER_UNSET)
    return f.let(f"and i32 {f.let(f'or i32 {values}, {unset}')}, {at.PRESERVED}")


def _may_return() -> Function:
    f, block = _helper("i1", "may_return", "target", "through_ra")
    frame, row = top_frame(f, block), row_of(f, block, "%slot")
    expected = f.get(Frame.RETURN_ADDRESS, frame)
    with f.when(_is_not(f, f.get(Row.SWITCHES, row), 0)):
        _forget_frames(f, block)
        f.end("ret i1 false")
    with f.when(_is_not(f, expected, "%target"), None):
        is_known = _is_not(f, expected, at.UNKNOWN_RETURN)
        with f.when(f.let(f"and i1 {is_known}, {_is_not(f, '%through_ra', 0)}")):
            _end_in_doubt(f, Doubt.WRONG_RETURN, "%target")
        f.end("ret i1 false")
    changed = _changed(f, block, frame)
    with f.when(_is_not(f, changed, 0)):
        judged = f.let(f"or i32 {f.get(Frame.EXCUSED, frame)}, {f.get(Row.REGISTERS, row)}")
        fresh = f.let(f"and i32 {changed}, {f.let(f'xor i32 {judged}, -1')}")
        caller = f.at(-Frame.SIZE, frame)
        f.set(Frame.EXCUSED, f.let(f"or i32 {f.get(Frame.EXCUSED, caller)}, {changed}"), caller)
        with f.when(_is_not(f, fresh, 0), None):
            _end_in_doubt(f, Doubt.NOT_RESTORED, fresh)
    f.end("ret i1 false")
    return f


def _pop() -> Function:
    """Preserved registers get their old tags back, and clobbered ones become unset."""
    f, block = _helper("void", "pop")
    frame = top_frame(f, block)
    restored = f.let(f"xor i32 {_changed(f, block, frame)}, {at.PRESERVED}")
    with f.when(f.lacks_bits("i32", restored, 1 << SP)):
        restored_sp = _register(at.REGISTER_TAGS, SP)
        f.set(restored_sp, f.get(restored_sp, frame), block)
        caller = object_of(f, block, f.get(Frame.TAG, f.at(-Frame.SIZE, frame)))
        f.set(Object.START, 0, caller)  # after that mistake, its frame is in doubt too
        f.set(Object.END, -1, caller)

    def blend(table: int, mask: Term, values: str) -> None:
        selected, field = f.let(f"bitcast i32 {mask} to <32 x i1>"), Field(table, _REGISTERS)
        choice = f"{_REGISTERS} {values}, {_REGISTERS} {f.get(field, block)}"
        f.set(field, f.let(f"select <32 x i1> {selected}, {choice}"), block)

    blend(at.REGISTER_TAGS, restored, f.get(Field(at.REGISTER_TAGS, _REGISTERS), frame))
    clobbers = f.get(Frame.CLOBBERS, frame)
    with f.when(_is_not(f, clobbers, 0), None):
        blend(at.REGISTER_UNSET, clobbers, f.splat(-1, "i32", 32))
        blend(at.REGISTER_TAGS, clobbers, f.splat(f.get(Frame.ORIGIN, frame), "i32", 32))
    entry = object_of(f, block, f.get(Frame.TAG, frame))
    f.set(Object.START, f.get(Object.END, entry), entry)
    with f.when(_is(f, f.get(at.ALLOCATOR_FRAME, block), f.get(at.TOP, block))):
        call(f, "void", "allocated", "%slot", f.get(Frame.RETURN_ADDRESS, frame))
    f.add_to(at.TOP, -Frame.SIZE, block)
    f.set(at.LAST_TARGET, 0, block)
    f.end("ret void")
    return f


def _allocated() -> Function:
    """C's allocator has returned."""
    f, block = _helper("void", "allocated", "return_address")
    kind, size = f.get(at.ALLOCATOR_ENTRY, block), f.get(at.ALLOCATOR_SIZE, block)
    start, result_tag = f.get(_register(layout.REGISTERS, A0)), _register(at.REGISTER_TAGS, A0)
    f.set(at.ALLOCATOR_FRAME, 0, block)
    f.set(result_tag, 0, block)
    has_block = _is_not(f, start, 0)
    is_moved = f.let(f"and i1 {_is(f, kind, Entry.REALLOC)}, {has_block}")
    with f.when(f.let(f"or i1 {is_moved}, {_is(f, kind, Entry.FREE)}"), None):
        tag = f.get(at.ALLOCATOR_BLOCK, block)
        old = object_of(f, block, tag)
        is_heap = _is(f, f.get(Object.KIND, old), Kind.HEAP)
        with f.when(f.let(f"and i1 {is_heap}, {_is(f, f.get(Object.TAG, old), tag)}"), None):
            f.set(Object.KIND, Kind.FREED, old)
            f.set(Object.END, f.get(Object.START, old), old)
    gives = f.let(f"and i1 {_is_not(f, kind, Entry.FREE)}, {_is_not(f, kind, Entry.ALLOCATOR)}")
    with f.when(f.let(f"and i1 {gives}, {has_block}"), None):
        site = f.let("sub i32 %return_address, 1")
        arguments = f"ptr %base, i32 {start}, i32 {size}, i32 {Kind.HEAP}, i32 {site}"
        f.set(result_tag, f.let(f"call i32 @check_new_object({arguments})"), block)
        with f.when(_is(f, kind, Entry.MALLOC), None):
            fill(f, block, start, size, -1)
    f.end("ret void")
    return f


def _new_object() -> Function:
    """Gives its tag. When the indexes run out, the oldest object is no longer checked."""
    f = Function("i32 @check_new_object(ptr %base, i32 %start, i32 %size, i32 %kind, i32 %site)")
    block, room = f.get(BLOCK), (1 << Object.INDEX_BITS) - Object.FIRST_BLOCK
    count = f.get(at.OBJECT_COUNT, block)
    f.add_to(at.OBJECT_COUNT, 1, block)
    index = f.let(f"add i32 {f.let(f'urem i32 {count}, {room}')}, {Object.FIRST_BLOCK}")
    tag = _tag_for(f, index, f.let(f"udiv i32 {count}, {room}"))
    entry = object_of(f, block, tag)
    _describe_object(f, entry, tag, "%start", f.let("add i32 %start, %size"), "%kind")
    f.set(Object.SITE, "%site", entry)
    f.end(f"ret i32 {tag}")
    return f
