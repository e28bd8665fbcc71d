"""Which nodes two fleets have in common, so that what is known of those can be copied over."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Integers = NDArray[np.int64]


class Overlap:
    """Few nodes change at a time, so the rest lie in a few long runs."""

    def __init__(self, earlier: _Integers, later: _Integers) -> None:
        """Each has a number for each node, which stands for that very node and no other."""
        _, new, old = np.intersect1d(later, earlier, assume_unique=True, return_indices=True)
        origins = np.full(len(later), -1)
        origins[new] = old
        is_kept = np.zeros(len(earlier), dtype=bool)
        is_kept[old] = True
        # The places in the later fleet of the nodes that have come or changed.
        self.added: list[int] = np.flatnonzero(origins < 0).tolist()
        # The places in the earlier fleet of those that have gone or changed.
        self.removed: list[int] = np.flatnonzero(~is_kept).tolist()
        is_first = (np.diff(origins, prepend=-1) != 1) | (origins <= 0)
        bounds = [*np.flatnonzero(is_first).tolist(), len(later)]
        # Each has its place in the earlier fleet, that in the later, and its length.
        self._runs = [
            (int(origins[start]), start, stop - start)
            for start, stop in pairwise(bounds)
            if origins[start] >= 0
        ]

    def copy_by_node(self, earlier: NDArray[Any], later: NDArray[Any]) -> None:
        for old, new, length in self._runs:
            later[new : new + length] = earlier[old : old + length]

    def device_spans(self, earlier: list[int], later: list[int]) -> list[tuple[slice, slice]]:
        """Given each fleet's `first_device`, where each run's devices are in it."""
        return [
            (slice(earlier[old], earlier[old + length]), slice(later[new], later[new + length]))
            for old, new, length in self._runs
        ]
