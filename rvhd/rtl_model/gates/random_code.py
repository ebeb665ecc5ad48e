"""Draws the registers and the operands of one microbenchmark, much as a compiler would use them."""

from random import Random

from rvhd.isa import Instruction
from rvhd.isa.behaviour import Access
from rvhd.isa.csrs import CSRS
from rvhd.isa.encoding import Operand
from rvhd.isa.registers import A7, SP
from rvhd.isa.sizes import BASE_SIZE
from rvhd.rtl_model.gates.distributions import Distribution
from rvhd.simulator import Machine

#: The registers that every 16-bit encoding can name.
_COMPRESSIBLE = range(8, 16)
#: How often a source is the latest result, a temporary, a constant, a pointer, and x0.
_SOURCE_WEIGHTS = (25, 45, 18, 5, 7)
_COMMON_IMMEDIATES = (0, 0, 1, 1, 1, -1, -1, 2, 4, 8, 16, -16, 48, 255)


class RandomCode:
    """Fills the machine's registers with data, gives each a role, and encodes instructions on them.

    With the probability `compact_share`, the code is written as a compiler writes for compression.
    """

    def __init__(self, machine: Machine, random: Random, compact_share: float) -> None:
        self._machine = machine
        self._random = random
        #: The distribution of most of the benchmark's data.
        self.data = Distribution.draw(random)
        for number in range(1, 32):
            distribution = self.data if random.random() < 0.7 else Distribution.draw(random)
            machine.registers[number] = distribution.value(random)

        numbers = random.sample([n for n in range(1, 32) if n != A7], 30)
        self.is_compact = compact_share > 0 and random.random() < compact_share
        if self.is_compact:  # half of the pointers and the first temporaries fit short encodings
            short = [n for n in numbers if n in _COMPRESSIBLE]
            others = [n for n in numbers if n not in (SP, *_COMPRESSIBLE)]
            numbers = [others[0], SP, *short[:2], *others[1:13], *short[2:], *others[13:]]
        #: The register that holds the address of the code, from which a `jalr` counts.
        self.code_base = numbers[0]
        self.pointers = numbers[1:5]
        self.constants = numbers[5:16]
        self.temporaries = numbers[16 : 16 + random.randint(4, 14)]
        #: The register that was written last, which the next instruction often reads.
        self.latest_result = 0
        self._latest_pointer = self.pointers[0]

    def encode(self, instruction: Instruction, index: int = 0, count: int = 1) -> int:
        """The word for position `index` in a run of `count`. A jump skips ahead within the run."""
        random, effects = self._random, instruction.effects
        skip = min(random.randint(1, 4), count - index)
        fields = {operand.name: self.operand(operand, skip) for operand in instruction.operands}
        if effects.access:
            fields |= self._address_fields(effects.access)
        elif effects.jump:
            fields["rd"] = fields.get("rd", 0) if random.random() < 0.5 else 0
            if "imm12" in fields:
                fields |= {"rs1": self.code_base, "imm12": BASE_SIZE * (index + skip)}
        elif instruction.mnemonic == "addi" and random.random() < 0.25:
            pointer = random.choice(self.pointers)
            return instruction.encode(rd=pointer, rs1=pointer, imm12=random.choice((4, 4, -4, 8)))
        elif fields.get("csr") == CSRS["cycle"].number:  # it can only be read
            fields["rs1"] = 0
        elif instruction.mnemonic == "hv.length":
            fields["rs1"] = A7
        elif self.is_compact and {"rd", "rs1"} <= fields.keys() and random.random() < 0.6:
            fields["rd"] = fields["rs1"] = random.choice(self.temporaries[:6])
        if self.is_compact and instruction.mnemonic in ("beq", "bne") and random.random() < 0.5:
            fields["rs2"] = 0
        if "rd" in effects.writes:
            self.latest_result = fields["rd"]
        return instruction.encode(**fields)

    def operand(self, operand: Operand, skip: int) -> int:
        """A value for its field. A jump's target is `skip` instructions ahead."""
        random = self._random
        if operand.name == "rd":
            return random.choice(self.temporaries)
        if operand.kind == "register":
            roles = [self.latest_result], self.temporaries, self.constants, self.pointers, [0]
            return random.choice(random.choices(roles, _SOURCE_WEIGHTS)[0])
        if operand.kind == "target":
            return BASE_SIZE * skip
        if operand.kind == "csr":
            return CSRS["mscratch" if "mscratch" in self._machine.csrs.present else "cycle"].number
        if operand.name == "imm12" and random.random() < 0.8:
            return random.choice(_COMMON_IMMEDIATES)
        return random.choice(operand.values)

    def _address_fields(self, access: Access) -> dict[str, int]:
        random = self._random
        reach = random.choice((1, 4, 16, 32)) * access.size
        offset = random.randrange(-reach // 4, reach) & -access.size
        if random.random() < 0.02 and self._machine.system.core.architecture.splits_misaligned:
            offset += 1  # the access may now cross a word
        if random.random() < 0.6:
            self._latest_pointer = random.choice(self.pointers)
        return {"rs1": self._latest_pointer, "imm12": offset, "offset12": offset}
