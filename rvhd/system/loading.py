"""Makes a `System` from a shipped name or a TOML file, and from the options that set its fields."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from rvhd.errors import RvhdError
from rvhd.isa import UNIT_WIDTHS, InstructionSet, load_isa
from rvhd.isa.march import March, parse_march
from rvhd.isa.words import WORD
from rvhd.system.core import CORES, Core, load_core, read_march
from rvhd.system.cost_table import TECHNOLOGIES, CostTable, load_table
from rvhd.system.devices import SIZES, Device
from rvhd.system.hierarchy import Cache
from rvhd.system.hierarchy_loading import ENTRIES, Flash, WaitStates, changed, read_hierarchy
from rvhd.system.system import NO_UNIT, System
from rvhd.system.timing import MAX_CYCLES
from rvhd.system.toml_files import Section, read_toml

SYSTEMS = ("scalar", "accelerator", "flash", "cached", "virt")
FORMAT = 1

Lanes = int | Literal["none"]


def load_system(
    system: System | str | Path | None = None,
    *,
    core: Core | str | Path | None = None,
    isa: InstructionSet | None = None,
    march: str | March | None = None,
    lanes: Lanes | None = None,
    code_memory_bytes: int | None = None,
    memory_bytes: int | None = None,
    off_chip_latency: int | None = None,
    off_chip_bandwidth: int | None = None,
    wait_states: WaitStates | None = None,
    flash: Flash | None = None,
    instruction_cache: Cache | str | None = None,
    data_cache: Cache | str | None = None,
    clock_mhz: float | None = None,
    technology: str | None = None,
    cost_table: CostTable | str | Path | None = None,
) -> System:
    """That system, or the default one, with each keyword that is given in place of its own."""
    if isinstance(cost_table, str | Path):
        cost_table = Path(cost_table) if Path(cost_table).is_dir() else load_table(cost_table)
    if lanes in UNIT_WIDTHS:
        lanes = int(lanes)  # it may be NumPy's
    fields: dict[str, Any] = {
        "core": None if core is None else load_core(core),
        "isa": isa,
        "march": None if march is None else parse_march(march),
        "lanes": NO_UNIT if lanes == "none" else lanes,
        "code_memory_bytes": code_memory_bytes,
        "memory_bytes": memory_bytes,
        "off_chip_latency": off_chip_latency,
        "off_chip_bandwidth": off_chip_bandwidth,
        "clock_mhz": clock_mhz,
        "technology": technology,
        "cost_table": cost_table,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    if technology and cost_table:
        raise RvhdError("a cost table has its own technology; give one or the other")
    if technology:
        given["cost_table"] = None
    if not isinstance(system, System):
        system = System() if system is None else _read(file_of(system))
    hierarchy = changed(
        system.hierarchy,
        wait_states,
        flash,
        instruction_cache=instruction_cache,
        data_cache=data_cache,
    )
    if hierarchy != system.hierarchy:
        given["hierarchy"] = hierarchy
    return replace(system, **given) if given else system


def file_of(system: str | Path) -> Path:
    if system in SYSTEMS:
        return Path(__file__).parent / "systems" / f"{system}.toml"
    if not Path(system).exists():
        raise RvhdError(f"unknown system '{system}': choose {', '.join(SYSTEMS)} or a TOML file")
    return Path(system)


def _read(path: Path) -> System:
    """Read a system's file. The files that it names are looked for beside it."""
    top = read_toml(path, FORMAT)
    top.allow(
        "format",
        "core",
        "march",
        "extensions",
        "lanes",
        "clock_mhz",
        "technology",
        "cost_table",
        "memory",
        "devices",
    )
    given = top.entries
    memory = top.section("memory", optional=True)
    memory.allow("start", "code", "data", "off_chip_latency", "off_chip_bandwidth", *ENTRIES)
    core = top.get("core", str, "a core's name or file", "pipeline")
    table = top.get("cost_table", str, "a file's name", "")
    names = map(str, top.get("extensions", list, "a list of files", []))
    extensions = [path.parent / name if (path.parent / name).exists() else name for name in names]
    march = read_march(top)
    lanes = top.one_of("lanes", ("none", *UNIT_WIDTHS)) if "lanes" in given else None
    clock_mhz = top.number("clock_mhz") if "clock_mhz" in given else None
    technology = top.one_of("technology", TECHNOLOGIES) if "technology" in given else None
    code_bytes, data_bytes = _size(memory, "code"), _size(memory, "data")
    latency = memory.optional_whole_number("off_chip_latency", 0, MAX_CYCLES)
    bandwidth = memory.optional_whole_number("off_chip_bandwidth", 1, MAX_CYCLES)
    ram_start = memory.optional_whole_number("start", 0, WORD)
    has_map = "devices" in given or ram_start is not None
    devices = _devices(top.section("devices", optional=True)) if has_map else None
    hierarchy = read_hierarchy(memory)
    try:
        return load_system(
            System(file=path, ram_start=ram_start, devices=devices, hierarchy=hierarchy),
            core=core if core in CORES else path.parent / core,
            isa=load_isa(*extensions),
            march=march,
            lanes=lanes,
            code_memory_bytes=code_bytes,
            memory_bytes=data_bytes,
            off_chip_latency=latency,
            off_chip_bandwidth=bandwidth,
            clock_mhz=clock_mhz,
            technology=technology,
            cost_table=path.parent / table if table else None,
        )
    except RvhdError as error:
        raise RvhdError(f"{path}: {error}") from error


def _devices(section: Section) -> tuple[Device, ...]:
    section.allow(*SIZES)
    return tuple(
        Device(kind, section.whole_number(kind, 0, WORD)) for kind in sorted(section.entries)
    )


def _size(memory: Section, name: str) -> int | None:
    return memory.size(name) if name in memory.entries else None
