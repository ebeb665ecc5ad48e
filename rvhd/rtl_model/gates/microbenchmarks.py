"""The short programs that a cost table is fitted on, generated from a seed.

A scalar one is a loop with the mix, the dependences and the skips of compiled code, on data from
one distribution: small or wide, signed or not, sparse or dense. One for a stream repeats it, now
and then after another, on vectors of such data that are spread over the memories or share them.
Registers are set from outside, so any tailored core can run them.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import ceil
from random import Random

from rvhd.isa import VECTOR_ALIGNMENT, VECTOR_LENGTH, Instruction
from rvhd.isa.csrs import CSRS, MSTATUS_MPP
from rvhd.isa.encoding import Operand
from rvhd.isa.registers import A7, SP
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.program import Program, Segment
from rvhd.rtl_model.gates.compressing import laid_out
from rvhd.rtl_model.gates.distributions import Distribution
from rvhd.rtl_model.gates.harness import STILL_CYCLE
from rvhd.rtl_model.gates.rehearsal import Rehearsal
from rvhd.simulator import Host, Machine
from rvhd.simulator.memory import STACK_TOP
from rvhd.system import System, load_system
from rvhd.system.core import OWN_CORES
from rvhd.system.sram import WORD_BITS
from rvhd.system.toggles import has_dedicated_logic, multiplies

#: At full effort: for scalar code, and for each instruction with dedicated logic.
SCALAR_BENCHMARKS = 300
DEDICATED_BENCHMARKS = 16
#: For each of the users' loads, stores and jumps, whose benchmarks are shorter.
REHEARSED_BENCHMARKS = 32
#: For each stream. One that multiplies, and `mul`, get several times as many.
STREAM_BENCHMARKS = 10
MULTIPLYING_REPEATS = 3
#: The beats of a stream. A narrow unit takes several times as many, to see as much of the data.
_BEATS = (1, 2, 2, 3, 4, 4, 6, 10)
_AMPLE_LANES = 128
_CODE = 0x10000
_CODE_SIZE = 1 << 18
_DATA = 0x10010000
#: The bytes around each pointer.
_AREA = 2048
#: How often a vector lies in main memory, in each scratch memory, and off chip.
_VECTOR_PLACES = (3, 3, 3, 1)
#: The share of the scalar benchmarks that are compressed, where the core has C.
_COMPRESSED = 0.6
#: The registers that every 16-bit encoding can name.
_POPULAR = range(8, 16)
_PRINT_CHARACTER = 11
#: How often compiled code has these, against 1 for any other.
_COMMON = {"addi": 22, "lw": 14, "add": 10, "sw": 7, "bne": 4, "beq": 3, "slli": 3, "mul": 3}
_COMMON |= {"lbu": 2, "srli": 2, "andi": 2, "jal": 2, "jalr": 2, "lui": 2, "sub": 2, "xor": 2}
_MIXING = {"add", "sub", "xor", "or", "slli", "srli", "srai"}
_RARE = {"csr": 0.2, "div": 0.4, "system": 0.3}


def _weight(instruction: Instruction, data: Distribution) -> float:
    otherwise = _RARE.get(instruction.cost, 3 if instruction.is_user_defined else 1)
    weight = _COMMON.get(instruction.mnemonic, otherwise)
    # Hashes and ciphers keep their values random.
    return 5 * weight if data.reach >= 1 and instruction.mnemonic in _MIXING else weight


def quick_system(system: System) -> System:
    """Waiting is idle, so a few cycles for a burst, and one for a line, tell as much as many."""
    bandwidth = max((system.unit_bits or WORD_BITS) // 16, 4)
    latency = min(system.off_chip_latency, STILL_CYCLE)
    return load_system(system, off_chip_latency=latency, off_chip_bandwidth=bandwidth)


class Microbenchmarks:
    """Iterating sets the machine up for each benchmark in turn, and gives its instruction limit."""

    def __init__(self, system: System, effort: float = 1.0) -> None:
        self._isa, self._lanes, self._random = system.isa, system.unit_bits, Random(0)
        #: All that decides what they are, beside the system.
        self.recipe: tuple[object, ...] = (effort,)
        #: The share of them that is written as a compiler writes for compression.
        self._compact_share = _COMPRESSED if system.isa.compressed else 0.0
        #: The address of each so far.
        self.starts: list[int] = []
        segments = [Segment(_CODE, b"", _CODE_SIZE, True), Segment(_DATA, b"", _AREA * 64)]
        self.machine = Machine(
            Program("the microbenchmarks", segments, _CODE),
            system=quick_system(system),
            engine="interpreter",
            host=Host(io.BytesIO(), io.BytesIO(), io.BytesIO()),
            energy="data",
        )
        self._next, self._heap = _CODE, self.machine.allocate(_AREA * 64)
        self._elsewhere = [
            self.machine.allocate(_AREA * 32, scratch=0),
            self.machine.allocate(_AREA * 32, scratch=1),
            self.machine.allocate(_AREA * 32, off_chip=True),
        ]
        self._architecture = architecture = system.core.architecture
        lacking = {i for i in system.isa if i.mnemonic in architecture.lacks}
        self._streams = {i: i.effects.stream for i in system.isa if i.effects.stream}
        self._leaving = [i for i in system.isa if i.effects.system in ("ecall", "mret")]
        self._leaving = [i for i in self._leaving if i not in lacking]
        users = (i for i in system.isa if i.is_user_defined)
        rehearsed = [i for i in users if i.effects.access or i.effects.jump]
        others = {*self._streams, *rehearsed, *self._leaving, system.isa.by_mnemonic.get("ebreak")}
        if system.timing.is_interruptible or system.core.rtl not in OWN_CORES:  # it would sleep
            others.add(system.isa.by_mnemonic.get("wfi"))
        self._scalars = [i for i in system.isa if i not in others | lacking]
        self._wanted: set[Instruction] = set()
        self._benchmarks: list[Callable[[], int]] = []
        if self._scalars:
            self._benchmarks += [self._scalar_benchmark] * round(SCALAR_BENCHMARKS * effort)
        for instruction in filter(has_dedicated_logic, self._scalars):
            repeats = MULTIPLYING_REPEATS if instruction.mnemonic == "mul" else 1
            count = ceil(DEDICATED_BENCHMARKS * repeats * effort)
            self._benchmarks += [partial(self._dedicated_benchmark, instruction)] * count
        for instruction in rehearsed:
            count = ceil(REHEARSED_BENCHMARKS * effort)
            self._benchmarks += [partial(self._rehearsed_benchmark, instruction)] * count
        for instruction in self._streams:
            repeats = MULTIPLYING_REPEATS if multiplies(instruction) else 1
            count = max(round(STREAM_BENCHMARKS * repeats * effort), 2)
            self._benchmarks += [partial(self._stream_benchmark, instruction)] * count

        self._limits = self._set_up_each()

    def __len__(self) -> int:
        return len(self._benchmarks)

    def __iter__(self) -> Iterator[int]:
        return self._limits

    def _set_up_each(self) -> Iterator[int]:
        yield from (benchmark() for benchmark in self._benchmarks)
        for _ in range(20):  # at a low effort, chance may have left something out
            ran = {site[1] for site, events in self.machine.report().tally.items() if events.count}
            if ran.issuperset([*self._scalars, *self._leaving]):
                return
            self._wanted = {*self._scalars} - ran
            yield from (self._scalar_benchmark() for _ in range(4))

    def _start(self, code: list[bytes]) -> None:
        self.machine.memory.write(self._next, b"".join(code))
        self.machine.pc = self._next
        self.starts.append(self._next)
        for cache in self.machine.waits.caches.values() if self.machine.waits else ():
            cache.empty()  # the gates would have to read every line again
        self._next += -(-sum(map(len, code)) // BASE_SIZE) * BASE_SIZE

    def _laid_out(self, words: list[int]) -> list[bytes]:
        return laid_out(words, self._isa, self._is_compact and bool(self._isa.compressed))

    def _set_registers(self) -> Distribution:
        random, machine = self._random, self.machine
        usual = Distribution.draw(random)
        for number in range(1, 32):
            distribution = usual if random.random() < 0.7 else Distribution.draw(random)
            machine.registers[number] = distribution.value(random)
        numbers = random.sample([n for n in range(1, 32) if n != A7], 30)
        self._is_compact = bool(self._compact_share) and random.random() < self._compact_share
        if self._is_compact:
            popular = [n for n in numbers if n in _POPULAR]
            others = [n for n in numbers if n not in (SP, *_POPULAR)]
            numbers = [others[0], SP, *popular[:2], *others[1:13], *popular[2:], *others[13:]]
        self._anchor, self._pointers, self._latest = numbers[0], numbers[1:5], 0
        self._fixed, self._temporaries = numbers[5:16], numbers[16 : 16 + random.randint(4, 14)]
        machine.csrs["mtvec"] = 0
        if self._architecture.has_user_mode:  # lest `mret` enter it
            machine.csrs["mstatus"] = MSTATUS_MPP
        return usual

    def _dedicated_benchmark(self, instruction: Instruction) -> int:
        """Fresh operands of every size, which a loop's results soon cease to be."""
        random, words = self._random, []
        self._set_registers()
        for number in self._fixed:
            reach = random.choice((0.15, 0.3, 0.5, 0.8, 1.2, 1.2))
            self.machine.registers[number] = Distribution(reach, number % 3 == 0, 0).value(random)
        plain = [i for i in self._scalars if i.cost == "alu" and i.extension == "RV32I"]
        divides = [i for i in self._scalars if i.cost == "div" and not i.is_user_defined]
        for _ in range(4 if instruction.cost == "div" else 12):
            fields = {operand.name: self._operand(operand, 0) for operand in instruction.operands}
            fields |= {name: random.choice(self._fixed) for name in ("rs1", "rs2", "rs3")}
            if random.random() < 0.3:
                fields["rd"] = fields[random.choice(("rs1", "rs2"))]
            self._latest = fields.get("rd", 0)
            words.append(instruction.encode(**fields))
            if instruction in divides and random.random() < 0.2:  # a quotient and its remainder
                words.append(random.choice(divides).encode(**fields))
            if plain and random.random() < 0.8:
                words.append(self._encode(random.choice(plain), 0, 1))
        self._start(self._laid_out(words))
        return len(words)

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        data = range(_DATA, _DATA + 4 * _AREA)
        return Rehearsal(self.machine.program, self.machine.system, data, self._random)

    def _rehearsed_benchmark(self, instruction: Instruction) -> int:
        """Among other users' instructions. Each has registers of its own, which it may change."""
        random, machine, words = self._random, self.machine, list[int]()
        usual = self._set_registers()
        self._temporaries, self._is_compact = self._temporaries[:3], False
        machine.memory.write(_DATA, usual.bytes(random, random.choice((8, 32)), 4 * _AREA))
        users = [i for i in self._isa if i.is_user_defined and not i.effects.stream]
        for state in dict.fromkeys(state for i in users for state in i.effects.states()):
            machine.state[state.name] = self._rehearsal.state(state.width)
        free = [n for n in random.sample(range(1, 32), 31) if n not in self._temporaries]
        plain = [i for i in self._scalars if i.mnemonic in _MIXING]
        while len(free) >= 4 and len(words) < 24:
            chosen = random.choice(users) if random.random() < 0.4 else instruction
            names = [operand.name for operand in chosen.operands if operand.kind == "register"]
            numbers, pc = {name: free.pop() for name in names}, self._next + BASE_SIZE * len(words)
            word, values = self._rehearsal.operands(
                chosen, numbers, pc, lambda: Distribution.draw(random).value(random)
            )
            for number, value in values.items():
                machine.registers[number] = value
            words.append(word)
            self._latest = numbers.get("rd", 0)
            if plain and random.random() < 0.5:
                words.append(self._encode(random.choice(plain), 0, 1))
        self._start(self._laid_out([*words, *words[:2]]))
        return len(words)

    def _scalar_benchmark(self, dense_in: Instruction | None = None) -> int:
        random, machine, isa = self._random, self.machine, self._isa.by_mnemonic
        usual = self._set_registers()
        machine.registers[A7] = _PRINT_CHARACTER
        for pointer in self._pointers:
            area = random.choice((_DATA, _DATA, self._heap, STACK_TOP - 16 - 64 * _AREA))
            area += _AREA * random.randrange(64)
            if random.random() < 0.1:
                area = random.choice(self._elsewhere) + _AREA * random.randrange(32)
            distribution = usual if random.random() < 0.6 else Distribution.draw(random)
            machine.memory.write(
                area, distribution.bytes(random, random.choice((8, 16, 32, 32)), _AREA)
            )
            machine.registers[pointer] = area + _AREA // 2 + 4 * random.randint(-40, 40)
        weights = [_weight(i, usual) * random.expovariate(1) for i in self._scalars]
        body = random.choices(self._scalars, weights, k=random.randint(6, 36))
        if random.random() < 0.3:  # unrolled
            body = [i for i in body[: len(body) // 2] for _ in range(random.randint(1, 4))]
        if dense_in:
            body = [dense_in if random.random() < 0.4 else other for other in body]
        self._pointer = self._pointers[0]
        body[:0] = [i for i in self._scalars if i in self._wanted and random.random() < 0.5]
        words = [self._encode(i, index, len(body)) for index, i in enumerate(body)]

        # Some benchmarks go through a host call, a return from a trap, or a trap.
        body_length = len(words)
        endings = [i.match for i in self._leaving]
        if isa.get("mret") in self._leaving:
            endings.append(WORD)  # an illegal instruction
        if endings and random.random() < 0.2:
            words.append(random.choice(endings))
        traps = words[-1] == WORD
        back, rounds = -BASE_SIZE * len(words), random.randint(2, 4)
        if self._architecture.has_user_mode and words[-1] == isa["mret"].match:
            rounds = 1
        closers = [isa[name] for name in ("bne", "bne", "bgeu", "jal") if name in isa]
        if closers:
            fields = {"rs1": self._pointers[0], "rs2": 0, "rd": 0, "near": back, "far": back}
            words.append(random.choice(closers).encode(**fields))
        code = self._laid_out(words)
        onward = sum(map(len, code[: body_length + 1]))
        if traps:  # some cores align their handler
            machine.csrs["mtvec"] = WORD & -BASE_SIZE
            alignment = machine.csrs["mtvec"] & -BASE_SIZE
            self._next += -(self._next + onward) % (alignment & -alignment)
            machine.csrs["mtvec"] = self._next + onward
        machine.registers[self._anchor], machine.csrs["mepc"] = self._next, self._next + onward
        self._start([*code, *code[:2]])  # something to fetch in vain
        return len(words) * rounds if closers else len(words) // 2

    def _encode(self, instruction: Instruction, index: int, count: int) -> int:
        random, effects = self._random, instruction.effects
        skip = min(random.randint(1, 4), count - index)
        fields = {operand.name: self._operand(operand, skip) for operand in instruction.operands}
        if effects.access:
            reach = random.choice((1, 4, 16, 32)) * effects.access.size
            offset = random.randrange(-reach // 4, reach) & -effects.access.size
            if random.random() < 0.02 and self._architecture.splits_misaligned:
                offset += 1  # which may cross a word
            if random.random() < 0.6:
                self._pointer = random.choice(self._pointers)
            fields |= {"rs1": self._pointer, "imm12": offset, "offset12": offset}
        elif effects.jump:
            fields["rd"] = fields.get("rd", 0) if random.random() < 0.5 else 0
            if "imm12" in fields:
                fields |= {"rs1": self._anchor, "imm12": BASE_SIZE * (index + skip)}
        elif instruction.mnemonic == "addi" and random.random() < 0.25:
            pointer = random.choice(self._pointers)
            return instruction.encode(rd=pointer, rs1=pointer, imm12=random.choice((4, 4, -4, 8)))
        elif fields.get("csr") == CSRS["cycle"].number:  # it can only be read
            fields["rs1"] = 0
        elif instruction.mnemonic == "hv.length":
            fields["rs1"] = A7
        elif self._is_compact and {"rd", "rs1"} <= fields.keys() and random.random() < 0.6:
            fields["rd"] = fields["rs1"] = random.choice(self._temporaries[:6])
        if self._is_compact and instruction.mnemonic in ("beq", "bne") and random.random() < 0.5:
            fields["rs2"] = 0
        if "rd" in effects.writes:
            self._latest = fields["rd"]
        return instruction.encode(**fields)

    def _operand(self, operand: Operand, skip: int) -> int:
        random = self._random
        if operand.name == "rd":
            return random.choice(self._temporaries)
        if operand.kind == "register":
            choices = [self._latest], self._temporaries, self._fixed, self._pointers, [0]
            return random.choice(random.choices(choices, (25, 45, 18, 5, 7))[0])
        if operand.kind == "target":
            return BASE_SIZE * skip
        if operand.kind == "csr":
            return CSRS["mscratch" if "mscratch" in self.machine.csrs.present else "cycle"].number
        if operand.name == "imm12" and random.random() < 0.8:
            return random.choice((0, 0, 1, 1, 1, -1, -1, 2, 4, 8, 16, -16, 48, 255))
        return random.choice(operand.values)

    def _stream_benchmark(self, instruction: Instruction) -> int:
        random, machine, stream = self._random, self.machine, self._streams[instruction]
        self._set_registers()
        per_beat = max(self._lanes // stream.widest, 1)
        beats = random.choice(_BEATS) * random.randint(1, ceil(_AMPLE_LANES / self._lanes))
        length, repeats = beats * per_beat - random.choice((0, 0, 0, random.randrange(per_beat))), 9
        if stream.granule > 1:  # even the shortest of these streams is long
            length, repeats = stream.granule * random.choice((1, 1, 2, 3)), 4
        for state in self._isa.states:
            machine.state[state.name] = random.getrandbits(state.width)
        machine.state[VECTOR_LENGTH.name] = length
        others = [
            other
            for other, its in self._streams.items()
            if its.widest <= stream.widest and length % its.granule == 0
        ]
        numbers, offset, words = random.sample(range(1, 32), 30), 0, list[int]()
        usual = [Distribution.draw(random) for _ in range(2)]
        for _ in range(repeats):
            chosen = random.choice(others) if words and random.random() < 0.2 else instruction
            has_rs3 = any(operand.name == "rs3" for operand in chosen.operands)
            names = ("rd", "rs1", "rs2", "rs3") if has_rs3 else ("rd", "rs1", "rs2")
            if len(numbers) < len(names):
                break
            fields = {name: numbers.pop() for name in names}
            for number in fields.values():
                machine.registers[number] = Distribution.draw(random).value(random, 16)
            fields |= {o.name: self._operand(o, 1) for o in chosen.operands if o.name not in names}
            if random.random() < 0.5:
                usual = [Distribution.draw(random) for _ in usual]
            for vector in {v.pointer: v for v in self._streams[chosen].vectors}.values():
                size = -(-vector.size(length) // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT
                place = random.choices([_DATA, *self._elsewhere], _VECTOR_PLACES)[0] + offset
                contents = random.choice(usual).bytes(random, vector.width // vector.rows, size)
                machine.memory.write(place, contents)
                machine.registers[fields[vector.pointer]], offset = place, offset + size
                if vector.stride:
                    machine.registers[fields[vector.stride]] = size // vector.rows
            words.append(chosen.encode(**fields))
        self._start(self._laid_out(words))
        return len(words)


class Loops(Microbenchmarks):
    """So many scalar benchmarks of these instructions, the same on any system that has them.

    With `dense_in`, there are so many for each of those, which then makes up much of the loop.
    """

    def __init__(
        self,
        system: System,
        mnemonics: Sequence[str],
        count: int,
        is_compact: bool,
        dense_in: Sequence[str] = (),
    ) -> None:
        super().__init__(system)
        self.recipe = mnemonics, count, is_compact, dense_in
        self._compact_share = float(is_compact)
        named = (self._isa[mnemonic] for mnemonic in mnemonics)
        self._scalars = [i for i in named if i in self._scalars and i.mnemonic != "wfi"]
        self._benchmarks = [partial(self._scalar_benchmark, self._isa[name]) for name in dense_in]
        self._benchmarks = (self._benchmarks or [self._scalar_benchmark]) * count

    def _set_up_each(self) -> Iterator[int]:
        yield from (benchmark() for benchmark in self._benchmarks)
