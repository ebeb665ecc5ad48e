"""Generates host code: writes LLVM IR, compiles it and links it into the process."""
