"""UAIs: SSH login pods, each made from a class and run as workloads."""
