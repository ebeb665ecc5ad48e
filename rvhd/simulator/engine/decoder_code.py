"""Generates the native decoder, which fills slots from the patterns that Python has taught it.

It works out no charge itself. It evaluates the stalls' conditions, and their outcomes are the key
under which a pattern remembers the charge that Python gave the first time.
"""

from rvhd.flow import LINKS
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.native import USUALLY, Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine import decoder_layout as at
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.condition_code import ConditionCode, Facts
from rvhd.simulator.engine.decoder_layout import Pattern, name_number
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, PathRow, Slot
from rvhd.system import formulas
from rvhd.system.timing import Timing

#: What `_find_key` gives where Python must work out the charge.
_NO_KEY = 0
_OPERANDS = Field(Slot.REGISTERS, "i64")
_CHARGE = Field(Slot.CYCLES.offset, at.CHARGE_FOR_SLOT.type)


def decoder_functions(timing: Timing, alignment: int) -> str:
    """Exports `decode`, `resume`, `choose_handlers` and `fill_page`."""
    return "".join(
        [
            _find_pattern(),
            _operands(),
            _registers(),
            _find_key(timing),
            _find_charge(),
            _decode(alignment),
            _resume(),
            _choose_handlers(alignment),
            _fill_page(alignment),
        ]
    )


def _number(f: Function, field: Field, pointer: str) -> Term:
    return f.wide(f.get(field, pointer), field.type)


def _has_flag(f: Function, pattern: str, flag: int) -> str:
    return f.has_bits("i16", f.get(Pattern.FLAGS, pattern), flag)


def _named(f: Function, operands: str, field: Field, pattern: str) -> str:
    """The mask of the registers that some operands name."""
    return f.let(f"call i64 @registers(i64 {operands}, i64 {_number(f, field, pattern)})")


def _look_up(f: Function, pc: Term, refusal: Term) -> tuple[str, str, str]:
    """The word at an address, its pattern and its operands. Without a pattern, it returns."""
    word = f.load("i32", f.at(f.let(f"and i64 {pc}, {0xFFFFFFFF}")))
    pattern = f.let(f"call ptr @find_pattern(ptr %base, i32 {word})")
    with f.when(f.let(f"icmp eq ptr {pattern}, null")):
        f.end(f"ret i64 {refusal}")
    return word, pattern, f.let(f"call i64 @operands(ptr {pattern}, i32 {word})")


def _find_pattern() -> str:
    f = Function("internal ptr @find_pattern(ptr %base, i32 %word)")
    quadrant = f.let("and i32 %word, 3")
    funct3 = f.let(f"and i32 {f.let('lshr i32 %word, 11')}, 28")
    choices = f"i32 {f.let('and i32 %word, 127')}, i32 {f.let(f'or i32 {quadrant}, {funct3}')}"
    bucket = f.let(f"select i1 {f.let(f'icmp eq i32 {quadrant}, 3')}, {choices}")
    link = f.variable("ptr", f.element(at.BUCKETS, f.wide(bucket), 4))
    again = f.label()
    f.jump(again)
    f.start(again)
    offset = f.load("i32", f.load("ptr", link))
    with f.when(f.let(f"icmp eq i32 {offset}, 0")):
        f.end("ret ptr null")
    pattern = f.element(at.PATTERNS, f.wide(offset), 1)

    def compare(test: str, mask: Field, value: Field) -> str:
        bits = f.let(f"and i32 %word, {f.get(mask, pattern)}")
        return f.let(f"icmp {test} i32 {bits}, {f.get(value, pattern)}")

    matches = compare("eq", Pattern.MASK, Pattern.MATCH)
    for exclusion in Pattern.EXCLUSIONS:
        matches = f.let(f"and i1 {matches}, {compare('ne', *exclusion)}")
    with f.when(matches, None):
        f.end(f"ret ptr {pattern}")
    f.store("ptr", f.at(Pattern.NEXT.offset, pattern), link)
    f.jump(again)
    return f.text()


