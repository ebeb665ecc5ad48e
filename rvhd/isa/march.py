"""The standard extensions that can be switched on, named as a compiler's `-march` names them.

A `March` is a set of their names. It holds the parts of each whole too (`m` has `zmmul`), so one
set of extensions covers another exactly when it is a superset. RV32I, Zicsr, Zifencei and machine
mode are always there. To add an extension, declare it in a file and list it in `_DECLARATIONS`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module

from rvhd.errors import RvhdError
from rvhd.isa.csrs import CSRS, misa_bits
from rvhd.isa.declaration import Extension, Instruction, InstructionSet
from rvhd.isa.standard import STANDARD_ISA

March = frozenset[str]

#: The module and the variable of each. A module is imported only once its extension is wanted.
_DECLARATIONS = {
    "m": ("rv32m", "RV32M"),
    "zmmul": ("rv32m", "ZMMUL"),
    "a": ("rv32a", "RV32A"),
    "zaamo": ("rv32a", "ZAAMO"),
    "zalrsc": ("rv32a", "ZALRSC"),
    "c": ("rv32c", "RV32C"),
    "zicond": ("zicond", "ZICOND"),
    "zba": ("zba", "ZBA"),
    "zbb": ("zbb", "ZBB"),
    "zbs": ("zbs", "ZBS"),
}
#: In the order in which the specification writes them.
_VERSIONS = {
    "i": "2p1",
    "m": "2p0",
    "a": "2p1",
    "c": "2p0",
    "zicond": "1p0",
    "zicsr": "2p0",
    "zifencei": "2p0",
    "zmmul": "1p0",
    "zaamo": "1p0",
    "zalrsc": "1p0",
    "zba": "1p0",
    "zbb": "1p0",
    "zbs": "1p0",
}
_PARTS = {"m": {"zmmul"}, "a": {"zaamo", "zalrsc"}}
_SHORT_FOR = {"g": {"m", "a"}, "b": {"zba", "zbb", "zbs"}, "zca": {"c"}}
_ALWAYS_THERE = {"i", "zicsr", "zifencei", "zicntr", "zihintpause", "xhd"}
_FLOATING_POINT = r"[fdgq]|z[fdh]\w+|zc[fd]"
_VERSION = r"(?:\d+(?:p\d+)?)?"

ALL_EXTENSIONS = March(_VERSIONS.keys() - _ALWAYS_THERE)
DEFAULT_MARCH = March({"m", "zmmul"})


def parse_march(text: str | March) -> March:
    """A string such as `rv32imac_zbb`. An extension that rvhd lacks is refused by name."""
    if not isinstance(text, str):
        return text
    found = re.fullmatch(r"rv(32|64|128)([a-z][a-z0-9_]*)", text.strip().lower())
    if not found:
        raise RvhdError(f"{text!a} names no instruction set; write one such as rv32imac_zbb")
    if found[1] != "32":
        raise RvhdError(f"{text}: rvhd has 32-bit registers; write rv32 for rv{found[1]}")
    names = list(extension_names(found[2]))
    for name in names:
        if re.fullmatch(_FLOATING_POINT, name):
            instead = march_name(known_extensions(names))
            raise RvhdError(f"{text}: rvhd has no floating point ({name.title()}); use {instead}")
        if not is_known(name):
            known = ", ".join(n.title() for n in _VERSIONS if n in ALL_EXTENSIONS)
            hint = "add your own with --ext" if name[0] == "x" else f"it has I, {known}"
            raise RvhdError(f"{text}: rvhd lacks the {name.title()} extension; {hint}")
    if names[0] != "i":
        raise RvhdError(f"{text}: an instruction set begins with rv32i")
    return known_extensions(names)


def extension_names(text: str) -> Iterator[str]:
    """The names in a string such as `rv32i2p1_mc_zbb1p0`, without their versions."""
    for piece in text.lower().removeprefix("rv32").split("_"):
        letters, long_name = re.findall(r"([^zsx]*)(.*)", piece)[0]
        yield from re.findall(rf"([a-z]){_VERSION}", letters)
        if long_name:
            yield re.sub(r"\d{1,9}(p\d{1,9})?$", "", long_name)


def is_known(name: str) -> bool:
    return name in _VERSIONS or name in _ALWAYS_THERE or name in _SHORT_FOR


def known_extensions(names: Iterable[str]) -> March:
    """The named extensions that can be switched on, with their parts."""
    march = {full for name in names for full in _SHORT_FOR.get(name, {name})}
    march.update(*(_PARTS.get(name, ()) for name in march.copy()))
    if _PARTS["a"] <= march:
        march.add("a")
    return ALL_EXTENSIONS & march


def without(march: March, names: Iterable[str]) -> March:
    """Remove the named extensions, and any extension of which one of them is a part."""
    gone = known_extensions(names)
    return march - gone - {whole for whole, parts in _PARTS.items() if parts & gone}


def wholes(march: March) -> list[str]:
    """Its extensions in the usual order, without those that are part of another."""
    parts = {part for name in march for part in _PARTS.get(name, ())}
    return [name for name in _VERSIONS if name in march - parts]


def march_name(march: March) -> str:
    """The name that `-march` takes, such as `rv32imac_zbb`."""
    return "rv32i" + "".join(name if len(name) == 1 else f"_{name}" for name in wholes(march))


def versioned_name(march: March) -> str:
    """The name in an ELF file's attributes, such as `rv32i2p1_m2p0_zicsr2p0_zifencei2p0`."""
    names = {*wholes(march), *_ALWAYS_THERE}
    return "rv32" + "_".join(name + version for name, version in _VERSIONS.items() if name in names)


