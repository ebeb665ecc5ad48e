"""A saved model as C99 for any microcontroller.

sources/      the C itself, in parts, with `$name` where a model's constants go
parts         which of those a model needs, and their constants
literals      numbers, tables and users' text in C's notation
files         the source and its header, put together and written
"""

from rvhd.learn.c_export.files import CFiles, c_files, export_c

__all__ = ["CFiles", "c_files", "export_c"]
