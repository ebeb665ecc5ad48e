"""The hardware, in Amaranth: one module a file.

A module takes its inputs as arguments and offers its outputs as attributes. Those that talk to
memory drive the core's ports themselves. An idle one sees zeros and gives zeros, to save energy.
"""
