"""The public names of sweeps and of the paper's reproduction, from `rvhd.experiments`."""

from rvhd.experiments.paper.plan import Plan
from rvhd.experiments.paper.reproducing import Reproduction, reproduce
from rvhd.experiments.runner import Runner
from rvhd.experiments.study import Study
from rvhd.experiments.sweeps.grid import Grid
from rvhd.experiments.sweeps.sweeping import Sweep, sweep
from rvhd.experiments.workers import Workers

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
