"""On which hardware work runs: nodes, their devices, classes and placement."""
