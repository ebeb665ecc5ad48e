"""The public name of the OnlineHD kernel's driver."""

from rvhd.learn.onlinehd.kernel import OnlineHDKernel

__all__ = ["OnlineHDKernel"]
