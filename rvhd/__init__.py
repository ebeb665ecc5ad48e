"""rvhd: a RISC-V toolchain that counts cycles and energy."""
