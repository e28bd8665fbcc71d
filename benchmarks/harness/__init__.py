"""What the benchmarks on the real stack have in common."""
