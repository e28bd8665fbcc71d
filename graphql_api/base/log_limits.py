"""How much of a pod's log the server keeps and returns. The client warns of a log that long."""

SAVED_LOG_LINES = 1000
LONGEST_TAIL = 10_000
MOST_LOG_BYTES = 256 * 1024
