"""Finds operands with which a user's load, store or jump can run in a microbenchmark.

Its address or target may be any function of its operands, so they are found by trial, on a machine
of its own.
"""

import io
from collections.abc import Callable, Mapping
from random import Random

from rvhd.isa import Instruction
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import Program
from rvhd.simulator import Host, Machine
from rvhd.system import System

_TRIALS = 300


class Rehearsal:
    """A load or store must stay in `data`, and a jump must lead to the next instruction."""

    def __init__(self, program: Program, system: System, data: range, random: Random) -> None:
        host = Host(io.BytesIO(), io.BytesIO(), io.BytesIO())
        self._machine = Machine(program, system=system, engine="interpreter", host=host)
        self._data = data
        self._random = random

    def operands(
        self,
        instruction: Instruction,
        numbers: Mapping[str, int],
        pc: int,
        typical: Callable[[], int],
    ) -> tuple[int, dict[int, int]]:
        """Its word, and what its registers hold: `typical` values, wherever those do no harm."""
        random = self._random
        for _ in range(_TRIALS):
            fields = dict(numbers)
            for operand in (o for o in instruction.operands if o.name not in numbers):
                small = [value for value in range(-16, 32, 4) if value in operand.values]
                choices = [BASE_SIZE] if operand.kind == "target" else small
                fields[operand.name] = random.choice(random.choice([choices, operand.values]))
            pointer = random.choice(self._data[::4])
            useful = pointer, pointer, 4 * random.randrange(32), 0, pc + BASE_SIZE, typical()
            word = instruction.encode(**fields)
            values = {number: random.choice(useful) for number in numbers.values()}
            if self._runs(instruction, word, values, pc):
                break
        for number in list(values):
            tried = values | {number: typical()}
            if self._runs(instruction, word, tried, pc):
                values = tried
        return word, values

    def _runs(self, instruction: Instruction, word: int, values: dict[int, int], pc: int) -> bool:
        machine = self._machine
        machine.memory.write(pc, word.to_bytes(BASE_SIZE, "little"))
        machine.pc = pc
        for number, value in values.items():
            machine.registers[number] = value
        for state in instruction.effects.states():
            machine.state[state.name] = self.state(state.width)
        addresses = [int(a) for batch in machine.trace(1) for a in batch.records["address"]]
        if machine.pc != pc + BASE_SIZE:
            return False
        return not instruction.effects.access or addresses[0] in self._data

    def state(self, width: int) -> int:
        """What a private register starts with. It may be a pointer."""
        return self._data[len(self._data) // 2] % (1 << width)
