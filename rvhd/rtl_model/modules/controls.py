"""The control table: which lines of the datapath each standard instruction raises.

Encodings and operands come from the declarations. This table and the logic that it steers do not,
which is what makes the hardware an independent check of the simulator.
"""

from rvhd.errors import RvhdError
from rvhd.isa import Instruction

SCALAR_CONTROLS = {
    "lui": "upper",
    "auipc": "pc_relative",
    "jal": "jump",
    "jalr": "jump indirect immediate",
    "beq": "branch equal",
    "bne": "branch equal invert",
    "blt": "branch subtract signed",
    "bge": "branch subtract signed invert",
    "bltu": "branch subtract",
    "bgeu": "branch subtract invert",
    "lb": "load immediate signed",
    "lh": "load immediate half signed",
    "lw": "load immediate word",
    "lbu": "load immediate",
    "lhu": "load immediate half",
    "sb": "store immediate",
    "sh": "store immediate half",
    "sw": "store immediate word",
    "addi": "sum immediate",
    "slti": "less subtract signed immediate",
    "sltiu": "less subtract immediate",
    "xori": "xor immediate",
    "ori": "xor and immediate",
    "andi": "and immediate",
    "slli": "shift left immediate",
    "srli": "shift immediate",
    "srai": "shift signed immediate",
    "add": "sum",
    "sub": "sum subtract",
    "sll": "shift left",
    "slt": "less subtract signed",
    "sltu": "less subtract",
    "xor": "xor",
    "srl": "shift",
    "sra": "shift signed",
    "or": "xor and",
    "and": "and",
    "fence": "",
    "ecall": "ecall",
    "ebreak": "ebreak",
    "mul": "multiply",
    "mulh": "multiply high signed signed_right",
    "mulhsu": "multiply high signed",
    "mulhu": "multiply high",
    "div": "divide signed",
    "divu": "divide",
    "rem": "divide remainder signed",
    "remu": "divide remainder",
    # An atomic instruction's address is rs1 plus an immediate that it lacks.
    "lr.w": "load immediate word atomic reserve",
    "sc.w": "store immediate word atomic conditional",
    "amoswap.w": "store word atomic modify pass_right",
    "amoadd.w": "store word atomic modify sum",
    "amoxor.w": "store word atomic modify xor",
    "amoand.w": "store word atomic modify and",
    "amoor.w": "store word atomic modify xor and",
    "amomin.w": "store word atomic modify extreme subtract signed",
    "amomax.w": "store word atomic modify extreme subtract signed invert",
    "amominu.w": "store word atomic modify extreme subtract",
    "amomaxu.w": "store word atomic modify extreme subtract invert",
    "czero.eqz": "unless_zero",
    "czero.nez": "unless_zero invert",
    "sh1add": "sum scale_1",
    "sh2add": "sum scale_2",
    "sh3add": "sum scale_3",
    "andn": "and complement",
    "orn": "xor and complement",
    "xnor": "xor complement",
    "clz": "count_leading",
    "ctz": "count_trailing",
    "cpop": "count_ones",
    "max": "extreme subtract signed invert",
    "maxu": "extreme subtract invert",
    "min": "extreme subtract signed",
    "minu": "extreme subtract",
    "sext.b": "narrow signed",
    "sext.h": "narrow half signed",
    "zext.h": "narrow half",
    "rol": "shift left rotate",
    "ror": "shift rotate",
    "rori": "shift rotate immediate",
    "orc.b": "smear",
    "rev8": "swap_bytes",
    "bclr": "one_bit and complement",
    "bclri": "one_bit and complement immediate",
    "bext": "one_bit test",
    "bexti": "one_bit test immediate",
    "binv": "one_bit xor",
    "binvi": "one_bit xor immediate",
    "bset": "one_bit xor and",
    "bseti": "one_bit xor and immediate",
    "csrrw": "csr",
    "csrrs": "csr set",
    "csrrc": "csr clear",
    "csrrwi": "csr immediate",
    "csrrsi": "csr set immediate",
    "csrrci": "csr clear immediate",
    "fence.i": "refetch",
    "mret": "mret",
    "wfi": "",
}

#: The hypervector unit decodes these for itself.
HYPERVECTOR_CONTROLS = {
    "hv.length": "set_length",
    "hv.high": "read_high",
    "hv.table": "set_table",
    "hv.bind.p": "bitwise differing",
    "hv.bind.b": "wrapped right_a signs bytewise",
    "hv.bind.h": "wrapped right_a signs",
    "hv.bundle.p": "saturated left_a right_scalar signs one",
    "hv.bundle.b": "saturated left_a right_product one",
    "hv.bundle.h": "saturated left_a right_b",
    "hv.sim.p": "agreeing differing",
    "hv.update.p": "saturated left_a right_scalar signs",
    "hv.update.b": "saturated left_a right_product",
    "hv.dot.b": "dot_bytes",
    "hv.dot.n": "dot_nibbles",
    "hv.dot.h": "dot_halves",
    "hv.dot.hb": "dot_mixed",
    "hv.threshold.b": "below_bytes left_a right_scalar subtract bytewise",
    "hv.threshold.h": "below_halves left_a right_scalar subtract",
    "hv.permute.p": "rotate",
    "hv.butterfly.h": "wrapped butterfly",
    "hv.lookup.h": "lookup phase_b",
    "hv.copy.b": "bitwise",
    "hv.fill.h": "wrapped right_scalar scalar_is_rs1",
    "hv.narrow.h": "narrow",
    "hv.pack.b": "pack",
    "hv.unpack.n": "unpack",
    "hv.hadamard.h": "hadamard",
    "hv.radix2.h": "radix_2",
    "hv.radix4.h": "radix_4",
    "hv.radix8.h": "radix_8",
    "hv.wave.h": "lookup phase_ramp to_nibble",
    "hv.narrow4.h": "narrow to_nibble",
    "hv.dot8.n": "dot_nibbles",
    "hv.sum": "read_sum",
    "hv.update.n": "saturated left_a right_product from_nibble",
}


def own_line(instruction: Instruction) -> str:
    """The line that only this user's instruction raises."""
    return f"custom_{instruction.match:08x}"


def _units_for(instruction: Instruction) -> list[str]:
    if instruction.effects.stream:
        return ["hypervector"]
    if access := instruction.effects.access:
        size = {1: [], 2: ["half"], 4: ["word"]}[access.size]
        return ["load" if access.stored is None else "store", *size]
    return []


def core_controls(instruction: Instruction) -> list[str]:
    """The lines that the core's decoder raises for an instruction."""
    mnemonic = instruction.mnemonic
    if instruction.is_user_defined:
        return [own_line(instruction), *_units_for(instruction)]
    if mnemonic in HYPERVECTOR_CONTROLS:
        return ["hypervector"]
    if mnemonic not in SCALAR_CONTROLS:
        raise RvhdError(f"{mnemonic} has no datapath in the RTL")
    return SCALAR_CONTROLS[mnemonic].split()
