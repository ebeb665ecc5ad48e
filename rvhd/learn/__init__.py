"""The host's side of the learning kernels: data, scaling, running, and NumPy references."""

from rvhd.learn.data import Dataset
from rvhd.learn.settings import Hardware, Settings
from rvhd.learn.sources import DataOptions, load_dataset
from rvhd.learn.training import Result, Run, train

__all__ = [
    "DataOptions",
    "Dataset",
    "Hardware",
    "Result",
    "Run",
    "Settings",
    "load_dataset",
    "train",
]