def march_of(isa: InstructionSet) -> March:
    return known_extensions(e.name.lower() for e in isa.extensions if not e.is_user_defined)


def needed_by(instructions: Iterable[Instruction]) -> March:
    """The whole extensions that these instructions belong to."""
    return known_extensions({i.extension.lower() for i in instructions if not i.is_user_defined})


def misa_of(isa: InstructionSet) -> int:
    march = march_of(isa)
    letters = [name for name in march if len(name) == 1]
    if _SHORT_FOR["b"] <= march:
        letters.append("b")
    return CSRS["misa"].reset & ~misa_bits("m") | misa_bits(letters)


def widened(isa: InstructionSet, march: March = ALL_EXTENSIONS) -> InstructionSet:
    """`isa` with these extensions too."""
    return with_march(isa, known_extensions(march_of(isa) | march))


@lru_cache(maxsize=64)
def with_march(isa: InstructionSet, march: March) -> InstructionSet:
    """`isa` with exactly these standard extensions.

    A user's instruction takes the place of a standard one with its name or its encoding.
    """
    if march == march_of(isa):
        return isa
    own = [instruction for instruction in isa if instruction.is_user_defined]
    added = [
        _without_clashes(own, _declared(name)) for name in wholes(march) if name in _DECLARATIONS
    ]
    kept = [e for e in isa.extensions if e.is_user_defined or e.name.lower() not in march_of(isa)]
    extensions = (*kept[:1], *added, *kept[1:])
    if extensions == STANDARD_ISA.extensions:
        return STANDARD_ISA
    changed = InstructionSet(extensions, isa.inputs)
    changed.sources = isa.sources
    return changed


@cache
def _declared(name: str) -> Extension:
    module, variable = _DECLARATIONS[name]
    extension: Extension = getattr(import_module(f"rvhd.isa.{module}"), variable)
    return extension


def _without_clashes(own: list[Instruction], extension: Extension) -> Extension:
    """A standard extension without what shares a name or an encoding with a user's own."""
    kept = [
        standard
        for standard in extension.instructions
        if not any(i.mnemonic == standard.mnemonic or i.overlaps(standard) for i in own)
    ]
    return extension if kept == extension.instructions else extension.part(kept)
