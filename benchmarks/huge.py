"""Writes a huge program in which nearly every instruction runs once, and few are alike.

It mixes what compilers and test generators write: arithmetic on any registers and immediates,
loads and stores of every width, short forward branches, and functions that call others.
"""

from collections.abc import Iterator
from random import Random

#: sp, ra and s0, which points to the data, are left alone.
_REGISTERS = [f"x{number}" for number in (*range(5, 8), *range(9, 32))]
#: Compilers favour the registers that compressed instructions can name.
_FAVOURED = [f"x{number}" for number in range(9, 16)]
_WITH_REGISTER = [
    *("add", "sub", "and", "or", "xor", "sll", "srl", "sra", "slt", "sltu"),
    *("add", "add", "mul", "mulh", "mulhu", "div", "remu"),
]
_WITH_IMMEDIATE = ["addi", "addi", "addi", "andi", "ori", "xori", "slti", "sltiu"]
_SHIFTS = ["slli", "srli", "srai"]
_ACCESSES = [("lw", 4), ("lw", 4), ("lh", 2), ("lbu", 1), ("sw", 4), ("sh", 2), ("sb", 1)]
_BRANCHES = ["beq", "bne", "blt", "bge", "bltu", "bgeu"]
_DATA_BYTES = 2048
_FUNCTION_LINES = 250
#: Each function calls so many others, which makes a tree.
_CALLEES = 4


def huge_source(lines: int, seed: int = 0) -> str:
    """About so many lines. A twentieth are labels, and branches skip a few of the rest."""
    random, functions = Random(seed), max(lines // _FUNCTION_LINES, 1)
    text = [".data", f"data: .space {_DATA_BYTES}", ".text", ".globl _start", "_start:"]
    text += ["la s0, data", "call f0", "li a0, 0", "li a7, 93", "ecall"]
    for number in range(functions):
        text += [f"f{number}:", "addi sp, sp, -16", "sw ra, 12(sp)"]
        text += _body(random, f".L{number}_")
        callees = range(_CALLEES * number + 1, _CALLEES * (number + 1) + 1)
        text += (f"call f{callee}" for callee in callees if callee < functions)
        text += ["lw ra, 12(sp)", "addi sp, sp, 16", "ret"]
    return "".join(f"{line}\n" if ":" in line else f"    {line}\n" for line in text)


def _body(random: Random, prefix: str) -> Iterator[str]:
    written = 0
    while written < _FUNCTION_LINES - 7:
        if random.random() < 0.06:
            label, operands = f"{prefix}{written}", f"{_register(random)}, {_register(random)}"
            yield f"{random.choice(_BRANCHES)} {operands}, {label}"
            yield _instruction(random)
            yield f"{label}:"
            written += 3
        else:
            yield _instruction(random)
            written += 1


def _instruction(random: Random) -> str:
    target, choice = _register(random), random.random()
    source = target if random.random() < 0.4 else _register(random)
    if choice < 0.3:
        return f"{random.choice(_WITH_REGISTER)} {target}, {source}, {_register(random)}"
    if choice < 0.55:
        reach = random.choice((32, 2048))
        immediate = random.randrange(-reach, reach)
        return f"{random.choice(_WITH_IMMEDIATE)} {target}, {source}, {immediate}"
    if choice < 0.65:
        return f"{random.choice(_SHIFTS)} {target}, {source}, {random.randrange(32)}"
    if choice < 0.7:
        return f"lui {target}, {random.randrange(1 << 20):#x}"
    mnemonic, size = random.choice(_ACCESSES)
    return (
        f"{mnemonic} {target}, {random.randrange(0, random.choice((128, _DATA_BYTES)), size)}(s0)"
    )


def _register(random: Random) -> str:
    return random.choice(_FAVOURED if random.random() < 0.5 else _REGISTERS)
