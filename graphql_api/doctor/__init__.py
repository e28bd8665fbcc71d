"""Compares the three stores, and says how to mend what differs."""
