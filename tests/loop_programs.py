"""Seeded programs whose loops walk memory and call small functions, and sooner or later go astray.

The first passes over the loops are tame, so that a profile shows checks worth hoisting. Later ones
start near the edges of memory, or misaligned. A trap abandons the loop, and its position, cycle and
registers go into a checksum.
"""

import random
from dataclasses import replace

from rvhd.assembler import assemble_text

DATA_SIZE = 0x5000
TAME_PASSES, PASSES = 2, 16
POINTERS, VALUES = ["a3", "a4", "a5"], ["a0", "a1", "a2", "t1", "t2", "s1"]
ACCESSES = {1: ["lb", "lbu", "sb"], 2: ["lh", "lhu", "sh"], 4: ["lw", "lw", "sw"]}
LOOPS, LEAVES = 3, 4

HANDLER = """
        .balign 256
handler:
        csrr t5, mcycle; csrr t6, minstret; add s10, s10, t5; xor s10, s10, t6
        csrr t5, mepc; csrr t6, mtval; add s10, s10, t5; xor s10, s10, t6
        .irp register, a0, a1, a2, a3, a4, a5, t0, t1, t2, s1, s2, s3, ra
        slli t5, s10, 5; add s10, s10, t5; xor s10, s10, \\register
        .endr
        csrr t5, mcause; bltz t5, tick
        mv sp, s9; csrw mepc, s11; mret
tick:   li t5, 0x200bff8; lw t5, 0(t5); andi t6, s10, 0x7ff; slli t6, t6, 2; add t5, t5, t6
        addi t5, t5, 300; li t6, 0x2004000; sw t5, 0(t6); sw zero, 4(t6)
        mret
"""


