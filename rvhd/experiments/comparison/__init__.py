"""Compares programs and systems.

| Module | Job |
|---|---|
| `comparing`, `summary` | compare two runs, function by function |
| `streams` | gives every run the same input, and records its output |
| `tabulating`, `building`, `cells` | run a whole table, build each cell's program, and run it |
| `table`, `layout` | hold a table's figures and means, and decide what it shows |
| `formats`, `chart` | write it to files |
"""
