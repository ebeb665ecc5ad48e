"""Random programs that always end, dense in whatever a pipeline gets wrong.

A program is a loop over short snippets that share a handful of registers. Jumps land only between
snippets, and a handler steps over whatever traps.
"""

import random
import struct

from rvhd.isa import STANDARD_ISA
from rvhd.isa.csrs import CSRS
from rvhd.program import SCRATCH as SCRATCH_MEMORIES
from rvhd.program import Program, Segment

TEXT, DATA, DATA_SIZE = 0x00C35000, 0x02000000, 0x8000
#: The last page of the address space exists, and so does the first, to tempt accesses to wrap.
TOP = 0xFFFFF000
#: Data lies in each of these. A small SRAM leaves the second off chip, and part of the first.
AREAS = (DATA, 0x03000000, *(memory.start for memory in SCRATCH_MEMORIES))
POOL = (0, 1, 5, 6, 7, 10, 11)
A0, A1, A7, COUNTER, BASE, LINK, SCRATCH = 10, 11, 17, 28, 29, 30, 31
EDGES = (0, 1, 2, 31, 32, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1)
MTVEC, MEPC, MCAUSE = (CSRS[name].number for name in ("mtvec", "mepc", "mcause"))


def op(mnemonic, **fields):
    return STANDARD_ISA[mnemonic].encode(**fields)


def li(register, value):
    upper = (value + 0x800) >> 12 & 0xFFFFF
    return [op("lui", rd=register, imm20=upper), op("addi", rd=register, rs1=register, imm12=value)]


