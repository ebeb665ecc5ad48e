"""What `rvhd suggest` gains on programs of our own, and how near its model comes to gates."""
