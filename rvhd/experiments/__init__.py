"""Several runs at once. Nothing is imported here, because a comparison needs no NumPy.

comparison/                two programs, or two machines, side by side
sweeps/                    a design space: its points, its tables and its Pareto front
paper/                     the results of the OnlineHD paper, beside ours
study, simulation, counts  what a run depends on; one run; its counts and their price
runner, store, workers     finished runs come from disk, and the rest from processes or Dask
drawing                    what all plots share
"""
