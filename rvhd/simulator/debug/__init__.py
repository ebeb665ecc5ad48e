"""Breakpoints, call stacks, explanations of faults, and the GDB server."""
