"""The names of the 32 integer registers, and the numbers of those that code refers to."""

REGISTER_NAMES = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{n}" for n in range(8)),
    *(f"s{n}" for n in range(2, 12)),
    *(f"t{n}" for n in range(3, 7)),
)

REGISTER_NUMBERS = {
    **{name: number for number, name in enumerate(REGISTER_NAMES)},
    **{f"x{number}": number for number in range(32)},
    "fp": 8,
}

RA = REGISTER_NUMBERS["ra"]
SP = REGISTER_NUMBERS["sp"]
GP = REGISTER_NUMBERS["gp"]
T0 = REGISTER_NUMBERS["t0"]
FP = REGISTER_NUMBERS["fp"]
A0 = REGISTER_NUMBERS["a0"]
A1 = REGISTER_NUMBERS["a1"]
A2 = REGISTER_NUMBERS["a2"]
A7 = REGISTER_NUMBERS["a7"]
