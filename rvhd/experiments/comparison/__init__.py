"""Two programs, or two machines, side by side."""
