"""The driver for pods that Moorage makes, and the jobs that are resolved into them."""
