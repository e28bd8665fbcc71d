"""How much of a node's free GPU requests like the past ones could not use."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.quantities import CPU, MEMORY, Resources
from graphql_api.devices.fleet import Integers
from graphql_api.devices.history import Shape
from graphql_api.devices.occupancy import Occupancy

Floats = NDArray[np.float64]

ROUNDING_ERROR = 1e-9
# No hash in Python is this.
_NO_STATE = -1
_REMEMBERED = 256


@dataclass(frozen=True)
class Options:
    """Parallel arrays, with one entry for each place. Fractions are of one card."""

    nodes: Integers
    # None for a pod without devices.
    types: Integers | None
    # How much of the card is free, and how much of it the pod would take.
    free: Floats
    taken: Floats


class Waste:
    def __init__(self, nodes: int, weights: Mapping[Shape, float]) -> None:
        shapes = [shape for shape in weights if shape.gpus]
        self._weights = np.array([weights[shape] for shape in shapes])
        self._cpus = np.array([max(shape.cpu, 1) for shape in shapes], dtype=float)
        self._memories = np.array([max(shape.memory, 1) for shape in shapes], dtype=float)
        self._counts = np.array([shape.gpus for shape in shapes], dtype=float)
        shares = np.array([shape.share for shape in shapes], dtype=float)
        self._shares, self._share_of = np.unique(shares, return_inverse=True)
        self._answers: dict[Hashable, Floats] = {}
        # The rest is kept for each node for as long as it stays in this state.
        self._state = np.full(nodes, _NO_STATE)
        self._usable_now = np.zeros(nodes)
        # By node and size of share: the fraction of a card that it is, and the cards' `_offer`.
        self._sizes, self._reach, self._places = np.zeros((3, nodes, len(self._shares)))

    def growth(
        self, occupancy: Occupancy, options: Options, requests: Resources, count: int
    ) -> Floats:
        """For each option, in GPUs. Like pods take one node after another through like states."""
        if not len(self._weights):
            return np.zeros(len(options.nodes))
        cpu, memory = requests.get(CPU, 0), requests.get(MEMORY, 0)
        states = occupancy.state[options.nodes].tobytes()
        question = (states, options.free.tobytes(), options.taken.tobytes(), cpu, memory, count)
        if question not in self._answers:
            if len(self._answers) >= _REMEMBERED:
                self._answers.clear()
            self._answers[question] = self._growth(occupancy, options, cpu, memory, count)
        return self._answers[question].copy()

    def _growth(
        self, occupancy: Occupancy, options: Options, cpu: int, memory: int, count: int
    ) -> Floats:
        nodes = options.nodes
        if len(changed := nodes[self._state[nodes] != occupancy.state[nodes]]):
            self._survey(occupancy, changed)
        sizes = self._sizes[nodes]
        lost = _offer(options.free[:, None], sizes)
        kept = _offer((options.free - options.taken)[:, None], sizes)
        after = self._usable(
            self._reach[nodes] + count * (kept[0] - lost[0]),
            self._places[nodes] + count * (kept[1] - lost[1]),
            sizes,
            occupancy.left(CPU)[nodes] - cpu,
            occupancy.left(MEMORY)[nodes] - memory,
        )
        used: Floats = count * options.taken * self._weights.sum()
        return self._usable_now[nodes] - after - used

    def _survey(self, occupancy: Occupancy, nodes: Integers) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = self._shares / occupancy.card_memory[nodes, None]
        sizes = np.where(self._shares == 0, 1, np.minimum(sizes, 2))
        whole = occupancy.whole_gpus[nodes, None]
        reach, places = (whole * each for each in _offer(np.ones((len(nodes), 1)), sizes))
        of_parts = _offer(occupancy.part_gpus[nodes, :, None], sizes[:, None])
        reach, places = reach + of_parts[0].sum(axis=1), places + of_parts[1].sum(axis=1)
        cores, memory = occupancy.left(CPU)[nodes], occupancy.left(MEMORY)[nodes]
        self._usable_now[nodes] = self._usable(reach, places, sizes, cores, memory)
        self._sizes[nodes], self._reach[nodes], self._places[nodes] = sizes, reach, places
        self._state[nodes] = occupancy.state[nodes]

    def _usable(
        self, reach: Floats, places: Floats, sizes: Floats, cores: Integers, memory: Integers
    ) -> Floats:
        """The mean of what a request could touch, and what copies of it could fill."""
        each = self._share_of
        beside_cards = np.minimum(
            cores.astype(float)[:, None] / self._cpus,
            memory.astype(float)[:, None] / self._memories,
        )
        copies = np.floor(np.minimum(places[:, each] / self._counts, beside_cards))
        touched = (reach[:, each] * (copies > 0)) @ self._weights
        filled = (copies * sizes[:, each]) @ (self._counts * self._weights)
        usable: Floats = (touched + filled) / 2
        return usable


def _offer(free: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Of one card, for each size: the GPU that such a request could touch, and how many fit."""
    places = np.floor(free / sizes + ROUNDING_ERROR)
    return free * (places > 0), places
