"""Data sets, and reading them from tables, NumPy files and public collections."""
