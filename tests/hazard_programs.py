"""Random programs that run every triple of kinds of instruction, on few registers.

Each instruction follows the one before it on the executed path, with nothing between. Jumps lead to
the next instruction, over padding that gives it every alignment. The generator knows which
registers hold addresses of code, so an indirect jump can depend on whatever ran just before it.
"""

import random
from itertools import product

#: The first is x0, and the last three suit compressed instructions.
POOL = ("zero", "ra", "s0", "s1", "a0")
SHORT = POOL[2:]
PLAIN = (
    *("alu", "constant", "move", "load", "store", "mul", "mulh", "div"),
    *("untaken", "taken", "branch", "jal", "jalr", "fence", "counter", "semihost"),
)
#: What a core with machine mode, and with split accesses, can run too.
PRIVILEGED = ("split_load", "split_store", "fence_i", "csr", "mret", "call", "illegal")
KINDS = {
    "ibex": (*PLAIN, *PRIVILEGED, "fault"),
    "cv32e40p": (*PLAIN, *PRIVILEGED),
    "picorv32": (*PLAIN, "host_call"),
}
COUNTERS = {
    "ibex": ("mcycle", "minstret", "mcycleh", "minstreth"),
    "cv32e40p": ("mcycle", "minstret", "cycle", "instret", "cycleh"),
    "picorv32": ("cycle", "instret", "time", "cycleh", "instreth"),
}
CSRS = (
    *("mstatus", "misa", "mie", "mip", "mscratch", "mepc", "mcause", "mtval", "mcountinhibit"),
    *("mcycle", "mcycleh", "minstret", "minstreth", "mvendorid", "marchid", "mimpid", "mhartid"),
    *("cycle", "time", "mstatush", "mhpmcounter4", "mhpmevent5", "pmpcfg0", "tselect", "tdata1"),
    *("0x306", "0x30a", "0x7a4", "0x7a8", "0x7b0", "0xc04", "0x001", "0x100"),
)
_SEGMENT = 40
_HANDLER = """
.balign 256
handler:
    csrr t5, mcause
    csrr t5, mtval
    csrr t5, mstatus
    csrr t5, mepc
    lbu t6, 0(t5)
    addi t5, t5, 2
    not t6, t6
    andi t6, t6, 3
    bnez t6, 1f
    addi t5, t5, 2
1:  csrw mepc, t5
    mret
"""


def every_triple(kinds, chance):
    """A sequence in which each triple occurs, by always going on to one that has not."""
    left = {pair: chance.sample(kinds, len(kinds)) for pair in product(kinds, repeat=2)}
    stack, walk = [(kinds[0], kinds[0])], []
    while stack:
        if left[stack[-1]]:
            stack.append((stack[-1][1], left[stack[-1]].pop()))
        else:
            walk.append(stack.pop()[1])
    return [kinds[0], *reversed(walk)]


def hazard_program(core, seed, length=None, kinds=None):
    """With every triple, or else with `length` instructions of random kinds."""
    chance = random.Random(seed)
    kinds = kinds or KINDS[core]
    sequence = every_triple(kinds, chance) if length is None else chance.choices(kinds, k=length)
    writer = _Writer(core, chance)
    for start in range(0, len(sequence), _SEGMENT):
        writer.segment(sequence[start : start + _SEGMENT + 2])
    return writer.text()


