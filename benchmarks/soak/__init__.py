"""Mixed load for ten minutes, while each of Moorage's stores is restarted."""
