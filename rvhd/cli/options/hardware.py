"""The options that describe the hardware, and the selection of them that each command takes."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from rvhd.cli.options import PATH, Group, choice, group, option
from rvhd.cli.options.lists import axis, whole_numbers
from rvhd.isa import LANE_WIDTHS, InstructionSet
from rvhd.program import Program

if TYPE_CHECKING:
    from rvhd.learn import Hardware
    from rvhd.simulator import CostOptions, Host, Machine
    from rvhd.simulator.engine.engine import EngineChoice

_CORES = ("single", "pipeline")


def _core_or_file(text: str) -> str | Path:
    return text.lower() if text.lower() in _CORES else Path(text)


def _as_bytes(text: str) -> int:
    if not (found := re.fullmatch(r"\s*([0-9]{1,12})\s*(?:([KM])I?)?B?\s*", text.upper())):
        raise click.BadParameter("give a size such as 65536, 64K or 1MiB")
    return int(found[1]) << {None: 0, "K": 10, "M": 20}[found[2]]


def _lane_widths(text: str) -> Iterable[int]:
    return [0] if text.lower() == "none" else whole_numbers(text)


class HardwareOptions(Group):
    core: str | Path = option(
        "--core",
        type=_core_or_file,
        default="pipeline",
        metavar="single|pipeline|FILE",
        help="The core's timing: a built-in core, or your own copy of its TOML file.",
    )
    lanes: int = option(
        "--lanes",
        type=click.Choice(LANE_WIDTHS),
        default=256,
        help="Bits that the hypervector unit moves in a beat.",
    )
    scalar: bool = option("--scalar", help="Use RV32IM only, with no hypervector unit.")
    energy: Literal["sampled", "data", "counts"] = option(
        "--energy",
        default="sampled",
        help="Count toggling bits in short windows, in every instruction (slower), or nowhere.",
    )
    clock_mhz: float | None = option(
        "--clock",
        metavar="MHZ",
        help="The clock's rate.  [default: the fastest that logic and memory allow]",
    )
    memory_bytes: int | None = option(
        "--memory",
        type=_as_bytes,
        metavar="SIZE",
        help="Data SRAM, such as 64K; the rest is off chip.  [default: enough, up to 4M]",
    )
    table: Path | None = option(
        "--cost-table",
        type=PATH,
        help="Your own table from `rvhd characterize`, or a folder of them.",
    )

    def costs(self) -> "CostOptions":
        from rvhd.simulator import CostOptions

        return CostOptions(self.energy, self.clock_mhz, self.memory_bytes, self.table)

    def machine(
        self, program: Program, isa: InstructionSet, host: "Host", engine: "EngineChoice" = "auto"
    ) -> "Machine":
        from rvhd.simulator import Machine

        build = partial(Machine, core=self.core, lanes=self.lanes, costs=self.costs())
        return build(program, isa=isa, host=host, engine=engine)

    def for_kernels(self, isa: InstructionSet, kernel: Path | None) -> "Hardware":
        from rvhd.learn import Hardware

        return Hardware(self.core, self.lanes, self.scalar, isa, kernel, self.costs())


class HardwareGrid(Group):
    """The hardware of a sweep."""

    lanes: tuple[int, ...] = axis(
        "--lanes",
        _lane_widths,
        "256",
        "Bits a beat, 32 to 1024; none for plain RV32IM without the unit.",
    )
    core: tuple[str, ...] = axis(
        "--core",
        lambda text: [str(_core_or_file(text))],
        "pipeline",
        "single, pipeline or a timing file.",
    )
    common: HardwareOptions = group(without=["core", "lanes", "scalar"])


#: A core with RTL is built in, so it cannot be a timing file.
_built_core = option("--core", type=choice(*_CORES), default="pipeline", help="The core to build.")

FOR_LEARNING: HardwareOptions = group()
FOR_RUNNING: HardwareOptions = group(without=["scalar"])
FOR_COMPARING: tuple[HardwareOptions, HardwareOptions] = group(without=["scalar"], once=["energy"])
FOR_EXPORTING: HardwareOptions = group(only=["scalar"])
FOR_RTL: HardwareOptions = group(only=["core", "lanes"], core=_built_core)
FOR_GATES: HardwareOptions = group(only=["core", "lanes", "scalar"], core=_built_core)
