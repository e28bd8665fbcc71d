"""Sync sets, their generations, and the data ponds that their stages read and write."""
