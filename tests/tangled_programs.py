"""Random programs that are hard to rewrite, and whose path depends on a number that they read.

They follow no calling convention, jump into the middle of their own idioms, and reach code through
tables, pointers and arithmetic. What they print depends on some registers and on all their memory.
"""

import random

REGISTERS = ["t0", "t1", "t2", "a1", "a2", "a3", "a4", "a5", "s1", "s2"]
BINARY = ["add", "add", "sub", "xor", "and", "or", "sll", "srl", "sra", "slt", "sltu", "mul"]
BINARY += ["mulh", "mulhu", "mulhsu", "divu"]
BIT_MANIPULATION = ["sh2add", "andn", "orn", "xnor", "rol", "ror", "min", "maxu", "bset", "bclr"]
BIT_MANIPULATION += ["bext", "binv", "czero.eqz", "czero.nez"]
WITH_IMMEDIATE = ["addi", "xori", "andi", "ori", "slti", "sltiu"]
BRANCHES = ["beq", "bne", "blt", "bge", "bltu", "bgeu"]
ACCESSES = {"lw": 4, "lh": 2, "lhu": 2, "lb": 1, "lbu": 1, "sw": 4, "sh": 2, "sb": 1}


class Tangle:
    def __init__(self, seed, has_bit_manipulation=False):
        self.draw = random.Random(seed)
        self.binary = BINARY + BIT_MANIPULATION if has_bit_manipulation else BINARY
        self.has_bit_manipulation = has_bit_manipulation
        self.labels = 0
        self.data, self.functions = [], []

    def text(self):
        draw = self.draw
        lines = [".globl _start", "_start: li a7, 5", "ecall", "mv s3, a0", "la s0, memory"]
        lines += [f"li {r}, {draw.getrandbits(32)}" for r in REGISTERS]
        lines += ["li s7, 0xff00ff0", "li s8, 3", "li s4, 12", "again:"]
        for register in draw.sample(REGISTERS, 4):
            lines += [
                "li t3, 1664525",
                "mul s3, s3, t3",
                "addi s3, s3, 1",
                f"srai {register}, s3, 9",
            ]
        for _ in range(draw.randint(4, 8)):
            lines += self.statement()
        for register in draw.sample(REGISTERS, 3):
            lines += ["slli t3, s5, 5", "sub s5, t3, s5", f"add s5, s5, {register}"]
        lines += ["addi s4, s4, -1", "bnez s4, again", "addi t1, s0, 128"]
        lines += ["1: lw t0, (s0)", "slli t3, s5, 3", "add s5, t3, s5", "xor s5, s5, t0"]
        lines += ["addi s0, s0, 4", "bne s0, t1, 1b", "mv a0, s5", "li a7, 34", "ecall"]
        lines += ["li a7, 10", "ecall", *self.functions, ".data", ".balign 4", "memory:"]
        lines += [f".word {draw.getrandbits(32)}" for _ in range(32)]
        return "\n".join([*lines, *self.data, ""])

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def source(self):
        return self.draw.choice([*REGISTERS, *REGISTERS, "zero", "s7", "s8"])

    def arithmetic(self, most=5):
        """Each instruction tends to use the result of the last."""
        draw, lines, last = self.draw, [], self.source()
        for _ in range(draw.randint(1, most)):
            result = draw.choice([*REGISTERS, "t3", "t3", "t3"])
            shift, number = (
                draw.randrange(32),
                draw.choice([-1, 1, 4, 255, draw.randint(-2048, 2047)]),
            )
            choices = [
                f"{draw.choice(self.binary)} {result}, {last}, {self.source()}",
                f"{draw.choice(self.binary[:6])} {result}, {self.source()}, {last}",
                f"{draw.choice(['slli', 'srli', 'srai'])} {result}, {last}, {shift}",
                f"{draw.choice(WITH_IMMEDIATE)} {result}, {last}, {number}",
                f"srli t4, {last}, {shift}; slli t5, {last}, {-shift % 32}; or {result}, t4, t5",
                draw.choice([f"mv {result}, {last}", f"li {result}, {draw.getrandbits(32)}"]),
            ]
            if self.has_bit_manipulation:
                choices.append(
                    f"{draw.choice(['rev8', 'sext.b', 'zext.h', 'clz'])} {result}, {last}"
                )
            lines.append(draw.choice(choices))
            last = result
        return [*lines, f"xor {draw.choice(REGISTERS)}, {last}, {self.source()}"][:most]

    def access(self, base):
        mnemonic, size = self.draw.choice(list(ACCESSES.items()))
        return f"{mnemonic} {self.draw.choice(REGISTERS)}, {size * self.draw.randrange(3)}({base})"

    def branch(self, target):
        return f"{self.draw.choice(BRANCHES)} {self.source()}, {self.source()}, {target}"

    def statement(self):
        kinds = [self.arithmetic, self.indexed, self.loop, self.fork, self.diamond, self.far_arm]
        kinds += [self.call, self.pointer_call, self.table, self.indexed, self.loop]
        if self.draw.random() < 0.02:
            return self.computed()
        return self.draw.choice(kinds)() + self.arithmetic()

    def indexed(self):
        lines = []
        for _ in range(self.draw.randint(1, 3)):
            lines += [f"andi t4, {self.source()}, 7", "slli t4, t4, 2", "add t4, t4, s0"]
            lines += [self.access("t4"), *self.arithmetic(2)]
        return lines

    def loop(self):
        top = self.label()
        body = [self.access("s6"), self.access("s6"), "addi s6, s6, 4", *self.arithmetic(3)]
        self.draw.shuffle(body)
        return ["mv s6, s0", "addi s9, s0, 24", f"{top}:", *body, f"bne s6, s9, {top}"]

    def fork(self):
        join = self.label()
        return [self.branch(join), *self.arithmetic(2), f"{join}:"]

    def diamond(self):
        other, join = self.label(), self.label()
        first = [self.branch(other), *self.arithmetic(1), f"j {join}"]
        return [*first, f"{other}:", *self.arithmetic(1), f"{join}:"]

    def far_arm(self):
        arm, join = self.label(), self.label()
        self.functions += [f"{arm}:", *self.arithmetic(2), f"j {join}"]
        return [self.branch(arm), f"{join}:"]

    def function(self):
        """With two entries, and sometimes a constant after it that it reads."""
        entries, constant = [self.label(), self.label()], self.label()
        body = [f"{entries[0]}:", *self.arithmetic(), f"{entries[1]}:", *self.fork()]
        if self.draw.random() < 0.3:
            body += [f"lw t3, {constant}", "xor t1, t1, t3", *self.arithmetic(), "ret"]
            body += [".balign 4", f"{constant}: .word 0xfe0008e3"]
        else:
            body += [*self.arithmetic(), "ret"]
        self.functions += body
        return entries

    def call(self):
        return [f"{self.draw.choice(['call', 'jal'])} {self.draw.choice(self.function())}"]

    def rare_index(self):
        """0, 4, 8 or 12 in t4. Some of them a short run never meets."""
        return ["srli t4, s3, 20", "srli t5, s3, 24", "and t4, t4, t5", "andi t4, t4, 12"]

    def pointer_call(self):
        table = self.label()
        self.data += [f"{table}: .word {', '.join(self.function() + self.function())}"]
        return [*self.rare_index(), f"la t5, {table}", "add t4, t4, t5", "lw t4, (t4)", "jalr t4"]

    def table(self):
        """Its cases fall through into each other."""
        table, cases = self.label(), [self.label() for _ in range(4)]
        is_relative = self.draw.random() < 0.5
        words = [f"{case} - {table}" if is_relative else case for case in cases]
        self.functions += [".balign 4", f"{table}: .word {', '.join(words)}"]
        lines = [*self.rare_index(), f"la t5, {table}", "add t4, t4, t5", "lw t4, (t4)"]
        lines += ["add t4, t4, t5", "jr t4"] if is_relative else ["jr t4"]
        return lines + [line for case in cases for line in (f"{case}:", *self.arithmetic())]

    def computed(self):
        start = self.label()
        steps = [f"{self.draw.choice(['addi', 'xori', 'slli'])} t1, t1, 7" for _ in range(5)]
        jump = [*self.rare_index(), f"la t5, {start}", "add t4, t4, t5", "jr t4"]
        return [*jump, ".option push", ".option norvc", f"{start}:", *steps, ".option pop"]
