"""Sorts workloads by a column that an index has. Python does so several times quicker than SQL."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.tables import labels, workloads

NAME = sa.func.coalesce(sa.func.nullif(workloads.c.display_name, ""), workloads.c.id)


@dataclass(frozen=True)
class ByColumn:
    name: Literal["created_at", "display_name"]


@dataclass(frozen=True)
class ByName:
    """By what each value of a column is called."""

    column: Literal["owner_id", "group_id", "phase"]
    name_of: Callable[[str], str | None] = field(compare=False)


@dataclass(frozen=True)
class ByLabel:
    """By the least label with that prefix."""

    prefix: str


Order = ByColumn | ByName | ByLabel


@dataclass(frozen=True)
class Sorted:
    serials: Sequence[int]
    # What the values of a `ByName` were called then.
    names: Mapping[str, str | None] = field(default_factory=dict)

    def has_names_of(self, order: Order | None) -> bool:
        return not isinstance(order, ByName) or all(
            order.name_of(value) == name for value, name in self.names.items()
        )


async def sort(
    database: Database,
    wanted: Filter,
    matches: sa.ColumnElement[bool],
    order: Order | None,
    *,
    is_descending: bool,
) -> Sorted:
    """What `matches`, which must lie within `wanted`. Of equals, the newest comes first."""
    found = sa.select(workloads.c.serial).where(matches)
    names: dict[str, str | None] = {}
    keys: Mapping[int, Any] = {}
    match order:
        case ByColumn(name):
            column = NAME if name == "display_name" else workloads.c[name]
            serials, values = await database.columns(found.add_columns(column))
            keys = dict(zip(serials, values, strict=True))
        case ByName(column_name, name_of):
            serials, values = await database.columns(found.add_columns(workloads.c[column_name]))
            names = {value: name_of(value) for value in set(values)}
            keys = dict(zip(serials, map(names.get, values), strict=True))
        case ByLabel(prefix):
            [serials] = await database.columns(found)
            if serials:
                keys = await _least_labels(database, wanted, prefix, since=min(serials))
        case None:
            [serials] = await database.columns(found)
    serials.sort(reverse=True)
    missing = [serial for serial in serials if not keys.get(serial)]
    known = sorted(filter(keys.get, serials), key=keys.__getitem__, reverse=is_descending)
    return Sorted(array("q", missing + known if is_descending else known + missing), names)


async def _least_labels(
    database: Database, wanted: Filter, prefix: str, *, since: int
) -> dict[int, str]:
    has_prefix = sa.func.substr(labels.c.label, 1, len(prefix)) == prefix
    query = sa.select(labels.c.label, labels.c.serial).where(has_prefix, labels.c.serial >= since)
    if wanted.group_ids is not None:
        query = query.where(labels.c.group_id.in_(wanted.group_ids))
    pairs = sorted(zip(*await database.columns(query), strict=True), reverse=True)
    return {serial: label for label, serial in pairs}