class _Writer:
    def __init__(self, core, chance):
        self.core, self.chance, self.pick = core, chance, chance.choice
        self.code = [".option rvc", ".option norvc", "_start:", "li a7, 1", "li s4, 1"]
        self.data = [".data", ".balign 4", "scratch: .space 64"]
        self.code += ["la a4, scratch"]
        if core != "picorv32":
            self.code += ["la t5, handler", "csrw mtvec, t5", "csrwi mcountinhibit, 0"]
        self.labels = 0

    def text(self):
        end = ["li a0, 0", "li a7, 93"]
        end += ["ecall"] if self.core == "picorv32" else ["csrw mtvec, zero", "ecall", _HANDLER]
        return "\n".join([*self.code, *end, *self.data]) + "\n"

    def label(self):
        self.labels += 1
        return f"L{self.labels}"

    def segment(self, kinds):
        """`a5` points at a table of code addresses, and `s3` at the code itself."""
        table, self.start = self.label(), self.label()
        self.data += [".balign 4", f"{table}:"]
        self.offset = 0
        self.code += [f"la a5, {table}", f"la s3, {self.start}", f"{self.start}:"]
        #: For each register that holds one, a label. The latest written comes last.
        self.known = {"s3": self.start}
        for kind in kinds:
            getattr(self, kind)()

    def emit(self, text, rd=None, holds=None):
        self.code += [".option rvc", text, ".option norvc"] if text.startswith("c.") else [text]
        self.known.pop(rd, None)
        if holds and rd != "zero":
            self.known[rd] = holds

    def is_short(self):
        return self.chance.random() < 0.4

    def address(self):
        """A register that holds a label, most often one that was just written."""
        return self.pick([*list(self.known)[-2:] * 3, *self.known])

    def land(self, target):
        for _ in range(self.chance.randrange(4)):
            self.emit(self.pick(["c.nop", "nop"]))
        self.code.append(f"{target}:")

    def registers(self, count):
        return [self.pick(POOL) for _ in range(count)]

    def alu(self):
        rd, rs1, rs2 = self.registers(3)
        if self.is_short():
            rd = self.pick(SHORT)
            self.emit(f"c.{self.pick(['add', 'sub', 'xor'])} {rd}, {self.pick(SHORT)}", rd)
        elif self.chance.random() < 0.5:
            self.emit(f"{self.pick(['add', 'sub', 'sll', 'sra', 'sltu'])} {rd}, {rs1}, {rs2}", rd)
        else:
            name = self.pick(["addi", "xori", "srli", "srai", "slli"])
            self.emit(f"{name} {rd}, {rs1}, {self.chance.randrange(32)}", rd)

    def constant(self):
        rd, here = self.pick(POOL), self.label()
        self.code.append(f"{here}:")
        if self.is_short():
            self.emit(f"c.li {rd}, {self.chance.randrange(-32, 32)}", rd)
        elif self.chance.random() < 0.5:
            self.emit(f"auipc {rd}, 0", rd, here)
        else:
            self.emit(f"lui {rd}, {self.pick([0x80000, self.chance.getrandbits(20)])}", rd)

    def move(self):
        rd, source = self.pick(POOL), self.address()
        self.emit(f"{'c.mv' if self.is_short() else 'mv'} {rd}, {source}", rd, self.known[source])

    def load(self, skew=0):
        rd, offset = self.pick(POOL), self.offset + skew
        self.data += [f".space {skew}", f".word {self.start}", f".space {-skew % 4}"]
        self.offset += 8 if skew else 4
        if not skew and offset < 128 and rd in SHORT and self.is_short():
            self.emit(f"c.lw {rd}, {offset}(a5)", rd, self.start)
        elif self.chance.random() < 0.8:
            self.emit(f"lw {rd}, {offset}(a5)", rd, self.start)
        else:
            self.emit(f"{self.pick(['lh', 'lhu', 'lb', 'lbu'])} {rd}, {offset}(a5)", rd)

    def split_load(self):
        self.load(self.chance.randrange(1, 4))

    def store(self, skew=0):
        source, offset = self.pick(POOL), 4 * self.chance.randrange(8) + skew
        is_short = not skew and source in SHORT and self.is_short()
        self.emit(
            f"{'c.sw' if is_short else self.pick(['sw', 'sw', 'sh', 'sb'])} {source}, {offset}(a4)"
        )

    def split_store(self):
        self.store(self.chance.randrange(1, 4))

    def mul(self, keeping="mul", others=("mul",)):
        rd, rs1, rs2 = self.registers(3)
        if keeping and self.chance.random() < 0.4:
            source = self.address()
            self.emit(f"{keeping} {rd}, {source}, s4", rd, self.known[source])
        else:
            self.emit(f"{self.pick(others)} {rd}, {rs1}, {rs2}", rd)

    def mulh(self):
        self.mul(None, ("mulh", "mulhu", "mulhsu"))

    def div(self):
        self.mul("divu", ("div", "divu", "rem", "remu"))

    def untaken(self):
        register = self.pick(POOL)
        self.emit(f"bne {register}, {register}, {self.start}")

    def taken(self):
        register, target = self.pick(POOL), self.label()
        self.emit(
            "c.bnez a4, " + target if self.is_short() else f"beq {register}, {register}, {target}"
        )
        self.land(target)

    def branch(self):
        (rs1, rs2), target = self.registers(2), self.label()
        if self.is_short():
            self.emit(f"c.{self.pick(['beqz', 'bnez'])} {self.pick(SHORT)}, {target}")
        else:
            self.emit(f"{self.pick(['blt', 'bge', 'bltu', 'bgeu'])} {rs1}, {rs2}, {target}")
        self.land(target)

    def jal(self):
        rd, link, target = self.pick(POOL), self.label(), self.label()
        short = {"zero": "c.j", "ra": "c.jal"}.get(rd) if self.is_short() else None
        self.emit(f"{short} {target}" if short else f"jal {rd}, {target}", rd, link)
        self.code.append(f"{link}:")
        self.land(target)

    def jalr(self):
        rd, source, link, target = self.pick(POOL), self.address(), self.label(), self.label()
        if self.chance.random() < 0.15:  # a compressed one has no offset
            self.code += [f"la s5, {target}"]
            self.pick([self.alu, self.load, self.div, self.untaken])()
            rd = self.pick(["zero", "ra"])
            self.emit("c.jr s5" if rd == "zero" else "c.jalr s5", rd, link)
        else:
            self.emit(f"jalr {rd}, {target} - {self.known[source]}({source})", rd, link)
        self.code.append(f"{link}:")
        self.land(target)

    def fence(self):
        self.emit(self.pick(["fence", "fence r, w"]))

    def fence_i(self):
        self.emit("fence.i")

    def counter(self):
        rd = self.pick(POOL)
        self.emit(f"csrr {rd}, {self.pick(COUNTERS[self.core])}", rd)

    def csr(self):
        """One that traps leaves its register as it was, so nothing is known of that."""
        rd, rs1 = self.registers(2)
        name, csr = self.pick(["csrrw", "csrrs", "csrrc"]), self.pick(CSRS)
        if self.chance.random() < 0.3:
            self.emit(f"{name}i {rd}, {csr}, {self.pick([0, self.chance.randrange(32)])}", rd)
        elif self.chance.random() < 0.2:
            source = self.address()
            self.emit(f"csrw mscratch, {source}")
            self.emit(f"csrr {rd}, mscratch", rd, self.known[source])
        else:
            self.emit(f"{name} {rd}, {csr}, {rs1}", rd)

    def mret(self):
        target = self.label()
        self.code += ["li t5, 0x1800", "csrs mstatus, t5", f"la t5, {target}", "csrw mepc, t5"]
        self.pick([self.alu, self.load, self.split_load, self.div, self.jal])()
        self.emit("mret")
        self.land(target)

    def call(self):
        self.emit(self.pick(["ecall", "ebreak", "c.ebreak"]))

    def illegal(self):
        """Words that no extension of these cores has, with the pool's registers in their fields."""
        number = {"zero": 0, "ra": 1, "s0": 8, "s1": 9, "a0": 10}
        rd, rs1, rs2 = (number[name] for name in self.registers(3))
        fields = rd << 7 | rs1 << 15 | rs2 << 20
        word = self.pick(
            [
                *(0x40006033, 0x0A004033, 0x20002033, 0x80000033, 0x60001013, 0x28005013),
                *(0x00003003, 0x00006003, 0x00003023, 0x00002063, 0x00001067, 0x0000200F),
                *(0x0000202F, 0x00002007, 0x00000053, 0x0000007B, 0x00004073, 0x0000001B),
            ]
        )
        short = self.pick([0, 4, 0x2000, 0x6000, 0x8000, 0x9C01, 0x4002, 0x8002, 0x6401, 0xE002])
        short = self.pick([short, 0x9001 | (rd & 7) << 7, 0x1002 | rd << 7])
        self.emit(self.pick([f".word {word | fields}"] * 3 + [f".half {short}", "unimp"]))

    def fault(self):
        rd, offset = self.pick(POOL), self.chance.randrange(8)
        self.emit(f"{self.pick(['lw', 'lh', 'sw', 'sh'])} {rd}, {offset}(zero)")

    def semihost(self):
        self.code += ["li a0, 0x13", "slli zero, zero, 0x1f", "ebreak", "srai zero, zero, 7"]
        self.known.pop("a0", None)

    def host_call(self):
        self.emit("ecall")
