"""Reads and writes static RV32 executables, with their DWARF lines and rvhd's note."""
