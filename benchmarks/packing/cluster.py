"""The benchmark's own books, which check every policy and share no code with Moorage."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from benchmarks.packing.trace import WHOLE, Machine, Request


class Violation(Exception):
    pass


class Place(NamedTuple):
    node: int
    cards: tuple[int, ...] = ()


class Policy(Protocol):
    def hear(self, request: Request) -> None:
        """Called once for each request, when it arrives."""

    def place(self, key: int, request: Request, cluster: "Cluster") -> Place | None: ...

    def release(self, key: int) -> None: ...


class Cluster:
    """What is left of each node. Its arrays run parallel to `machines`."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        self.machines = machines
        self.cpu = np.array([each.cpu for each in machines])
        self.memory = np.array([each.memory for each in machines])
        self.gpu = np.array([each.cards * WHOLE for each in machines])
        self.cards = [[WHOLE] * each.cards for each in machines]
        self.allocated = 0
        # Row n has what is left of each node's n-th emptiest card.
        ranks = np.arange(max(each.cards for each in machines))
        self._ranked = np.where(ranks[:, None] * WHOLE < self.gpu, WHOLE, 0)
        self._of_models: dict[frozenset[str], NDArray[np.bool_]] = {}
        self._running: dict[int, tuple[Request, Place]] = {}

    def fitting_nodes(self, request: Request) -> NDArray[np.int64]:
        if request.cards > len(self._ranked):
            return np.array([], dtype=np.int64)
        if request.models not in self._of_models:
            allowed = [_allows(request, each) for each in self.machines]
            self._of_models[request.models] = np.array(allowed)
        fits = (self.cpu >= request.cpu) & (self.memory >= request.memory)
        if request.cards:
            fits &= self._ranked[request.cards - 1] >= request.share
        return np.flatnonzero(fits & self._of_models[request.models])

    def fitting_cards(self, request: Request, node: int) -> list[int]:
        return [card for card, left in enumerate(self.cards[node]) if left >= request.share]

    def fitting_requests(self, requests: Sequence[Request], node: int) -> list[Request]:
        cpu, memory = int(self.cpu[node]), int(self.memory[node])
        ranked = [WHOLE, *sorted(self.cards[node], reverse=True)]
        return [
            each
            for each in requests
            if each.cards < len(ranked) and each.share <= ranked[each.cards]
            if each.cpu <= cpu and each.memory <= memory and _allows(each, self.machines[node])
        ]

    def offer(self, key: int, request: Request, policy: Policy) -> bool:
        """Whether it started. A policy may neither break a limit nor refuse what fits."""
        if (place := policy.place(key, request, self)) is None:
            if len(nodes := self.fitting_nodes(request)):
                raise Violation(f"{request} was refused, but fits node {nodes[0]}")
            return False
        if not self.fitting_requests([request], place.node):
            raise Violation(f"{request} does not fit the node of {place}")
        usable = set(place.cards).intersection(self.fitting_cards(request, place.node))
        if not len(usable) == len(place.cards) == request.cards:
            raise Violation(f"{request} does not fit the cards of {place}")
        self._running[key] = (request, place)
        self._book(request, place, +1)
        return True

    def release(self, key: int, policy: Policy) -> int:
        """Gives the node that it leaves."""
        request, place = self._running.pop(key)
        self._book(request, place, -1)
        policy.release(key)
        return place.node

    def _book(self, request: Request, place: Place, sign: int) -> None:
        node, cards = place.node, self.cards[place.node]
        self.cpu[node] -= sign * request.cpu
        self.memory[node] -= sign * request.memory
        self.gpu[node] -= sign * request.demand
        self.allocated += sign * request.demand
        for card in place.cards:
            cards[card] -= sign * request.share
        self._ranked[: len(cards), node] = sorted(cards, reverse=True)


def _allows(request: Request, machine: Machine) -> bool:
    return not request.models or machine.model in request.models
