"""The directives that choose sections, describe symbols and set options."""

from __future__ import annotations

import re
from functools import partial
from typing import Literal

from rvhd.assembler import limits
from rvhd.assembler.data import DATA, Directive, arguments
from rvhd.assembler.diagnostics import Fatal, Problem, did_you_mean
from rvhd.assembler.parser import parse_string
from rvhd.assembler.unit import Unit
from rvhd.program import SectionKind

_NAME = re.compile(r"(?!\d)[\w.$]+")
_NAME_AND_REST = re.compile(r"([^\s,]*)\s*(,?)\s*(.*)", re.DOTALL)
#: RARS reads the number in `.data N` as an address, and GNU as reads it as a subsection below this.
_SUBSECTIONS = 8192
_KINDS: dict[SectionKind, tuple[str, ...]] = {
    "code": (".text", ".init", ".fini"),
    "constant": (".rodata", ".srodata", ".rdata"),
    "zero": (".bss", ".sbss", ".tbss"),
}
_OPTIONS = (
    *("push", "pop", "pic", "nopic", "relax", "norelax", "norvc", "arch"),
    *("csr-check", "no-csr-check"),
)
_DROPPED = (".debug", ".comment", ".note", ".stab", ".riscv.attributes", ".GCC.", ".llvm")


def name_and_value(unit: Unit, text: str) -> tuple[str, str]:
    """Take apart `name, value`. Course files may leave the comma out."""
    match = _NAME_AND_REST.match(text)
    assert match
    name, comma, value = match.groups()
    if not value:
        raise Problem("expected a name and a value", text)
    if not comma:
        unit.dialect.marks.add("course")
    return checked_name(name), value


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise Problem(f"'{name}' is not a valid name", name)
    return name


# Sections


def _usual_kind(name: str) -> SectionKind:
    if name.startswith(_DROPPED):
        return "dropped"
    family = "." + name[1:].partition(".")[0]
    return next((kind for kind, names in _KINDS.items() if family in names), "data")


def _standard_section(name: str, unit: Unit, text: str) -> None:
    number, kind = unit.constant(text) if text else 0, _usual_kind(name)
    if number >> 32:
        raise Problem(f"{number:#x} is not a 32-bit address", text)
    if number >= _SUBSECTIONS:
        section = unit.placed_sections[name] = unit.find_section(f"{name}.{number:x}", kind)
        section.origin = number
        section.begin(unit.line)
    elif name in unit.placed_sections and not text:
        section = unit.placed_sections[name]
    else:
        section = unit.find_section(name, kind, number)
    unit.switch_to(section)


def _section(unit: Unit, text: str) -> None:
    name, flags_text, layout, entry_size, *_ = arguments(text, 1, 7)
    name = parse_string(name) if name.startswith('"') else name
    if not re.fullmatch(r"[^\s\0]+", name):
        raise Problem("expected a section's name, then its flags after a comma", text)
    kind = _usual_kind(name)
    flags = parse_string(flags_text) if flags_text else ""
    if flags:
        unit.dialect.marks.add("gnu")
    if "x" in flags:
        kind = "code"
    elif layout[1:] == "nobits":
        kind = "zero"
    elif kind == "data" and flags and "w" not in flags:
        kind = "constant"
    is_new = (name, 0) not in unit.sections
    section = unit.find_section(name, kind)
    if is_new and "M" in flags and entry_size:
        section.entry_size, section.holds_strings = unit.constant(entry_size), "S" in flags
    unit.switch_to(section)


def _push_section(unit: Unit, text: str) -> None:
    unit.section_stack.append((unit.previous_section, unit.section))
    _section(unit, text)


def _pop_section(unit: Unit, text: str) -> None:
    if not unit.section_stack:
        raise Problem("there is no .pushsection to return from")
    unit.previous_section, unit.section = unit.section_stack.pop()


def _subsection(unit: Unit, text: str) -> None:
    section = unit.section
    if section.origin is not None:
        raise Problem("a section with an address of its own has no subsections")
    unit.switch_to(unit.find_section(section.name, section.kind, max(unit.constant(text), 0)))


# Symbols


