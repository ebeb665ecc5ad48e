"""Makes the shipped SRAM table with CACTI 7: `python -m rvhd.rtl_model.gates.cacti PATH/cacti`."""

import re
import sys
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.rtl_model.gates.toml_writer import rounded
from rvhd.system.sram import CACTI_FILE, FORMAT, WORD_BITS, Macro
from rvhd.tools import run_tool, temporary_folder

_HEADER = f"""\
# SRAM at CACTI's largest node: low-standby cells, 300 K, one port, least energy-delay product.
format = {FORMAT}
source = "CACTI 7.0"
node_nm = 90
voltage = 1.3

[macros]
"""
_SIZES = [1 << bits for bits in range(12, 23)]
# From -page size on, these describe a DRAM interface, without which CACTI divides by zero.
_CONFIGURATION = """\
-size (bytes) {size}
-block size (bytes) {line}
-output/input bus width {width}
-read-write port 1
-exclusive read port 0
-exclusive write port 0
-single ended read ports 0
-associativity 1
-UCA bank count 1
-technology (u) 0.090
-Data array cell type - "itrs-lstp"
-Data array peripheral type - "itrs-lstp"
-Tag array cell type - "itrs-lstp"
-Tag array peripheral type - "itrs-lstp"
-operating temperature (K) 300
-cache type "ram"
-tag size (b) "default"
-access mode (normal, sequential, fast) - "normal"
-design objective (weight delay, dynamic power, leakage power, cycle time, area) 0:0:0:0:0
-deviate (delay, dynamic power, leakage power, cycle time, area) 100000:100000:100000:100000:100000
-Optimize ED or ED^2 (ED, ED^2, NONE): "ED"
-Cache model (NUCA, UCA)  - "UCA"
-Wire signaling (fullswing, lowswing, default) - "default"
-Wire inside mat - "semi-global"
-Wire outside mat - "semi-global"
-Interconnect projection - "conservative"
-Add ECC - "false"
-Print level (DETAILED, CONCISE) - "CONCISE"
-Print input parameters - "false"
-Force cache config - "false"
-Core count 1
-page size (bits) 8192
-burst length 8
-internal prefetch width 8
-dram_type "DDR3"
-io state "READ"
-addr_timing 1.0
-mem_density 4 Gb
-bus_freq 800 MHz
-duty_cycle 1.0
-activity_dq 1.0
-activity_ca 0.5
-num_dq 72
-num_dqs 18
-num_ca 25
-num_clk 2
-num_mem_dq 2
-mem_data_width 8
-num_bobs 1
-capacity 80
-num_channels_per_bob 1
"""


def measure(cacti: Path, size: int) -> Macro:
    with temporary_folder() as folder:
        path = Path(folder, "sram.cfg")
        path.write_text(
            _CONFIGURATION.format(size=size, line=WORD_BITS // 8, width=WORD_BITS),
            "utf-8",
            newline="\n",
        )
        command = [str(cacti.resolve()), "-infile", str(path)]
        text = run_tool(command, cacti.parent).stdout

    def stated(label: str) -> list[float]:
        if not (found := re.search(rf"{label}[^:\n]*:(.*)", text)):
            raise RvhdError(f"CACTI found no {size}-byte SRAM")
        return [float(number) for number in found[1].split("x")]

    height_mm, width_mm = stated("height x width")
    return Macro(
        words=size * 8 // WORD_BITS,
        bits=WORD_BITS,
        read_pj=1000 * stated("dynamic read energy")[0],
        write_pj=1000 * stated("dynamic write energy")[0],
        access_ns=stated("Access time")[0],
        cycle_ns=stated("Cycle time")[0],
        leakage_uw=1000
        * (stated("Total leakage power")[0] + stated("Total gate leakage power")[0]),
        area_um2=1e6 * height_mm * width_mm,
    )


def table_text(cacti: Path) -> str:
    text = _HEADER
    for size in _SIZES:
        figures = rounded(measure(cacti, size)._asdict())
        row = ", ".join(f"{name} = {value}" for name, value in figures.items())
        text += f"{size} = {{ {row} }}\n"
    return text


if __name__ == "__main__":
    with replacing(CACTI_FILE) as stream:
        stream.write(table_text(Path(sys.argv[1])).encode())
