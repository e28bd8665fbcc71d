"""PrimeHub's `where` and `orderBy`, on rows in memory."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from strawberry.utils.str_converters import to_camel_case

from graphql_api.backends.memo import Memo
from graphql_api.base.errors import BadInput

T = TypeVar("T")

_IN, _CONTAINS = "_in", "_contains"
_BETWEEN_FIELDS = "\0"


class Rows(list[T]):
    """Rows that never change, and so keep their columns and orders for the next request."""

    def __init__(self, rows: Iterable[T]) -> None:
        super().__init__(rows)
        self._memo = Memo()

    def ordered(self, order: Any) -> "Rows[T]":
        if (by := order_in(order)) is None:
            return self
        return self._memo.get(by, lambda: self._sorted(*by))

    def matching(self, where: Any, searched: Sequence[str]) -> list[T]:
        """`searched` are the fields that `search` looks in. They must be the same each time."""
        if not any(_terms(where)):
            return self
        return [self[place] for place in self._places(range(len(self)), where, searched)]

    def _sorted(self, name: str, is_descending: bool) -> "Rows[T]":
        # An unset quota is unlimited, so nulls are the greatest.
        unset = [row for row in self if getattr(row, name) is None]
        known = [row for row in self if getattr(row, name) is not None]
        known.sort(key=attrgetter(name), reverse=is_descending)
        return Rows(unset + known if is_descending else known + unset)

    def _places(self, among: Sequence[int], where: Any, searched: Sequence[str]) -> Sequence[int]:
        for name, wanted in _terms(where):
            if name == "any_of":
                among = sorted({n for each in wanted for n in self._places(among, each, searched)})
            elif name == "search":
                texts, part = self._searched_texts(searched), wanted.lower()
                among = [] if _BETWEEN_FIELDS in part else [n for n in among if part in texts[n]]
            elif name.endswith(_CONTAINS):
                column = self._column(name.removesuffix(_CONTAINS))
                among = [n for n in among if wanted in (column[n] or "")]
            else:
                column = self._column(name.removesuffix(_IN))
                choices = set(wanted) if name.endswith(_IN) else {wanted}
                among = [n for n in among if column[n] in choices]
        return among

    def _column(self, name: str) -> list[Any]:
        return self._memo.get(name, lambda: [getattr(row, name) for row in self])

    def _searched_texts(self, searched: Sequence[str]) -> list[str]:
        def text_of(row: T) -> str:
            return _BETWEEN_FIELDS.join((getattr(row, name) or "").lower() for name in searched)

        return self._memo.get("search", lambda: [*map(text_of, self)])


def kept(memo: Memo, key: Hashable, build: Callable[[], Iterable[T]], *also: Memo) -> list[T]:
    """Rows that are the same for all callers, built again only when their source has changed."""
    return memo.get(key, lambda: Rows(build()), *also)


def order_in(order: Any) -> tuple[str, bool] | None:
    """The first field that is given, and whether it descends."""
    for name, way in _terms(order):
        if way not in ("asc", "desc"):
            raise BadInput(f"orderBy.{to_camel_case(name)}", "must be asc or desc")
        return name, way == "desc"
    return None


def _terms(given: Any) -> Iterator[tuple[str, Any]]:
    names = (field.name for field in dataclasses.fields(given)) if given else ()
    return ((name, value) for name in names if (value := getattr(given, name)))
