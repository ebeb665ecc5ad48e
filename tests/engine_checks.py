"""Compares the engines with Unicorn and with each other, on programs that end with their code."""

from collections import Counter

import numpy as np
import unicorn
from unicorn import riscv_const

from rvhd.simulator import Machine

PAGE = 4096


def state(machine):
    """The registers, the pc, and all that lies in the program's segments."""
    memory = [machine.memory.read(s.address, s.size) for s in machine.program.segments]
    return list(machine.registers.values), machine.pc, memory


def accounts(machine):
    report = machine.report()
    assert (report.instructions, report.cycles) == (machine.instructions, machine.cycles)
    return dict(report.tally), report.total


def run_unicorn(program):
    """Gives the final state, and the address of each instruction that ran."""
    emulator = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    start = min(s.address for s in program.segments) & -PAGE
    stop = max(s.address + s.size for s in program.segments) + PAGE - 1 & -PAGE
    emulator.mem_map(start, stop - start)
    for segment in program.segments:
        emulator.mem_write(segment.address, segment.data)
    for number, value in enumerate(Machine(program).registers.values):
        emulator.reg_write(riscv_const.UC_RISCV_REG_X0 + number, value)
    visited = []
    emulator.hook_add(unicorn.UC_HOOK_CODE, lambda _, pc, *rest: visited.append(pc))
    emulator.emu_start(program.entry, program.code_ends[0])
    registers = [0, *(emulator.reg_read(riscv_const.UC_RISCV_REG_X0 + n) for n in range(1, 32))]
    memory = [bytes(emulator.mem_read(s.address, s.size)) for s in program.segments]
    return (registers, program.code_ends[0], memory), visited


def assert_engines_agree_with_unicorn(program, **options):
    expected, visited = run_unicorn(program)
    interpreted = Machine(program, engine="interpreter", **options)
    translated = Machine(program, engine="translator", **options)
    traced = Machine(program, **options)
    assert interpreted.run() == translated.run() == ("exit", 0, "")
    records = np.concatenate([batch.records for batch in traced.trace()])

    assert translated.translated_instructions > 0
    assert state(interpreted) == state(translated) == state(traced) == expected
    assert accounts(interpreted) == accounts(translated) == accounts(traced)
    counts = {pc: cost.count for pc, cost in translated.report().by_address.items()}
    assert counts == Counter(visited)
    assert records["pc"].tolist() == visited
    assert (records["cycle"] + records["cycles"] == np.cumsum(records["cycles"])).all()
    assert records["cycles"].sum() == translated.cycles
