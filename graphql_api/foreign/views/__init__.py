"""Shows the queues to `kubectl`. No decision reads a view, or waits for one."""
