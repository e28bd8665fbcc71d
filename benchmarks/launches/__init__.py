"""Pods created a second through Moorage, beside a bare client that creates the same pods."""
