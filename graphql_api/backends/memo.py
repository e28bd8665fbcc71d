"""What has been worked out from a copy in memory, kept until that copy changes."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """All callers share a result, so it must not depend on who asks, and nobody may alter it."""

    def __init__(self) -> None:
        self._generation = 0
        self._kept: dict[Hashable, tuple[list[int], Any]] = {}

    def get(self, key: Hashable, work: Callable[[], T], *also: "Memo") -> T:
        """`also` are the memos of any other copies that `work` reads."""
        generations = [memo._generation for memo in also]
        if key not in self._kept or self._kept[key][0] != generations:
            self._kept[key] = (generations, work())
        result: T = self._kept[key][1]
        return result

    def indexed(
        self, index: Hashable, entries: Callable[[], Iterable[tuple[Hashable, T]]], key: Hashable
    ) -> list[T]:
        """The values that `entries` gives under that key, in its order."""

        def build() -> dict[Hashable, list[T]]:
            by_key: dict[Hashable, list[T]] = {}
            for each, value in entries():
                by_key.setdefault(each, []).append(value)
            return by_key

        return list(self.get(index, build).get(key, ()))

    def forget(self) -> None:
        self._generation += 1
        self._kept.clear()
