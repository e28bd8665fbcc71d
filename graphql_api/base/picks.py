"""Picks rows by their columns, without touching any but those of the page that is shown.

Objects lie all over the heap, so visiting each takes several times as long as scanning an array.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.rows import Order, Rows

T = TypeVar("T")

Mask = NDArray[np.bool_]

# No text has these bytes in UTF-8.
_END_OF_FIELD, _END_OF_ROW, _FOUND = b"\xfd", b"\xfe", b"\xff"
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

    def by_names(self, order: Order, name_of: Callable[[Any], str | None]) -> Self:
        """Sorted by what the field's values are called. Equals stay in their order."""
        column = _coded(self.rows, order.field)
        names = [*map(name_of, column.codes_by_value)]
        ranked = sorted(set(names), key=lambda n: (n is None, n), reverse=order.is_descending)
        rank_of = {name: rank for rank, name in enumerate(ranked)}
        ranks = np.array([rank_of[name] for name in names])[column.codes[self.places]]
        return replace(self, places=self.places[ranks.argsort(kind="stable")])


def among(rows: Rows[Any], field: str, choices: Iterable[Hashable]) -> Mask:
    column = _coded(rows, field)
    is_chosen = np.zeros(len(column.codes_by_value), bool)
    is_chosen[[code for code in map(column.codes_by_value.get, choices) if code is not None]] = True
    return is_chosen[column.codes]


def containing(rows: Rows[Any], part: str, *fields: str, in_any_case: bool = False) -> Mask:
    """In any of the fields. `part` must not be empty."""

    def encode(text: str) -> bytes:
        return (text.lower() if in_any_case else text).encode(errors="surrogatepass")

    def text_of(row: object) -> bytes:
        texts = [encode(getattr(row, each) or "") for each in fields]
        return _END_OF_FIELD.join(texts) + _END_OF_ROW

    column, wanted = rows.column((fields, in_any_case), text_of, _Texts), encode(part)
    marked = column.joined.replace(wanted, _FOUND * len(wanted))
    found: Mask = np.logical_or.reduceat(_has_byte(marked, _FOUND), column.starts)
    return found


class _Texts:
    def __init__(self, texts: list[bytes]) -> None:
        self.joined = b"".join(texts)
        self.starts = np.flatnonzero(_has_byte(_END_OF_ROW + self.joined, _END_OF_ROW))[:-1]
        # The rows keep each text too.
        self.nbytes = 2 * len(self.joined) + _BYTES_AN_ENTRY * len(texts)


class _Coded:
    def __init__(self, values: list[Hashable]) -> None:
        self.codes_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
        self.codes = np.fromiter(map(self.codes_by_value.get, values), np.intp, len(values))
        self.nbytes = 2 * self.codes.nbytes + _BYTES_AN_ENTRY * len(self.codes_by_value)


def _coded(rows: Rows[Any], field: str) -> _Coded:
    return rows.column(field, attrgetter(field), _Coded)


def _has_byte(text: bytes, byte: bytes) -> Mask:
    found: Mask = np.frombuffer(text, np.uint8) == ord(byte)
    return found
