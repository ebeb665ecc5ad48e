"""rvhd: a RISC-V toolchain that counts cycles and energy.

The main names are available here; each is imported when first used, so that start-up stays short.
"""

import time
from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use

if TYPE_CHECKING:
    from rvhd.assembler import assemble, assemble_text
    from rvhd.errors import RvhdError
    from rvhd.program import Program
    from rvhd.simulator import GuestFault, Host, InstructionLimit, Machine, Report, load_program
    from rvhd.system import System, load_system

#: The cache is not used if rvhd's files have changed since this moment.
IMPORTED_NS = time.time_ns()
__all__ = [
    "GuestFault",
    "Host",
    "InstructionLimit",
    "Machine",
    "Program",
    "Report",
    "RvhdError",
    "System",
    "assemble",
    "assemble_text",
    "load_program",
    "load_system",
]
__getattr__ = imported_on_use(
    __name__, "errors", "program", "assembler", "system", "simulator", "simulator.machine"
)
