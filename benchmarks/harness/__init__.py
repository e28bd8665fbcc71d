"""What the benchmarks that time Moorage beside a bare client have in common."""
