"""Random source in which 16-bit and 32-bit instructions mix, so that each lands on every offset.

A program is a loop over snippets, and jumps land only between them. Without `privileged` it keeps
to what Unicorn runs. With it, a handler steps over whatever traps.
"""

import random

from rvhd.assembler import assemble_text
from rvhd.isa import STANDARD_ISA
from rvhd.isa.march import parse_march, with_march

ISA = with_march(STANDARD_ISA, parse_march("rv32imc"))
#: s0 points at the data, t3 counts rounds, and the handler has t5 and t6.
POPULAR = ("s1", "a0", "a1", "a5")
ANY = (*POPULAR, "zero", "t0", "t1", "s7")
DATA_SIZE = 2048

_HANDLER = """
        .balign 4, 0
handler: csrr t5, mepc; lhu t6, 0(t5); andi t6, t6, 3; addi t6, t6, -3; addi t5, t5, 2
        bnez t6, 1f; addi t5, t5, 2
1:      csrw mepc, t5; csrr t5, mtval; csrr t6, mcause; mret
"""


def wide(text):
    return f".option push; .option norvc; {text}; .option pop"


class Generator:
    def __init__(self, seed, privileged):
        self.random = random.Random(seed)
        self.kinds = {self.declared: 8, self.base: 5, self.load_and_use: 2, self.skip: 4}
        self.kinds |= {self.call: 1, self.into_the_middle: 0.3}
        if privileged:
            self.kinds |= {self.trap: 1, self.system: 1}

    def declared(self):
        """Any 16-bit instruction that goes on to the next, hints too."""
        r = self.random
        short = r.choice(
            [c for c in ISA.compressed if c.base.cost not in ("jump", "branch", "system")]
        )
        if short.mnemonic == "c.addi16sp":
            amount = 16 * r.randint(1, 31)
            return f"c.addi16sp sp, {-amount}; mv t0, sp; c.addi16sp sp, {amount}"
        text = short.written
        for name, values in short.values.items():
            if short.operands[name].kind == "register":
                values = [8] if name == "rs1" else [n for n in (0, 5, 9, 10, 11, 15) if n in values]
            value = r.choice([n for n in values if short.allows(name, n)])
            value = value & 0xFFFFF if short.mnemonic == "c.lui" else value
            text = text.replace(name, f"x{value}" if name[0] == "r" else str(value))
        return text

    def base(self):
        r, (a, b, c) = self.random, self.random.choices(ANY, k=3)
        operation = r.choice(["add", "sub", "xor", "sltu", "mul", "mulh", "sra", "divu"])
        return r.choice(
            [
                f"{operation} {a}, {b}, {c}",
                f"li {a}, {r.getrandbits(r.choice([4, 11, 32]))}",
                f"auipc {a}, 0",
                f"{r.choice(['sb', 'sh', 'sw', 'lh', 'lw'])} {a}, {r.randrange(64)}(s0)",
            ]
        )

    def load_and_use(self):
        r, a = self.random, self.random.choice(POPULAR)
        pair = f"lw {a}, {4 * r.randrange(40)}(s0)", f"add {r.choice([a, 't1'])}, {a}, {a}"
        return "; ".join(r.choice([str, wide])(text) for text in pair)

    def skip(self):
        r, a = self.random, self.random.choice(ANY)
        label = f".L{r.getrandbits(60)}"
        jump = r.choice(
            [
                f"beqz {a}, {label}",
                f"bnez {a}, {label}",
                f"bltz {a}, {label}",
                f"j {label}",
                f"c.jal {label}",
                f"jal {a}, {label}",
                f"la t0, {label}; jr t0",
                f"la t1, {label}; jalr {a}, 1(t1)",
            ]
        )
        return f"{jump}; {self.snippets(r.randrange(3))}; {label}:"

    def call(self):
        function = f"leaf{self.random.randrange(4)}"
        calls = [f"c.jal {function}", f"call {function}", f"la t1, {function}; c.jalr t1"]
        return self.random.choice(calls)

    def into_the_middle(self):
        """The upper half of this `lui` is `c.addi a0, 1`."""
        return f"andi a5, t3, 1; bnez a5, . + 4; {wide('lui t1, 0x05050')}"

    def trap(self):
        r = self.random
        words = (r.getrandbits(16) & ~1 for _ in range(100))
        reserved = next(word for word in words if not ISA.find(word))
        semihosting = wide("slli zero, zero, 31; c.ebreak; c.nop; srai zero, zero, 7")
        return r.choice(
            [
                f".half {reserved}",
                "unimp",
                "ebreak",
                wide("ebreak"),
                "ecall",
                ".word 0xffffffff",
                semihosting.replace("c.ebreak; c.nop", ".half 0x9002"),
            ]
        )

    def system(self):
        r = self.random
        label = f".L{r.getrandbits(60)}"
        return r.choice(
            [
                "fence.i",
                "csrr a0, mcycle",
                "csrr a1, misa",
                "csrw mepc, a0; csrr a1, mepc",
                f"la t0, {label}; csrw mepc, t0; mret; nop; {label}:",
                f"la t0, {label}; li t1, 0x0505; sh t1, 0(t0); fence.i; {label}: c.li a0, 0",
                "csrrw t6, mtvec, zero; li a7, 1; ecall; csrw mtvec, t6",
                "li a0, 3; mv a1, s0; " + wide("slli zero, zero, 31; ebreak; srai zero, zero, 7"),
            ]
        )

    def snippets(self, count):
        kinds = self.random.choices(list(self.kinds), list(self.kinds.values()), k=count)
        return "\n".join(kind() for kind in kinds)


def random_source(seed, snippets=150, rounds=3, privileged=False):
    generator = Generator(seed, privileged)
    leaves = "".join(
        f"leaf{n}: {generator.base()}; {generator.declared()}; ret\n" for n in range(4)
    )
    data = ", ".join(str(generator.random.getrandbits(32)) for _ in range(DATA_SIZE // 4))
    return f"""
        .globl _start
        {_HANDLER if privileged else ""}
        {leaves}
_start: la s0, data; addi sp, s0, 1024; li t3, {rounds}
        {"la t0, handler; csrw mtvec, t0" if privileged else ""}
again:  {generator.snippets(snippets)}
        addi t3, t3, -1; bnez t3, again
        .data
data:   .word {data}
    """


def random_program(seed, *counts, **options):
    return assemble_text(random_source(seed, *counts, **options), f"{seed}.s", march="rv32imc")
