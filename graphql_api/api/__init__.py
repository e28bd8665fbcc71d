"""The GraphQL schema, a module for each subject, and the HTTP routes."""
