"""The hardware, in Amaranth: one unit a file.

A unit takes its inputs as arguments and offers its outputs as attributes. Units that talk to memory
drive the core's ports themselves. An idle unit sees zeros and gives zeros, so it does not switch.
"""
