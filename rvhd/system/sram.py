"""On-chip memory: CACTI's figures, scaled to the logic's node and voltage.

Instructions have a one-port SRAM of their own. Data has another, which on a core with the
hypervector unit has two read ports and a write port. Those move whole rows, which may be wider than
the lanes: a stream then reads a row once and takes a line a beat, and gathers lines to write a row.
"""

from functools import cache
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.isa import LANE_WIDTHS
from rvhd.system.toml_files import read_toml

FORMAT = 1
TABLE = Path(__file__).parent / "technologies" / "cacti.toml"
SIZES = tuple(1 << bits for bits in range(12, 23))
#: An assumption, not a measurement: 20 pJ a bit, for DRAM and its interface.
OFF_CHIP_PJ_PER_BYTE = 160.0
#: For a bit of row buffer at 130 nm and 1.8 V: about a flip-flop and two multiplexers of sky130.
_BUFFER_PJ, _BUFFER_MM2 = 0.1, 45e-6


class Macro(NamedTuple):
    read_pj: float
    write_pj: float
    latency_ns: float
    leakage_uw: float
    area_mm2: float


class Footprint(NamedTuple):
    """The bytes that a program has in each memory."""

    code: int = 0
    data: int = 0
    scratch_0: int = 0
    scratch_1: int = 0
    #: Data beside `data`, which went off chip because the given SRAM had no room for it.
    spilled: int = 0


def size_for(needed: int) -> int:
    """The smallest SRAM that holds so many bytes, or the largest that there is."""
    return next((size for size in SIZES if size >= needed), SIZES[-1])


def best_row(size: int, lanes: int) -> int:
    """The row width with the least product of area and energy for each bit streamed."""

    def badness(width: int) -> float:
        read, write, _, _, area = _table()["three_ports"][str(width)][str(size)]
        return float((2 * read + write) / width * area)

    return min((width for width in LANE_WIDTHS if width >= lanes), key=badness)


class Technology(NamedTuple):
    """Capacitance and delay grow with the node, area with its square, and energy with C·V²."""

    node_nm: float
    voltage: float

    def macro(self, size: int, width: int, three_ports: bool) -> Macro:
        found = _table()["three_ports" if three_ports else "one_port"][str(width)][str(size)]
        return self._scaled(Macro(*found), Technology(_table()["node_nm"], _table()["voltage"]))

    def row_buffers(self, row: int, lanes: int) -> Macro:
        """For a line that is picked from a row, or gathered into one."""
        energy, area = _BUFFER_PJ * lanes * (row > lanes), _BUFFER_MM2 * (row - lanes)
        return self._scaled(Macro(energy, energy, 0, 0, area), Technology(130, 1.8))

    def _scaled(self, macro: Macro, origin: "Technology") -> Macro:
        longer, higher = self.node_nm / origin.node_nm, self.voltage / origin.voltage
        energy = longer * higher**2
        return Macro(*map(mul, macro, (energy, energy, longer, higher, longer**2)))


@cache
def _table() -> dict[str, Any]:
    return read_toml(TABLE, FORMAT).entries
