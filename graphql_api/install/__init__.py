"""What Moorage needs from a cluster and a realm: one source for every way to install it."""
