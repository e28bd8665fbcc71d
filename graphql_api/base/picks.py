"""Picks rows by their columns, without touching any but those of the page that is shown.

Objects lie all over the heap, so visiting each takes several times as long as scanning an array.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from operator import or_
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.rows import Order, Rows, sorted_places

T = TypeVar("T")

Mask = NDArray[np.bool_]

# No text has these bytes in UTF-8.
_END_OF_ROW, _FOUND = b"\xfe", b"\xff"
_BYTES_AN_ENTRY = 70


@dataclass(frozen=True)
class Picked(Generic[T]):
    """Good until the rows change."""

    rows: Rows[T]
    places: NDArray[np.intp]

    @classmethod
    def all_of(cls, rows: Rows[T]) -> Self:
        return cls(rows, np.arange(len(rows)))

    def __len__(self) -> int:
        return len(self.places)

    def at(self, span: range) -> list[T]:
        return [self.rows[place] for place in self.places[span.start : span.stop].tolist()]

    def where(self, mask: Mask) -> Self:
        """The mask is of all the rows."""
        return replace(self, places=self.places[mask[self.places]])

    def index_of(self, field: str, value: Hashable) -> int | None:
        found = np.flatnonzero(among(self.rows, field, [value])[self.places])
        return int(found[0]) if len(found) else None

    def in_order(self, order: Order) -> Self:
        """Equals come in the order of the rows."""
        is_picked = np.zeros(len(self.rows), bool)
        is_picked[self.places] = True
        places = self.rows.column(order.field, _sorted, order.is_descending)
        return replace(self, places=places).where(is_picked)

    def by_names(self, order: Order, name_of: Callable[[Any], str | None]) -> Self:
        """Sorted by what the field's values are called. Equals stay in their order."""
        column = self.rows.column(order.field, _Coded)
        names = [*map(name_of, column.codes_by_value)]
        ranked = sorted(set(names), key=lambda n: (n is None, n), reverse=order.is_descending)
        rank_of = {name: rank for rank, name in enumerate(ranked)}
        ranks = np.array([rank_of[name] for name in names])[column.codes[self.places]]
        return replace(self, places=self.places[ranks.argsort(kind="stable")])


def among(rows: Rows[Any], field: str, choices: Iterable[Hashable]) -> Mask:
    column = rows.column(field, _Coded)
    return _among(column.codes_by_value, column.codes, choices)


def among_usual(rows: Rows[Any], field: str, choices: frozenset[Hashable]) -> Mask:
    """The same, for many choices that seldom differ from the last. Nobody may alter the mask."""
    return rows.column(field, _Coded).among_usual(choices)


def containing(rows: Rows[Any], part: str, *fields: str, in_any_case: bool = False) -> Mask:
    """In any of the fields. `part` must not be empty."""
    wanted = _encode(part, in_any_case)
    return reduce(or_, (rows.column(each, _Texts, in_any_case).having(wanted) for each in fields))


class _Texts:
    def __init__(self, values: list[str | None], in_any_case: bool) -> None:
        self._in_any_case = in_any_case
        joined = self._join(values)
        self._joined, self._bounds = bytearray(joined), _bounds_in(joined)

    def having(self, part: bytes) -> Mask:
        if part not in self._joined:
            return np.zeros(len(self._bounds) - 1, bool)
        marked = self._joined.replace(part, _FOUND * len(part))
        found: Mask = np.logical_or.reduceat(_has_byte(marked, _FOUND), self._bounds[:-1])
        return found

    def splice(self, start: int, stop: int, values: list[str | None]) -> None:
        """Packing anew would visit every text."""
        bounds, new = self._bounds, self._join(values)
        first, last = bounds[start], bounds[stop]
        self._joined[first:last] = new
        later = bounds[stop + 1 :] + (len(new) - (last - first))
        self._bounds = np.concatenate([bounds[:start], first + _bounds_in(new), later])

    @property
    def nbytes(self) -> int:
        return len(self._joined) + self._bounds.nbytes

    def _join(self, values: list[str | None]) -> bytes:
        texts = [each or "" for each in values]
        # All at once is several times as fast, but then the separator must be a character.
        joined = "\0".join([*texts, ""])
        if joined.count("\0") == len(texts):
            return _encode(joined, self._in_any_case).replace(b"\0", _END_OF_ROW)
        return b"".join(_encode(each, self._in_any_case) + _END_OF_ROW for each in texts)


def _bounds_in(joined: bytes) -> NDArray[np.intp]:
    """Where each row starts, and where the last one ends."""
    return np.flatnonzero(_has_byte(_END_OF_ROW + joined, _END_OF_ROW))


class _Coded:
    def __init__(self, values: list[Hashable]) -> None:
        self.codes_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
        self.codes = np.fromiter(map(self.codes_by_value.get, values), np.intp, len(values))
        self.nbytes = self.codes.nbytes + _BYTES_AN_ENTRY * len(self.codes_by_value)
        self.among_usual = lru_cache(1)(partial(_among, self.codes_by_value, self.codes))


def _among(
    codes_by_value: dict[Hashable, int], codes: NDArray[np.intp], choices: Iterable[Hashable]
) -> Mask:
    is_chosen = np.zeros(len(codes_by_value), bool)
    is_chosen[[code for code in map(codes_by_value.get, choices) if code is not None]] = True
    return is_chosen[codes]


def _sorted(values: list[Any], is_descending: bool) -> NDArray[np.intp]:
    return np.fromiter(sorted_places(values, is_descending), np.intp, len(values))


def _encode(text: str, in_any_case: bool) -> bytes:
    return (text.lower() if in_any_case else text).encode(errors="surrogatepass")


def _has_byte(text: bytes | bytearray, byte: bytes) -> Mask:
    found: Mask = np.frombuffer(text, np.uint8) == ord(byte)
    return found
