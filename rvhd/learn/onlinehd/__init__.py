"""OnlineHD on the simulated core: the host's side of kernels/onlinehd.s."""