def _operands() -> str:
    f = Function("internal i64 @operands(ptr %pattern, i32 %word)")
    total = f.variable("i64", f.get(Pattern.OPERANDS, "%pattern"))
    with f.loop(0, _number(f, Pattern.PIECE_COUNT, "%pattern")) as index:
        piece = f.at(
            f.let(f"mul i64 {index}, {Pattern.PIECE.size}"), f.at(Pattern.PIECES, "%pattern")
        )
        shifted = f.let(f"lshr i32 %word, {f.get(Pattern.PIECE_SHIFT, piece)}")
        bits = f.wide(f.let(f"and i32 {shifted}, {f.get(Pattern.PIECE_MASK, piece)}"))
        term = f.let(f"mul i64 {bits}, {f.get(Pattern.PIECE_WEIGHT, piece)}")
        f.store("i64", f.let(f"add i64 {f.load('i64', total)}, {term}"), total)
    f.end(f"ret i64 {f.load('i64', total)}")
    return f.text()


def _registers() -> str:
    f = Function("internal i64 @registers(i64 %operands, i64 %chosen)")
    mask: Term = 0
    for index in range(len(layout.REGISTER_OPERANDS)):
        number = f.let(f"and i64 {f.let(f'lshr i64 %operands, {8 * index}')}, 31")
        is_chosen = f.let(f"and i64 {f.let(f'lshr i64 %chosen, {index}')}, 1")
        mask = f.let(f"or i64 {mask}, {f.let(f'shl i64 {is_chosen}, {number}')}")
    f.end(f"ret i64 {mask}")
    return f.text()


def _facts(f: Function, pc: Term) -> Facts:
    """Emit the facts that `stalls._Facts` has, for an instruction that names no CSR."""
    word, pattern, operands = _look_up(f, pc, _NO_KEY)
    with f.when(_has_flag(f, pattern, at.IS_OPAQUE)):
        f.end(f"ret i64 {_NO_KEY}")
    size = _number(f, Pattern.BYTES, pattern)
    is_short = f.let(f"icmp eq i64 {size}, {SHORT_SIZE}")
    word = f.let(f"select i1 {is_short}, i32 {f.let(f'and i32 {word}, 65535')}, i32 {word}")
    end = f.let(f"add i64 {f.let(f'and i64 {pc}, {BASE_SIZE - 1}')}, {size}")
    destination = _named(f, operands, Pattern.WRITES, pattern)
    return {
        "mnemonic": f.get(Pattern.MNEMONIC, pattern),
        "cost": f.get(Pattern.COST, pattern),
        "csr": name_number(""),
        "writes_csr": 0,
        "loads": f.wide(_has_flag(f, pattern, at.LOADS), "i1"),
        "stores": f.wide(_has_flag(f, pattern, at.STORES), "i1"),
        "size": size,
        "straddles": f.wide(f.let(f"icmp ugt i64 {end}, {BASE_SIZE}"), "i1"),
        "word": f.wide(word),
        "reads": f.let(f"and i64 {_named(f, operands, Pattern.READS, pattern)}, -2"),
        "writes": f.let(f"and i64 {destination}, -2"),
        "loaded": f.let(f"and i64 {_named(f, operands, Pattern.LOADED, pattern)}, -2"),
        "destination": destination,
    }


