"""The CPU that one placement takes, beside what Kubernetes spends on creating its pod."""
