"""Finds the instructions that would speed programs up, and rewrites the programs to use them.

| Step | Modules |
|---|---|
| Which code may move, and which registers matter | `pointers`, `control`, `liveness`, `absolute` |
| The hot code as data-flow graphs, and its patterns | `terms`, `regions`, `matching` |
| Which patterns become instructions | `candidates`, `hardware`, `covering`, `selection` |
| Their Python | `naming`, `declaring` |
| The new code | `scheduling`, `allocation`, `proof`, `layout`, `rewriting` |
| What it gains | `running`, `synthesis`, `results`, `summary` |
"""

from rvhd.suggest.results import Gain, Suggested, Suggestion
from rvhd.suggest.suggesting import suggest

__all__ = ["Gain", "Suggested", "Suggestion", "suggest"]
