"""Experiments of several runs. Nothing is imported here, because a comparison needs no NumPy.

| Module | Job |
|---|---|
| `comparison/` | puts programs and systems side by side, as a pair or as a whole table |
| `sweeps/` | explores a design space, and finds its Pareto front |
| `paper/` | reproduces the results of the OnlineHD paper |
| `study`, `simulation`, `counts` | describe a training run, simulate it, and price its counts |
| `jobs`, `runner` | take results from the store, and send the missing ones to the workers |
| `store`, `workers` | keep finished results on disk; run jobs in processes or on Dask |
| `portable` | gives a job its key, and loads its extensions in another process |
| `drawing` | holds what all plots share |
"""
