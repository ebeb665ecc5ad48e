"""Run a workload in Unicorn: `run_unicorn.py WORKLOAD.elf ROUNDS`."""

import struct
import sys

from elftools.elf.elffile import ELFFile
from unicorn import UC_ARCH_RISCV, UC_HOOK_INTR, UC_MODE_RISCV32, Uc
from unicorn.riscv_const import UC_RISCV_REG_A1, UC_RISCV_REG_A2, UC_RISCV_REG_A7, UC_RISCV_REG_SP

WRITE, STACK = 64, 0x7000000


def serve(*_: object) -> None:
    """A workload writes its checksum and exits."""
    if cpu.reg_read(UC_RISCV_REG_A7) == WRITE:
        text = cpu.mem_read(cpu.reg_read(UC_RISCV_REG_A1), cpu.reg_read(UC_RISCV_REG_A2))
        sys.stdout.buffer.write(text)
    else:
        cpu.emu_stop()


cpu = Uc(UC_ARCH_RISCV, UC_MODE_RISCV32)
cpu.mem_map(0, 128 << 20)
elf = ELFFile.load_from_path(sys.argv[1])
for segment in elf.iter_segments("PT_LOAD"):
    cpu.mem_write(segment["p_vaddr"], segment.data())
cpu.mem_write(STACK, struct.pack("<4I", 2, STACK + 16, STACK + 16, 0) + sys.argv[2].encode())
cpu.reg_write(UC_RISCV_REG_SP, STACK)
cpu.hook_add(UC_HOOK_INTR, serve)
cpu.emu_start(elf["e_entry"], 0)
