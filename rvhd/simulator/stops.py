"""The ways in which a run stops."""

from typing import Literal, NamedTuple

from rvhd.errors import RvhdError

LIMIT_STATUS = 124
FAULT_STATUS = 125
INTERRUPT_STATUS = 130


class ProgramExit(Exception):
    """The guest asked to end."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class Halt(ProgramExit):
    """The guest jumps to itself."""


class Parked(Halt):
    """The guest loops round a `wfi`, with no interrupt enabled."""


class GuestFault(RvhdError):
    """The guest did something that the machine cannot carry on from."""


class EndlessLoop(GuestFault):
    """An instruction is stuck on itself, and is not a jump that was written to halt."""


class DeviceFault(GuestFault):
    """An access is meant for a device, or for a part of one, that the system does not have."""


class InstructionLimit(RvhdError):
    """A call did not return within its instruction limit."""


class Outcome(NamedTuple):
    """Why a run stopped. `exit_code` is the guest's own, or the status for that reason."""

    reason: Literal["exit", "limit", "fault", "interrupt", "breakpoint", "watchpoint"]
    exit_code: int
    message: str = ""
