"""Python's integers as machine words."""

WORD = 0xFFFFFFFF


def signed(value: int, width: int = 32) -> int:
    """The low `width` bits, read as two's complement."""
    half = 1 << (width - 1)
    return (value + half) % (half << 1) - half
