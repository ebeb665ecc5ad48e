"""Many runs at once: sweeps of a design space, and the results of the OnlineHD paper.

study, simulation, counts     what a run depends on; one run; its counts and their price
runner, store, workers        finished runs come from disk, and the rest from processes or Dask
grid, sweeping, pareto        a sweep's points, its tables, and its best designs
plan, baselines, published    the paper's runs, the models it compares with, and its figures
findings, reproducing         our figures beside the paper's, and their files
drawing, *_plots              the pictures
"""

from rvhd.learn.experiments.grid import Grid
from rvhd.learn.experiments.plan import Plan
from rvhd.learn.experiments.reproducing import Reproduction, reproduce
from rvhd.learn.experiments.runner import Runner
from rvhd.learn.experiments.study import Study
from rvhd.learn.experiments.sweeping import Sweep, sweep
from rvhd.learn.experiments.workers import Workers

__all__ = [
    "Grid",
    "Plan",
    "Reproduction",
    "Runner",
    "Study",
    "Sweep",
    "Workers",
    "reproduce",
    "sweep",
]
