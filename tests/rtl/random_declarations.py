"""Random instructions of every shape that can be declared, and programs that are dense in them."""

from random import Random

from extensions.trees import Grower, leaf
from rtl import random_programs
from rtl.random_programs import DATA, POOL, li, op

from rvhd.isa import STANDARD_ISA, Extension, concat, load_isa, select
from rvhd.isa.behaviour import ELEMENT_WIDTHS

REGISTERS = ("rd", "rs1", "rs2", "rs3")
#: Mostly the shapes that borrow an operator from the core.
SIMPLE = (
    lambda a, b, c: a + b,
    lambda a, b, c: (a << 2) + b - c,
    lambda a, b, c: a * b + c,
    lambda a, b, c: (a.sext(64) * b.sext(64))[16:48],
    lambda a, b, c: (a.sext(64) * b.zext(64))[32:] ^ c,
    lambda a, b, c: (b.zext(64) * a.zext(64))[32:],
    lambda a, b, c: a[16:].sext(32) * b[:16].zext(32),
    lambda a, b, c: a.rotate_left(b) ^ c.rotate_right(a),
    lambda a, b, c: (a.signed >> (b & 31)) + (c << a[:6]),
    lambda a, b, c: select(a.signed < b.signed, c, a - b),
    lambda a, b, c: select(a <= b, a, c),
)


