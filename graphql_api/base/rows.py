"""Rows in memory that keep their columns, and mend them when a row changes."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import filterfalse
from operator import attrgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

# Mending for one change takes as long as sorting about that many rows anew.
_ROWS_A_MEND = 20
# Each moves half of a packed column, so with more it is quicker to pack that anew.
_MOST_SPLICES = 20


class _Packed(Protocol):
    @property
    def nbytes(self) -> int: ...


P = TypeVar("P", bound=_Packed)


class Order(NamedTuple):
    """None is the greatest, since an unset quota is unlimited."""

    field: str
    is_descending: bool = False


class Rows(list[T]):
    """Only a `KeyedRows` alters them."""

    def __init__(self, rows: Iterable[T]) -> None:
        super().__init__(rows)
        self._values: dict[str, list[Any]] = {}
        self._packed: dict[tuple[str, object, object], Any] = {}
        # For whoever asks for columns ahead of need. Any change resets it.
        self.is_prepared = False

    def column(self, field: str, pack: Callable[..., P], *options: Hashable) -> P:
        """`pack` gets each row's value, and the options.

        What it gives is kept until a row changes, or longer if it has a `splice` that follows that.
        """
        if (key := (field, pack, options)) not in self._packed:
            if field not in self._values:
                self._values[field] = [*map(attrgetter(field), self)]
            self._packed[key] = pack(self._values[field], *options)
        packed: P = self._packed[key]
        return packed

    def derived_bytes(self) -> int:
        """Roughly what its columns take."""
        packed: int = sum(each.nbytes for each in self._packed.values())
        return packed + 8 * len(self) * len(self._values)

    def _splice(self, start: int, stop: int, *new: T) -> None:
        self[start:stop] = new
        for field, values in self._values.items():
            values[start:stop] = map(attrgetter(field), new)
        self._packed = {key: each for key, each in self._packed.items() if hasattr(each, "splice")}
        for (field, _, _), packed in self._packed.items():
            packed.splice(start, stop, [*map(attrgetter(field), new)])
        self.is_prepared = False


class KeyedRows(Generic[T]):
    def __init__(self, *orders: Order) -> None:
        """Together, the orders must tell any two rows apart."""
        self.by_key: dict[Any, T] = {}
        self._orders = orders
        self._rows: Rows[T] | None = None

    @property
    def rows(self) -> Rows[T]:
        """They change with the next `update`."""
        if self._rows is None:
            rows = [*self.by_key.values()]
            for field, is_descending in reversed(self._orders):
                places = sorted_places([*map(attrgetter(field), rows)], is_descending)
                rows = [*map(rows.__getitem__, places)]
            self._rows = Rows(rows)
        return self._rows

    def update(self, changes: Mapping[Any, T | None]) -> None:
        """None stands for absent."""
        if len(changes) * _ROWS_A_MEND > len(self.by_key):
            self._rows = None
        elif self._rows and len(changes) > _MOST_SPLICES:
            self._rows._packed.clear()
        for key, new in changes.items():
            old = self.by_key.pop(key, None)
            if new is not None:
                self.by_key[key] = new
            if self._rows is not None and old is not None:
                self._rows._splice(place := self._place_of(old), place + 1)
            if self._rows is not None and new is not None:
                self._rows._splice(place := self._place_of(new), place, new)

    def _place_of(self, row: T) -> int:
        return bisect_left(
            self.rows, True, key=lambda other: not _precedes(other, row, self._orders)
        )


def sorted_places(values: list[Any], is_descending: bool) -> list[int]:
    """Equals stay in their order."""
    unset = [place for place, value in enumerate(values) if value is None]
    known = [*filterfalse(set(unset).__contains__, range(len(values)))]
    known.sort(key=values.__getitem__, reverse=is_descending)
    return unset + known if is_descending else known + unset


def _precedes(row: object, other: object, orders: Iterable[Order]) -> bool:
    for field, is_descending in orders:
        one, another = getattr(row, field), getattr(other, field)
        if one != another:
            is_less = another is None or (one is not None and one < another)
            return bool(is_less != is_descending)
    return False