def _find_key(timing: Timing) -> str:
    """The key holds all that `Timing.charge` depends on, besides the instruction."""
    f = Function("internal i64 @find_key(ptr %base, i64 %pc, ptr %pattern, i64 %distance)")
    with f.when(_has_flag(f, "%pattern", at.HAS_FIXED_CHARGE), None):
        f.end("ret i64 1")
    following = f.let(f"add i64 %pc, {_number(f, Pattern.BYTES, '%pattern')}")
    key = f.let(f"or i64 {f.let(f'and i64 {following}, 2')}, 1")
    landing = f.let(f"and i64 {f.let('add i64 %pc, %distance')}, {BASE_SIZE - 1}")
    key = f.let(f"or i64 {key}, {f.let(f'shl i64 {landing}, 2')}")
    with f.when(f.let(f"icmp eq i8 {f.get(Pattern.REACH, '%pattern')}, 0"), None):
        f.end(f"ret i64 {key}")
    this = _facts(f, "%pc")
    behind = _facts(f, following)
    without_event = {"this": this, "behind": behind, "next": behind}
    if timing.longest_reach > BASE_SIZE:
        without_event["after_next"] = _facts(f, f.let(f"add i64 {following}, {behind['size']}"))
    jumps = _has_flag(f, "%pattern", at.JUMPS)
    nothing = dict.fromkeys(formulas.NAMED_FACTS, name_number(""))
    with_event = dict(without_event)
    for subject in {"next", "after_next"}.intersection(without_event):
        with_event[subject] = {
            fact: f.let(f"select i1 {jumps}, i64 {nothing.get(fact, 0)}, i64 {value}")
            for fact, value in without_event[subject].items()
        }
    accesses = f.wide(_has_flag(f, "%pattern", at.LOADS | at.STORES), "i1")
    quiet: dict[str, Term] = {"taken": 0, "crosses": 0, "slow_data": int(timing.has_slow_data)}
    event = quiet | {"taken": f.wide(jumps, "i1"), "crosses": accesses}
    for code in (ConditionCode(f, without_event, quiet), ConditionCode(f, with_event, event)):
        for stall in timing.stalls:
            about_code, _ = formulas.split_condition(stall.when)
            holds = f.wide(code.holds(about_code), "i1")
            key = f.let(f"or i64 {f.let(f'shl i64 {key}, 1')}, {holds}")
    f.end(f"ret i64 {key}")
    return f.text()


def _find_charge() -> str:
    """Finds the charge with this key, or else the place where it is to be kept."""
    f = Function("internal ptr @find_charge(ptr %pattern, i64 %key)")
    last = Pattern.CHARGES + (Pattern.MAX_CHARGES - 1) * at.CHARGE.size
    with f.loop(Pattern.CHARGES, last, at.CHARGE.size) as offset:
        charge = f.at(offset, "%pattern")
        for key in ("%key", 0):
            with f.when(f.let(f"icmp eq i64 {f.get(at.CHARGE_KEY, charge)}, {key}"), None):
                f.end(f"ret ptr {charge}")
    f.end(f"ret ptr {f.at(last, '%pattern')}")
    return f.text()


def _decode(alignment: int) -> str:
    """Decodes what is sure to run from `start` on, short of `limit`. Gives where it ended."""
    f = Function("i64 @decode(ptr %base, i64 %start, i64 %limit)")
    first = f.let("trunc i64 %start to i32")
    ended = f.let("call i64 @fill_slots(ptr %base, i64 %start, i64 %limit)")
    length = f.let(f"and i64 {f.let(f'sub i64 {ended}, %start')}, {at.NEEDS_HELP - 1}")
    f.do(f"call void @choose_handlers(ptr %base, i32 {first}, i64 {length})")
    f.end(f"ret i64 {ended}")
    return _fill_slots(alignment) + f.text()


