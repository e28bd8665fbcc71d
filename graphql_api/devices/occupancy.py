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
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        nodes, devices = len(fleet.nodes), len(fleet.devices)
        # For each device.
        self.is_free = np.zeros(devices, dtype=bool)
        self.room = np.zeros(devices, dtype=np.int64)
        # False for one that an earlier device of its node is like in every way.
        self.is_distinct = np.zeros(devices, dtype=bool)
        # For each node. Two with the same `state` are equally good places.
        self.state = np.zeros(nodes, dtype=np.int64)
        self.all_gpus = np.array([_working_gpus(node) for node in fleet.nodes], dtype=float)
        self.whole_gpus = np.zeros(nodes)
        # Counting fractions, and none on a node that takes no pods.
        self.free_gpus = np.zeros(nodes)
        # The free fractions of the cards that are shared just now, padded with zeros.
        widest = max((sum(bool(d.type.sharing) for d in n.devices) for n in fleet.nodes), default=0)
        self.part_gpus = np.zeros((nodes, widest))
        # Its largest card that can be shared, or 0.
        self.card_memory = np.array([_shareable_memory(node) for node in fleet.nodes], dtype=float)
        # For each type: the free cards, counting fractions, on nodes that take pods.
        self.free_by_type = np.zeros(len(fleet.types))
        self._free_fraction = np.zeros(devices)
        self._left = {name: np.zeros(nodes, dtype=np.int64) for name in (CPU, MEMORY, PODS)}
        self._kinds = tuple(zip(fleet.type_of.tolist(), (fleet.head_of >= 0).tolist(), strict=True))
        # Like nodes go through the same few states.
        self._cards = lru_cache(_REMEMBERED)(partial(_cards, fleet.types, widest))
        self._use: NodeUse | None = None

    def follow(self, use: NodeUse) -> None:
        changed = use.take_changed_nodes(self)
        if changed is None or use is not self._use:
            changed = self.fleet.node_numbers
        self._use = use
        numbers = [self.fleet.node_numbers[n] for n in changed if n in self.fleet.node_numbers]
        for number in numbers:
            self._read(number, use.used_on(self.fleet.nodes[number].name))
        if numbers:
            types = len(self.fleet.types)
            self.free_by_type = np.bincount(self.fleet.type_of, self._free_fraction, types).astype(
                float
            )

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
        span = slice(*self.fleet.first_device[number : number + 2])
        cards = self._cards(self._kinds[span], tuple(vacancies(node, used)))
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
    keys = [(*kind, *each) for kind, each in zip(kinds, found, strict=True)]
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


def _working_gpus(node: Node) -> int:
    return sum(each.type.card.kind == GPU and not each.problem for each in node.devices)


def _shareable_memory(node: Node) -> int:
    return max((d.type.card.memory or 0 for d in node.devices if d.type.sharing), default=0)
