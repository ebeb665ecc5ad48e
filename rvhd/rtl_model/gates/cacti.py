"""Makes the shipped SRAM table with CACTI 7: `python -m rvhd.rtl_model.gates.cacti PATH/cacti`."""

import re
import sys
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS
from rvhd.system.sram import FORMAT, SIZES, TABLE, Macro
from rvhd.tools import run_tool, temporary_folder

_HEADER = f"""\
# SRAM at CACTI's largest node: low-standby cells, 300 K, one bank, least energy-delay product.
# A row for each size: {", ".join(Macro._fields)}.
format = {FORMAT}
source = "CACTI 7.0"
node_nm = 90
voltage = 1.3
"""
# From -page size on, these describe a DRAM interface, without which CACTI divides by zero.
_CONFIGURATION = """\
-size (bytes) {size}
-block size (bytes) {line}
-output/input bus width {width}
-read-write port {shared}
-exclusive read port {reads}
-exclusive write port {writes}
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


def measure(cacti: Path, size: int, width: int, three_ports: bool) -> Macro:
    ports = {"shared": int(not three_ports), "reads": 2 * three_ports, "writes": int(three_ports)}
    with temporary_folder() as folder:
        path = Path(folder, "sram.cfg")
        path.write_text(_CONFIGURATION.format(size=size, line=width // 8, width=width, **ports))
        command = [str(cacti.resolve()), "-infile", str(path)]
        text = run_tool(command, cacti.parent).stdout

    def stated(label: str) -> list[float]:
        if not (found := re.search(rf"{label}[^:\n]*:(.*)", text)):
            raise RvhdError(f"CACTI found no {size}-byte SRAM with {width}-bit ports")
        return [float(number) for number in found[1].split("x")]

    height, breadth = stated("height x width")
    return Macro(
        1000 * stated("dynamic read energy")[0],
        1000 * stated("dynamic write energy")[0],
        stated("Access time")[0],
        1000 * (stated("Total leakage power")[0] + stated("Total gate leakage power")[0]),
        height * breadth,
    )


def table_text(cacti: Path) -> str:
    text = _HEADER
    for section, widths in (("one_port", [32]), ("three_ports", LANE_WIDTHS)):
        for width in widths:
            text += f"\n[{section}.{width}]\n"
            for size in SIZES:
                macro = measure(cacti, size, width, section == "three_ports")
                text += f"{size} = [{', '.join(f'{value:.4g}' for value in macro)}]\n"
    return text


if __name__ == "__main__":
    with replacing(TABLE) as stream:
        stream.write(table_text(Path(sys.argv[1])).encode())
