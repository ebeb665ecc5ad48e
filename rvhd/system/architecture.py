"""What programs can see of a core beyond its instructions' results: its CSRs, and what traps."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import constant
from rvhd.isa.csrs import CSRS, Cause, Csr
from rvhd.isa.words import WORD
from rvhd.system import formulas
from rvhd.system.toml_files import Section

#: The kinds of trap, as a core's file names them.
TRAPS = {cause.name.lower(): cause for cause in Cause}
_CSR_COUNT = 1 << 12


class Architecture(NamedTuple):
    """The defaults are those of rvhd's own cores."""

    #: None means those of rvhd's own cores, which follow the system's extensions and devices.
    csrs: tuple[Csr, ...] | None = None
    #: For a CSR's number, a formula that gives what a write of `value` stores.
    stored: tuple[tuple[int, str], ...] = ()
    #: Mnemonics that are illegal instructions.
    lacks: frozenset[str] = frozenset()
    splits_misaligned: bool = True
    #: The traps that the core cannot take, and that end a run.
    fatal: frozenset[Cause] = frozenset()
    #: The traps that clear `mtval`.
    without_value: frozenset[Cause] = frozenset()
    has_user_mode: bool = False
    #: Whether the hypervector unit, and so any stream, can be added.
    takes_unit: bool = True
    #: Where users' instructions run. `rtl` means that rvhd generates their hardware.
    custom: Literal["rtl", "execute", "coprocessor"] = "rtl"


def read_architecture(top: Section, mnemonics: Container[str]) -> Architecture:
    section = top.section("architecture", optional=True)
    section.allow(
        "lacks", "misaligned", "fatal", "zero_mtval", "user_mode", "hypervector_unit", "custom"
    )
    csrs, stored = _read_csrs(top.section("csrs")) if "csrs" in top.entries else (None, ())
    return Architecture(
        csrs=csrs,
        stored=stored,
        lacks=frozenset(section.names("lacks", mnemonics, "a standard instruction")),
        splits_misaligned=section.one_of("misaligned", ("split", "trap"), "split") == "split",
        fatal=_traps(section, "fatal"),
        without_value=_traps(section, "zero_mtval"),
        has_user_mode=section.get("user_mode", bool, "true or false", False),
        takes_unit=section.get("hypervector_unit", bool, "true or false", True),
        custom=section.one_of("custom", ("rtl", "execute", "coprocessor"), "rtl"),
    )


def _traps(section: Section, key: str) -> frozenset[Cause]:
    return frozenset(TRAPS[name] for name in section.names(key, TRAPS, " or ".join(TRAPS)))


def _read_csrs(section: Section) -> tuple[tuple[Csr, ...], tuple[tuple[int, str], ...]]:
    csrs: dict[int, Csr] = {}
    stored = []
    for key in section.entries:
        entry = section.section(key)
        entry.allow("number", "reset", "writable", "stored")
        reset = entry.whole_number("reset", 0, WORD, 0)
        for name, number in _numbered(key, entry):
            usual = CSRS.get(name, Csr(name, number))
            writable = entry.whole_number("writable", 0, WORD, 0)
            csrs[number] = usual._replace(number=number, reset=reset, writable=writable)
            if "stored" in entry.entries:
                stored.append((number, _checked_formula(entry)))
    return tuple(csrs.values()), tuple(stored)


def _numbered(key: str, entry: Section) -> Iterator[tuple[str, int]]:
    """The name and number of each CSR for a key, which may be a range like `mhpmcounter3-31h`."""
    names = [key]
    if run := re.fullmatch(r"([a-z]+)(\d{1,2})-(\d{1,2})(h?)", key):
        names = [f"{run[1]}{n}{run[4]}" for n in range(int(run[2]), int(run[3]) + 1)]
    for index, name in enumerate(names):
        if name in CSRS and "number" not in entry.entries:
            yield name, CSRS[name].number
        else:
            yield name, entry.whole_number("number", 0, _CSR_COUNT - len(names)) + index


def _checked_formula(entry: Section) -> str:
    text: str = entry.get("stored", str, "a formula in quotes")
    try:
        formulas.calculation(text, {"value": constant(0)})
    except ValueError as error:
        raise RvhdError(f"{entry.file}: {entry.prefix}stored: {error}") from None
    return text