class Generator:
    def __init__(self, seed, isa, longest):
        self.random = random.Random(seed)
        self.isa, self.longest = isa, longest

    def pick(self, *costs):
        return self.random.choice([i for i in self.isa if i.cost in costs])

    def instance(self, instruction, **fixed):
        fields = {
            o.name: self.random.choice(POOL if o.kind == "register" else o.values)
            for o in instruction.operands
        }
        return instruction.encode(**fields | fixed)

    def value(self):
        r = self.random
        return r.choice([r.choice(EDGES), -r.choice(EDGES), r.getrandbits(32), r.randint(-9, 9)])

    def constant(self):
        return li(self.random.choice(POOL), self.value())

    def arithmetic(self):
        return [self.instance(self.pick("alu", "mul"))]

    def multiply_or_divide(self):
        return [self.instance(self.pick("mul", "div"))]

    def on_fresh_operands(self):
        operation = self.instance(self.pick("alu", "mul", "div"), rs1=6, rs2=7)
        return [*li(6, self.value()), *li(7, self.value()), operation]

    def own_instruction(self):
        own = [i for i in self.isa if i.mnemonic not in STANDARD_ISA.by_mnemonic]
        own = [i for i in own if not i.is_atomic]  # these could overwrite the program
        return [self.instance(self.random.choice(own))] if own else []

    def access(self):
        r, instruction = self.random, self.pick("load", "store")
        offset = r.randint(-12, 12)
        return [self.instance(instruction, rs1=BASE, imm12=offset, offset12=offset)]

    def accesses_in_a_row(self):
        r, words = self.random, []
        address, instruction = (
            r.choice(AREAS) + r.randrange(DATA_SIZE - 64),
            self.pick("load", "store"),
        )
        for _ in range(r.randint(1, 5)):
            instruction = instruction if r.random() < 0.8 else self.pick("load", "store")
            offset = len(words) * r.choice([1, 4, 4])
            words.append(self.instance(instruction, rd=5, rs1=6, imm12=offset, offset12=offset))
        return [*li(6, address & r.choice([-1, -4])), *words]

    def access_at_an_edge(self):
        r, pointer = self.random, self.random.choice(POOL[1:])
        edge = r.choice(
            [DATA, DATA + 0x1000, DATA + 0x2000, r.choice(AREAS) + DATA_SIZE, 0, TOP, 0x1000]
        )
        offset = r.randint(-4, 3)
        access = self.instance(
            self.pick("load", "store"), rs1=pointer, imm12=offset, offset12=offset
        )
        return [*li(pointer, edge), access]

    def atomics(self):
        """Mostly on one aligned word, so that reservations hold."""
        r, atomics = self.random, [i for i in self.isa if i.is_atomic]
        address = r.choice([*AREAS, *AREAS, 0x500000]) + 4 * r.randrange(DATA_SIZE // 4)
        words = li(6, address + r.choice([0] * 12 + [1, 2, 3]))
        for _ in range(r.randint(1, 4)):
            pair = [self.isa["lr.w"], self.isa["sc.w"]]
            for instruction in r.choice([pair, pair[1:], [r.choice(atomics)], [r.choice(atomics)]]):
                word = self.instance(instruction, rd=r.choice([0, 5, 7]), rs1=6)
                words.append(word | r.randrange(4) << 25)
                words += r.choice([[], [], [], self.access(), [op("addi", rd=6, rs1=6, imm12=4)]])
        return words

    def pointer_chase(self):
        pointer = self.random.choice(POOL[1:])
        return [
            op("sw", rs1=BASE, rs2=BASE, offset12=33),
            op("lw", rd=pointer, rs1=BASE, imm12=33),
            self.instance(self.pick("load", "store"), rs1=pointer),
        ]

    def csr(self):
        r = self.random
        live = [csr.number for csr in CSRS.values() if csr.writable or csr.counter or csr.reset]
        listed = r.choice(list(CSRS.values())).number
        number = r.choice([r.choice(live), r.choice(live), listed, listed + r.choice([-1, 1])])
        if number == MTVEC or r.random() < 0.4:
            return [op("csrrs", rd=r.choice(POOL), csr=number, rs1=0)]
        return [self.instance(self.pick("csr"), csr=number)]

    def counter_carry(self):
        name = self.random.choice(["mcycle", "minstret"])
        low, high = CSRS[name].number, CSRS[f"{name}h"].number
        reads = [op("csrrs", rd=5, csr=number, rs1=0) for number in (high, low, high, high)]
        return [*li(5, -self.random.randint(1, 4)), op("csrrw", rd=0, csr=low, rs1=5), *reads]

    def trap(self):
        r = self.random
        near_miss = self.instance(r.choice(list(self.isa))) ^ 1 << r.randrange(32)
        words = [word for word in (near_miss, r.getrandbits(32), 0) if not self.isa.find(word)]
        return r.choice(
            [
                words[:1],
                words[:1],
                [op("ecall")],
                [op("ebreak")],
                [op("slli", rd=0, rs1=0, shamt=0x1F), op("ebreak")],
                [op("jal", rd=r.choice(POOL), far=6)],
                [self.instance(self.pick("branch"), near=-2)],
                [*li(6, 0x00500000), op("jalr", rd=LINK, rs1=6, imm12=r.choice([0, 1, 2]))],
            ]
        )

    def mret(self):
        here = [op("auipc", rd=5, imm20=0), op("addi", rd=5, rs1=5, imm12=16)]
        return [*here, op("csrrw", rd=0, csr=MEPC, rs1=5), op("mret")]

    def modify_code(self):
        return [
            *li(6, self.arithmetic()[0]),
            op("auipc", rd=5, imm20=0),
            op("sw", rs1=5, rs2=6, offset12=12),
            op("fence.i"),
            0,
        ]

    def host_call(self):
        r = self.random
        if r.random() < 0.3:
            sequence = [
                op("slli", rd=0, rs1=0, shamt=31),
                op("ebreak"),
                op("srai", rd=0, rs1=0, shamt=7),
            ]
            operation = r.choice([0x03, 0x30])  # print a character; store the elapsed time
            return [
                *li(A0, operation),
                op("addi", rd=A1, rs1=BASE, imm12=r.randrange(8)),
                *sequence,
            ]
        return [
            op("csrrw", rd=SCRATCH, csr=MTVEC, rs1=0),
            op("addi", rd=A7, rs1=0, imm12=r.choice([1, 30, 31, 41])),
            op("andi", rd=A0, rs1=A0, imm12=15),
            op("ecall"),
            op("add", rd=5, rs1=A0, rs2=A1),
            op("csrrw", rd=0, csr=MTVEC, rs1=SCRATCH),
        ]

    def vector_address(self):
        r = self.random
        usual = r.choice(AREAS) + 128 * r.randrange(DATA_SIZE // 128)
        if r.random() < 0.93:
            return usual
        odd = [
            *(usual + (1 << r.randrange(7)) for _ in range(3)),
            DATA + DATA_SIZE - 128,
            DATA - 128,
            DATA + 0x2000 - 128,
            2**32 - 128,
            0x500000,
        ]
        return r.choice(odd)

    def stream(self):
        r, instruction = self.random, self.pick("stream")
        stream = instruction.effects.stream
        beat = r.choice([32, 64, 256, 1024]) // stream.widest
        lengths = [r.randrange(20), r.randrange(self.longest * 8 // stream.widest)]
        length = r.choice([*lengths, *lengths, beat * r.randrange(1, 4) + r.randint(-1, 1)])
        if stream.granule > 1 and r.random() < 0.8:
            length = stream.granule * r.choice([1, 1, 2])
        if r.random() < 0.02:
            length = r.choice([0, 2**24 - 1])
        registers = dict(zip(("rd", "rs1", "rs2"), r.sample(POOL[1:], 3), strict=True))
        values = {name: self.value() for name in registers}
        for vector in stream.vectors:
            values[vector.pointer] = self.vector_address()
        if r.random() < 0.25 and len(stream.vectors) > 1:  # in place, or overlapping
            first, second = r.sample(stream.vectors, 2)
            values[first.pointer] = values[second.pointer] + r.choice([0, 0, 0, 128, -128])
        if stream.row_sums and r.random() < 0.9:
            values["rd"] = r.choice([128, 256, 256, 384, 384, 320, 1 << 22])
        words = [*li(5, length), op("hv.length", rd=0, rs1=5)]
        names = r.sample(sorted(registers), 3)
        for name in names:
            words += li(registers[name], values[name])
        if r.random() < 0.3:  # the last operand comes straight from a load
            last = registers[names[-1]]
            words += [
                op("sw", rs1=BASE, rs2=last, offset12=40),
                op("lw", rd=last, rs1=BASE, imm12=40),
            ]
        words += [instruction.encode(**registers)] * r.choice(
            [1, 1, 2] if stream.destination else [1]
        )
        if stream.row_sums:
            words += [op("hv.sum", rd=r.choice(POOL), uimm3=row) for row in range(8)]
        return [*words, op("hv.high", rd=r.choice(POOL))] if stream.summand is not None else words

    def table(self):
        r = self.random
        return [*li(5, r.getrandbits(32)), *li(6, r.getrandbits(32)), op("hv.table", rs1=5, rs2=6)]

    def jump_over(self, skipped):
        r, size = self.random, 4 * len(skipped)
        return r.choice(
            [
                *([[self.instance(self.pick("branch"), near=size + 4)]] * 4),
                [op("jal", rd=r.choice(POOL), far=size + 4)],
                [op("auipc", rd=6, imm20=0), op("jalr", rd=r.choice(POOL), rs1=6, imm12=size + 9)],
            ]
        )

    def snippet(self):
        weights = {
            self.arithmetic: 25,
            self.constant: 10,
            self.multiply_or_divide: 6,
            self.on_fresh_operands: 8,
            self.own_instruction: 15,
            self.access: 20,
            self.accesses_in_a_row: 6,
            self.access_at_an_edge: 3,
            self.pointer_chase: 2,
            self.csr: 8,
            self.counter_carry: 0.5,
            self.trap: 4,
            self.mret: 0.5,
            self.modify_code: 0.2,
            self.host_call: 0.5,
            self.stream: 12,
            self.table: 1,
        }
        if "lr.w" in self.isa.by_mnemonic:
            weights[self.atomics] = 10
        words = self.random.choices(list(weights), list(weights.values()))[0]()
        if self.random.random() < 0.1:
            skipped = words if self.random.random() < 0.7 else []
            return self.jump_over(skipped) + skipped
        return words

    def data(self):
        r, kinds = self.random, (range(256), range(256), (0, 1, 255), (0, 0x7F, 0x80, 0xFF))
        return b"".join(bytes(r.choices(r.choice(kinds), k=256)) for _ in range(DATA_SIZE // 256))


def random_program(seed, snippets, rounds=2, isa=STANDARD_ISA, longest=400, generator=None):
    """`longest` is about the most bytes in a vector."""
    generator = generator or Generator(seed, isa, longest)
    handler = [
        op("csrrs", rd=SCRATCH, csr=MCAUSE, rs1=0),
        op("addi", rd=SCRATCH, rs1=SCRATCH, imm12=-1),
        op("beq", rs1=SCRATCH, rs2=0, near=12),  # a fetch fault goes back to the jump's link
        op("csrrs", rd=LINK, csr=MEPC, rs1=0),
        op("addi", rd=LINK, rs1=LINK, imm12=4),
        op("csrrw", rd=0, csr=MEPC, rs1=LINK),
        op("mret"),
    ]
    start = [*li(5, TEXT), op("csrrw", rd=0, csr=MTVEC, rs1=5)]
    start += [*li(BASE, DATA + 0x1000), *li(COUNTER, rounds)]
    body = [word for _ in range(snippets) for word in generator.snippet()]
    end = [
        op("addi", rd=COUNTER, rs1=COUNTER, imm12=-1),
        op("beq", rs1=COUNTER, rs2=0, near=8),
        op("jal", rd=0, far=-4 * (len(body) + 2)),
        op("csrrw", rd=0, csr=MTVEC, rs1=0),
        op("addi", rd=A7, rs1=0, imm12=10),
        op("ecall"),
    ]
    words = handler + start + body + end
    text = struct.pack(f"<{len(words)}I", *words)
    segments = [
        Segment(0, generator.random.randbytes(64), 64),
        Segment(TEXT, text, len(text), executable=True),
        *(Segment(area, generator.data(), DATA_SIZE) for area in AREAS),
        Segment(TOP, generator.random.randbytes(0x1000), 0x1000),
    ]
    return Program(f"random-{seed}", segments, TEXT + 4 * len(handler))
