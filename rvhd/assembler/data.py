"""The directives that emit data, reserve space and align."""

import binascii
import re
import struct
from collections.abc import Callable
from functools import partial

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Argument, Repeat
from rvhd.assembler.fields import DataField, fits
from rvhd.assembler.fragments import Leb128, Origin, Space
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_operands, parse_string, split_at_commas
from rvhd.assembler.source import QUOTED, read_bytes
from rvhd.dialects import TABLES, advice
from rvhd.elf.dwarf import leb128
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE

Directive = Callable[[ObjectFile, str], None]

#: The space in `5 -2`: before a sign that clings to what follows. Quotes and brackets hide it.
_BEFORE_SIGN = re.compile(rf"{QUOTED}|\([^()]*+\)|(?<=[\w')])(\s++)(?=[-+][\w'])")
_BYTE = DataField(1)


def arguments(text: str, least: int, most: int) -> list[str]:
    """The comma-separated arguments, with an empty string for each that is left out."""
    parts = [part.strip() for part in split_at_commas(text)] if text else []
    if not least <= len(parts) <= most or not all(parts[:least]):
        count = f"{least} to {most}" if least < most else most
        raise Problem(f"this directive takes {count} arguments", text)
    return parts + [""] * (most - len(parts))


def _list(obj: ObjectFile, text: str) -> list[Argument]:
    """The values in a list of data."""
    values: list[Argument] = []
    for piece in split_at_commas(text) if text else ():
        found = parse_operands(piece)
        if len(found) > 1:
            obj.choice.marks.add("course")
        if not found and not obj.choice.syntax.is_course:
            found = (0,)  # GNU as reads a stray comma as a zero
        elif " " in piece.strip() or "\t" in piece:
            found = _split_signs(obj, piece.strip(), found)
        values += found
    return values


def _split_signs(obj: ObjectFile, piece: str, joined: tuple[Argument, ...]) -> tuple[Argument, ...]:
    parts = _BEFORE_SIGN.sub(lambda match: "\n" if match[1] else match[0], piece).split("\n")
    if len(parts) == 1:
        return joined
    if len(joined) == 1:
        value = joined[0] if isinstance(joined[0], int) else " ".join(parts)
        one, several = f"one value, {value}", f"{len(parts)} values, {' and '.join(parts)}"
        if not obj.choice.reads_as_course(piece, one, several):
            return joined
    return tuple(value for part in parts for value in parse_operands(part))


def _align_naturally(obj: ObjectFile, size: int) -> None:
    section = obj.section
    is_known = section.known_alignment >= min(size, BASE_SIZE)
    is_aligned = section.offset % size == 0 and is_known and section.alignment >= size
    if not is_aligned and obj.aligns_data and obj.choice.syntax.aligns_data:
        obj.align_with_labels(size)
        section.begin(obj.line)


def _integers(field: DataField, obj: ObjectFile, text: str) -> None:
    size = field.size
    _align_naturally(obj, min(size, 4))  # RARS stores a `.dword` as two words
    for argument in _list(obj, text):
        count = 1
        if isinstance(argument, Repeat):
            obj.choice.marks.add("rars")
            count = obj.known(obj.bind(argument.times), text)
            argument = argument.value
        if isinstance(argument, bytes) and size == 1:
            obj.store(argument)
            continue
        value = obj.bind(argument)
        if isinstance(value, int):
            try:
                data = field.bits(value).to_bytes(size, "little")
            except Problem as problem:
                data = _truncated(obj, value, size, problem)
            if count == 1:
                obj.store(data)
            else:
                obj.fill(data, count)
            continue
        if obj.section.kind == "zero":
            raise Problem(f"{obj.section.name} holds only zeros; put this in .data")
        obj.context.count_expansion(max(count - 1, 0), 0)
        for _ in range(count):
            obj.section.add_fixup(field, value, obj.line)
            obj.store(bytes(size))


