"""The options that describe the hardware, and the selection of them that each command takes."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import options
from rvhd.cli.options import PATH, Group, choice, group, option
from rvhd.cli.options.declaring import Varied
from rvhd.cli.options.lists import axis, whole_numbers
from rvhd.costs.sampling import EnergyLevel
from rvhd.errors import RvhdError
from rvhd.isa import UNIT_WIDTHS, InstructionSet
from rvhd.isa.march import March
from rvhd.program import Program
from rvhd.system import NO_UNIT, Lanes, System, load_system
from rvhd.system.core import CORES
from rvhd.system.cost_table import TECHNOLOGIES
from rvhd.system.hierarchy import Cache
from rvhd.system.hierarchy_loading import (
    Flash,
    WaitStates,
    parse_cache,
    parse_flash,
    parse_wait_states,
)
from rvhd.system.loading import SYSTEMS
from rvhd.system.toml_files import parse_size

if TYPE_CHECKING:
    from rvhd.learn import Hardware
    from rvhd.simulator import Host, Machine
    from rvhd.simulator.engine import EngineChoice


def _core_or_file(text: str) -> str | Path:
    return text.lower() if text.lower() in CORES else Path(text)


def _as_system(text: str) -> System:
    return load_system(text.lower() if text.lower() in SYSTEMS else text)


def _unit_widths(text: str) -> Iterable[int]:
    return [NO_UNIT] if text.lower() == "none" else whole_numbers(text)


#: Eager, because --ext adds to its extensions.
system_option: System | None = option(
    "--system",
    type=_as_system,
    is_eager=True,
    metavar="NAME|FILE",
    help=f"The chip: {', '.join(SYSTEMS)}, or a TOML file. Other options change it.  "
    "[default: the smallest that runs the program]",
)


class HardwareOptions(Group):
    base: System | None = system_option
    core: str | Path | None = option(
        "--core",
        type=_core_or_file,
        metavar=f"{'|'.join(CORES)}|FILE",
        help="A shipped core, or your own copy of its TOML file.  [default: pipeline]",
    )
    march: March | None = options.march
    lanes: Lanes | None = option(
        "--lanes",
        type=click.Choice(["none", *UNIT_WIDTHS], case_sensitive=False),
        help="Width of the hypervector unit. A lane is one bit.  "
        "[default: 256, or none if the program has no use for the unit]",
    )
    scalar: bool = option("--scalar", help="Use RV32IM only, with no hypervector unit.")
    technology: str | None = option(
        "--tech",
        type=choice(*TECHNOLOGIES),
        help=f"The cells and SRAM to price with.  [default: {TECHNOLOGIES[0]}]",
    )
    energy: EnergyLevel = option(
        "--energy",
        default="sampled",
        help="Where energy follows the data's toggling bits: in short windows (sampled), in every "
        "instruction (data, which is slower), or nowhere (counts).",
    )
    clock_mhz: float | None = option(
        "--clock",
        metavar="MHZ",
        help="The clock's rate.  [default: the fastest that logic and memory allow]",
    )
    memory_bytes: int | None = option(
        "--memory",
        type=parse_size,
        metavar="SIZE",
        help="Data SRAM, such as 64K; the rest is off chip.  [default: enough]",
    )
    wait_states: WaitStates | None = option(
        "--wait-states",
        type=parse_wait_states,
        metavar="N|CODE:DATA",
        help="Cycles that code and main memory add to each word.  [default: 0]",
    )
    flash: Flash | None = option(
        "--flash",
        type=parse_flash,
        metavar="N",
        help="Keep code and constants in flash with so many wait states.",
    )
    instruction_cache: Cache | str | None = option(
        "--icache",
        type=parse_cache,
        metavar="SIZE[:LINE[:WAYS]]",
        help="An instruction cache, such as 4K or 4K:16:2.  [default: none; 32-byte lines, 1 way]",
    )
    data_cache: Cache | str | None = option(
        "--dcache",
        type=parse_cache,
        metavar="SIZE[:LINE[:WAYS]]",
        help="A data cache, given as for --icache.",
    )
    table: Path | None = option(
        "--cost-table",
        type=PATH,
        help="Your own table from `rvhd characterize`, or a folder of them.",
    )

    @property
    def changes(self) -> dict[str, Any]:
        """The changes to `base`, as the keywords of `load_system`."""
        return {
            "core": self.core,
            "march": self.march,
            "lanes": self.lanes,
            "memory_bytes": self.memory_bytes,
            "wait_states": self.wait_states,
            "flash": self.flash,
            "instruction_cache": self.instruction_cache,
            "data_cache": self.data_cache,
            "clock_mhz": self.clock_mhz,
            "technology": self.technology,
            "cost_table": self.table,
        }

    def system(self, isa: InstructionSet) -> System:
        return load_system(self.base, isa=isa, **self.changes)

    def machine(
        self,
        program: Program,
        isa: InstructionSet,
        host: "Host",
        engine: "EngineChoice" = "auto",
        measure: str | None = None,
        check: bool = False,
    ) -> "Machine":
        from rvhd.simulator import Machine

        system = self.system(isa)
        return Machine(
            program,
            system=system,
            engine=engine,
            host=host,
            energy=self.energy,
            measure=measure,
            check=check,
        )

    def to_build(self, isa: InstructionSet) -> System:
        """For a command that writes or measures RTL, which a user's core does not have."""
        system = load_system(self.system(isa), lanes="none" if self.scalar else None)
        if system.core.is_borrowing:
            raise RvhdError(
                f"there is RTL for the cores {', '.join(CORES)}, not for {system.core.source}"
            )
        return system

    def for_kernels(self, isa: InstructionSet, kernel: Path | None) -> "Hardware":
        from rvhd.learn import Hardware

        system = self.system(isa)
        return Hardware(scalar=self.scalar, kernel=kernel, system=system, energy=self.energy)


class HardwareGrid(Group):
    """The hardware of a sweep."""

    lanes: tuple[int, ...] = axis(
        "--lanes",
        _unit_widths,
        "",
        "The hypervector unit's width, from 32 to 1024 bits, or none for plain RV32IM.",
        shown="256",
    )
    core: tuple[str, ...] = axis(
        "--core",
        lambda text: [str(_core_or_file(text))],
        "",
        f"{', '.join(CORES)}, or a core's TOML file.",
        shown="pipeline",
    )
    common: HardwareOptions = group(without=["core", "lanes", "scalar"])


FOR_LEARNING: HardwareOptions = group()
FOR_RUNNING: HardwareOptions = group(without=["scalar"])
FOR_COMPARING: Varied[HardwareOptions] = group(without=["scalar"], once=["energy"])
_CHIP = ("base", "core", "march", "lanes", "technology")
_SLOW_MEMORIES = ("wait_states", "flash", "instruction_cache", "data_cache")
FOR_EXPORTING: HardwareOptions = group(only=[*_CHIP, "scalar"])
FOR_RTL: HardwareOptions = group(only=[*_CHIP, "memory_bytes", *_SLOW_MEMORIES])
FOR_GATES: HardwareOptions = group(only=[*_CHIP, "scalar"])
