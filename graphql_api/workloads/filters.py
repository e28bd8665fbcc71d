"""Which workloads are wanted, as SQL that finds them by an index."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from graphql_api.workloads.model import UNFINISHED_PHASES, Phase
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.tables import labels, workloads

_Column = sa.ColumnElement[Any]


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

    def key(self) -> Hashable:
        """The same for equal filters."""
        values = vars(self).values()
        return tuple(each if isinstance(each, str | None) else frozenset(each) for each in values)


def count_of(wanted: Filter) -> sa.ColumnElement[int]:
    if wanted.phases and Phase.SUCCEEDED in wanted.phases and wanted.has_only("phases"):
        # That is most of them, and SQLite counts a whole table without reading its entries.
        others = Filter(phases=set(Phase).difference(wanted.phases))
        return count_of(Filter()) - count_of(others)
    counted = serials_of(wanted).with_only_columns(sa.func.count(), maintain_column_froms=True)
    return counted.scalar_subquery()


def serials_of(wanted: Filter) -> sa.Select[tuple[int]]:
    if wanted.label is None or _is_direct(wanted) or wanted.kind is not None:
        return sa.select(workloads.c.serial).where(*conditions(wanted))
    query = sa.select(labels.c.serial).where(
        labels.c.label == wanted.label,
        *_equal({labels.c.owner_id: wanted.owner_id, labels.c.queue: wanted.queue}),
        *_among({labels.c.group_id: wanted.group_ids, labels.c.phase: wanted.phases}),
    )
    if wanted.phases and UNFINISHED_PHASES.issuperset(wanted.phases):
        # Unlike those that have the label, the unfinished do not grow with the history.
        return query.where(labels.c.serial.in_(serials_of(replace(wanted, label=None))))
    return query


def conditions(wanted: Filter) -> Iterable[sa.ColumnElement[bool]]:
    columns, phases, is_direct = workloads.c, wanted.phases, _is_direct(wanted)
    if phases is None and not is_direct and (wanted.group_ids or wanted.owner_id or wanted.queue):
        phases = list(Phase)  # Their indexes lead to the serial only by way of the phase.
    # Given ids or a sweep, SQLite would still walk these longer indexes. An expression has none.
    owner_id, queue, group_id, phase = (
        column + "" if is_direct else column
        for column in (columns.owner_id, columns.queue, columns.group_id, columns.phase)
    )
    yield from _equal({owner_id: wanted.owner_id, queue: wanted.queue})
    yield from _equal({columns.kind: wanted.kind, columns.sweep: wanted.sweep})
    yield from _among({group_id: wanted.group_ids, phase: phases, columns.id: wanted.ids})
    if wanted.label is not None:
        labelled = sa.select(labels.c.serial).where(labels.c.label == wanted.label)
        # PostgreSQL would turn EXISTS into a join with all that have the label.
        own = labelled.where(labels.c.workload_id == columns.id).scalar_subquery()
        yield own.is_not(None) if is_direct else columns.serial.in_(labelled)


def _is_direct(wanted: Filter) -> bool:
    return wanted.ids is not None or wanted.sweep is not None


def _equal(values: Mapping[_Column, str | None]) -> list[sa.ColumnElement[bool]]:
    return [column == value for column, value in values.items() if value is not None]


def _among(choices: Mapping[_Column, Collection[str] | None]) -> list[sa.ColumnElement[bool]]:
    return [column.in_(values) for column, values in choices.items() if values is not None]
