"""A core: its timing rules, and the RTL whose gates give its clock, area and energy."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import get_args

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA
from rvhd.isa.declaration import CostClass
from rvhd.isa.march import March, parse_march
from rvhd.system import formulas
from rvhd.system.timing import (
    CONFLICT,
    DEVICE,
    INTERRUPT,
    MAX_CYCLES,
    MAX_STALLS,
    OFF_CHIP,
    SLEEP,
    Effect,
    Stall,
    Timing,
)
from rvhd.system.toml_files import Section, read_toml

CORES = ("single", "pipeline")
FORMAT = 2
_CLASSES = get_args(CostClass)
#: The classes whose cycles may be a formula of the operands.
_ARITHMETIC = ("alu", "mul", "div")


@dataclass(frozen=True)
class Core:
    name: str
    #: The shipped core whose RTL and cost tables stand for this one.
    rtl: str
    stages: int
    timing: Timing
    #: The standard extensions that it always has. None if it is built with those that are needed.
    march: March | None = None
    #: The user's file, if it came from one.
    file: Path | None = field(default=None, compare=False)

    @property
    def source(self) -> str:
        """What `load_core` makes it from."""
        return str(self.file or self.name)

    @property
    def hardware(self) -> Core:
        return load_core(self.rtl)

    @property
    def is_borrowing(self) -> bool:
        """Whether that RTL is another core's, so that its figures only stand in."""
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
    top.allow("format", "name", "rtl", "stages", "march", "cycles", "stalls")
    cycles, stalls = top.section("cycles"), top.section("stalls", optional=True)
    cycles.allow(*_CLASSES, "beat", "trap", "sum", "check")
    rtl = top.one_of("rtl", CORES)
    if len(stalls.entries) > MAX_STALLS:
        raise RvhdError(f"{path}: a core may have at most {MAX_STALLS} stalls")
    timing = Timing(
        {cost: _class_cycles(cycles, cost) for cost in _CLASSES},
        cycles.whole_number("beat", 0, MAX_CYCLES),
        cycles.whole_number("trap", 0, MAX_CYCLES),
        _optional_cycles(cycles, "sum", rtl),
        _optional_cycles(cycles, "check", rtl),
        tuple(_stall(cause, stalls.section(cause)) for cause in stalls.entries),
    )
    if sum(stall.cycles for stall in timing.stalls) > 2 * MAX_CYCLES:
        raise RvhdError(f"{path}: the stalls may come to at most {2 * MAX_CYCLES} cycles together")
    return Core(name, rtl, top.one_of("stages", (1, 5)), timing, read_march(top))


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


def _class_cycles(cycles: Section, cost: str) -> int | str:
    text = cycles.entries.get(cost)
    if cost not in _ARITHMETIC or not isinstance(text, str):
        return cycles.whole_number(cost, 1, MAX_CYCLES)
    try:
        formulas.latency(text, STANDARD_ISA["add"])
    except ValueError as error:
        raise RvhdError(f"{cycles.file}: cycles.{cost}: {error}") from None
    return text


def _stall(cause: str, entry: Section) -> Stall:
    entry.allow("when", "cycles", "effect")
    if (
        cause in (*_CLASSES, "trap", CONFLICT, OFF_CHIP, INTERRUPT, SLEEP, DEVICE)
        or not cause.replace("-", "_").isidentifier()
    ):
        raise RvhdError(
            f"{entry.file}: {cause!a} cannot name a stall; use letters, digits and hyphens, "
            f"and neither 'trap' nor a cost class, nor '{CONFLICT}', '{OFF_CHIP}', "
            f"'{INTERRUPT}', '{SLEEP}' or '{DEVICE}'"
        )
    when = entry.get("when", str, "a condition in quotes")
    try:
        formulas.condition(when)
    except ValueError as error:
        raise RvhdError(f"{entry.file}: {entry.prefix}when: {error}") from None
    cycles = entry.whole_number("cycles", 0, MAX_CYCLES)
    return Stall(cause, when, cycles, entry.one_of("effect", get_args(Effect), "hold"))


def _from_format_1(top: Section, name: str) -> Core:
    """It has the shipped cores' stalls, and only its name says which of them it resembles."""
    like = _shipped(name if name in CORES else "pipeline")
    cycles, extra = top.section("cycles"), top.section("extra")
    events = ("load_use", "taken", "crossing", "beat", "trap")
    cycles.allow(*_CLASSES)
    extra.allow(*events)
    added = {event: extra.whole_number(event, 0, MAX_CYCLES) for event in events}
    by_class: dict[str, int | str] = {c: cycles.whole_number(c, 1, MAX_CYCLES) for c in _CLASSES}
    if like.stages == 1:  # its streams have since gained the cycle of the operand registers
        by_class["stream"] = int(by_class["stream"]) + 1
    timing = Timing(
        by_class,
        added["beat"],
        added["trap"],
        like.timing.sum,
        like.timing.check,
        tuple(s._replace(cycles=added[s.cause.replace("-", "_")]) for s in like.timing.stalls),
    )
    return replace(like, name=name, timing=timing)
