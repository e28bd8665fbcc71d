"""A package, so that its cluster is stopped before the other tests start theirs."""