class Declarer:
    def __init__(self, seed):
        self.random, self.extension = Random(seed), Extension("Xrandom")
        self.states = [self.extension.state(f"s{width}", width) for width in (9, 32, 64)]
        self.rows = [self.extension.state(f"row{n}", (64, 32, 13)[n % 3]) for n in range(8)]

    def declare(self, kind, number):
        r = self.random
        operands = "rs1, rs2, near" if kind == "branch" else "rd, rs1, rs2, rs3, imm1"
        timing = r.choice([{}] * 5 + [{"latency": r.randint(1, 6)}, {"cost": "system"}])
        self.extension.instruction(f"{kind}{number} {operands}", **timing)(getattr(self, kind))

    def leaves(self, x, names=REGISTERS):
        state = self.random.choice([*self.states, self.rows[1]])
        chosen = [getattr(x, name) for name in self.random.sample(names, len(names) - 1)]
        return [*chosen, x.imm, x.pc, x[state]]

    def grow(self, leaves, width=32, widest=65):
        r, words = self.random, [value for value in leaves if value.width == 32]
        if width == 32 and words and r.random() < 0.5:
            return r.choice(SIMPLE)(*(value.unsigned for value in r.choices(words, k=3))).unsigned
        twins = [leaf(value, "", value.width) for value in leaves]
        return Grower(r, twins, widest).grow(width, r.randint(0, 2)).value

    def finish(self, x, leaves, late=(), names=REGISTERS):
        r = self.random
        if r.random() < 0.2:
            x.require(self.grow(leaves)[:3] != 5)
        written = r.sample(names, r.randint(0, 2))
        if "rd" in names and "rd" not in written:
            leaves = [*leaves, x.rd]
        for name in written:
            setattr(
                x, name, self.grow([*late, *leaves[:2]] if late and r.random() < 0.6 else leaves)
            )
        if r.random() < 0.5:
            state = r.choice(self.states)
            x[state] = self.grow([*late, *late, *leaves], state.width)

    def compute(self, x):
        self.finish(x, self.leaves(x))

    def address(self, x):
        return self.random.choice([x.rs1, x.rs1 + x.imm, x.rs1 + (x.rs2[:3].zext(32) << 1) - 3])

    def load(self, x):
        loaded = x.load(self.address(x), self.random.choice([8, 16, 32]))
        self.finish(x, self.leaves(x), [loaded, loaded.zext(32), loaded.sext(32)])

    def store(self, x):
        leaves = self.leaves(x)
        x.store(self.address(x), self.grow(leaves, self.random.choice([8, 16, 32])))
        self.finish(x, leaves)

    def branch(self, x):
        leaves = self.leaves(x, REGISTERS[1:3])
        x.jump(x.pc + x.imm, when=self.random.choice([x.rs1 < x.rs2, self.grow(leaves, 1)]))
        self.finish(x, leaves, names=REGISTERS[1:3])

    def jump(self, x):
        leaves, r = self.leaves(x), self.random
        skip = select(x.rs2[:3] == 1, x.rs1[:2].zext(32), x.rs1 & 4)
        x.jump(x.next_pc + skip, when=r.choice([None, self.grow(leaves, 1)]))
        self.finish(x, leaves)

    def elementwise(self, x, elements, width=None):
        r, scalars = self.random, [x.imm, x[self.states[0]], x.index]
        leaves, out = [*elements, *elements, *scalars], width or r.choice(ELEMENT_WIDTHS)
        writes, sums = r.choice([(True, False), (False, True), (True, True)])
        if writes or not elements:
            x.write_vector(x.rd, self.element(leaves, elements, out))
        total = []
        if sums:
            term = self.element(leaves, elements, r.choice([1, 7, 16, 33]))
            total = x.sum(term.signed if r.random() < 0.5 else term).split(32)
        self.finish(x, [x.rs1, x.imm], total)

    def element(self, leaves, elements, width):
        """It depends on every bit that it can hold of the elements."""
        value = (
            self.grow(leaves, width, widest=16)
            if width != 32
            else self.grow(leaves, 16, 16).zext(32)
        )
        for element in elements:
            value += element.zext(max(width, element.width))[:width]
        return value

    def stream(self, x):
        r = self.random
        pointers = r.choice([[], ["rs1"], ["rs1", "rs2"], ["rs3", "rs1"], ["rs1", "rs1"]])
        vectors = [(getattr(x, p), r.choice(ELEMENT_WIDTHS), r.random() < 0.4) for p in pointers]
        self.elementwise(x, [x.vector(*vector) for vector in vectors])

    def paired(self, x):
        r, width = self.random, self.random.choice([8, 16, 32])
        by_parts = r.random() < 0.5
        value = (
            x.vector(x.rs1, width) if by_parts else x.vector(x.rs1, width // 4, r.random() < 0.3)
        )
        for _ in range(r.randint(1, 2)):
            pairing = {"parts": r.choice([2, 4, 8])} if by_parts else {"apart": 1 << r.randrange(6)}
            other, is_second = x.partner(value, **pairing)
            value = select(is_second, other - value, other + value + x.index[: value.width])
        self.elementwise(x, [value], width if by_parts else None)

    def matrix(self, x):
        r, rows = self.random, self.random.choice([2, 4, 8])
        width = r.choice([w for w in ELEMENT_WIDTHS if w * rows <= 32])
        sources = [lambda: x.matrix(x.rs1, width, rows, x.rs3), lambda: x.vector(x.rs2, width)]
        elements = [source() for source in r.choice([sources, sources[::-1], sources[:1]])]
        term = concat(*elements, x.index[:9])
        x.sum_rows(term.signed if r.random() < 0.5 else term, self.rows[:rows])
        x.rd = x.rs1


def random_isa(seed, **counts):
    """So many of each kind, and instructions that show the state."""
    declarer = Declarer(seed)
    for kind, count in counts.items():
        for number in range(count):
            declarer.declare(kind, number)

    @declarer.extension.instruction("show rd")
    def show(x):
        states = [*declarer.states, *declarer.rows]
        x.rd = sum(half for state in states for half in x[state].zext(64).split(32))

    return load_isa(declarer.extension)


class Generator(random_programs.Generator):
    def own_instruction(self):
        r = self.random
        instruction = r.choice([i for i in self.own if i.mnemonic != "show"])
        effects, after = instruction.effects, r.choice([[], [self.instance(self.own[-1])]])
        if effects.stream:
            return self.own_stream(instruction) + after
        if effects.jump:
            skipped = self.arithmetic()
            return [self.instance(instruction, near=r.choice([4, 8, 8, 8, 6])), *skipped, *after]
        if not effects.access:
            return [self.instance(instruction), *after]
        pointer = r.choice(POOL[1:])
        address = r.choice([DATA + 0x1000, DATA, DATA + 0x2000, self.vector_address()])
        access = self.instance(instruction, rs1=pointer)
        return [*li(pointer, address + r.randint(-2, 40)), access, *after]

    def own_stream(self, instruction):
        r, stream = self.random, instruction.effects.stream
        length = r.choice([0, 1, r.randrange(20), r.randrange(200), 64, 65])
        if stream.granule > 1 and r.random() < 0.85:
            length = stream.granule * r.choice([0, 1, 1, 2, 3])
        registers = dict(zip(REGISTERS, r.sample(POOL[1:], 4), strict=True))
        values = {name: self.vector_address() for name in registers}
        if r.random() < 0.2:
            values["rd"] = values["rs1"]
        if stream.row_sums:
            values["rs3"] = r.choice([128, 256, 384, 384, 512, 320])
        words = [*li(5, length), op("hv.length", rd=0, rs1=5)]
        words += [word for name in registers for word in li(registers[name], values[name])]
        return [*words, self.instance(instruction, **registers)]

    def snippet(self):
        usual = [self.arithmetic, self.constant, self.access, self.multiply_or_divide, self.stream]
        return self.random.choice([self.own_instruction] * 6 + usual)()


def dense_program(seed, isa, snippets):
    generator = Generator(seed, STANDARD_ISA, 40)
    generator.own = [instruction for instruction in isa if instruction.is_user_defined]
    return random_programs.random_program(seed, snippets, 1, generator=generator)
