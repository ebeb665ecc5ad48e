"""A random number generator that keeps its state to itself: Marsaglia's xorshift32."""

from rvhd.isa import Extension

generator = Extension("Xrandom", "Pseudo-random numbers.")
state = generator.state("xorshift", 32)


@generator.instruction("rand.seed rs1")
def seed(x):
    """Start the sequence from rs1, which must not be zero."""
    x.require(x.rs1 != 0)
    x[state] = x.rs1


@generator.instruction("rand rd")
def draw(x):
    """Give the next number of the sequence."""
    number = x[state]
    number ^= number << 13
    number ^= number >> 17
    number ^= number << 5
    x.rd = x[state] = number
