"""Which workloads are wanted, as SQL that finds them by an index."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from graphql_api.workloads.model import Phase
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.tables import labels, workloads


@dataclass(frozen=True, kw_only=True)
class Filter:
    """None does not narrow."""

    group_ids: Collection[str] | None = None
    owner_id: str | None = None
    queue: str | None = None
    label: str | None = None
    phases: Collection[Phase] | None = None
    kind: WorkloadKind | None = None
    sweep: str | None = None
    ids: Collection[str] | None = None

    def has_only(self, *names: str) -> bool:
        return all(value is None or name in names for name, value in vars(self).items())


def count_of(wanted: Filter) -> sa.ColumnElement[int]:
    if wanted.phases and Phase.SUCCEEDED in wanted.phases and wanted.has_only("phases"):
        # That is most of them, and SQLite counts a whole table without reading its entries.
        others = Filter(phases=set(Phase).difference(wanted.phases))
        return count_of(Filter()) - count_of(others)
    counted = serials_of(wanted).with_only_columns(sa.func.count(), maintain_column_froms=True)
    return counted.scalar_subquery()


def serials_of(wanted: Filter) -> sa.Select[tuple[int]]:
    if wanted.label is None or not wanted.has_only("label", "group_ids", "owner_id"):
        return sa.select(workloads.c.serial).where(*conditions(wanted))
    serials = sa.select(labels.c.serial).where(labels.c.label == wanted.label)
    if wanted.group_ids is not None:
        serials = serials.where(labels.c.group_id.in_(wanted.group_ids))
    if wanted.owner_id is not None:
        serials = serials.where(labels.c.owner_id == wanted.owner_id)
    return serials


def conditions(wanted: Filter) -> Iterable[sa.ColumnElement[bool]]:
    columns, phases = workloads.c, wanted.phases
    # Given several ids, SQLite would still walk the groups' index. An expression has none.
    group_id = columns.group_id if wanted.ids is None else columns.group_id + ""
    is_direct = wanted.ids is not None or wanted.sweep is not None
    if phases is None and not is_direct and (wanted.group_ids or wanted.owner_id or wanted.queue):
        phases = list(Phase)  # Their indexes lead to the serial only by way of the phase.
    column: sa.ColumnElement[Any]
    for column, value in (
        (columns.owner_id, wanted.owner_id),
        (columns.queue, wanted.queue),
        (columns.kind, wanted.kind),
        (columns.sweep, wanted.sweep),
    ):
        if value is not None:
            yield column == value
    for column, values in (
        (group_id, wanted.group_ids),
        (columns.phase, phases),
        (columns.id, wanted.ids),
    ):
        if values is not None:
            yield column.in_(values)
    if wanted.label is not None:
        labelled = sa.select(labels.c.workload_id).where(labels.c.label == wanted.label)
        yield workloads.c.id.in_(labelled)
