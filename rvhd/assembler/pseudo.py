"""Pseudo-instructions and other spellings of real instructions, each with its expansion.

Operands are named as in the declarations, with three more: `symbol` is a value that only linking
can tell, and `address` is that or a number. `small` is a number that fits 12 bits.

In an expansion, `hi` and `lo` are the halves of that value, `far_hi` and `far_lo` are the halves of
its distance from the `auipc`, and `got_hi` and `tls_hi` lead to its entry in the global offset
table. The first spelling that fits is taken, after the real instruction's own. `li` is not here,
since its length depends on its value.
"""

_LOADS = ("lb", "lh", "lw", "lbu", "lhu")
_STORES = ("sb", "sh", "sw")
_WITH_IMMEDIATE = {
    **{name: f"{name}i rd, rs1, imm12" for name in ("add", "and", "or", "xor", "slt")},
    **{name: f"{name}i rd, rs1, shamt" for name in ("sll", "srl", "sra")},
    "sltu": "sltiu rd, rs1, imm12",
}
_COUNTERS = ("cycle", "time", "instret", "cycleh", "timeh", "instreth")

#: Where Zbb is on, these are instructions of its own.
REAL_IN_ZBB = ("sext.b", "sext.h", "zext.h")
#: Instructions of extensions that may be written without the `i` of their immediate form.
OPTIONAL_I = ("ror", "bclr", "bext", "binv", "bset")

#: As GNU as expands them.
GNU = {
    "nop": "addi x0, x0, 0",
    "mv rd, rs1": "addi rd, rs1, 0",
    "move rd, rs1": "addi rd, rs1, 0",
    "not rd, rs1": "xori rd, rs1, -1",
    "neg rd, rs2": "sub rd, x0, rs2",
    "zext.b rd, rs1": "andi rd, rs1, 255",
    "zext.h rd, rs1": "slli rd, rs1, 16; srli rd, rd, 16",
    "sext.b rd, rs1": "slli rd, rs1, 24; srai rd, rd, 24",
    "sext.h rd, rs1": "slli rd, rs1, 16; srai rd, rd, 16",
    "seqz rd, rs1": "sltiu rd, rs1, 1",
    "snez rd, rs2": "sltu rd, x0, rs2",
    "sltz rd, rs1": "slt rd, rs1, x0",
    "sgtz rd, rs2": "slt rd, x0, rs2",
    "sgt rd, rs1, rs2": "slt rd, rs2, rs1",
    "sgtu rd, rs1, rs2": "sltu rd, rs2, rs1",
    **{f"{name} {real.partition(' ')[2]}": real for name, real in _WITH_IMMEDIATE.items()},
    "add rd, rs1, rs2, tprel_add": "add rd, rs1, rs2",
    # Branches and jumps
    "beqz rs1, near": "beq rs1, x0, near",
    "bnez rs1, near": "bne rs1, x0, near",
    "blez rs1, near": "bge x0, rs1, near",
    "bgez rs1, near": "bge rs1, x0, near",
    "bltz rs1, near": "blt rs1, x0, near",
    "bgtz rs1, near": "blt x0, rs1, near",
    "bgt rs1, rs2, near": "blt rs2, rs1, near",
    "ble rs1, rs2, near": "bge rs2, rs1, near",
    "bgtu rs1, rs2, near": "bltu rs2, rs1, near",
    "bleu rs1, rs2, near": "bgeu rs2, rs1, near",
    "j far": "jal x0, far",
    "jal far": "jal ra, far",
    "ret": "jalr x0, 0(ra)",
    "jr rs1": "jalr x0, 0(rs1)",
    "jr imm12(rs1)": "jalr x0, imm12(rs1)",
    "jr rs1, imm12": "jalr x0, imm12(rs1)",
    "jalr rs1": "jalr ra, 0(rs1)",
    "jalr imm12(rs1)": "jalr ra, imm12(rs1)",
    "jalr rd, rs1": "jalr rd, 0(rs1)",
    "jalr rs1, imm12": "jalr ra, imm12(rs1)",
    "jalr rd, rs1, imm12": "jalr rd, imm12(rs1)",
    "call address": "auipc ra, far_hi; jalr ra, far_lo(ra)",
    "call rd, address": "auipc t1, far_hi; jalr rd, far_lo(t1)",
    "tail address": "auipc t1, far_hi; jalr x0, far_lo(t1)",
    "jump address, rs1": "auipc rs1, far_hi; jalr x0, far_lo(rs1)",
    # Addresses
    "la rd, symbol": "auipc rd, far_hi; addi rd, rd, far_lo",
    "lla rd, symbol": "auipc rd, far_hi; addi rd, rd, far_lo",
    "lga rd, symbol": "auipc rd, got_hi; lw rd, got_lo(rd)",
    "la.tls.ie rd, symbol": "auipc rd, tls_hi; lw rd, tls_lo(rd)",
    **{f"{op} rd, symbol": f"auipc rd, far_hi; {op} rd, far_lo(rd)" for op in _LOADS},
    **{f"{op} rs2, symbol, rs1": f"auipc rs1, far_hi; {op} rs2, far_lo(rs1)" for op in _STORES},
    # Control and status registers
    "csrr rd, csr": "csrrs rd, csr, x0",
    **{f"csr{op} csr, rs1": f"csrr{op} x0, csr, rs1" for op in "wsc"},
    **{f"csr{op}{i} csr, uimm": f"csrr{op}i x0, csr, uimm" for op in "wsc" for i in ("", "i")},
    **{f"csrr{op} rd, csr, uimm": f"csrr{op}i rd, csr, uimm" for op in "wsc"},
    **{f"rd{counter} rd": f"csrrs rd, {counter}, x0" for counter in _COUNTERS},
    "unimp": "csrrw x0, cycle, x0",
    "scall": "ecall",
    "sbreak": "ebreak",
    "fence": "fence 15, 15",
    "pause": "fence 1, 0",
    "fence.tso": "0x8330000f",
    # Start-up code names these, although a core with machine mode alone traps on them.
    "sret": "0x10200073",
    "sfence.vma": "0x12000073",
}

#: Venus and Ripes take brackets for spaces.
WITHOUT_BRACKETS = {
    **{f"{op} rd, imm12, rs1": f"{op} rd, imm12(rs1)" for op in _LOADS},
    **{f"{op} rs2, small, rs1": f"{op} rs2, small(rs1)" for op in _STORES},
}

#: What only course simulators take.
COURSE = {
    "b far": "jal x0, far",
    "seq rd, rs1, rs2": "sub rd, rs1, rs2; sltiu rd, rd, 1",
    "sne rd, rs1, rs2": "sub rd, rs1, rs2; sltu rd, x0, rd",
    "sge rd, rs1, rs2": "slt rd, rs1, rs2; xori rd, rd, 1",
    "sgeu rd, rs1, rs2": "sltu rd, rs1, rs2; xori rd, rd, 1",
    "sle rd, rs1, rs2": "slt rd, rs2, rs1; xori rd, rd, 1",
    "sleu rd, rs1, rs2": "sltu rd, rs2, rs1; xori rd, rd, 1",
    "jalr rd, imm12, rs1": "jalr rd, imm12(rs1)",
    **{f"{op} rd, address": f"lui rd, hi; {op} rd, lo(rd)" for op in _LOADS},
    **{f"{op} rs2, address, rs1": f"lui rs1, hi; {op} rs2, lo(rs1)" for op in _STORES},
    **{f"csr{op} rs1, csr": f"csrr{op} x0, csr, rs1" for op in "wsc"},
}