def _truncated(obj: ObjectFile, value: int, size: int, problem: Problem) -> bytes:
    if size >= 4 or not fits(value, 32):
        raise problem
    if not (obj.choice.syntax.truncates_data and obj.choice.settled):
        truncating = [dialect for dialect in TABLES if dialect.syntax.truncates_data]
        raise Problem(problem.message + advice(truncating, "keeps its low bits"))
    obj.context.remarks[f"{obj.line.place}: {problem.message}; its low bits are kept"] = None
    return value.to_bytes(8, "little", signed=True)[:size]


def _floats(layout: str, obj: ObjectFile, text: str) -> None:
    _align_naturally(obj, struct.calcsize(layout))
    for item in re.sub(r"\s*:\s*", ":", text).replace(",", " ").split():
        number, _, count = item.partition(":")
        try:
            data = struct.pack(layout, float(re.sub("^0[fFdD]", "", number)))
        except (ValueError, OverflowError):
            raise Problem(f"'{number}' is not a floating-point number of this size", item) from None
        obj.fill(data, obj.constant(count) if count else 1)


def _strings(ending: bytes, obj: ObjectFile, text: str) -> None:
    for piece in split_at_commas(text):
        parts = parse_operands(piece)
        strings = [part for part in parts if isinstance(part, bytes)]
        if len(strings) < len(parts):
            raise Problem("expected a string in double quotes", piece.strip())
        if len(strings) > 1 and obj.choice.syntax.is_course:
            strings = [ending.join(strings)]  # GNU as joins "a" "b"; RARS ends each
        if strings:
            data = b"".join(strings)
            if len(ending) > 1:
                data = b"".join(byte.to_bytes(len(ending), "little") for byte in data)
            obj.store(data + ending)


def _base64(obj: ObjectFile, text: str) -> None:
    for piece in split_at_commas(text):
        try:
            obj.store(binascii.a2b_base64(parse_string(piece), strict_mode=True))
        except ValueError:
            raise Problem("this is not base64", piece.strip()) from None


def _leb128(is_signed: bool, obj: ObjectFile, text: str) -> None:
    for value in map(obj.value, split_at_commas(text)):
        if isinstance(value, int):
            obj.store(leb128(value, is_signed))
        else:
            obj.section.add_frag(Leb128(value, is_signed), obj.line)


def _repeated(obj: ObjectFile, count_text: str, pattern: bytes) -> None:
    count = obj.value(count_text)
    if isinstance(count, int):
        obj.fill(pattern, count)
    elif pattern:
        obj.section.add_frag(Space(count, pattern), obj.line)


def _fill_byte(obj: ObjectFile, text: str) -> bytes:
    return bytes([_BYTE.bits(obj.constant(text or "0"))])


def _space(obj: ObjectFile, text: str) -> None:
    count, fill = arguments(text, 1, 2)
    _repeated(obj, count, _fill_byte(obj, fill))


def _fill(obj: ObjectFile, text: str) -> None:
    count, size_text, value = arguments(text, 1, 3)
    size = obj.constant(size_text or "1")
    if not 0 <= size <= 8:
        raise Problem(f"the size runs from 0 to 8, not {size}", size_text)
    pattern = obj.constant(value or "0") % (1 << 32)  # GNU as keeps four bytes of it
    _repeated(obj, count, pattern.to_bytes(8, "little")[:size])


def _org(obj: ObjectFile, text: str) -> None:
    target, fill = arguments(text, 1, 2)
    obj.section.add_frag(Origin(obj.value(target), _fill_byte(obj, fill)), obj.line)