def _fill_slots(alignment: int) -> str:
    """Fills one slot after another, until the block ends or Python's help is needed."""
    f = Function("internal i64 @fill_slots(ptr %base, i64 %start, i64 %limit)")
    cursor = f.variable("i64", "%start")
    again = f.label()
    f.jump(again)
    f.start(again)
    pc = f.load("i64", cursor)
    needs_help = f.let(f"or i64 {pc}, {at.NEEDS_HELP}")

    def end_if(test: str, result: Term) -> None:
        with f.when(test):
            f.end(f"ret i64 {result}")

    end_if(f.let(f"icmp uge i64 {pc}, %limit"), pc)
    slot, _ = runtime.find_slot(f, f.let(f"trunc i64 {pc} to i32"), alignment)
    end_if(f.let(f"icmp ne i16 {f.get(Slot.OWN_HANDLER, slot)}, {layout.UNDECODED}"), pc)
    _, pattern, operands = _look_up(f, pc, needs_help)
    is_direct = _has_flag(f, pattern, at.IS_DIRECT)
    distance = f.let(f"select i1 {is_direct}, i64 {f.let(f'lshr i64 {operands}, 32')}, i64 0")
    target = f.let(f"add i64 {pc}, {distance}")
    target_slot, page = runtime.find_slot(f, f.let(f"trunc i64 {target} to i32"), alignment)
    key = f.let(f"call i64 @find_key(ptr %base, i64 {pc}, ptr {pattern}, i64 {distance})")
    kept = f.let(f"call ptr @find_charge(ptr {pattern}, i64 {key})")
    has_key = f.let(f"icmp ne i64 {key}, {_NO_KEY}")

    given = f.at(at.GIVEN)
    is_given = f.let(f"icmp ne i64 {f.get(at.CHARGE_KEY, given)}, 0")
    with f.when(f.let(f"xor i1 {is_given}, true"), USUALLY):
        mark = f.let(f"shl i64 {layout.STOP_MARK}, {f.let(f'and i64 {pc}, 2')}")
        end_if(f.has_bits("i64", f.wide(f.load("i8", _watch(f, pc)), "i8"), mark), needs_help)
        end_if(f.let(f"and i1 {is_direct}, {f.let(f'icmp eq i64 {distance}, 0')}"), needs_help)
        end_if(f.let(f"icmp eq i32 {page}, 0"), needs_help)
        end_if(_has_flag(f, pattern, at.ASKS), needs_help)
        is_kept = f.let(f"icmp eq i64 {f.get(at.CHARGE_KEY, kept)}, {key}")
        end_if(f.let(f"xor i1 {f.let(f'and i1 {has_key}, {is_kept}')}, true"), needs_help)
    with f.when(f.let(f"and i1 {is_given}, {has_key}")):
        f.set(at.CHARGE_KEY, key, kept)
        for field in (at.CHARGE_FOR_SLOT, at.CHARGE_PATH):
            f.set(field, f.get(field, given), kept)
    f.set(at.CHARGE_KEY, 0, given)
    charge = f.let(f"select i1 {is_given}, ptr {given}, ptr {kept}")

    f.set(Slot.OWN_HANDLER, f.get(Pattern.HANDLER, pattern), slot)
    f.set(_OPERANDS, operands, slot)
    f.set(_CHARGE, f.get(at.CHARGE_FOR_SLOT, charge), slot)
    with f.when(f.has_bits("i16", f.get(Slot.HAS_PATH, slot), 1), None):
        row = f.at(layout.PATH_ROWS - layout.SLOTS, slot)
        f.set(PathRow.PATH, f.get(at.CHARGE_PATH, charge), row)
    with f.when(is_direct, None):
        ends = (f.let(f"ptrtoint ptr {pointer} to i32") for pointer in (target_slot, "%base"))
        f.set(Slot.TARGET, f.let("sub i32 {}, {}".format(*ends)), slot)
    with f.when(_has_flag(f, pattern, at.IS_INDIRECT)):
        f.set(Slot.SITE, _jump_log_mask(f, pattern, operands), slot)
    f.add_to(at.COUNT, 1)

    following = f.let(f"add i64 {pc}, {_number(f, Pattern.BYTES, pattern)}")
    looked_at = f.let(f"add i64 {following}, {_number(f, Pattern.REACH, pattern)}")
    with f.loop(f.let(f"and i64 {pc}, {-layout.WATCH_SIZE}"), looked_at, layout.WATCH_SIZE) as word:
        watch = _watch(f, word)
        f.store("i8", f.let(f"or i8 {f.load('i8', watch)}, {layout.WATCH_CODE}"), watch)
    furthest = f.let(f"call i64 @llvm.umax(i64 {f.get(at.WATCHED_END)}, i64 {looked_at})")
    f.set(at.WATCHED_END, furthest)
    f.store("i64", following, cursor)
    with f.when(_has_flag(f, pattern, at.GOES_ON), None):
        f.jump(again)
    f.end(f"ret i64 {following}")
    return f.text()


def _watch(f: Function, address: Term) -> str:
    word = f.let(f"udiv i64 {f.let(f'and i64 {address}, {0xFFFFFFFF}')}, {layout.WATCH_SIZE}")
    return f.element(layout.WATCHES, word, 1)


def _jump_log_mask(f: Function, pattern: str, operands: str) -> str:
    """Returns, as `flow_of` tells them, are kept out of the log."""
    reads_link = f.has_bits("i64", _named(f, operands, Pattern.READS, pattern), LINKS)
    is_no_call = f.lacks_bits("i64", _named(f, operands, Pattern.WRITES, pattern), LINKS)
    is_return = f.let(f"and i1 {reads_link}, {is_no_call}")
    return f.let(f"select i1 {is_return}, i16 0, i16 {layout.JUMP_LOG_SIZE - 1}")


