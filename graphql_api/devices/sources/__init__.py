"""Where devices are learnt of. Each module reads one source."""
