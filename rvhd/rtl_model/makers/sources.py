"""Where the RTL of each maker's core is installed, and how rvhd configures it."""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib import import_module, metadata
from pathlib import Path

from rvhd.errors import RvhdError

#: Where each core fetches its first instruction. No program has memory there.
BOOT_ADDRESS = 0xFFFF_F080


@dataclass(frozen=True)
class Sources:
    """Paths are relative to `root`, and a `*` stands for every such file."""

    package: str
    top: str
    clock: str
    #: The reset is active low.
    reset: str
    #: The source files, with SystemVerilog packages first.
    patterns: tuple[str, ...]
    #: Among what the patterns match, the files that this configuration does not use.
    unused: tuple[str, ...] = ()
    include_folders: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    parameters: dict[str, int] = field(default_factory=dict)
    #: The inputs that never change and are not zero.
    tied: dict[str, int] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        try:
            return Path(import_module(self.package.replace("-", "_")).data_location)
        except ImportError:
            raise RvhdError(
                f"the RTL of {self.top} is in the package {self.package}: "
                "install it with `pip install 'rvhd[cores]'`"
            ) from None

    @property
    def files(self) -> list[Path]:
        found = (file for pattern in self.patterns for file in sorted(self.root.glob(pattern)))
        return [file for file in dict.fromkeys(found) if not any(map(file.match, self.unused))]

    @property
    def includes(self) -> list[Path]:
        return [self.root / folder for folder in self.include_folders]

    @property
    def version(self) -> str:
        _ = self.root  # this raises an error if the package is not installed
        return metadata.version(self.package)


_IBEX_PRIMITIVES = "vendor/lowrisc_ip/ip/prim/rtl"
#: Ibex encodes some Booleans in four bits, and this is true.
_IBEX_MUBI_ON = 0b0101

SOURCES = {
    "ibex": Sources(
        "pythondata-cpu-ibex",
        top="ibex_top",
        clock="clk_i",
        reset="rst_ni",
        patterns=(
            "rtl/ibex_pkg.sv",
            "dv/uvm/core_ibex/common/prim/prim_pkg.sv",
            f"{_IBEX_PRIMITIVES}/prim_cipher_pkg.sv",
            f"{_IBEX_PRIMITIVES}/prim_mubi_pkg.sv",
            f"{_IBEX_PRIMITIVES}/prim_util_pkg.sv",
            f"{_IBEX_PRIMITIVES}/prim_ram_1p_pkg.sv",
            f"{_IBEX_PRIMITIVES}/prim_secded_pkg.sv",
            "dv/uvm/core_ibex/common/prim/prim_buf.sv",
            "dv/uvm/core_ibex/common/prim/prim_clock_gating.sv",
            "vendor/lowrisc_ip/ip/prim_generic/rtl/prim_generic_buf.sv",
            "vendor/lowrisc_ip/ip/prim_generic/rtl/prim_generic_clock_gating.sv",
            "rtl/*.sv",
        ),
        unused=("ibex_*trac*.sv", "ibex_lockstep.sv", "ibex_icache.sv"),
        include_folders=(_IBEX_PRIMITIVES, "vendor/lowrisc_ip/dv/sv/dv_utils"),
        defines=("SYNTHESIS",),
        tied={
            "boot_addr_i": BOOT_ADDRESS - 0x80,
            "fetch_enable_i": _IBEX_MUBI_ON,
            "scan_rst_ni": 1,
        },
    ),
    "cv32e40p": Sources(
        "pythondata-cpu-cv32e40p",
        top="cv32e40p_top",
        clock="clk_i",
        reset="rst_ni",
        patterns=("rtl/include/*.sv", "rtl/*.sv", "bhv/cv32e40p_sim_clock_gate.sv"),
        unused=("cv32e40p_fp_wrapper.sv", "cv32e40p_register_file_latch.sv"),
        tied={"boot_addr_i": BOOT_ADDRESS, "fetch_enable_i": 1},
    ),
    "picorv32": Sources(
        "pythondata-cpu-picorv32",
        top="picorv32",
        clock="clk",
        reset="resetn",
        patterns=("picorv32.v",),
        parameters={
            "ENABLE_FAST_MUL": 1,
            "ENABLE_DIV": 1,
            "BARREL_SHIFTER": 1,
            "COMPRESSED_ISA": 1,
            "PROGADDR_RESET": BOOT_ADDRESS,
        },
    ),
}
