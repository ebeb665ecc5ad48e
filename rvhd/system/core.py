"""Reads a core's file: its timing rules, and whose RTL gives its clock, area and energy."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import get_args

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA
from rvhd.isa.csrs import CSRS
from rvhd.isa.march import March, parse_march, widened
from rvhd.system import formulas
from rvhd.system.architecture import TRAPS, Architecture, read_architecture
from rvhd.system.stalls import MAX_GATED, MAX_STALLS, Effect, Stall
from rvhd.system.timing import (
    CLASSES,
    CONFLICT,
    DEVICE,
    ILLEGAL_CSR,
    INTERRUPT,
    MAX_CYCLES,
    OFF_CHIP,
    SLEEP,
    SPLIT_FAULT,
    WAITS,
    Timing,
)
from rvhd.system.toml_files import Section, read_toml

#: The cores whose RTL is rvhd's own. That of the others comes from their makers.
OWN_CORES = ("single", "pipeline")
CORES = (*OWN_CORES, "ibex", "cv32e40p", "picorv32")
FORMAT = 2
_MAX_STAGES = 5
_MAX_PREFETCH = 64
_OTHER_CAUSES = ("trap", CONFLICT, OFF_CHIP, INTERRUPT, SLEEP, DEVICE, *WAITS)
#: The classes whose cycles may be a formula of the operands.
_ARITHMETIC = ("alu", "mul", "div")


@dataclass(frozen=True)
class Core:
    """What a core's file says: its timing, its CSRs and whose RTL is used for its costs."""

    name: str
    #: The shipped core whose RTL and cost tables are used for this one.
    rtl: str
    timing: Timing
    #: The standard extensions that it always has. None if it is built with those that are needed.
    march: March | None = None
    architecture: Architecture = field(default_factory=Architecture)
    #: The user's file, if it came from one.
    file: Path | None = field(default=None, compare=False)

    @property
    def stages(self) -> int:
        return self.timing.stages

    @property
    def source(self) -> str:
        """What `load_core` makes it from."""
        return str(self.file or self.name)

    @property
    def hardware(self) -> Core:
        return load_core(self.rtl)

    @property
    def is_borrowing(self) -> bool:
        """Whether its RTL is another core's, so that its costs are only approximate."""
        return self != self.hardware


def load_core(core: str | Path | Core) -> Core:
    """A shipped core by name, or a TOML file."""
    if isinstance(core, Core):
        return core
    if core in CORES:
        return _shipped(str(core))
    if not Path(core).exists():
        raise RvhdError(f"unknown core '{core}': choose {', '.join(CORES)} or a TOML file")
    return replace(_read(Path(core)), file=Path(core))


@cache
def _shipped(name: str) -> Core:
    return _read(Path(__file__).parent / "cores" / f"{name}.toml")


def _read(path: Path) -> Core:
    top = read_toml(path, 1, FORMAT)
    name = str(top.entries.get("name", path.stem))
    if top.entries["format"] == 1:
        return _from_format_1(top, name)
    top.allow(
        *("format", "name", "rtl", "stages", "prefetch", "march"),
        *("cycles", "terms", "flags", "stalls", "architecture", "csrs"),
    )
    rtl = top.one_of("rtl", CORES)
    architecture = read_architecture(top, _StandardMnemonics())
    return Core(name, rtl, _timing(top, rtl, architecture), read_march(top), architecture)


class _StandardMnemonics:
    """The standard mnemonics. Other extensions are imported only for a name outside RV32IM."""

    def __contains__(self, name: object) -> bool:
        return name in STANDARD_ISA.by_mnemonic or name in widened(STANDARD_ISA).by_mnemonic


def _timing(top: Section, rtl: str, architecture: Architecture) -> Timing:
    cycles = top.section("cycles")
    if not architecture.takes_unit:
        cycles = cycles._replace(
            entries={"stream": 1, "beat": 0, "sum": 0, "check": 0} | cycles.entries
        )
    others = ("beat", "trap", "sum", "check", "coprocessor", "traps")
    mnemonics = [
        n for n in cycles.entries if n not in (*CLASSES, *others) and n in _StandardMnemonics()
    ]
    cycles.allow(*CLASSES, *others, *mnemonics)
    traps = cycles.section("traps", optional=True)
    traps.allow(*TRAPS, INTERRUPT, SPLIT_FAULT, ILLEGAL_CSR)
    has_port = architecture.custom == "coprocessor"
    timing = Timing(
        cycles={name: _own_cycles(cycles, name) for name in (*CLASSES, *mnemonics)},
        beat=cycles.whole_number("beat", 0, MAX_CYCLES),
        trap=cycles.whole_number("trap", 0, MAX_CYCLES),
        sum=_optional_cycles(cycles, "sum", rtl),
        check=_optional_cycles(cycles, "check", rtl),
        stalls=_stalls(top),
        traps={kind: traps.whole_number(kind, 0, MAX_CYCLES) for kind in traps.entries},
        coprocessor=cycles.whole_number("coprocessor", 1, MAX_CYCLES) if has_port else 0,
        stages=top.whole_number("stages", 1, _MAX_STAGES),
        prefetch=top.whole_number("prefetch", 0, _MAX_PREFETCH, default=0),
    )
    if sum(stall.cycles for stall in timing.stalls) > 2 * MAX_CYCLES:
        raise RvhdError(
            f"{top.file}: the stalls may come to at most {2 * MAX_CYCLES} cycles together"
        )
    named = len(top.section("stalls", optional=True).entries)
    if sum(number < named for number, _, _ in timing.path_rules.gated) > MAX_GATED:
        raise RvhdError(f"{top.file}: at most {MAX_GATED} stalls may use straddles or previous")
    return timing


