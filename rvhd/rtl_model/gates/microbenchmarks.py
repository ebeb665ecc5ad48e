"""The short programs that a cost table is fitted on, generated from a seed.

A scalar benchmark is a loop with the instruction mix, the dependences and the branches of compiled
code, on data from one distribution: small or wide, signed or not, sparse or dense. A stream's
benchmark repeats that stream, mixed with a few others, on vectors in randomly chosen memories.
Registers are set from outside, so any tailored core can run them.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import ceil
from random import Random

from rvhd.isa import VECTOR_ALIGNMENT, VECTOR_LENGTH, Instruction
from rvhd.isa.behaviour import Stream
from rvhd.isa.csrs import MSTATUS_MPP
from rvhd.isa.registers import A7
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.program import Program, Segment
from rvhd.rtl_model.gates.compressing import laid_out
from rvhd.rtl_model.gates.distributions import Distribution
from rvhd.rtl_model.gates.harness import STILL_CYCLE
from rvhd.rtl_model.gates.random_code import RandomCode
from rvhd.rtl_model.gates.rehearsal import Rehearsal
from rvhd.simulator import Host, Machine
from rvhd.simulator.memory import STACK_TOP
from rvhd.system import System, load_system
from rvhd.system.core import OWN_CORES
from rvhd.system.sram import WORD_BITS
from rvhd.system.toggles import has_dedicated_logic, multiplies

#: The number of benchmarks of scalar code, at an effort of 1.
_SCALAR_BENCHMARKS = 300
#: The number for each instruction with dedicated logic.
_DEDICATED_BENCHMARKS = 16
#: The number for each of the users' loads, stores and jumps, whose benchmarks are shorter.
_REHEARSED_BENCHMARKS = 32
#: The number for each stream.
_STREAM_BENCHMARKS = 10
#: `mul` and the streams that multiply get this many times more.
_MULTIPLYING_REPEATS = 3
#: The lengths of streams, in beats.
_BEATS = (1, 2, 2, 3, 4, 4, 6, 10)
#: A narrower unit than this runs more beats, so that it sees as much data.
_WIDE_UNIT_BITS = 128
_CODE = 0x10000
_CODE_SIZE = 1 << 18
_DATA = 0x10010000
#: The bytes around each pointer.
_AREA = 2048
#: How often a vector lies in main memory, in each scratch memory, and off chip.
_VECTOR_PLACES = (3, 3, 3, 1)
#: The share of the scalar benchmarks that are compressed, where the core has C.
_COMPRESSED = 0.6
#: The host call that a benchmark's `ecall` makes.
_PRINT_CHARACTER = 11
_ILLEGAL_INSTRUCTION = WORD
#: How often compiled code has these instructions, against 1 for any other.
_COMMON = {"addi": 22, "lw": 14, "add": 10, "sw": 7, "bne": 4, "beq": 3, "slli": 3, "mul": 3}
_COMMON |= {"lbu": 2, "srli": 2, "andi": 2, "jal": 2, "jalr": 2, "lui": 2, "sub": 2, "xor": 2}
#: The same for classes of instructions.
_RARE = {"csr": 0.2, "div": 0.4, "system": 0.3}
#: Hashes and ciphers, which keep their values random, consist mostly of these.
_MIXING = {"add", "sub", "xor", "or", "slli", "srli", "srai"}


def _weight(instruction: Instruction, data: Distribution) -> float:
    otherwise = _RARE.get(instruction.cost, 3 if instruction.is_user_defined else 1)
    weight = _COMMON.get(instruction.mnemonic, otherwise)
    return 5 * weight if data.reach >= 1 and instruction.mnemonic in _MIXING else weight


def _with_short_waits(system: System) -> System:
    """The logic is idle while it waits off chip, so a short wait tells as much as a long one."""
    bandwidth = max((system.unit_bits or WORD_BITS) // 16, 4)
    latency = min(system.off_chip_latency, STILL_CYCLE)
    return load_system(system, off_chip_latency=latency, off_chip_bandwidth=bandwidth)


class Microbenchmarks:
    """Iterating sets the machine up for each benchmark in turn, and gives its instruction limit."""

    def __init__(self, system: System, effort: float = 1.0) -> None:
        self._isa = system.isa
        self._unit_bits = system.unit_bits
        self._architecture = system.core.architecture
        self._random = Random(0)
        #: With the system, this decides which benchmarks there are.
        self.recipe: tuple[object, ...] = (effort,)
        self._compact_share = _COMPRESSED if system.isa.compressed else 0.0
        #: The address of each benchmark that has been set up.
        self.starts: list[int] = []
        segments = [Segment(_CODE, b"", _CODE_SIZE, True), Segment(_DATA, b"", _AREA * 64)]
        self.machine = Machine(
            Program("the microbenchmarks", segments, _CODE),
            system=_with_short_waits(system),
            engine="interpreter",
            host=Host(io.BytesIO(), io.BytesIO(), io.BytesIO()),
            energy="data",
        )
        self._next_address = _CODE
        self._heap = self.machine.allocate(_AREA * 64)
        self._other_memories = [
            self.machine.allocate(_AREA * 32, scratch=0),
            self.machine.allocate(_AREA * 32, scratch=1),
            self.machine.allocate(_AREA * 32, off_chip=True),
        ]
        lacking = {i for i in system.isa if i.mnemonic in self._architecture.lacks}
        self._streams = {i: i.effects.stream for i in system.isa if i.effects.stream}
        #: These leave the loop, so they can only come at its end.
        self._endings = [
            i for i in system.isa if i.effects.system in ("ecall", "mret") and i not in lacking
        ]
        users = (i for i in system.isa if i.is_user_defined)
        rehearsed = [i for i in users if i.effects.access or i.effects.jump]
        others = {*self._streams, *rehearsed, *self._endings, system.isa.by_mnemonic.get("ebreak")}
        if system.timing.is_interruptible or system.core.rtl not in OWN_CORES:  # it would sleep
            others.add(system.isa.by_mnemonic.get("wfi"))
        self._scalars = [i for i in system.isa if i not in others | lacking]
        self._benchmarks = self._plan(rehearsed, effort)
        self._limits = self._set_up_each()

    def __len__(self) -> int:
        return len(self._benchmarks)

    def __iter__(self) -> Iterator[int]:
        return self._limits

    def _plan(self, rehearsed: Sequence[Instruction], effort: float) -> list[Callable[[], int]]:
        """Each entry sets one benchmark up, and returns its instruction limit."""
        benchmarks: list[Callable[[], int]] = []
        if self._scalars:
            benchmarks += [self._scalar_benchmark] * round(_SCALAR_BENCHMARKS * effort)
        for instruction in filter(has_dedicated_logic, self._scalars):
            repeats = _MULTIPLYING_REPEATS if instruction.mnemonic == "mul" else 1
            count = ceil(_DEDICATED_BENCHMARKS * repeats * effort)
            benchmarks += [partial(self._dedicated_benchmark, instruction)] * count
        for instruction in rehearsed:
            count = ceil(_REHEARSED_BENCHMARKS * effort)
            benchmarks += [partial(self._rehearsed_benchmark, instruction)] * count
        for instruction in self._streams:
            repeats = _MULTIPLYING_REPEATS if multiplies(instruction) else 1
            count = max(round(_STREAM_BENCHMARKS * repeats * effort), 2)
            benchmarks += [partial(self._stream_benchmark, instruction)] * count
        return benchmarks

    def _set_up_each(self) -> Iterator[int]:
        for benchmark in self._benchmarks:
            yield benchmark()
        for _ in range(20):  # at a low effort, chance may have left something out
            tally = self.machine.report().tally
            ran = {instruction for (_, instruction), events in tally.items() if events.count}
            if ran.issuperset([*self._scalars, *self._endings]):
                return
            missing = [i for i in self._scalars if i not in ran]
            for _ in range(4):
                yield self._scalar_benchmark(missing=missing)

    def _new_code(self) -> RandomCode:
        self.machine.csrs["mtvec"] = 0
        if self._architecture.has_user_mode:  # otherwise `mret` would enter it
            self.machine.csrs["mstatus"] = MSTATUS_MPP
        return RandomCode(self.machine, self._random, self._compact_share)

    def _laid_out(self, code: RandomCode, words: list[int]) -> list[bytes]:
        return laid_out(words, self._isa, code.is_compact and bool(self._isa.compressed))

    def _load(self, encodings: list[bytes]) -> None:
        """Put the code into memory, and point the machine at it."""
        machine, text = self.machine, b"".join(encodings)
        machine.memory.write(self._next_address, text)
        machine.pc = self._next_address
        self.starts.append(self._next_address)
        self._next_address += ceil(len(text) / BASE_SIZE) * BASE_SIZE
        if machine.waits:
            for cache in machine.waits.caches.values():
                cache.empty()  # otherwise the gates would have to read every line again

    def _dedicated_benchmark(self, instruction: Instruction) -> int:
        """Straight-line code on operands of every size. A loop's values would soon all be alike."""
        random, code = self._random, self._new_code()
        for number in code.constants:
            reach = random.choice((0.15, 0.3, 0.5, 0.8, 1.2, 1.2))
            distribution = Distribution(reach, is_signed=number % 3 == 0, zeros=0)
            self.machine.registers[number] = distribution.value(random)
        plain = [i for i in self._scalars if i.cost == "alu" and i.extension == "RV32I"]
        divides = [i for i in self._scalars if i.cost == "div" and not i.is_user_defined]
        words = []
        for _ in range(4 if instruction.cost == "div" else 12):
            fields = {operand.name: code.operand(operand, 0) for operand in instruction.operands}
            fields |= {name: random.choice(code.constants) for name in ("rs1", "rs2", "rs3")}
            if random.random() < 0.3:
                fields["rd"] = fields[random.choice(("rs1", "rs2"))]
            code.latest_result = fields.get("rd", 0)
            words.append(instruction.encode(**fields))
            if instruction in divides and random.random() < 0.2:  # a quotient and its remainder
                words.append(random.choice(divides).encode(**fields))
            if plain and random.random() < 0.8:
                words.append(code.encode(random.choice(plain)))
        self._load(self._laid_out(code, words))
        return len(words)

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        data = range(_DATA, _DATA + 4 * _AREA)
        return Rehearsal(self.machine.program, self.machine.system, data, self._random)

    def _rehearsed_benchmark(self, instruction: Instruction) -> int:
        """A user's load, store or jump among the user's other instructions.

        No two of them share a register, because any of them may change its own.
        """
        random, machine, code = self._random, self.machine, self._new_code()
        code.temporaries = code.temporaries[:3]
        code.is_compact = False
        machine.memory.write(_DATA, code.data.bytes(random, random.choice((8, 32)), 4 * _AREA))
        users = [i for i in self._isa if i.is_user_defined and not i.effects.stream]
        for state in dict.fromkeys(state for i in users for state in i.effects.states()):
            machine.state[state.name] = self._rehearsal.state(state.width)
        free = [n for n in random.sample(range(1, 32), 31) if n not in code.temporaries]
        plain = [i for i in self._scalars if i.mnemonic in _MIXING]
        words: list[int] = []
        while len(free) >= 4 and len(words) < 24:
            chosen = random.choice(users) if random.random() < 0.4 else instruction
            numbers = {o.name: free.pop() for o in chosen.operands if o.kind == "register"}
            pc = self._next_address + BASE_SIZE * len(words)
            word, values = self._rehearsal.operands(
                chosen, numbers, pc, lambda: Distribution.draw(random).value(random)
            )
            for number, value in values.items():
                machine.registers[number] = value
            words.append(word)
            code.latest_result = numbers.get("rd", 0)
            if plain and random.random() < 0.5:
                words.append(code.encode(random.choice(plain)))
        self._load(self._laid_out(code, [*words, *words[:2]]))
        return len(words)

    def _scalar_benchmark(
        self, dense_in: Instruction | None = None, missing: Sequence[Instruction] = ()
    ) -> int:
        """A loop. Much of it is `dense_in`, and it starts with about half of those `missing`."""
        random, code = self._random, self._new_code()
        self.machine.registers[A7] = _PRINT_CHARACTER
        self._point_at_data(code)
        weights = [_weight(i, code.data) * random.expovariate(1) for i in self._scalars]
        body = random.choices(self._scalars, weights, k=random.randint(6, 36))
        if random.random() < 0.3:  # an unrolled loop
            body = [i for i in body[: len(body) // 2] for _ in range(random.randint(1, 4))]
        if dense_in:
            body = [dense_in if random.random() < 0.4 else other for other in body]
        body = [i for i in missing if random.random() < 0.5] + body
        words = [code.encode(i, index, len(body)) for index, i in enumerate(body)]
        return self._load_loop(code, words)

    def _point_at_data(self, code: RandomCode) -> None:
        """Give each pointer an area of fresh data: static, on the heap or stack, or elsewhere."""
        random = self._random
        for pointer in code.pointers:
            area = random.choice((_DATA, _DATA, self._heap, STACK_TOP - 16 - 64 * _AREA))
            area += _AREA * random.randrange(64)
            if random.random() < 0.1:
                area = random.choice(self._other_memories) + _AREA * random.randrange(32)
            distribution = code.data if random.random() < 0.6 else Distribution.draw(random)
            width = random.choice((8, 16, 32, 32))
            self.machine.memory.write(area, distribution.bytes(random, width, _AREA))
            self.machine.registers[pointer] = area + _AREA // 2 + 4 * random.randint(-40, 40)

    def _load_loop(self, code: RandomCode, body: list[int]) -> int:
        """Close the loop and load it. Some loops end in a host call, an `mret` or a trap."""
        random, machine, isa = self._random, self.machine, self._isa.by_mnemonic
        words = list(body)
        endings = [i.match for i in self._endings]
        if isa.get("mret") in self._endings:
            endings.append(_ILLEGAL_INSTRUCTION)
        if endings and random.random() < 0.2:
            words.append(random.choice(endings))
        traps = words[-1] == _ILLEGAL_INSTRUCTION
        rounds = random.randint(2, 4)
        if self._architecture.has_user_mode and words[-1] == isa["mret"].match:
            rounds = 1
        jumps = [isa[name] for name in ("bne", "bne", "bgeu", "jal") if name in isa]
        if jumps:
            back = -BASE_SIZE * len(words)
            fields = {"rs1": code.pointers[0], "rs2": 0, "rd": 0, "near": back, "far": back}
            words.append(random.choice(jumps).encode(**fields))

        encodings = self._laid_out(code, words)
        # A trap and an `mret` both go on with the instruction that follows them.
        after_ending = sum(map(len, encodings[: len(body) + 1]))
        if traps:
            self._next_address += -(self._next_address + after_ending) % self._handler_alignment()
            machine.csrs["mtvec"] = self._next_address + after_ending
        machine.csrs["mepc"] = self._next_address + after_ending
        machine.registers[code.code_base] = self._next_address
        self._load([*encodings, *encodings[:2]])  # the core fetches past the end
        return len(words) * rounds if jumps else len(words) // 2

    def _handler_alignment(self) -> int:
        """Some cores ignore the low bits of `mtvec`. Writing ones to it shows which."""
        self.machine.csrs["mtvec"] = WORD & -BASE_SIZE
        kept = self.machine.csrs["mtvec"] & -BASE_SIZE
        return kept & -kept

    def _stream_benchmark(self, instruction: Instruction) -> int:
        random, machine, code = self._random, self.machine, self._new_code()
        stream = self._streams[instruction]
        length = self._stream_length(stream)
        for state in self._isa.states:
            machine.state[state.name] = random.getrandbits(state.width)
        machine.state[VECTOR_LENGTH.name] = length
        compatible = [
            other
            for other, its in self._streams.items()
            if its.widest <= stream.widest and length % its.granule == 0
        ]
        free = random.sample(range(1, 32), 30)
        distributions = [Distribution.draw(random) for _ in range(2)]
        words: list[int] = []
        offset = 0
        for _ in range(4 if stream.granule > 1 else 9):  # even one granule is a long stream
            chosen = random.choice(compatible) if words and random.random() < 0.2 else instruction
            has_rs3 = any(operand.name == "rs3" for operand in chosen.operands)
            names = ("rd", "rs1", "rs2", "rs3") if has_rs3 else ("rd", "rs1", "rs2")
            if len(free) < len(names):
                break
            fields = {name: free.pop() for name in names}
            for number in fields.values():
                machine.registers[number] = Distribution.draw(random).value(random, 16)
            fields |= {o.name: code.operand(o, 1) for o in chosen.operands if o.name not in names}
            if random.random() < 0.5:
                distributions = [Distribution.draw(random) for _ in distributions]
            for vector in {v.pointer: v for v in self._streams[chosen].vectors}.values():
                size = ceil(vector.size(length) / VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT
                address = random.choices([_DATA, *self._other_memories], _VECTOR_PLACES)[0] + offset
                offset += size
                data = random.choice(distributions).bytes(random, vector.width // vector.rows, size)
                machine.memory.write(address, data)
                machine.registers[fields[vector.pointer]] = address
                if vector.stride:
                    machine.registers[fields[vector.stride]] = size // vector.rows
            words.append(chosen.encode(**fields))
        self._load(self._laid_out(code, words))
        return len(words)

    def _stream_length(self, stream: Stream) -> int:
        """A number of elements. Some lengths leave the last beat part empty."""
        random = self._random
        per_beat = max(self._unit_bits // stream.widest, 1)
        beats = random.choice(_BEATS) * random.randint(1, ceil(_WIDE_UNIT_BITS / self._unit_bits))
        unused = random.choice((0, 0, 0, random.randrange(per_beat)))
        if stream.granule > 1:
            return stream.granule * random.choice((1, 1, 2, 3))
        return beats * per_beat - unused


class Loops(Microbenchmarks):
    """`count` scalar benchmarks of these instructions, the same on any system that has them.

    With `dense_in`, there are `count` for each of those, which then makes up much of the loop.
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
        self._compact_share = 1.0 if is_compact else 0.0
        named = (self._isa[mnemonic] for mnemonic in mnemonics)
        self._scalars = [i for i in named if i in self._scalars and i.mnemonic != "wfi"]
        kinds = [self._isa[name] for name in dense_in] if dense_in else [None]
        self._benchmarks = [partial(self._scalar_benchmark, kind) for kind in kinds]
        self._benchmarks *= count

    def _set_up_each(self) -> Iterator[int]:
        for benchmark in self._benchmarks:
            yield benchmark()