def _resume() -> str:
    """The interpreter calls this. It decodes only within a page whose stores are guarded."""
    f = Function("void @resume(ptr %base, i32 %pc)")
    pc = f.wide("%pc")
    is_guarded = f.load("i8", f.element(at.GUARDED_PAGES, f.let(f"lshr i64 {pc}, {PAGE_BITS}"), 1))
    with f.when(f.has_bits("i8", is_guarded, 1), USUALLY):
        page_end = f.let(f"add i64 {f.let(f'or i64 {pc}, {PAGE_SIZE - 1}')}, 1")
        limit = f.let(f"sub i64 {page_end}, {at.WIDEST_VIEW - 1}")
        f.do(f"call i64 @decode(ptr %base, i64 {pc}, i64 {limit})")
    f.end("ret void")
    return f.text()


def _choose_handlers(alignment: int) -> str:
    """Covers `length` bytes from `pc` on, and the slots before them, which may form a pair."""
    f = Function("void @choose_handlers(ptr %base, i32 %pc, i64 %length)")
    scale = layout.slot_scale(alignment)
    within = f.let(f"and i64 {f.wide('%pc')}, {PAGE_SIZE - 1}")
    before = f.let(f"call i64 @llvm.umin(i64 {within}, i64 {BASE_SIZE})")
    first = f.at(f.let(f"mul i64 {before}, {-scale}"), runtime.find_slot(f, "%pc", alignment)[0])
    size = f.let(f"mul i64 {f.let(f'add i64 {before}, %length')}, {scale}")

    def entry_of(slot: str) -> str:
        return f.element(at.HANDLERS, _number(f, Slot.OWN_HANDLER, slot), at.HANDLER_ENTRY.size)

    def is_translated(slot: str) -> str:
        return f.let(f"icmp ne ptr {f.get(Slot.NATIVE, slot)}, null")

    with f.loop(0, size, Slot.SIZE) as offset:
        slot = f.at(offset, first)
        entry = entry_of(slot)
        following = f.at(f.let(f"mul i64 {_number(f, at.HANDLER_BYTES, entry)}, {scale}"), slot)
        row = f.let(f"mul i64 {_number(f, at.HANDLER_ROW, entry)}, {at.PAIR_COLUMNS}")
        cell = f.let(f"add i64 {row}, {_number(f, at.HANDLER_COLUMN, entry_of(following))}")
        pair = f.load("i16", f.element(at.PAIRS, cell, 2))
        paths = f.let(f"or i16 {f.get(Slot.HAS_PATH, slot)}, {f.get(Slot.HAS_PATH, following)}")
        is_single = f.let(f"or i1 {f.has_bits('i16', paths, 1)}, {is_translated(following)}")
        is_single = f.let(f"or i1 {is_single}, {f.let(f'icmp eq i16 {pair}, 0')}")
        handler = f.let(f"select i1 {is_single}, i16 {f.get(Slot.OWN_HANDLER, slot)}, i16 {pair}")
        handler = f.let(f"select i1 {is_translated(slot)}, i16 {layout.ENTER}, i16 {handler}")
        f.set(Slot.HANDLER, handler, slot)
    f.end("ret void")
    return f.text()


def _fill_page(alignment: int) -> str:
    """Gives each slot of a new page its address, and leads on from those past its end."""
    f = Function("void @fill_page(ptr %base, i32 %address)")
    first, _ = runtime.find_slot(f, "%address", alignment)
    with f.loop(0, PAGE_SIZE + BASE_SIZE, alignment) as offset:
        slot = f.at(f.let(f"mul i64 {offset}, {layout.slot_scale(alignment)}"), first)
        f.set(Slot.PC, f.let(f"add i32 %address, {f.let(f'trunc i64 {offset} to i32')}"), slot)
        with f.when(f.let(f"icmp uge i64 {offset}, {PAGE_SIZE}")):
            f.set(Slot.HANDLER, layout.NEXT_PAGE, slot)
            f.set(Slot.OWN_HANDLER, layout.NEXT_PAGE, slot)
    f.end("ret void")
    return f.text()
