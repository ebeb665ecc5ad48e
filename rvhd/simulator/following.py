"""The public name of the classes that follow a run."""

from rvhd.simulator.trace import Follower, Viewer

__all__ = ["Follower", "Viewer"]
