"""The host's side of the learning kernels: data, scaling, running, and NumPy references."""

from rvhd.learn.data import Dataset, load_dataset
from rvhd.learn.settings import Hardware, Settings
from rvhd.learn.training import Result, Run, train

__all__ = ["Dataset", "Hardware", "Result", "Run", "Settings", "load_dataset", "train"]
