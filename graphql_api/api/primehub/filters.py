"""PrimeHub's `where` and `orderBy`, on rows in memory."""

import dataclasses
from collections.abc import Iterator
from functools import reduce
from itertools import product
from operator import or_
from typing import Any, TypeVar

import numpy as np
from strawberry.utils.str_converters import to_camel_case

from graphql_api.api.limits.cost import Budget
from graphql_api.base.errors import BadInput
from graphql_api.base.picks import Mask, Picked, among, containing
from graphql_api.base.rows import Order, Rows

T = TypeVar("T")

_ANY_OF, _IN, _CONTAINS = "any_of", "_in", "_contains"
_ANY_TEXT = "?"
# Holding that many rows against one condition costs as much as one value of an answer.
_ROWS_A_VALUE = 20


def order_in(order_by: Any) -> Order | None:
    """The first field that is given."""
    for name, way in _terms(order_by):
        if way not in ("asc", "desc"):
            raise BadInput(f"orderBy.{to_camel_case(name)}", "must be asc or desc")
        return Order(name, is_descending=way == "desc")
    return None


def matching(rows: Rows[T], where: Any, searched: tuple[str, ...], budget: Budget) -> Picked[T]:
    """`searched` are the fields that `search` looks in."""
    conditions, found = _count_conditions(where), Picked.all_of(rows)
    if not budget.affords(conditions * (len(rows) // _ROWS_A_VALUE)):
        raise budget.refusal()
    return found.where(_meeting_all(rows, where, searched)) if conditions else found


def prepare_filters(rows: Rows[Any], where: type, searched: tuple[str, ...]) -> None:
    """Tries each once, so that the rows keep its column."""
    for field in dataclasses.fields(where):
        if field.name != _ANY_OF:
            _meeting(rows, field.name, _ANY_TEXT, searched)


def prepare_orders(rows: Rows[Any], order_by: type) -> None:
    for field, is_descending in product(dataclasses.fields(order_by), (False, True)):
        Picked.all_of(rows).in_order(Order(field.name, is_descending))


def _count_conditions(where: Any) -> int:
    terms = _terms(where)
    return sum(1 + sum(map(_count_conditions, v if name == _ANY_OF else ())) for name, v in terms)


def _meeting_all(rows: Rows[Any], where: Any, searched: tuple[str, ...]) -> Mask:
    mask = np.ones(len(rows), bool)
    for name, wanted in _terms(where):
        mask &= _meeting(rows, name, wanted, searched)
    return mask


def _meeting(rows: Rows[Any], name: str, wanted: Any, searched: tuple[str, ...]) -> Mask:
    if name == _ANY_OF:
        return reduce(or_, (_meeting_all(rows, each, searched) for each in wanted))
    if name == "search":
        return containing(rows, wanted, *searched, in_any_case=True)
    if name.endswith(_CONTAINS):
        return containing(rows, wanted, name.removesuffix(_CONTAINS))
    return among(rows, name.removesuffix(_IN), wanted if name.endswith(_IN) else [wanted])


def _terms(given: Any) -> Iterator[tuple[str, Any]]:
    names = (field.name for field in dataclasses.fields(given)) if given else ()
    return ((name, value) for name in names if (value := getattr(given, name)))
