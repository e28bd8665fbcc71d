"""Charges a request for its answer while that is built, since only then are lists' lengths known.

Only lists and fields that wait for a store are metered, so that plain fields stay as fast as ever.
"""

import inspect
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    InlineFragmentNode,
    SelectionSetNode,
    get_nullable_type,
    is_list_type,
)

from graphql_api.base.errors import LimitExceeded

# What a field costs that asks a store, such as `logs`. A plain one costs 1.
STORE_READ = 100

_Info = GraphQLResolveInfo[Any]
_Resolver = Callable[..., Any]


@dataclass
class Budget:
    limit: float = math.inf
    spent: int = 0

    @property
    def is_overdrawn(self) -> bool:
        return self.spent > self.limit

    def affords(self, cost: int) -> bool:
        self.spent += cost
        return not self.is_overdrawn

    def refusal(self) -> LimitExceeded:
        advice = "ask for fewer fields, shorter pages, or fewer lists within lists"
        return LimitExceeded.of("cost", int(self.limit), "values an answer", advice)


def meter(schema: GraphQLSchema) -> None:
    for type_ in schema.type_map.values():
        if not isinstance(type_, GraphQLObjectType) or type_.name.startswith("__"):
            continue
        for field in type_.fields.values() if type_ is not schema.subscription_type else ():
            assert field.resolve
            is_async = inspect.iscoroutinefunction(field.resolve)
            if is_list_type(get_nullable_type(field.type)):
                field.resolve = (_metered_async_list if is_async else _metered_list)(field.resolve)
            # A mutation that has begun goes on to its end. Only its answer is withheld.
            if is_async and type_ is not schema.mutation_type:
                field.resolve = _metered_read(field.resolve)


def _metered_list(resolve: _Resolver) -> _Resolver:
    return lambda source, info, **given: _paid_for(resolve(source, info, **given), info)


def _metered_async_list(resolve: _Resolver) -> _Resolver:
    async def metered(source: Any, info: _Info, **given: Any) -> Any:
        return _paid_for(await resolve(source, info, **given), info)

    return metered


def _metered_read(resolve: _Resolver) -> _Resolver:
    def metered(source: Any, info: _Info, **given: Any) -> Awaitable[Any] | None:
        return resolve(source, info, **given) if info.context.budget.affords(STORE_READ) else None

    return metered


def _paid_for(rows: Any, info: _Info) -> Any:
    """Past the budget every list is empty, which ends the work sooner than an error in each."""
    if not rows:
        return rows
    each = max(1, sum(_width(node.selection_set, info) for node in info.field_nodes))
    return rows if info.context.budget.affords(len(rows) * each) else ()


def _width(block: SelectionSetNode | None, info: _Info) -> int:
    """The fields of one row, with each list in it taken as one row long."""
    width = 0
    for node in block.selections if block else ():
        if isinstance(node, FragmentSpreadNode):
            width += _width(info.fragments[node.name.value].selection_set, info)
        elif isinstance(node, FieldNode | InlineFragmentNode):
            width += isinstance(node, FieldNode) + _width(node.selection_set, info)
    return width
