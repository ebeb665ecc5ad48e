"""Builds C with an installed RISC-V GCC or clang.

toolchains    finds the compiler, and the C library that suits the instruction set
driver        puts the command together, and runs it
confinement   keeps a confined build to its own folders
start.c       the start-up code and the standard streams
layout.ld     the linker script
"""
