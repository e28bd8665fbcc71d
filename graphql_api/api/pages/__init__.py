"""What the overview and the playground share: serving a page, its libraries, and signing in."""
