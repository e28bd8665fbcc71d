"""The page at `/` that shows who holds what. It is a client of the public API."""
