"""Charges a request for its answer while that is built, since only then are lists' lengths known.

Only lists and fields that wait for a store are metered, so that plain fields stay as fast as ever.
"""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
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
from graphql_api.base.paging import LARGEST_PAGE

# What a field costs that asks a store, such as `logs`. A plain one costs 1.
STORE_READ = 100
# And for each row that its `first` asks for, since those are read whatever is selected.
_ROW_READ = 25

# Root fields that go through the whole site, whatever is selected.
_DEAR_FIELDS = {"export": 100_000, "usage": 10_000, "previewLaunch": 1000}
# They wait only for a survey of the queues, which all rows share.
_FROM_MEMORY = {("Workload", "decision"), ("Decision", "estimatedStart")}
# For most rows they have nothing to read, so they pay only when they do.
_SELF_METERED = {("Workload", "generation")}

_Info = GraphQLResolveInfo[Any]
_Resolver = Callable[..., Any]


@dataclass
class Budget:
    limit: float = math.inf
    spent: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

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
        for name, each in type_.fields.items() if type_ is not schema.subscription_type else ():
            assert each.resolve
            is_async = inspect.iscoroutinefunction(each.resolve)
            if is_list_type(get_nullable_type(each.type)):
                each.resolve = (_metered_async_list if is_async else _metered_list)(each.resolve)
            # A mutation that has begun goes on to its end. Only its answer is withheld.
            asks_a_store = is_async and (type_.name, name) not in _FROM_MEMORY | _SELF_METERED
            if asks_a_store and type_ is not schema.mutation_type:
                each.resolve = _metered_read(each.resolve)
            if is_async and type_ is schema.query_type:
                each.resolve = _in_turn(each.resolve)


def _metered_list(resolve: _Resolver) -> _Resolver:
    return lambda source, info, **given: _paid_for(resolve(source, info, **given), info)


def _metered_async_list(resolve: _Resolver) -> _Resolver:
    async def metered(source: Any, info: _Info, **given: Any) -> Any:
        return _paid_for(await resolve(source, info, **given), info)

    return metered


def _metered_read(resolve: _Resolver) -> _Resolver:
    def metered(source: Any, info: _Info, **given: Any) -> Awaitable[Any] | None:
        cost = STORE_READ + _ROW_READ * min(max(given.get("first") or 0, 0), LARGEST_PAGE)
        cost = _DEAR_FIELDS.get(info.field_name, cost) if info.path.prev is None else cost
        return resolve(source, info, **given) if info.context.budget.affords(cost) else None

    return metered


def _in_turn(resolve: _Resolver) -> _Resolver:
    """So that one request takes one connection, and pays for each read before the next begins."""

    async def in_turn(source: Any, info: _Info, **given: Any) -> Any:
        async with info.context.budget.turn:
            reading = resolve(source, info, **given)
            return reading and await reading

    return in_turn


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
