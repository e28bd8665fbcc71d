"""What the overview and the playground share: serving a page, and signing in."""
