"""The admin pages of a large site, timed beside a bare Strawberry server."""
