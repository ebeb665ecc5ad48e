"""Remakes the shipped cost tables: `python -m rvhd.rtl_model.gates.shipping sky130hd_tt.lib`."""

import sys
from collections.abc import Iterator

from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS
from rvhd.rtl_model.design import CORES, Design, without_unit
from rvhd.rtl_model.gates.characterization import characterize, table_text
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.system.cost_table import SHIPPED, table_name


def shipped_designs() -> Iterator[tuple[str, Design]]:
    """Each with its table's file name."""
    for core in CORES:
        yield table_name(core, 0), Design(core, isa=without_unit())
        yield from ((table_name(core, lanes), Design(core, lanes)) for lanes in LANE_WIDTHS)


def remake(library: Library, names: list[str]) -> None:
    """The tables whose names start with one of `names`, or all."""
    for name, design in shipped_designs():
        if name.startswith((*names,) or ""):
            text = table_text(characterize(Circuit(design, library)))
            with replacing(SHIPPED / "sky130" / name) as stream:
                stream.write(text.encode())
            print(SHIPPED / "sky130" / name, flush=True)


if __name__ == "__main__":
    remake(Library(sys.argv[1]), sys.argv[2:])
