"""What a cache does with the accesses of a kernel: predicted, and simulated."""
