"""Other makers' cores: where their RTL is, and how it is run beside the simulator."""
