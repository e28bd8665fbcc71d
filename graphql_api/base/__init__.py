"""Errors, quantities, names and time."""
