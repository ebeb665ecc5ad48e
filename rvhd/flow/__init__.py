"""The control flow of a program: jumps, calls and functions."""
