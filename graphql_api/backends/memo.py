"""What has been worked out from a copy in memory, kept in step with that copy."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from graphql_api.base.rows import KeyedRows, Order, Rows
from graphql_api.base.term_index import TermIndex

S = TypeVar("S")
T = TypeVar("T")


class _View(Protocol):
    def update(self, changes: Mapping[Any, Any]) -> None: ...


V = TypeVar("V", bound=_View)


class Memo(Generic[S]):
    """All callers share a result, so it must not depend on who asks, and nobody may alter it.

    Each result goes by a name, and the functions given with a name must do the same each time.
    """

    def __init__(self, items: Callable[[], Mapping[Any, S]]) -> None:
        self._items = items
        self._results: dict[Hashable, Any] = {}
        # Each with the keys of the items that have changed since it was last asked for.
        self._views: dict[Hashable, tuple[Any, set[Hashable]]] = {}

    def get(self, name: Hashable, work: Callable[[], T]) -> T:
        """Worked out again, whole, after any change."""
        if name not in self._results:
            self._results[name] = work()
        result: T = self._results[name]
        return result

    def rows(self, name: Hashable, row_of: Callable[[S], T | None], *fields: str) -> Rows[T]:
        """Good until the caller next waits. `row_of` gives None for an item that is left out.

        They are sorted by these fields, which must tell any two apart.
        """
        return self._view(name, lambda: KeyedRows[T](*map(Order, fields)), row_of).rows

    def indexed(
        self, name: Hashable, terms_of: Callable[[S], Iterable[Hashable]], term: Hashable
    ) -> list[S]:
        """The items that have that term, in no order."""
        index = self._view(name, TermIndex[Hashable], lambda item: tuple(terms_of(item)))
        return [self._items()[key] for key in index.having([term])]

    def note_change(self, key: Hashable) -> None:
        self._results.clear()
        for name, (_, changed) in [*self._views.items()]:
            changed.add(key)
            if len(changed) > len(self._items()):
                del self._views[name]  # Or the keys of items long gone would pile up.

    def _view(self, name: Hashable, empty: Callable[[], V], value_of: Callable[[S], object]) -> V:
        items = self._items()
        if name not in self._views:
            self._views[name] = empty(), set(items)
        view: V
        view, changed = self._views[name]
        if changed:
            view.update({key: value_of(items[key]) if key in items else None for key in changed})
            changed.clear()
        return view
