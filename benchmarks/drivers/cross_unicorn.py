"""Time a call of a loaded kernel in Unicorn, and a host call served by a Python hook."""

from crossings import PROGRAM, report
from unicorn import UC_ARCH_RISCV, UC_HOOK_INTR, UC_MODE_RISCV32, Uc
from unicorn.riscv_const import UC_RISCV_REG_A0, UC_RISCV_REG_A1, UC_RISCV_REG_A7, UC_RISCV_REG_RA

RETURN = 0x70000000
output = bytearray()


def serve(*_: object) -> None:
    if cpu.reg_read(UC_RISCV_REG_A7) == 11:
        output.append(cpu.reg_read(UC_RISCV_REG_A0))


def call(address: int, first: int, second: int) -> object:
    cpu.reg_write(UC_RISCV_REG_RA, RETURN)
    cpu.reg_write(UC_RISCV_REG_A0, first)
    cpu.reg_write(UC_RISCV_REG_A1, second)
    cpu.emu_start(address, RETURN)
    return cpu.reg_read(UC_RISCV_REG_A0)


cpu = Uc(UC_ARCH_RISCV, UC_MODE_RISCV32)
cpu.mem_map(0, 1 << 31)
for segment in PROGRAM.segments:
    cpu.mem_write(segment.address, segment.data)
cpu.hook_add(UC_HOOK_INTR, serve)
report(call, {"host call: print a character": "print_character"})
