"""What keeps one caller from using up the server. docs/limits.md lists every limit."""