def read_march(section: Section) -> March | None:
    if "march" not in section.entries:
        return None
    text = section.get("march", str, 'an instruction set such as "rv32imc"')
    try:
        return parse_march(text)
    except RvhdError as error:
        raise RvhdError(f"{section.file}: march: {error}") from None


def _optional_cycles(cycles: Section, name: str, rtl: str) -> int:
    if name in cycles.entries:
        return cycles.whole_number(name, 0, MAX_CYCLES)
    return int(getattr(_shipped(rtl).timing, name))


def _own_cycles(cycles: Section, name: str) -> int | str:
    """The cycles of a cost class or of a mnemonic, as a number or a formula."""
    text = cycles.entries.get(name)
    if name == "atomic" and text is None:
        return sum(cycles.whole_number(step, 1, MAX_CYCLES) for step in ("load", "store"))
    if not isinstance(text, str):
        return cycles.whole_number(name, 1, MAX_CYCLES)
    cost = name
    if name not in CLASSES:
        cost = (STANDARD_ISA.by_mnemonic.get(name) or widened(STANDARD_ISA)[name]).cost
    if cost not in _ARITHMETIC:
        return cycles.whole_number(name, 1, MAX_CYCLES)
    try:
        formulas.latency(text, STANDARD_ISA["add"])
    except ValueError as error:
        raise RvhdError(f"{cycles.file}: cycles.{name}: {error}") from None
    return text


def _stalls(top: Section) -> tuple[Stall, ...]:
    """A flag is a stall of no cycles, which is there for `previous` to ask about."""
    stalls, flags = top.section("stalls", optional=True), top.section("flags", optional=True)
    causes = (*stalls.entries, *flags.entries)
    if len(causes) > MAX_STALLS:
        raise RvhdError(f"{top.file}: a core may have at most {MAX_STALLS} stalls and flags")
    for cause in causes:
        _check_cause(top.file, cause, causes)
    terms = _terms(top.section("terms", optional=True))
    rules = []
    for cause in stalls.entries:
        entry = stalls.section(cause)
        entry.allow("when", "cycles", "effect")
        when = _condition(entry, "when", terms, causes)
        cycles = entry.whole_number("cycles", 0, MAX_CYCLES)
        rules.append(Stall(cause, when, cycles, entry.one_of("effect", get_args(Effect), "hold")))
    for cause in flags.entries:
        rules.append(Stall(cause, _condition(flags, cause, terms, causes), 0, "hold"))
    return tuple(rules)


def _check_cause(file: str, cause: str, causes: tuple[str, ...]) -> None:
    if cause in (*CLASSES, *_OTHER_CAUSES) or not cause.replace("-", "_").isidentifier():
        raise RvhdError(
            f"{file}: {cause!a} cannot name a stall; use letters, digits and hyphens, and "
            f"neither a cost class nor one of {', '.join(_OTHER_CAUSES)}"
        )
    if sum(other.replace("-", "_") == cause.replace("-", "_") for other in causes) > 1:
        raise RvhdError(f"{file}: two stalls or flags are named {cause}")


def _terms(section: Section) -> dict[str, str]:
    """The named conditions, with earlier ones substituted into later ones."""
    terms: dict[str, str] = {}
    for name in section.entries:
        if name in formulas.RESERVED or not name.isidentifier():
            raise RvhdError(
                f"{section.file}: {name!a} cannot name a term; use letters, digits and "
                f"underscores, and none of {', '.join(formulas.RESERVED)}"
            )
        terms[name] = _condition(section, name, terms, None)
    return terms


def _condition(
    section: Section, key: str, terms: dict[str, str], causes: tuple[str, ...] | None
) -> str:
    """A term, which has no `causes`, is checked where it is used."""
    text: str = section.get(key, str, "a condition in quotes")
    try:
        text = formulas.with_terms(text, terms)
        if causes is not None:
            formulas.condition(text, causes)
        for name in formulas.names_compared(text, "csr"):
            if name not in CSRS and not re.fullmatch("(0x[0-9a-f]{3})?", name):
                raise ValueError(f"'{name}' is not a standard CSR; write any other as '0x7c0'")
    except ValueError as error:
        raise RvhdError(f"{section.file}: {section.prefix}{key}: {error}") from None
    return text


def _from_format_1(top: Section, name: str) -> Core:
    """Such a core has a shipped core's stalls, and only its name says which core's."""
    shipped = _shipped(name if name in OWN_CORES else "pipeline")
    cycles, extra = top.section("cycles"), top.section("extra")
    events = ("load_use", "taken", "crossing", "beat", "trap")
    cycles.allow(*CLASSES)
    extra.allow(*events)
    added = {event: extra.whole_number(event, 0, MAX_CYCLES) for event in events}
    by_class: dict[str, int | str] = {}
    for cost in CLASSES:
        if cost == "atomic":  # format 1 has no such class
            by_class[cost] = shipped.timing.cycles[cost]
        else:
            by_class[cost] = cycles.whole_number(cost, 1, MAX_CYCLES)
    if shipped.stages == 1:  # its streams have since gained the cycle of the operand registers
        by_class["stream"] = int(by_class["stream"]) + 1
    stalls = tuple(
        stall._replace(cycles=added.get(stall.cause.replace("-", "_"), stall.cycles))
        for stall in shipped.timing.stalls
    )
    timing = Timing(
        cycles=by_class,
        beat=added["beat"],
        trap=added["trap"],
        sum=shipped.timing.sum,
        check=shipped.timing.check,
        stalls=stalls,
        stages=shipped.stages,
    )
    return replace(shipped, name=name, timing=timing)
