"""Finds the best of many lines without comparing them all."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from graphql_api.workloads.lines import Line

# Where every path begins, above the root.
TOP = "/"


class Pool:
    """The lines behind one gate, arranged like the tree, so that the best is found by descent."""

    def __init__(self) -> None:
        self.lines: dict[Line, tuple[str, ...]] = {}
        self._below: dict[str, dict[Any, None]] = defaultdict(dict)
        self._sorted: dict[str, tuple[int, list[Any]]] = {}

    def add(self, line: Line, path: tuple[str, ...]) -> None:
        self.lines[line] = path
        below: Any = line
        for above in reversed(path):
            members = self._below[above]
            members[below] = None
            self._sorted.pop(above, None)
            if len(members) > 1:
                return
            below = above

    def remove(self, line: Line) -> tuple[str, ...]:
        """Returns its path."""
        path = self.lines.pop(line)
        below: Any = line
        for above in reversed(path):
            del self._below[above][below]
            if self._below[above]:
                break
            del self._below[above]
            below = above
        return path

    def best(self, key: Callable[[Any], Any], version: int) -> Line:
        """The order that `key` gives must stay the same until `version` changes."""
        found: Any = TOP
        while not isinstance(found, Line):
            members = self._below[found]
            seen, order = self._sorted.get(found, (None, []))
            if len(members) == 1 or seen != version:
                # Sorting pays only if it is asked again before anything has changed.
                self._sorted[found] = (version, [])
                found = next(iter(members)) if len(members) == 1 else min(members, key=key)
                continue
            while order and order[-1] not in members:
                order.pop()
            order += () if order else sorted(members, key=key, reverse=True)
            found = order[-1]
        return found
