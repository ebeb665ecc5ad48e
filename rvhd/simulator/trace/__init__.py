"""Records every instruction of a run, and hands the records to viewers."""
