"""QEMU's test finisher: one register, to which a program writes how it ends."""

from rvhd.simulator.devices.model import Model, Reading, Unmodelled
from rvhd.simulator.stops import ProgramExit
from rvhd.system.devices import FINISH_FAIL, FINISH_PASS


class Finisher(Model):
    def read(self, offset: int, size: int, now: int) -> Reading:
        _check(offset, size)
        return Reading(0)

    def admit(self, offset: int, size: int, value: int, now: int) -> int:
        _check(offset, size)
        if value & 0xFFFF not in (FINISH_PASS, FINISH_FAIL):
            raise Unmodelled(
                f"takes {FINISH_PASS:#x} to pass, or status << 16 | {FINISH_FAIL:#x} to fail, "
                f"but not {value:#x}"
            )
        return 0

    def write(self, offset: int, value: int, now: int) -> None:
        raise ProgramExit(value >> 16 if value & 0xFFFF == FINISH_FAIL else 0)


def _check(offset: int, size: int) -> None:
    if offset or size == 1:
        raise Unmodelled("has one register, at its start, which takes a word or a halfword")
