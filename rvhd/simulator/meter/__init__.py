"""Counts the bits that toggle in a run, which a cost table turns into energy."""
