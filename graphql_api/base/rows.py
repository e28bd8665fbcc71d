"""Rows in memory that keep their orders and columns, and mend them when a row changes."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

# Mending an order for one change takes as long as sorting and packing about that many rows anew.
_ROWS_A_MEND = 10


class _Packed(Protocol):
    nbytes: int


P = TypeVar("P", bound=_Packed)


@dataclass
class _Column:
    value_of: Callable[[Any], Any]
    values: list[Any]
    packed: Any
    is_outdated: bool = False


class Order(NamedTuple):
    """None is the greatest, since an unset quota is unlimited."""

    field: str
    is_descending: bool = False


class Rows(list[T]):
    """Only a `KeyedRows` alters them."""

    def __init__(self, rows: Iterable[T], orders: tuple[Order, ...] = ()) -> None:
        """They are given in those orders, of which the first counts most."""
        super().__init__(rows)
        self._orders = orders
        # Each with the replacements that it has yet to make.
        self._reordered: dict[Order, tuple[Rows[T], list[tuple[T | None, T | None]]]] = {}
        self._columns: dict[Hashable, _Column] = {}

    def ordered(self, order: Order) -> "Rows[T]":
        """Equals stay in their order."""
        if order not in self._reordered:
            self._reordered[order] = Rows(_sorted(self, order), (order, *self._orders)), []
        rows, replacements = self._reordered[order]
        while replacements:
            rows._replace(*replacements.pop(0))
        return rows

    def column(self, name: Hashable, value_of: Callable[[T], Any], pack: Callable[[Any], P]) -> P:
        """`pack` gets the value of each row. Both must do the same each time for that name."""
        if (column := self._columns.get(name)) is None:
            values = [*map(value_of, self)]
            column = self._columns[name] = _Column(value_of, values, pack(values))
        elif column.is_outdated:
            column.packed, column.is_outdated = pack(column.values), False
        packed: P = column.packed
        return packed

    def derived_bytes(self) -> int:
        """Roughly what its columns and its other orders take."""
        own: int = sum(each.packed.nbytes for each in self._columns.values())
        return own + sum(8 * len(self) + e.derived_bytes() for e, _ in self._reordered.values())

    def _replace(self, old: T | None, new: T | None) -> None:
        """Without `old` it adds a row, and without `new` it removes one."""
        if old is not None:
            del self[place := self._place_of(old)]
            for column in self._columns.values():
                del column.values[place]
        if new is not None:
            self.insert(place := self._place_of(new), new)
            for column in self._columns.values():
                column.values.insert(place, column.value_of(new))
        for column in self._columns.values():
            column.is_outdated = True
        for order, (_, replacements) in [*self._reordered.items()]:
            replacements.append((old, new))
            if len(replacements) * _ROWS_A_MEND > len(self):
                del self._reordered[order]

    def _place_of(self, row: T) -> int:
        return bisect_left(self, True, key=lambda other: not _precedes(other, row, self._orders))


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
            for order in reversed(self._orders):
                rows = _sorted(rows, order)
            self._rows = Rows(rows, self._orders)
        return self._rows

    def update(self, changes: Mapping[Any, T | None]) -> None:
        """None stands for absent."""
        if len(changes) * _ROWS_A_MEND > len(self.by_key):
            self._rows = None
        for key, new in changes.items():
            old = self.by_key.pop(key, None)
            if new is not None:
                self.by_key[key] = new
            if self._rows is not None:
                self._rows._replace(old, new)


def _sorted(rows: list[T], order: Order) -> list[T]:
    value_of = attrgetter(order.field)
    unset = [row for row in rows if value_of(row) is None]
    known = [row for row in rows if value_of(row) is not None] if unset else rows
    known = sorted(known, key=value_of, reverse=order.is_descending)
    return unset + known if order.is_descending else known + unset


def _precedes(row: object, other: object, orders: Iterable[Order]) -> bool:
    for field, is_descending in orders:
        one, another = getattr(row, field), getattr(other, field)
        if one != another:
            is_less = another is None or (one is not None and one < another)
            return bool(is_less != is_descending)
    return False
