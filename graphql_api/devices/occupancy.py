"""What is free in a fleet, in arrays that follow the ledger one node at a time."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from graphql_api.base.quantities import CPU, MEMORY, Resources
from graphql_api.devices.fleet import Fleet, Integers
from graphql_api.devices.model import GPU, PODS, Node
from graphql_api.devices.vacancy import vacancies


class NodeUse(Protocol):
    def used_on(self, node: str) -> Resources:
        """Its resources, and the holds on each of its devices."""

    def take_changed_nodes(self, reader: object) -> Iterable[str] | None:
        """Those whose use has changed since `reader` last asked. None if that is not known."""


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
        self._kinds = list(zip(fleet.type_of.tolist(), (fleet.head_of >= 0).tolist(), strict=True))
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
        for resource, column in self._left.items():
            column[number] = _left(node, used, resource)
        span = slice(*self.fleet.first_device[number : number + 2])
        found = vacancies(node, used)
        keys = [(*kind, *each) for kind, each in zip(self._kinds[span], found, strict=True)]
        first = {key: index for index, key in reversed(list(enumerate(keys)))}
        fractions = [
            1.0 if each.is_free else each.room / (device.type.card.memory or 1)
            for device, each in zip(node.devices, found, strict=True)
        ]
        of_gpus = [
            f for d, f in zip(node.devices, fractions, strict=True) if d.type.card.kind == GPU
        ]
        parts = sorted((each for each in of_gpus if 0 < each < 1), reverse=True)
        self.is_free[span] = [each.is_free for each in found]
        self.room[span] = [each.room for each in found]
        self.is_distinct[span] = [first[key] == index for index, key in enumerate(keys)]
        self._free_fraction[span] = fractions if node.takes_pods else 0
        self.whole_gpus[number] = of_gpus.count(1.0)
        self.free_gpus[number] = sum(of_gpus) if node.takes_pods else 0
        self.part_gpus[number] = parts + [0] * (self.part_gpus.shape[1] - len(parts))
        amounts = [(node.allocatable.get(each), _left(node, used, each)) for each in (CPU, MEMORY)]
        self.state[number] = hash((*amounts, int(self.all_gpus[number]), *sorted(keys)))


def _left(node: Node, used: Resources, resource: str) -> int:
    return max(0, node.allocatable.get(resource, 0) - used.get(resource, 0))


def _working_gpus(node: Node) -> int:
    return sum(each.type.card.kind == GPU and not each.problem for each in node.devices)


def _shareable_memory(node: Node) -> int:
    return max((d.type.card.memory or 0 for d in node.devices if d.type.sharing), default=0)
