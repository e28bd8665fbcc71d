"""What is free in a fleet, in arrays that follow the ledger one node at a time."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.quantities import CPU, MEMORY, Resources
from graphql_api.devices.fleet import Fleet, Integers, Mask
from graphql_api.devices.model import GPU, PODS, DeviceType, Node
from graphql_api.devices.vacancy import Vacancy, vacancies

_REMEMBERED = 4096


class NodeUse(Protocol):
    def used_on(self, node: str) -> Resources:
        """Its resources, and the holds on each of its devices."""

    def take_changed_nodes(self, reader: object) -> Iterable[str] | None:
        """Those whose use has changed since `reader` last asked. None if that is not known."""


class _Cards(NamedTuple):
    """One node's part of the arrays of an Occupancy, as far as its devices decide it."""

    is_free: Mask
    room: Integers
    is_distinct: Mask
    free_fraction: NDArray[np.float64]
    whole_gpus: int
    free_gpus: float
    part_gpus: NDArray[np.float64]
    state: int


class Occupancy:
    def __init__(self, fleet: Fleet, earlier: "Occupancy | None" = None) -> None:
        """With `earlier`, it need not read the nodes that both fleets have."""
        self.fleet = fleet
        nodes, devices = len(fleet.nodes), len(fleet.node_of)
        # For each device.
        self.is_free = np.zeros(devices, dtype=bool)
        self.room = np.zeros(devices, dtype=np.int64)
        # False for one that an earlier device of its node is like in every way.
        self.is_distinct = np.zeros(devices, dtype=bool)
        # For each node. Two with the same `state` are equally good places.
        self.state = np.zeros(nodes, dtype=np.int64)
        self.all_gpus = np.zeros(nodes)
        self.whole_gpus = np.zeros(nodes)
        # Counting fractions, and none on a node that takes no pods.
        self.free_gpus = np.zeros(nodes)
        # Its largest card that can be shared, or 0, and how many can be.
        self.card_memory = np.zeros(nodes)
        self._shareable_cards = np.zeros(nodes, dtype=np.int64)
        self._measure_nodes(earlier)
        # The free fractions of the cards that are shared just now, padded with zeros.
        widest = int(self._shareable_cards.max(initial=0))
        self.part_gpus = np.zeros((nodes, widest))
        # For each type: the free cards, counting fractions, on nodes that take pods.
        self.free_by_type = np.zeros(len(fleet.types))
        self._free_fraction = np.zeros(devices)
        self._left = {name: np.zeros(nodes, dtype=np.int64) for name in (CPU, MEMORY, PODS)}
        # Like nodes go through the same few states.
        self._cards = lru_cache(_REMEMBERED)(partial(_cards, fleet.types, widest))
        self._use: NodeUse | None = None
        # What the use knows it by, which passes to the next fleet's.
        self._reader = object()
        # The nodes to read even if their use has not changed.
        self._unread: set[str] = set()
        if earlier and earlier._use:
            self._take_over(earlier)

    def _measure_nodes(self, earlier: "Occupancy | None") -> None:
        """Fills in what does not depend on their use."""
        numbers: Iterable[int] = range(len(self.fleet.nodes))
        if earlier:
            overlap = self.fleet.overlap(earlier.fleet)
            overlap.copy_by_node(earlier.all_gpus, self.all_gpus)
            overlap.copy_by_node(earlier.card_memory, self.card_memory)
            overlap.copy_by_node(earlier._shareable_cards, self._shareable_cards)
            numbers = overlap.added
        for number in numbers:
            devices = self.fleet.nodes[number].devices
            sizes = [each.type.card.memory or 0 for each in devices if each.type.sharing]
            self.all_gpus[number] = sum(d.type.card.kind == GPU and not d.problem for d in devices)
            self.card_memory[number] = max(sizes, default=0)
            self._shareable_cards[number] = len(sizes)

    def _take_over(self, earlier: "Occupancy") -> None:
        fleet, overlap = self.fleet, self.fleet.overlap(earlier.fleet)
        unread = set(overlap.added)
        for old, new in fleet.shared_spans(earlier.fleet):
            self.is_free[new] = earlier.is_free[old]
            self.room[new] = earlier.room[old]
            self.is_distinct[new] = earlier.is_distinct[old]
            self._free_fraction[new] = earlier._free_fraction[old]
            # A slice's head may have come or gone with another node.
            unread.update(fleet.node_of[new][fleet.has_head[new] != earlier.fleet.has_head[old]])
        width = min(self.part_gpus.shape[1], earlier.part_gpus.shape[1])
        overlap.copy_by_node(earlier.part_gpus[:, :width], self.part_gpus[:, :width])
        overlap.copy_by_node(earlier.state, self.state)
        overlap.copy_by_node(earlier.whole_gpus, self.whole_gpus)
        overlap.copy_by_node(earlier.free_gpus, self.free_gpus)
        for resource, column in self._left.items():
            overlap.copy_by_node(earlier._left[resource], column)
        self._unread = {fleet.nodes[number].name for number in unread}
        self._unread |= {name for name in earlier._unread if name in fleet.node_numbers}
        if not self._unread:  # Or reading those does it.
            self._add_up_types()
        self._use = earlier._use
        # Should the earlier one go on, it counts as a new reader, and misses nothing.
        self._reader, earlier._reader = earlier._reader, self._reader

    def follow(self, use: NodeUse) -> None:
        changed = use.take_changed_nodes(self._reader)
        if changed is None or use is not self._use:
            changed = self.fleet.node_numbers
        if self._unread:
            changed, self._unread = self._unread.union(changed), set()
        self._use = use
        numbers = [self.fleet.node_numbers[n] for n in changed if n in self.fleet.node_numbers]
        for number in numbers:
            self._read(number, use.used_on(self.fleet.nodes[number].name))
        if numbers:
            self._add_up_types()

    def _add_up_types(self) -> None:
        sums = np.bincount(self.fleet.type_of, self._free_fraction, len(self.fleet.types))
        self.free_by_type = sums.astype(float)

    def left(self, resource: str) -> Integers:
        if resource not in self._left:
            assert self._use
            amounts = (_left(n, self._use.used_on(n.name), resource) for n in self.fleet.nodes)
            self._left[resource] = np.fromiter(amounts, dtype=np.int64)
        return self._left[resource]

    def _read(self, number: int, used: Resources) -> None:
        node = self.fleet.nodes[number]
        left = {resource: _left(node, used, resource) for resource in self._left}
        for resource, column in self._left.items():
            column[number] = left[resource]
        span = self.fleet.span(number)
        kinds = zip(
            self.fleet.type_of[span].tolist(), self.fleet.has_head[span].tolist(), strict=True
        )
        cards = self._cards(tuple(kinds), tuple(vacancies(node, used)))
        self.is_free[span] = cards.is_free
        self.room[span] = cards.room
        self.is_distinct[span] = cards.is_distinct
        self._free_fraction[span] = cards.free_fraction if node.takes_pods else 0
        self.whole_gpus[number] = cards.whole_gpus
        self.free_gpus[number] = cards.free_gpus if node.takes_pods else 0
        self.part_gpus[number] = cards.part_gpus
        amounts = [(node.allocatable.get(each), left[each]) for each in (CPU, MEMORY)]
        self.state[number] = hash((*amounts, int(self.all_gpus[number]), cards.state))


