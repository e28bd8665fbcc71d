"""Clients of Kubernetes, Keycloak and SQL. Nothing here knows the domain."""
