"""Time a call of a loaded kernel, and three kinds of host call."""

from io import BytesIO

from crossings import PROGRAM, report

from rvhd.simulator import Host, Machine

machine = Machine(PROGRAM, host=Host(stdout=BytesIO()))
report(
    machine.call,
    {
        "host call: print a character": "print_character",
        "host call: write": "write",
        "host call: semihosting": "semihosted",
    },
)
