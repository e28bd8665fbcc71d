"""A regular package, or the `tests` that PrimeHub's SDK installs would take its name."""
