"""Measurements of Moorage. docs/performance.md has their results."""
