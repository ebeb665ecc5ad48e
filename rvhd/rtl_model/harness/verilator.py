"""The harness that runs a Verilated core, through `glue.cpp`."""

import ctypes
import os
import weakref
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path

from rvhd.native import address_of
from rvhd.rtl_model.design import AnyDesign
from rvhd.rtl_model.harness.base import Harness, Log
from rvhd.rtl_model.harness.verilator_build import load_library
from rvhd.simulator.layout import PAGE_BITS
from rvhd.system.hierarchy import Span
from rvhd.system.timing import OffChip


def _pages(ranges: Sequence[range]) -> bytes:
    bounds = (bound for area in ranges for bound in (area.start, area.stop))
    return array("I", [bound >> PAGE_BITS for bound in bounds]).tobytes()


class VerilatorHarness(Harness):
    name = "Verilator"

    def __init__(self, design: AnyDesign, vcd: Path | None = None) -> None:
        super().__init__(design)
        self._library = library = load_library(design, waves=vcd is not None)
        self._handle = library.rvhd_open(address_of(self.memory), os.fsencode(vcd or ""))
        self._release = weakref.finalize(self, library.rvhd_close, self._handle)

    def record_ports(self, enable: bool = True) -> None:
        self._library.rvhd_record_ports(self._handle, enable)

    def set_ranges(self, ranges: Sequence[range]) -> None:
        self._library.rvhd_set_pages(self._handle, _pages(ranges), 2 * len(ranges))

    def set_off_chip(self, ranges: Sequence[range], device: OffChip) -> None:
        self._library.rvhd_set_off_chip(self._handle, _pages(ranges), 2 * len(ranges), *device)

    def set_wait_states(self, maps: Mapping[str, Sequence[Span]]) -> None:
        for is_data, side in enumerate(("fetch", "data")):
            pairs = array(
                "I", [n for span in maps[side] for n in (span.stop - 1, span.wait_states)]
            )
            self._library.rvhd_set_wait_states(self._handle, pairs.tobytes(), len(pairs), is_data)

    def close(self) -> None:
        self._release()
        self.__dict__.pop("_handle", None)  # so that later use raises, and does not crash

    def _command(self, command: int) -> None:
        self._library.rvhd_command(self._handle, command)

    def _clock(self, count: int, cycles: int) -> bool:
        return bool(self._library.rvhd_clock(self._handle, count, cycles))

    def _log_size(self, log: Log) -> int:
        return int(self._library.rvhd_log_size(self._handle, log))

    def _read_log(self, log: Log, size: int) -> bytes:
        return ctypes.string_at(self._library.rvhd_log(self._handle, log), size) if size else b""

    def _drop_log(self, log: Log, size: int) -> None:
        self._library.rvhd_drop_log(self._handle, log, size)
