"""The one path that all work takes: queue, admit, start, follow."""