class _Generator:
    def __init__(self, seed, edges, is_tangled):
        self.random = random.Random(seed)
        self.edges = edges
        self.is_tangled = is_tangled
        self.labels = 0
        #: For each loop: its count and its pointers, in each pass.
        self.tables = []

    def label(self):
        self.labels += 1
        return f"label{self.labels}"

    def arithmetic(self):
        pick = self.random
        a, b, c = (pick.choice(VALUES) for _ in range(3))
        operation = pick.choice(["add", "xor", "sub", "mul", "mulhu", "or", "sltu", "div", "remu"])
        return pick.choice([f"{operation} {a}, {b}, {c}", f"addi {a}, {b}, {pick.randrange(999)}"])

    def access(self, sizes):
        pick, pointer = self.random, self.random.choice(POINTERS)
        size, value, shift = sizes[pointer], pick.choice(VALUES), sizes[pointer].bit_length() - 1
        offset = size * pick.choice([0, 0, 0, 1, -1, pick.randrange(-500, 500)])
        direct = f"{pick.choice(ACCESSES[size])} {value}, {offset}({pointer})"
        if pick.random() < 0.4:
            return direct
        base = pick.choice(
            [
                f"mv t0, {pointer}",
                f"addi t0, {pointer}, {pick.choice([size, -size, 8, 1])}",
                f"andi t0, {value}, {pick.choice([3, 255, 1023])}; slli t0, t0, {shift}; +",
                f"andi t0, {value}, {pick.choice([0xFC, 0x7F0, 6])}; +",
                f"srli t0, {value}, 24; slli t0, t0, {shift}; +",
                f"andi t0, {value}, 60; sub t0, {pointer}, t0",
                f"slli t0, s2, {shift}; +",
                f"li t0, {3 * size}; mul t0, t0, s2; +",
                f"la t0, data + {size * pick.randrange(600, 2000)}",
                f"andi t0, {value}, 28; sub t0, sp, t0",
            ]
        ).replace("; +", f"; add t0, t0, {pointer}")
        base = f"{direct}; {base}" if pick.random() < 0.3 else base
        return f"{base}; {pick.choice(ACCESSES[size])} {value}, {offset}(t0)"

    def statement(self, sizes, calls):
        pick, kind = self.random, self.random.random()
        if kind < 0.25:
            return self.arithmetic()
        if kind < (0.6 if calls else 0.8):
            return self.access(sizes)
        if kind < 0.9 and calls:
            leaf = f"leaf{pick.choice(calls)}"
            return pick.choice([f"jal {leaf}", f"jal {leaf}", f"call {leaf}", "jalr s7"])
        skip, inner = self.label(), self.statement(sizes, calls)
        test = f"andi t0, {pick.choice(VALUES)}, {pick.choice([1, 7])}"
        return f"{test}; beqz t0, {skip}; {inner}; {skip}:"

    def switch(self):
        """Later passes reach targets between and beyond those of the first."""
        table = self.label()
        index = "andi t4, s2, 7; slli t4, t4, 3; srli t3, s0, 5; slli t3, t3, 2; add t4, t4, t3"
        cases = "; ".join(f"addi a1, a1, {number}" for number in range(24))
        jump = f"la t3, {table}; add t4, t4, t3; jr t4"
        return f"{index}; {jump}; .option push; .option norvc; {table}: {cases}; .option pop"

    def step(self, pointer, size):
        pick = self.random
        stride = size * pick.choice([0, 1, 1, 1, -1, -1, 2, 22, -13, 64, 300])
        step = f"addi {pointer}, {pointer}, {stride + (pick.random() < 0.05)}"
        if pick.random() < 0.2:
            skip, other = self.label(), size * pick.choice([0, 0, 1, -1])
            test = f"addi {pointer}, {pointer}, {other}; andi t0, s2, 3"
            return f"{test}; beqz t0, {skip}; {step}; {skip}:"
        return step

    def start(self, size, is_tame):
        pick = self.random
        if is_tame or pick.random() < 0.5:
            return f"data + {0x2400 + size * pick.randrange(256)}"
        distance = size * pick.choice([pick.randrange(-40, 40), pick.randrange(-1200, 1200)])
        return f"{pick.choice(self.edges)} + {distance + (pick.random() < 0.1)}"

    def loop(self):
        pick = self.random
        sizes = {pointer: pick.choice([1, 2, 4, 4]) for pointer in POINTERS}
        calls = range(LEAVES) if pick.random() < 0.5 else ()
        top, inner, again, done = (self.label() for _ in range(4))
        body = [self.statement(sizes, calls) for _ in range(pick.randint(1, 6))]
        body += [self.step(pointer, size) for pointer, size in sizes.items()]
        if pick.random() < 0.3:
            body.append(f"andi t0, {pick.choice(VALUES)}, 511; li t4, 77; beq t0, t4, {done}")
        if pick.random() < 0.2:
            body.append(f"andi t0, s2, 7; bnez t0, {again}; addi s2, s2, -1; j {inner}; {again}:")
        if pick.random() < 0.3:
            body.append(self.switch())
        for spot in "ab" if self.is_tangled else "":
            target = f"spot{pick.randrange(LOOPS)}{pick.choice('ab')}"
            test = f"andi t0, {pick.choice(VALUES)}, {pick.choice([3, 15, 63])}; li t4, 1"
            body += [f"spot{len(self.tables)}{spot}: nop", f"{test}; beq t0, t4, {target}"]
        pick.shuffle(body)
        rows = []
        for number in range(PASSES):
            is_tame = number < TAME_PASSES
            count = 24 if is_tame else pick.choice([1, 3, 30, 200, 1500])
            rows.append(", ".join([str(count), *(self.start(n, is_tame) for n in sizes.values())]))
        self.tables.append(rows)
        return f"""
            la s11, {done}; la t0, table{len(self.tables) - 1}; add t0, t0, s0
            lw s4, 0(t0); lw a3, 4(t0); lw a4, 8(t0); lw a5, 12(t0); li s3, {pick.choice([1, 1, 3])}
{top}:      mv s2, s4; {self.statement(sizes, calls) if pick.random() < 0.5 else ""}
{inner}:    {"; ".join(body)}
            addi s2, s2, -1; bgtz s2, {inner}
            addi s3, s3, -1; bgtz s3, {top}
{done}:"""

    def leaf(self, number):
        """Each starts with an instruction that may be overwritten."""
        pick, sizes = self.random, dict.fromkeys(POINTERS, 1)
        body = "; ".join(self.statement(sizes, ()) for _ in range(pick.randint(0, 3)))
        rare = f"andi t0, a0, 127; bnez t0, 1f; li t0, {16 * TAME_PASSES}; blt s0, t0, 1f"
        endings = [
            "ret",
            "ret",
            f"{rare}; mv ra, s11; mv sp, s9; 1: ret",
            f"{rare}; addi ra, ra, 1; 1: ret",
            f"{rare}; ori ra, ra, 2; 1: ret",
            f"{rare}; la t0, leaf{number}; slli t4, s2, 20; li t3, 0x50513; or t4, t4, t3;"
            "sw t4, 0(t0); 1: ret",
            "li t3, 9; 1: lbu t4, 0(a5); add a1, a1, t4; addi t3, t3, -1; bnez t3, 1b; ret",
        ]
        if number:
            save, restore = "addi sp, sp, -16; sw ra, 12(sp)", "lw ra, 12(sp); addi sp, sp, 16"
            endings += [f"{save}; jal leaf{number - 1}; {restore}; ret", f"j leaf{number - 1}"] * 2
        first = ".option push; .option norvc; addi a0, a0, 1; .option pop"
        return f".balign 4\nleaf{number}: {first}; {body}; {pick.choice(endings)}"

    def source(self, has_timer):
        loops = "\n".join(self.loop() for _ in range(LOOPS))
        leaves = "\n".join(map(self.leaf, range(LEAVES)))
        tables = "\n".join(
            f"table{number}: .word {', '.join(rows)}" for number, rows in enumerate(self.tables)
        )
        noise = ", ".join(str(self.random.getrandbits(32)) for _ in range(61))
        timer = "li t0, 0x80; csrw mie, t0; li t0, 0x2004000; sw zero, 0(t0); sw zero, 4(t0)"
        return f"""
            .globl _start
_start:     la t0, handler; csrw mtvec, t0; la sp, data + 0x3000; mv s9, sp; li s0, 0
            {f"{timer}; csrsi mstatus, 8" if has_timer else ""}
            la s7, leaf1
1:          li t0, {16 * (TAME_PASSES + 2)}; bne s0, t0, 2f; la s7, leaf2
2:          jal work; addi s0, s0, 16; li t0, {16 * PASSES}; bne s0, t0, 1b
            csrw mtvec, zero; li a0, 0; li a7, 93; ecall
work:       mv s8, ra; {loops}
            mv ra, s8; ret
            {leaves}
            {HANDLER}
            {tables}
            .data
            .balign 4096
data:       .rept {DATA_SIZE // 256}; .word {noise}, 0, 1, 2; .endr
"""


def loop_program(seed, foreign=False, has_timer=False, march="rv32im", is_tangled=False):
    """A foreign one has memory nearly everywhere, so it also walks round the top of it.

    A tangled one jumps from the middle of one loop to the middle of another.
    """
    edges = [f"data + {DATA_SIZE}", f"data + {DATA_SIZE}", "data + 0x1000", "data + 0x4000"]
    edges += ["0", "0x600000"] if foreign else ["0x7ffff000"]
    source = _Generator(seed, edges, is_tangled).source(has_timer)
    origin = 0x80000000 if has_timer else None
    return replace(assemble_text(source, march=march, origin=origin), foreign=foreign)
