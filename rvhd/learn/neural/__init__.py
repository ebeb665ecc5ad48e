"""Neural networks on the simulated core: the host's side of kernels/nn.

layers, expected      run the small kernels; the same in integer NumPy, on `arithmetic`
kernel, reference     the network on the simulator; the same in integer NumPy
floating              all of them in floating point
settings, architecture      what to train; the number formats and rates that follow
model, training       a trained network; training and testing one on a data set
"""

from rvhd.learn.neural.model import Network, Prediction
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.neural.training import NetworkResult, train_network

__all__ = ["Network", "NetworkResult", "NetworkSettings", "Prediction", "train_network"]
