"""Seeded random RV32IM programs that always end: loops, calls, jump tables and wild alignment."""

import random

from rvhd.isa import STANDARD_ISA
from rvhd.program import Program, Segment

TEXT, DATA, DATA_SIZE = 0x10000, 0x20000, 0x3000
CORNERS = [0, 1, 2, 31, 32, 0x7FF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF]
RA, SP, POINTER, SCRATCH, COIN, COUNTERS = 1, 2, 3, 4, 5, (29, 30, 31)
FREE = [0, *range(6, 29)]
REGISTER_OPS = [i.mnemonic for i in STANDARD_ISA if i.match & 0x7F == 0x33]
IMMEDIATE_OPS = ["addi", "slti", "sltiu", "xori", "ori", "andi"]
BRANCHES = ["beq", "bne", "blt", "bge", "bltu", "bgeu"]
SIZES = {"lb": 1, "lbu": 1, "lh": 2, "lhu": 2, "lw": 4, "sb": 1, "sh": 2, "sw": 4}


def encode(mnemonic, *operands):
    instruction = STANDARD_ISA[mnemonic]
    names = [operand.name for operand in instruction.operands]
    return instruction.encode(**dict(zip(names, operands, strict=True)))


def program_of(words, data=b""):
    code = b"".join(word.to_bytes(4, "little") for word in words)
    segments = [Segment(TEXT, code, len(code), True), Segment(DATA, data, DATA_SIZE)]
    return Program("<words>", segments, TEXT, code_ends=[TEXT + len(code)])


def load_constant(register, value):
    upper = (value + 0x800) >> 12
    return [encode("lui", register, upper & 0xFFFFF), encode("addi", register, register, value)]


class _Generator:
    def __init__(self, seed, rounds):
        self.random = random.Random(seed)
        self.rounds = rounds
        self.misalignment = self.random.choice([0, 0, 0.1])
        # Few registers make for many hazards.
        self.registers = self.random.sample(FREE, self.random.choice([4, 8, len(FREE)]))
        self.functions = []

    def register(self):
        return self.random.choice(self.registers)

    def simple(self):
        pick, r = self.random, self.register
        kind = pick.random()
        if kind < 0.35:
            return [encode(pick.choice(REGISTER_OPS), r(), r(), r())]
        if kind < 0.5:
            return [encode(pick.choice(IMMEDIATE_OPS), r(), r(), pick.randrange(-2048, 2048))]
        if kind < 0.55:
            return [encode(pick.choice(["slli", "srli", "srai"]), r(), r(), pick.randrange(32))]
        if kind < 0.6:
            return load_constant(r(), pick.choice(CORNERS))
        if kind < 0.63:
            return [encode("auipc", r(), pick.randrange(1 << 20))]
        mnemonic = pick.choice(list(SIZES))
        step = 1 if pick.random() < self.misalignment else SIZES[mnemonic]
        offset = pick.randrange(-64, 64, step)
        if kind < 0.9:
            return [encode(mnemonic, r(), offset, POINTER)]
        return [
            encode("andi", SCRATCH, r(), 0x400 - step),
            encode("add", SCRATCH, SCRATCH, POINTER),
            encode(mnemonic, r(), offset, SCRATCH),
        ]

    def sequence(self, depth):
        """Words, and ("call", function, is_indirect) for the first of a call's two words."""
        return [word for _ in range(self.random.randint(1, 7)) for word in self.statement(depth)]

    def statement(self, depth):
        pick, kind = self.random, self.random.random()
        if kind < 0.6 or depth >= len(COUNTERS):
            return self.simple()
        if kind < 0.66:
            return self.coin_toss()
        body = self.sequence(depth + 1)
        if kind < 0.74:
            other = self.sequence(depth + 1)
            test = encode(
                pick.choice(BRANCHES), self.register(), self.register(), 4 * len(body) + 8
            )
            return [test, *body, encode("jal", 0, 4 * len(other) + 4), *other]
        if kind < 0.86:
            return self.loop(COUNTERS[depth], pick.randint(1, self.rounds), body)
        if kind < 0.92:
            cases = [self.simple()[-1] for _ in range(8)]
            cases = [c if c & 0x7F not in (3, 0x23) else encode("addi", 6, 6, 1) for c in cases]
            return [
                encode("andi", SCRATCH, self.register(), 28),
                encode("auipc", 28, 0),
                encode("add", SCRATCH, SCRATCH, 28),
                encode("jalr", 0, 12, SCRATCH),
                *cases,
            ]
        if self.functions:
            return [("call", pick.choice(self.functions[-2:]), pick.random() < 0.5), None]
        return body

    def coin_toss(self):
        """An unpredictable branch around a few register operations, with or without an else."""
        pick, r = self.random, self.register
        first, second = (
            [encode(pick.choice(REGISTER_OPS), r(), r(), r()) for _ in range(pick.randint(0, 3))]
            for _ in range(2)
        )
        first += [encode("jal", 0, 4 * len(second) + 4)] if second else []
        toss = [encode("mul", COIN, COIN, COIN), encode("ori", COIN, COIN, 5)]
        toss += [encode("add", COIN, COIN, COUNTERS[0]), encode("blt", COIN, 0, 4 * len(first) + 4)]
        return [*toss, *first, *second]

    def loop(self, counter, rounds, body):
        return [
            encode("addi", counter, 0, rounds),
            *body,
            encode("addi", counter, counter, -1),
            encode("beq", counter, 0, 8),
            encode("jal", 0, -4 * len(body) - 8),
        ]

    def function(self):
        saved = list(enumerate((RA, *COUNTERS)))
        return [
            encode("addi", SP, SP, -16),
            *(encode("sw", register, 4 * index, SP) for index, register in saved),
            *self.sequence(1),
            *(encode("lw", register, 4 * index, SP) for index, register in saved),
            encode("addi", SP, SP, 16),
            encode("jalr", 0, 0, RA),
        ]

    def words(self):
        words = [None]
        for _ in range(self.random.randint(0, 3)):
            start = len(words)
            words += self.function()
            self.functions.append(start)
        words[0] = encode("jal", 0, 4 * len(words))
        words += load_constant(POINTER, DATA + 0x1000 - 32) + load_constant(SP, DATA + DATA_SIZE)
        for register in self.registers:
            words += load_constant(register, self.random.getrandbits(32))
        body = self.sequence(1) + self.sequence(1) + self.sequence(1)
        words += self.loop(COUNTERS[0], self.rounds, body)
        for index, word in enumerate(words):
            if isinstance(word, tuple):
                distance = 4 * (word[1] - index)
                far = [
                    encode("auipc", RA, (distance + 0x800) >> 12),
                    encode("jalr", RA, distance, RA),
                ]
                near = [encode("jal", RA, distance), encode("addi", 0, 0, 0)]
                words[index : index + 2] = far if word[2] else near
        return words


def random_program(seed, rounds=5):
    generator = _Generator(seed, rounds)
    return program_of(generator.words(), generator.random.randbytes(DATA_SIZE))
