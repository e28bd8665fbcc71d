"""Queues the jobs and pods that others create in the namespaces of the quota tree."""
