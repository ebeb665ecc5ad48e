"""The registers that GDB is shown: their numbers, and their description in XML."""

from html import escape as escape_xml

from rvhd.isa import REGISTER_NAMES, InstructionSet
from rvhd.isa.csrs import CSRS
from rvhd.isa.march import march_name, march_of
from rvhd.simulator.machine import Machine

#: GDB's register numbers.
PC = 32
_FIRST_CSR = 65
FIRST_STATE = 0x2000


def state_bits(width: int) -> int:
    return 32 if width <= 32 else 64


def shown_csrs(machine: Machine) -> dict[int, str]:
    """The CSRs' names by GDB's numbers, without those that are always zero."""
    known = [machine.csrs.present.get(name, csr) for name, csr in CSRS.items()]
    shown = [csr for csr in known if csr.writable or csr.reset or csr.counter]
    if machine.timing.is_interruptible:
        shown.append(CSRS["mip"])
    return dict(sorted((_FIRST_CSR + csr.number, csr.name) for csr in shown))


def describe_target(isa: InstructionSet, csrs: dict[int, str]) -> bytes:
    def feature(name: str, registers: dict[int, str]) -> str:
        types = {"pc": "code_ptr", "ra": "code_ptr", "sp": "data_ptr", "gp": "data_ptr"}
        listed = "".join(
            f'<reg name="{shown}" bitsize="32" regnum="{n}" type="{types.get(shown, "int")}"/>'
            for n, shown in registers.items()
        )
        return f'<feature name="org.gnu.gdb.riscv.{name}">{listed}</feature>'

    # With a prefix, so that no name can hide one of the core's registers.
    states = "".join(
        f'<reg name="x_{escape_xml(state.name)}" bitsize="{state_bits(state.width)}" '
        f'regnum="{n}" type="uint{state_bits(state.width)}" group="extension"/>'
        for n, state in enumerate(isa.states, FIRST_STATE)
    )
    return (
        '<?xml version="1.0"?><!DOCTYPE target SYSTEM "gdb-target.dtd"><target version="1.0">'
        "<architecture>riscv:rv32</architecture><osabi>none</osabi>"
        f"{feature('cpu', dict(enumerate((*REGISTER_NAMES, 'pc'))))}{feature('csr', csrs)}"
        f'<feature name="rvhd.{march_name(march_of(isa))}"/>'
        f'<feature name="rvhd.extensions">{states}</feature></target>'
    ).encode()
