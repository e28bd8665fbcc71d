"""GraphiQL, served by Moorage itself so that it works offline."""
