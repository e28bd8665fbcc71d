"""Settings, wiring, and the owner of all loops."""
