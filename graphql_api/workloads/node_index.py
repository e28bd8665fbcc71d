"""Finds what is held on a few nodes, without looking at what is held on all others."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from graphql_api.workloads.holding import Holding

K = TypeVar("K", bound=Hashable)


class NodeIndex(Generic[K]):
    def __init__(self) -> None:
        self._by_node: dict[str | None, set[K]] = {}
        self._arrivals: dict[K, int] = {}
        self._numbers = itertools.count()

    def move(self, key: K, old: Holding | None, new: Holding | None) -> None:
        if old and _has_place(old):
            (keys := self._by_node[old.node or None]).remove(key)
            if not keys:
                del self._by_node[old.node or None]
        if new and _has_place(new):
            self._by_node.setdefault(new.node or None, set()).add(key)
        if not new:
            self._arrivals.pop(key, None)
        elif not old:
            self._arrivals[key] = next(self._numbers)

    def on(self, nodes: Iterable[str]) -> list[K]:
        """Oldest first, with those that name their devices but have no node yet."""
        keys = (key for node in {None, *nodes} for key in self._by_node.get(node, ()))
        return sorted(keys, key=self._arrivals.__getitem__)


def _has_place(holding: Holding) -> bool:
    return bool(holding.node or holding.holds)
