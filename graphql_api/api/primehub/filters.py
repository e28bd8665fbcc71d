"""PrimeHub's `where` and `orderBy`, on rows in memory."""

import dataclasses
from collections.abc import Iterator
from functools import reduce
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


def _count_conditions(where: Any) -> int:
    terms = _terms(where)
    return sum(1 + sum(map(_count_conditions, v if name == _ANY_OF else ())) for name, v in terms)


def _meeting_all(rows: Rows[Any], where: Any, searched: tuple[str, ...]) -> Mask:
    mask = np.ones(len(rows), bool)
    for name, wanted in _terms(where):
        if name == _ANY_OF:
            mask &= reduce(or_, (_meeting_all(rows, each, searched) for each in wanted))
        elif name == "search":
            mask &= containing(rows, wanted, *searched, in_any_case=True)
        elif name.endswith(_CONTAINS):
            mask &= containing(rows, wanted, name.removesuffix(_CONTAINS))
        else:
            mask &= among(rows, name.removesuffix(_IN), wanted if name.endswith(_IN) else [wanted])
    return mask


def _terms(given: Any) -> Iterator[tuple[str, Any]]:
    names = (field.name for field in dataclasses.fields(given)) if given else ()
    return ((name, value) for name in names if (value := getattr(given, name)))
