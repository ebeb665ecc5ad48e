"""The directives that choose sections, describe symbols and set options."""

import re
from functools import partial
from typing import Literal

from rvhd.assembler import limits
from rvhd.assembler.data import DATA, Directive, arguments
from rvhd.assembler.diagnostics import Fatal, Problem, did_you_mean
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_string
from rvhd.program import SectionKind

_NAME = re.compile(r"(?!\d)[\w.$]+")
_NAME_AND_REST = re.compile(r"([^\s,]*)\s*(,?)\s*(.*)", re.DOTALL)
#: RARS reads the number in `.data N` as an address, and GNU as reads it as a subsection below this.
#: Zero in hexadecimal is an address too, since Venus and Ripes have their code there.
_SUBSECTIONS = 8192
_KINDS: dict[SectionKind, tuple[str, ...]] = {
    "code": (".text", ".init", ".fini"),
    "constant": (".rodata", ".srodata", ".rdata"),
    "zero": (".bss", ".sbss", ".tbss"),
}
_OPTIONS = (
    *("push", "pop", "pic", "nopic", "relax", "norelax", "rvc", "norvc", "arch"),
    *("csr-check", "no-csr-check"),
)
_DROPPED = (".debug", ".comment", ".note", ".stab", ".riscv.attributes", ".GCC.", ".llvm")


def name_and_value(obj: ObjectFile, text: str) -> tuple[str, str]:
    """Take apart `name, value`. Course files may leave the comma out."""
    match = _NAME_AND_REST.match(text)
    assert match
    name, comma, value = match.groups()
    if not value:
        raise Problem("expected a name and a value", text)
    if not comma:
        obj.choice.marks.add("course")
    return checked_name(name), value


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise Problem(f"'{name}' is not a valid name", name)
    return name


# Sections


def _default_kind(name: str) -> SectionKind:
    if name.startswith(_DROPPED):
        return "dropped"
    family = "." + name[1:].partition(".")[0]
    return next((kind for kind, names in _KINDS.items() if family in names), "data")


def _standard_section(name: str, obj: ObjectFile, text: str) -> None:
    number = obj.constant(text) if text else 0
    kind = _default_kind(name)
    if number >> 32:
        raise Problem(f"{number:#x} is not a 32-bit address", text)
    if number >= _SUBSECTIONS or (number == 0 and text.startswith("0x")):
        section = obj.placed_sections[name] = obj.find_section(f"{name}.{number:x}", kind)
        section.origin = number
        section.begin(obj.line)
    elif name in obj.placed_sections and not text:
        section = obj.placed_sections[name]
    else:
        section = obj.find_section(name, kind, number)
    obj.switch_to(section)


def _section(obj: ObjectFile, text: str) -> None:
    name, flags_text, layout, entry_size, *_ = arguments(text, 1, 7)
    name = parse_string(name) if name.startswith('"') else name
    if not re.fullmatch(r"[^\s\0]+", name):
        raise Problem("expected a section's name, then its flags after a comma", text)
    kind = _default_kind(name)
    flags = parse_string(flags_text) if flags_text else ""
    if flags:
        obj.choice.marks.add("gnu")
    if "x" in flags:
        kind = "code"
    elif layout[1:] == "nobits":
        kind = "zero"
    elif kind == "data" and flags and "w" not in flags:
        kind = "constant"
    is_new = (name, 0) not in obj.sections
    section = obj.find_section(name, kind)
    if is_new and "M" in flags and entry_size:
        section.entry_size = obj.constant(entry_size)
        section.holds_strings = "S" in flags
    obj.switch_to(section)


def _push_section(obj: ObjectFile, text: str) -> None:
    obj.section_stack.append((obj.previous_section, obj.section))
    _section(obj, text)


def _pop_section(obj: ObjectFile, text: str) -> None:
    if not obj.section_stack:
        raise Problem("there is no .pushsection to return from")
    obj.previous_section, obj.section = obj.section_stack.pop()


def _subsection(obj: ObjectFile, text: str) -> None:
    section = obj.section
    if section.origin is not None:
        raise Problem("a section with an address of its own has no subsections")
    obj.switch_to(obj.find_section(section.name, section.kind, max(obj.constant(text), 0)))


