"""A step of CRC-32, the checksum of Ethernet, zip and PNG."""

from rvhd.isa import Extension

POLYNOMIAL = 0xEDB88320  # with its bits reversed

xcrc = Extension("Xcrc", "CRC-32, a byte at a time.")


@xcrc.instruction("crc32.b rd, rs1, rs2")
def crc32_byte(x):
    """Advance the checksum in rs1 by the low byte of rs2."""
    crc = x.rs1 ^ x.rs2[:8].zext(32)
    for _ in range(8):  # Python's loop runs once, now, and lays out eight stages of logic
        crc = (crc >> 1) ^ (crc[0].sext(32).unsigned & POLYNOMIAL)
    x.rd = crc
