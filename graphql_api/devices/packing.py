"""Prices each place that a pod could take, in GPUs that later requests would lose by it.

The price has two parts. Waste is the free GPU on a node that requests like the past ones could not
use. Scarcity is the cost of taking a model that others, who can use no other, will run out of.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.quantities import CPU, MEMORY
from graphql_api.devices.fleet import Fleet, Integers, share_wanted
from graphql_api.devices.history import Digest
from graphql_api.devices.occupancy import Occupancy

Floats = NDArray[np.float64]

_SCARCITY_WEIGHT = 1.5
# Prices that are closer than this many GPUs are a tie.
_PRECISION = 1e-6
_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class Options:
    """Parallel arrays, with one entry for each place. Fractions are of one card."""

    nodes: Integers
    # None for a pod without devices.
    types: Integers | None
    # How much of the card is free, and how much of it the pod would take.
    free: Floats
    taken: Floats


class Packing:
    """For one fleet and one digest of the past."""

    def __init__(self, fleet: Fleet, digest: Digest) -> None:
        self.fleet, self.digest = fleet, digest
        shapes = [shape for shape in digest.shapes if shape.gpus]
        self._weights = np.array([digest.shapes[shape] for shape in shapes])
        self._cpus = np.array([max(shape.cpu, 1) for shape in shapes], dtype=float)
        self._counts = np.array([shape.gpus for shape in shapes], dtype=float)
        shares = np.array([shape.share for shape in shapes], dtype=float)
        self._shares, self._share_of = np.unique(shares, return_inverse=True)
        self._card_memory = np.array([each.card.memory or 0 for each in fleet.types], dtype=float)
        self._narrow, self._narrow_demand, self._all_demand = self._wishes()

    def best(self, occupancy: Occupancy, options: Options, cpu: int, count: int) -> int:
        """The cheapest option. Ties go to the fullest node, which keeps whole nodes whole."""
        nodes = options.nodes
        if len(nodes) == 1:
            return 0
        prices = self._growth_of_waste(occupancy, options, cpu, count)
        card_memory = np.zeros(len(nodes))
        if options.types is not None:
            pressure = self._pressure(occupancy)[options.types]
            prices += _SCARCITY_WEIGHT * pressure**2 * count * options.taken
            card_memory = self._card_memory[options.types]
        tied = np.flatnonzero(prices <= prices.min() + _PRECISION)
        nodes = nodes[tied]
        last_to_first = (
            occupancy.left(MEMORY)[nodes],
            occupancy.left(CPU)[nodes],
            card_memory[tied],
            occupancy.whole_gpus[nodes],
            options.free[tied],
        )
        return int(tied[np.lexsort(last_to_first)[0]])

    def _growth_of_waste(
        self, occupancy: Occupancy, options: Options, cpu: int, count: int
    ) -> Floats:
        nodes = options.nodes
        if not len(self._weights):
            return np.zeros(len(nodes))
        # By option and size of share: the fraction of a card that such a request takes.
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = self._shares / occupancy.card_memory[nodes, None]
        sizes = np.where(self._shares == 0, 1, np.minimum(sizes, 2))
        whole = occupancy.whole_gpus[nodes, None]
        reach, places = (whole * each for each in _offer(np.ones((len(nodes), 1)), sizes))
        for part in occupancy.part_gpus[nodes].T:
            if not part.any():
                break
            more_reach, more_places = _offer(part[:, None], sizes)
            reach, places = reach + more_reach, places + more_places
        cores = occupancy.left(CPU)[nodes, None]
        before = self._usable(reach, places, sizes, cores)
        lost = _offer(options.free[:, None], sizes)
        kept = _offer((options.free - options.taken)[:, None], sizes)
        reach, places = reach + count * (kept[0] - lost[0]), places + count * (kept[1] - lost[1])
        after = self._usable(reach, places, sizes, cores - cpu)
        growth: Floats = before - after - count * options.taken * self._weights.sum()
        return growth

    def _usable(self, reach: Floats, places: Floats, sizes: Floats, cores: Integers) -> Floats:
        """The mean of what a request could touch, and what copies of it could fill."""
        each = self._share_of
        copies = np.floor(np.minimum(places[:, each] / self._counts, cores / self._cpus))
        filled = copies * self._counts * sizes[:, each]
        usable: Floats = np.where(copies > 0, reach[:, each] + filled, 0) @ self._weights / 2
        return usable

    def _pressure(self, occupancy: Occupancy) -> Floats:
        """For each type, from 0 to 1: how far those who can use little else will exhaust it."""
        free = occupancy.free_by_type
        supply = np.maximum(self._narrow @ free, _ROUNDING_ERROR) / max(free.sum(), 1)
        pressure: Floats = (self._narrow_demand / self._all_demand / supply) @ self._narrow
        return np.minimum(pressure, 1)

    def _wishes(self) -> tuple[Floats, Floats, float]:
        """For each wish that names classes: which types meet it, and the GPUs that it asks for."""
        fleet, rows, demands, total = self.fleet, [], [], _ROUNDING_ERROR
        for gpus, weight in self.digest.wishes.items():
            classes = fleet.acceptable_classes(gpus)
            meets = np.any([fleet.needs(gpus, each) >= 0 for each in classes], axis=0)
            if not meets.any():
                continue
            share = share_wanted(gpus, classes[0])
            demand = weight * gpus.count * (share / self._card_memory[meets].mean() if share else 1)
            total += demand
            if gpus.classes:
                rows.append(meets)
                demands.append(demand)
        narrow = np.array(rows, dtype=float).reshape(len(rows), len(fleet.types))
        return narrow, np.array(demands), total


def _offer(free: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Of one card, for each size: the GPU that such a request could touch, and how many fit."""
    places = np.floor(free / sizes + _ROUNDING_ERROR)
    return np.where(places > 0, free, 0), places
