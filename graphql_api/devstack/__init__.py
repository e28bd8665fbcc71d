"""The local cluster: real programs on loopback, with simulated nodes."""
