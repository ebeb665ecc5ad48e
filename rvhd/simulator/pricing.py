"""Turns counts into cycles, delay and energy."""

from pathlib import Path
from typing import NamedTuple

from rvhd.isa import Instruction
from rvhd.simulator.engine.tally import Events
from rvhd.simulator.timing import Timing, read_table


class Cost(NamedTuple):
    count: int = 0  # type: ignore[assignment]
    cycles: int = 0
    delay_ns: float = 0.0
    energy_pj: float = 0.0


class Pricing:
    def __init__(self, timing: Timing, lanes: int) -> None:
        self.timing = timing
        self.lanes = lanes
        self._table = read_table(Path(__file__).parent / "cores" / "estimate.toml", 1)
        self.clock_ns: float = self._table["clock_ns"][timing.name == "single"]

    @property
    def description(self) -> dict[str, object]:
        table = self._table
        return {
            "core": self.timing.name,
            "lanes": self.lanes,
            "technology": table["technology"],
            "voltage": table["voltage"],
            "clock_mhz": 1000 / self.clock_ns,
            "memory_bytes": table["memory"]["bytes"],
        }

    def cycles(self, instruction: Instruction | None, events: Events) -> int:
        timing = self.timing
        cycles = events.traps * timing.trap
        if instruction:
            cycles += events.count * timing.cycles_of(instruction) + events.taken * timing.taken
            cycles += events.stalls * timing.load_use + events.crossings * timing.crossing
            if stream := instruction.effects.stream:
                cycles += events.lines(stream.widest, self.lanes) * timing.beat
        return cycles

    def cost(self, instruction: Instruction | None, events: Events) -> Cost:
        cycles = self.cycles(instruction, events)
        logic, memory = self._table["logic"], self._table["memory"]
        energy = cycles * logic["cycle"] + (events.count + events.traps) * memory["word"]
        if instruction:
            energy += events.count * logic.get(instruction.cost, logic["alu"])
            if access := instruction.effects.access:
                energy += (events.count + events.crossings) * memory["word"]
                energy += events.off_chip * access.size * memory["off_chip_byte"]
            if stream := instruction.effects.stream:
                beat = logic["bit_beat" if stream.widest == 1 else "integer_beat"]
                energy += events.lines(stream.widest, self.lanes) * beat * self.lanes / 256
                for index, vector in enumerate(stream.vectors):
                    lines = events.lines(vector.width, self.lanes)
                    energy += lines * memory["line"] * (self.lanes / 256) ** 0.64
                    energy += events.off_chip_bytes(index) * memory["off_chip_byte"]
        return Cost(events.count, cycles, cycles * self.clock_ns, energy)