def _names(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if not names:
        raise Problem("expected a name")
    return [checked_name(name) for name in names]


def _bind(binding: Literal["local", "weak", "global"], unit: Unit, text: str) -> None:
    for name in _names(text):
        symbol = unit.symbol(name)
        if not (binding == "global" and symbol.binding in ("weak", "common")):
            symbol.binding = binding
        if binding == "local":
            unit.declared_local.add(name)


def _set(unit: Unit, text: str, *, once: bool = False) -> None:
    if text in ("noreorder", "reorder", "noat", "at", "nomacro", "nomips16"):
        from rvhd.assembler.hints import MIPS

        raise Fatal(MIPS)
    name, value = name_and_value(unit, text)
    if name == ".":
        DATA[".org"](unit, value)
    else:
        unit.assign(name, unit.value(value), once=once)


def _type(unit: Unit, text: str) -> None:
    name, _, kind = text.replace(",", " ").replace("\t", " ").partition(" ")
    kind = kind.strip(' @%"').lower().removeprefix("stt_")
    symbol = unit.symbol(checked_name(name))
    if kind in ("function", "func"):
        symbol.kind = "function"
    elif kind in ("object", "tls_object", "tls", "common", "gnu_unique_object"):
        symbol.kind = "object"
    elif kind != "notype":
        raise Problem("expected a name, then @function or @object", text)


def _size(unit: Unit, text: str) -> None:
    name, value = name_and_value(unit, text)
    unit.symbol(name).size = unit.value(value)


def _common(is_local: bool, unit: Unit, text: str) -> None:
    """Reserve zeros for a name. Files that all declare it share one place."""
    name, size_text, alignment_text = arguments(text, 2, 3)
    size = unit.constant(size_text)
    if is_local:
        alignment = min(8, 1 << max(size.bit_length() - 1, 0))
    elif name in unit.declared_local:
        alignment, is_local = 1, True
    else:
        alignment = min(16, 1 << (size - 1).bit_length())
    alignment = unit.constant(alignment_text or "0") or alignment
    if not 0 < alignment <= limits.ALIGNMENT or alignment & (alignment - 1):
        raise Problem(f"cannot align to {alignment} bytes", alignment_text)
    if name in unit.symbols and unit.symbols[name].binding == "common":
        return
    current = unit.section
    unit.section = unit.find_section(
        *((".bss", "zero", 1) if is_local else (f"COMMON.{name}", "zero"))
    )
    try:
        unit.align(alignment, None)
        symbol = unit.define_label(checked_name(name))
        unit.section.begin(unit.line)
        unit.fill(b"\0", size)
    finally:
        unit.section = current
    symbol.kind, symbol.size = "object", size
    if not is_local:
        symbol.binding = "common"


def _extern(unit: Unit, text: str) -> None:
    """GNU as needs no `.extern name`. In RARS, `.extern name size` reserves shared space."""
    if match := re.fullmatch(r"([\w.$]+)[\s,]+(\d\w*)", text):
        unit.dialect.marks.add("rars")
        _common(False, unit, f"{match[1]}, {match[2]}, 4")


def _weak_reference(unit: Unit, text: str) -> None:
    alias, name = arguments(text, 2, 2)
    target = unit.symbol(checked_name(name))
    unit.assign(checked_name(alias), target)
    if not target.line:
        target.binding = "weak"


# Options and messages


def _option(unit: Unit, text: str) -> None:
    from rvhd.assembler.hints import COMPRESSED

    option = text.partition(",")[0].strip()
    if option == "rvc" or (option == "arch" and re.search(r"\+(c|zca)\b", text)):
        raise Problem(COMPRESSED, text)
    if option not in _OPTIONS:
        raise Problem(f"unknown option '{option}'{did_you_mean(option, _OPTIONS)}", option)
    if option == "push":
        unit.option_stack.append(unit.is_pic)
    elif option == "pop":
        if not unit.option_stack:
            raise Problem("there is no '.option push' to return from")
        unit.is_pic = unit.option_stack.pop()
    elif option in ("pic", "nopic"):
        unit.is_pic = option == "pic"


def _attribute(unit: Unit, text: str) -> None:
    tag, value = arguments(text, 2, 2)
    if tag in ("arch", "5", "Tag_RISCV_arch") and "rv64" in value.lower():
        from rvhd.assembler.hints import RV64

        raise Fatal(f"this is {RV64}", value)


def _ident(unit: Unit, text: str) -> None:
    unit.is_compiler_output = True


def _import(unit: Unit, text: str) -> None:
    unit.job.imports.append(unit.find_file(text.strip("\"'")))


def _error(unit: Unit, text: str) -> None:
    raise Problem(parse_string(text) if text else "the source asks for an error here")


def _say(unit: Unit, text: str) -> None:
    unit.job.remarks[f"{unit.line.place}: {parse_string(text) if text else 'warning'}"] = None


def _nothing(unit: Unit, text: str) -> None:
    pass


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
    **dict.fromkeys(DESCRIPTIVE, _nothing),
    **{name: partial(_standard_section, name) for name in (".text", ".data", ".bss", ".rodata")},
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": lambda unit, text: unit.switch_to(unit.previous_section),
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
    ".warning": _say,
    ".print": _say,
}

#: Course simulators know none of these.
GNU_ONLY = {
    *DESCRIPTIVE,
    *(".type", ".size", ".option", ".attribute", ".ident", ".weak", ".local", ".comm", ".lcomm"),
    *(".pushsection", ".balign", ".p2align", ".fill", ".skip", ".org", ".incbin", ".insn", "="),
    *(".rept", ".irp", ".irpc", ".if", ".ifdef", ".ifndef", ".quad", ".hword", ".int"),
}