def _align(in_bytes: bool, fill_size: int, obj: ObjectFile, text: str) -> None:
    amount_text, fill_text, most_text = arguments(text, 1, 3)
    amount = obj.constant(amount_text)
    if not 0 <= amount <= (limits.ALIGNMENT if in_bytes else limits.ALIGNMENT.bit_length() - 1):
        hint = "" if in_bytes else f"; this aligns to 2^{amount}, and '.balign' counts bytes"
        raise Problem(f"the limit for alignment is {limits.ALIGNMENT >> 20} MiB{hint}", amount_text)
    boundary = max(amount, 1) if in_bytes else 1 << amount
    if boundary & (boundary - 1):
        raise Problem(f"{boundary} is not a power of two", amount_text)
    fill = None
    if fill_text:
        fill = (obj.constant(fill_text) % (1 << 8 * fill_size)).to_bytes(fill_size, "little")
    section = obj.section
    implied = SHORT_SIZE if obj.is_compressing else BASE_SIZE
    is_implied = section.kind == "code" and boundary <= implied
    if boundary == 1:
        obj.aligns_data = False  # RARS's way to pack data
    elif is_implied and not fill and not _pads_code(obj):
        # GNU as 2.40 takes code to be aligned already. Keep its bytes, until an instruction
        # would land where it cannot run.
        section.alignment = max(section.alignment, boundary)
        section.deferred_alignment = len(section.labels)
    else:
        if is_implied and not fill:  # it pads only so that an instruction can run
            section.alignment = max(section.alignment, boundary)
            boundary = min(boundary, obj.context.alignment)
        most = obj.constant(most_text or "0")
        is_aligned = section.offset % boundary == 0 and not section.frags
        if not is_aligned and text.isdigit() and obj.choice.syntax.aligns_data:
            obj.align_with_labels(boundary)
        else:
            obj.align(boundary, fill, most if most > 0 else limits.ALIGNMENT)


def _pads_code(obj: ObjectFile) -> bool:
    is_misaligned = obj.section.offset % obj.context.alignment > 0
    return not obj.knows_alignment() or (is_misaligned and obj.choice.syntax.is_course)


def _align_by_dialect(obj: ObjectFile, text: str) -> None:
    _align(obj.choice.syntax.align_counts_bytes, 1, obj, text)


def _incbin(obj: ObjectFile, text: str) -> None:
    name, skip_text, count_text = arguments(text, 1, 3)
    path = obj.find_file(parse_string(name), is_source=False)
    obj.context.inputs.append(str(path))
    data = read_bytes(path, limits.IMAGE_BYTES)
    obj.context.count_bytes(len(data))
    skip = obj.constant(skip_text or "0")
    count = obj.constant(count_text or "0") or len(data) - skip
    if skip < 0 or count < 0 or skip + count > len(data):
        raise Problem(f"{name} has only {len(data)} bytes", text)
    obj.store(data[skip : skip + count])


_SIZES = {
    1: ".byte .dc.b",
    2: ".half .short .hword .2byte .dc.w",
    4: ".word .long .int .4byte .dc.l .dc.a",
    8: ".dword .quad .8byte",
}

#: Directives whose list of values may go on to the next line.
LISTS: dict[str, Directive] = {
    **{
        name: partial(_integers, DataField(size))
        for size, names in _SIZES.items()
        for name in names.split()
    },
    ".float": partial(_floats, "<f"),
    ".single": partial(_floats, "<f"),
    ".double": partial(_floats, "<d"),
    ".ascii": partial(_strings, b""),
    **dict.fromkeys((".asciz", ".asciiz", ".string", ".string8"), partial(_strings, b"\0")),
    ".string16": partial(_strings, bytes(2)),
    ".string32": partial(_strings, bytes(4)),
}

DATA: dict[str, Directive] = {
    **LISTS,
    ".uleb128": partial(_leb128, False),
    ".sleb128": partial(_leb128, True),
    **dict.fromkeys((".space", ".skip", ".zero"), _space),
    ".base64": _base64,
    ".fill": _fill,
    ".org": _org,
    ".incbin": _incbin,
    ".align": _align_by_dialect,
    **{
        f".{name}{suffix}": partial(_align, name == "balign", size)
        for name in ("balign", "p2align")
        for suffix, size in (("", 1), ("w", 2), ("l", 4))
    },
}
