"""The host's side of the learning kernels: data, scaling, running, and NumPy references."""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.data.logs import cut_windows
from rvhd.learn.data.sources import DataOptions, load_dataset, load_samples
from rvhd.learn.data.spans import as_texts
from rvhd.learn.model import Model
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.result import Result, Run
from rvhd.learn.sequences.settings import TextSettings, WindowSettings
from rvhd.learn.settings import Hardware
from rvhd.learn.training import train

if TYPE_CHECKING:
    from rvhd.learn.onlinehd.estimator import OnlineHDClassifier

__all__ = [
    "DataOptions",
    "Dataset",
    "Hardware",
    "Model",
    "OnlineHDClassifier",
    "Result",
    "Run",
    "Settings",
    "TextSettings",
    "WindowSettings",
    "as_texts",
    "cut_windows",
    "load_dataset",
    "load_samples",
    "train",
]
# scikit-learn takes a second to import, so it waits until the estimator is asked for.
__getattr__ = imported_on_use(__name__, "onlinehd.estimator")
