"""Builds C with an installed RISC-V GCC or clang.

| File | Job |
|---|---|
| `toolchains` | finds the compiler, and the C library that suits the instruction set |
| `driver` | puts the command together, and runs it |
| `confinement` | keeps a confined build to its own folders |
| `start.c` | starts the program, and gives it the standard streams |
| `layout.ld` | tells the linker where code and data go |
"""
