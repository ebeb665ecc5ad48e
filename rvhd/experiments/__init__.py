"""Several runs at once. Nothing is imported here, because a comparison needs no NumPy.

comparison/                programs and systems side by side: two of them, or a whole table
sweeps/                    a design space: its points, its tables and its Pareto front
paper/                     the results of the OnlineHD paper, beside ours
study, simulation, counts  what a run depends on; one run; its counts and their price
jobs, store, workers       finished jobs come from disk, and the rest from processes or Dask
runner, portable           the same for a study's runs; a job's key, and its extensions elsewhere
drawing                    what all plots share
"""
