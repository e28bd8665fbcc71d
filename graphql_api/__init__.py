"""Moorage: one GraphQL API for a shared GPU cluster. These modules are internal."""
