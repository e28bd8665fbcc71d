"""How much of a fleet each placement policy fills, on traces in the format of Alibaba's openb."""