# Symbols


def _names(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if not names:
        raise Problem("expected a name")
    return [checked_name(name) for name in names]


def _bind(binding: Literal["local", "weak", "global"], obj: ObjectFile, text: str) -> None:
    for name in _names(text):
        symbol = obj.symbol(name)
        if not (binding == "global" and symbol.binding in ("weak", "common")):
            symbol.binding = binding
        if binding == "local":
            obj.declared_local.add(name)


def _set(obj: ObjectFile, text: str, *, once: bool = False) -> None:
    if text in ("noreorder", "reorder", "noat", "at", "nomacro", "nomips16"):
        from rvhd.assembler.hints import MIPS

        raise Fatal(MIPS)
    name, value = name_and_value(obj, text)
    if name == ".":
        DATA[".org"](obj, value)
    else:
        obj.assign(name, obj.value(value), once=once)


def _type(obj: ObjectFile, text: str) -> None:
    name, _, kind = text.replace(",", " ").replace("\t", " ").partition(" ")
    kind = kind.strip(' @%"').lower().removeprefix("stt_")
    symbol = obj.symbol(checked_name(name))
    if kind in ("function", "func"):
        symbol.kind = "function"
    elif kind in ("object", "tls_object", "tls", "common", "gnu_unique_object"):
        symbol.kind = "object"
    elif kind != "notype":
        raise Problem("expected a name, then @function or @object", text)


def _size(obj: ObjectFile, text: str) -> None:
    name, value = name_and_value(obj, text)
    obj.symbol(name).size = obj.value(value)


def _common(is_local: bool, obj: ObjectFile, text: str) -> None:
    """Reserve zeros for a name. Files that all declare it share one place."""
    name, size_text, alignment_text = arguments(text, 2, 3)
    size = obj.constant(size_text)
    if is_local:
        alignment = min(8, 1 << max(size.bit_length() - 1, 0))
    elif name in obj.declared_local:
        alignment = 1
        is_local = True
    else:
        alignment = min(16, 1 << (size - 1).bit_length())
    alignment = obj.constant(alignment_text or "0") or alignment
    if not 0 < alignment <= limits.ALIGNMENT or alignment & (alignment - 1):
        raise Problem(f"cannot align to {alignment} bytes", alignment_text)
    if name in obj.symbols and obj.symbols[name].binding == "common":
        return
    current = obj.section
    if is_local:
        obj.section = obj.find_section(".bss", "zero", subsection=1)
    else:
        obj.section = obj.find_section(f"COMMON.{name}", "zero")
    try:
        obj.align(alignment, None)
        symbol = obj.define_label(checked_name(name))
        obj.section.begin(obj.line)
        obj.fill(b"\0", size)
    finally:
        obj.section = current
    symbol.kind = "object"
    symbol.size = size
    if not is_local:
        symbol.binding = "common"


def _extern(obj: ObjectFile, text: str) -> None:
    """GNU as needs no `.extern name`. In RARS, `.extern name size` reserves shared space."""
    if match := re.fullmatch(r"([\w.$]+)[\s,]+(\d\w*)", text):
        obj.choice.marks.add("rars")
        _common(False, obj, f"{match[1]}, {match[2]}, 4")


def _weak_reference(obj: ObjectFile, text: str) -> None:
    alias, name = arguments(text, 2, 2)
    target = obj.symbol(checked_name(name))
    obj.assign(checked_name(alias), target)
    if not target.line:
        target.binding = "weak"


# Options and messages


def _option(obj: ObjectFile, text: str) -> None:
    option, _, changes = text.partition(",")
    option = option.strip()
    if option not in _OPTIONS:
        raise Problem(f"unknown option '{option}'{did_you_mean(option, _OPTIONS)}", option)
    if option == "push":
        obj.option_stack.append((obj.is_pic, obj.architecture))
    elif option == "pop":
        if not obj.option_stack:
            raise Problem("there is no '.option push' to return from")
        obj.is_pic, obj.architecture = obj.option_stack.pop()
    elif option in ("pic", "nopic"):
        obj.is_pic = option == "pic"
    elif option == "arch":
        obj.architecture = obj.architecture.with_option(changes)
    elif option in ("rvc", "norvc"):
        obj.architecture = obj.architecture.with_option("+c" if option == "rvc" else "-c")


def _attribute(obj: ObjectFile, text: str) -> None:
    tag, value = arguments(text, 2, 2)
    if tag not in ("arch", "5", "Tag_RISCV_arch"):
        return
    if "rv64" in value.lower():
        from rvhd.assembler.hints import RV64

        raise Fatal(f"this is {RV64}", value)
    obj.architecture = obj.architecture.with_attribute(value.strip('"'))


def _ident(obj: ObjectFile, text: str) -> None:
    obj.is_compiler_output = True


def _import(obj: ObjectFile, text: str) -> None:
    obj.choice.marks.add("venus")
    obj.context.imports.append(obj.find_file(text.strip("\"'")))


def _error(obj: ObjectFile, text: str) -> None:
    raise Problem(parse_string(text) if text else "the source asks for an error here")


def _remark(obj: ObjectFile, text: str) -> None:
    obj.context.remarks[f"{obj.line.place}: {parse_string(text) if text else 'warning'}"] = None


_CALL_FRAME = """
    sections startproc endproc personality personality_id fde_data lsda inline_lsda def_cfa
    def_cfa_register def_cfa_offset adjust_cfa_offset offset val_offset rel_offset register restore
    undefined same_value remember_state restore_state return_column signal_frame window_save escape
    val_encoded_addr label
"""
#: These describe the program to debuggers, listings and dynamic linkers. They change no byte of it.
DESCRIPTIVE = {
    *(f".cfi_{name}" for name in _CALL_FRAME.split()),
    *(".file", ".loc", ".loc_mark_labels", ".func", ".endfunc", ".stabs", ".stabn", ".stabd"),
    *(".hidden", ".protected", ".internal", ".variant_cc", ".addrsig", ".addrsig_sym"),
    *(".list", ".nolist", ".title", ".sbttl", ".psize", ".eject", ".version", ".gnu_attribute"),
}

DIRECTIVES: dict[str, Directive] = {
    **{name: partial(_standard_section, name) for name in (".text", ".data", ".bss", ".rodata")},
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": lambda obj, text: obj.switch_to(obj.previous_section),
    ".subsection": _subsection,
    ".globl": partial(_bind, "global"),
    ".global": partial(_bind, "global"),
    ".weak": partial(_bind, "weak"),
    ".local": partial(_bind, "local"),
    ".weakref": _weak_reference,
    ".extern": _extern,
    **dict.fromkeys(("=", ".set", ".equ"), _set),
    ".equiv": partial(_set, once=True),
    ".type": _type,
    ".size": _size,
    ".comm": partial(_common, False),
    ".common": partial(_common, False),
    ".lcomm": partial(_common, True),
    ".option": _option,
    ".attribute": _attribute,
    ".ident": _ident,
    ".import": _import,
    ".error": _error,
    ".err": _error,
    ".warning": _remark,
    ".print": _remark,
}

#: RARS knows none of these, and GNU as knows them all.
UNLIKE_RARS = {
    *(".bss", ".zero", ".long", ".short", ".2byte", ".4byte", ".8byte", ".equ", ".set", ".equiv"),
}
#: Course simulators know none of these.
GNU_ONLY = {
    *DESCRIPTIVE,
    *(".type", ".size", ".option", ".attribute", ".ident", ".weak", ".local", ".comm", ".lcomm"),
    *(".pushsection", ".balign", ".p2align", ".fill", ".skip", ".org", ".incbin", ".insn", "="),
    *(".rept", ".irp", ".irpc", ".if", ".ifdef", ".ifndef", ".quad", ".hword", ".int"),
    *(".balignw", ".balignl", ".p2alignw", ".p2alignl", ".popsection", ".previous", ".subsection"),
    *(".string8", ".string16", ".string32", ".base64", ".sleb128", ".uleb128", ".single", ".rep"),
    *(".dc.a", ".dc.b", ".dc.w", ".dc.l", ".common", ".weakref", ".purgem", ".exitm", ".altmacro"),
}
