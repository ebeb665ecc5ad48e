"""Neural networks on the simulated core: the host's side of kernels/nn.

layers, expected        run the small kernels; the same in integer NumPy, on `arithmetic`
kernel, reference       the network on the simulator; the same in integer NumPy
floating                all of them in floating point
settings, architecture  what to train; the shapes, number formats and rates that follow
model                   the network as a `Classifier`
"""

from typing import Any

from rvhd.learn.data.dataset import Dataset
from rvhd.learn.neural.model import Network
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.result import Result
from rvhd.learn.settings import Hardware
from rvhd.learn.training import train

__all__ = ["Network", "NetworkSettings", "train_network"]


def train_network(
    data: Dataset,
    settings: NetworkSettings | None = None,
    hardware: Hardware | None = None,
    *,
    start: Network | None = None,
    **options: Any,
) -> Result:
    """`train`, with a network as the default model."""
    settings = settings or (start.settings if start else NetworkSettings())
    return train(data, settings, hardware, start=start, **options)