def _cards(
    types: Sequence[DeviceType],
    widest: int,
    kinds: tuple[tuple[int, bool], ...],
    found: tuple[Vacancy, ...],
) -> _Cards:
    """A device's kind is the number of its type, and whether it has a slice head."""
    # Another fleet numbers its types otherwise, and a state must mean the same there.
    hashes = {kind: hash((types[kind[0]], kind[1])) for kind in set(kinds)}
    keys = [(hashes[kind], *each) for kind, each in zip(kinds, found, strict=True)]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    cards = [types[number].card for number, _ in kinds]
    fractions = [
        1.0 if each.is_free else each.room / (card.memory or 1)
        for card, each in zip(cards, found, strict=True)
    ]
    of_gpus = [each for card, each in zip(cards, fractions, strict=True) if card.kind == GPU]
    parts = sorted((each for each in of_gpus if 0 < each < 1), reverse=True)
    return _Cards(
        is_free=np.array([each.is_free for each in found], dtype=bool),
        room=np.array([each.room for each in found], dtype=np.int64),
        is_distinct=np.array([first[key] == index for index, key in enumerate(keys)], dtype=bool),
        free_fraction=np.array(fractions),
        whole_gpus=of_gpus.count(1.0),
        free_gpus=sum(of_gpus),
        part_gpus=np.array(parts + [0.0] * (widest - len(parts))),
        state=hash(tuple(sorted(keys))),
    )


def _left(node: Node, used: Resources, resource: str) -> int:
    return max(0, node.allocatable.get(resource, 0) - used.get(resource, 0))
