"""Prices each place that a pod could take, in GPUs that later requests would lose by it.

The price has two parts. Waste is the free GPU on a node that requests like the past ones could not
use. Scarcity is the cost of taking what others, who can use nothing else, will run out of: a model
of card, or a node that is nearly empty enough for a request of several cards.
"""

import numpy as np

from graphql_api.base.quantities import CPU, MEMORY, Resources
from graphql_api.devices.fleet import Fleet, Integers, Mask, share_wanted
from graphql_api.devices.history import Digest
from graphql_api.devices.occupancy import Occupancy
from graphql_api.devices.waste import ROUNDING_ERROR, Floats, Options, Waste

_SCARCITY_WEIGHT = 1.5
# Prices that are closer than this many GPUs are a tie.
_PRECISION = 1e-6


class Packing:
    """For one fleet and one digest of the past."""

    def __init__(self, fleet: Fleet, digest: Digest) -> None:
        self.fleet, self.digest = fleet, digest
        self._waste = Waste(len(fleet.nodes), digest.shapes)
        self._card_memory = np.array([each.card.memory or 0 for each in fleet.types], dtype=float)
        self._narrow, self._narrow_demand, self._all_demand = self._wishes()
        large = [shape for shape in digest.shapes if shape.gpus > 1 and not shape.share]
        # Each has a row for each shape of several whole cards.
        self._cpus = np.array([shape.cpu for shape in large])[:, None]
        self._memories = np.array([shape.memory for shape in large])[:, None]
        self._counts = np.array([shape.gpus for shape in large], dtype=float)[:, None]
        self._large_demand = np.array([digest.shapes[shape] * shape.gpus for shape in large])
        self._distinct_counts = np.unique(self._counts)[:, None]

    def best(self, occupancy: Occupancy, options: Options, requests: Resources, count: int) -> int:
        """The cheapest option. Ties go to the fullest node, which keeps whole nodes whole."""
        nodes = options.nodes
        if len(nodes) == 1:
            return 0
        prices = self._waste.growth(occupancy, options, requests, count)
        if options.types is not None and (len(self._narrow) or len(self._counts)):
            scarcity = self._pressure(occupancy)[options.types] ** 2
            scarcity += self._scarcity_of_room(occupancy, nodes)
            prices += _SCARCITY_WEIGHT * scarcity * count * options.taken
        (tied,) = (prices <= prices[prices.argmin()] + _PRECISION).nonzero()
        nodes, types = nodes[tied], options.types
        last_to_first = (
            occupancy.left(MEMORY)[nodes],
            occupancy.left(CPU)[nodes],
            np.zeros(len(tied)) if types is None else self._card_memory[types[tied]],
            occupancy.whole_gpus[nodes],
            options.free[tied],
        )
        return int(tied[np.lexsort(last_to_first)[0]])

    def _pressure(self, occupancy: Occupancy) -> Floats:
        """For each type, from 0 to 1: how far those who can use little else will exhaust it."""
        free = occupancy.free_by_type
        supply = np.maximum(self._narrow @ free, ROUNDING_ERROR) / max(free.sum(), 1)
        pressure: Floats = (self._narrow_demand / self._all_demand / supply) @ self._narrow
        return np.minimum(pressure, 1)

    def _scarcity_of_room(self, occupancy: Occupancy, nodes: Integers) -> Floats:
        """For each node: how much requests for several cards would miss it.

        A node counts in part before it has room for them, so that it is left to drain.
        """
        if not len(self._counts):
            return np.zeros(len(nodes))
        whole = np.minimum(occupancy.whole_gpus, occupancy.free_gpus)
        roomy = np.flatnonzero(whole > 1)
        fits_now = self._holds_large(roomy, whole, occupancy.left(CPU), occupancy.left(MEMORY))
        supply = np.maximum(fits_now @ whole[roomy], ROUNDING_ERROR)
        supply /= max(occupancy.free_gpus.sum(), 1)
        shortage = self._large_demand / self._all_demand / supply
        fits_when_idle = self._holds_large(
            nodes, occupancy.all_gpus, self.fleet.allocatable(CPU), self.fleet.allocatable(MEMORY)
        )
        # By number of cards and node.
        pressure = (shortage * (self._distinct_counts == self._counts.T)) @ fits_when_idle
        readiness = np.minimum(occupancy.free_gpus[nodes] / self._distinct_counts, 1)
        scarcity: Floats = (np.minimum(pressure, 1) ** 2 * readiness).sum(axis=0)
        return scarcity

    def _holds_large(
        self, nodes: Integers, cards: Floats, cores: Integers, memory: Integers
    ) -> Mask:
        """By shape of several cards, and node."""
        holds: Mask = cards[nodes] >= self._counts
        return holds & (cores[nodes] >= self._cpus) & (memory[nodes] >= self._memories)

    def _wishes(self) -> tuple[Floats, Floats, float]:
        """For each wish that names classes: which types meet it, and the GPUs that it asks for."""
        fleet, rows, demands, total = self.fleet, [], [], ROUNDING_ERROR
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
