"""What each attempt reserved, and for how long. These rows outlive their workloads."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import check_moment, utc_now
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.base.quantities import CPU, GIB, MEMORY
from graphql_api.devices.model import GPU, Card
from graphql_api.identity.caller import Caller
from graphql_api.workloads.model import Attempt, Workload
from graphql_api.workloads.spec import NOBODY
from graphql_api.workloads.tables import usage

_AMOUNTS = ("cores", "gibibytes", "gpus")
_INSERT = usage.insert()
_DELETE = usage.delete().filter_by(workload_id=sa.bindparam("of"), attempt=sa.bindparam("numbered"))


class Dimension(StrEnum):
    GROUP = "GROUP"
    USER = "USER"
    QUEUE = "QUEUE"
    GPU_MODEL = "GPU_MODEL"


# For each: the column that tells rows apart, and the one that names them.
_COLUMNS = {
    Dimension.GROUP: (usage.c.group_id, usage.c.group_name),
    Dimension.USER: (usage.c.user_id, usage.c.user_name),
    Dimension.QUEUE: (usage.c.queue, usage.c.queue),
    Dimension.GPU_MODEL: (usage.c.gpu_model, usage.c.gpu_model),
}


@dataclass(frozen=True, kw_only=True)
class Question:
    """None does not narrow. A group or a user goes by its id or its name."""

    since: datetime | None = None
    until: datetime | None = None
    by: Sequence[Dimension] = ()
    group: str | None = None
    user: str | None = None
    queue: str | None = None


@dataclass(frozen=True)
class Total:
    ids: dict[Dimension, str | None]
    names: dict[Dimension, str | None]
    cpu_hours: float
    memory_gib_hours: float
    gpu_hours: float


async def record(connection: Transaction, changes: Iterable[tuple[Workload, Workload]]) -> None:
    """Call it in the transaction that saves the (old, new) pairs."""
    fresh: list[dict[str, Any]] = []
    outdated = []
    for old, new in changes:
        if new.attempt is None or new.spec.owner == NOBODY:
            continue
        is_same_attempt = old.attempt is not None and old.attempt.number == new.attempt.number
        before, after = _rows(old) if is_same_attempt else [], _rows(new)
        if before != after:
            if before:
                outdated.append({"of": new.id, "numbered": new.attempt.number})
            fresh += after
    if outdated:
        await connection.execute(_DELETE, outdated)
    if fresh:
        await connection.execute(_INSERT, fresh)


def _rows(workload: Workload) -> list[dict[str, Any]]:
    """One for each model of GPU that the latest attempt holds."""
    spec, attempt = workload.spec, workload.attempt
    assert attempt
    shared = {
        "workload_id": workload.id,
        "attempt": attempt.number,
        "user_id": spec.owner.id,
        "user_name": spec.owner.name,
        "group_id": spec.group.id,
        "group_name": spec.group.name,
        "queue": attempt.queue,
        "began": attempt.admitted_at.timestamp(),
        "ended": attempt.ended_at and attempt.ended_at.timestamp(),
    }
    by_model = _by_model(workload, attempt).items()
    return [{**shared, "gpu_model": model, **amounts} for model, amounts in by_model]


def _by_model(workload: Workload, attempt: Attempt) -> dict[str, dict[str, float]]:
    totals: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_AMOUNTS, 0))
    for placement in (pod.placement for pod in attempt.pods):
        demand, spot = workload.spec.pod_set(placement.pod_set).demand, placement.spot
        count = demand.gpus.count if demand.gpus else 0
        cards = spot.cards(count) or (Card(),) * max(count, 1)
        for card in cards:
            amounts = totals[card.model_class or ""]
            amounts["cores"] += demand.requests.get(CPU, 0) / 1000 / len(cards)
            amounts["gibibytes"] += demand.requests.get(MEMORY, 0) / GIB / len(cards)
            amounts["gpus"] += card.part(spot.share) if count and card.kind == GPU else 0
    return totals


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def totals(self, caller: Caller, question: Question) -> list[Total]:
        """Of the caller's own groups, unless the caller sees all."""
        now = utc_now()
        since = check_moment("since", question.since)
        until = check_moment("until", question.until)
        if since and until and until < since:
            raise BadInput("until", "is before `since`")
        start, end = since.timestamp() if since else 0.0, min(until or now, now).timestamp()
        began = sa.case((usage.c.began > start, usage.c.began), else_=start)
        hours = (sa.case((usage.c.ended < end, usage.c.ended), else_=end) - began) / 3600.0
        by = list(dict.fromkeys(question.by))
        keys = [_COLUMNS[each][0] for each in by]
        query = sa.select(
            *(key.label(f"id_{each}") for each, key in zip(by, keys, strict=True)),
            *(sa.func.max(_COLUMNS[each][1]).label(f"name_{each}") for each in by),
            *(sa.func.sum(usage.c[name] * hours).label(name) for name in _AMOUNTS),
        )
        overlaps = (usage.c.began < end) & (usage.c.ended.is_(None) | (usage.c.ended > start))
        own = None if caller.sees_all else [group.id for group in caller.groups()]
        query = query.where(overlaps & sa.literal(start < end), *_conditions(caller, question, own))
        rows = await self._database.rows(query.group_by(*keys).order_by(*keys))
        return [_with_current_names(_total(row, by), caller) for row in rows]


def _conditions(
    caller: Caller, question: Question, own: Collection[str] | None
) -> Iterable[sa.ColumnElement[bool]]:
    """A name means whoever has it now; failing that, whoever had it."""
    directory = caller.directory
    if own is not None:
        yield usage.c.group_id.in_(own)
    for dimension, given, find in (
        (Dimension.GROUP, question.group, directory.find_group),
        (Dimension.USER, question.user, directory.find_user),
        (Dimension.QUEUE, question.queue, lambda _name: None),
    ):
        if given := check_text(f"where.{dimension.lower()}", given or "", 1000):
            (id_, name), found = _COLUMNS[dimension], find(given)
            yield id_ == found.id if found else (id_ == given) | (name == given)


def _total(row: sa.RowMapping, by: Sequence[Dimension]) -> Total:
    ids = {each: row[f"id_{each}"] or None for each in by}
    names = {each: row[f"name_{each}"] or None for each in by}
    return Total(ids, names, *(row[name] or 0.0 for name in _AMOUNTS))


def _with_current_names(total: Total, caller: Caller) -> Total:
    names = dict(total.names)
    if group := caller.directory.groups.get(total.ids.get(Dimension.GROUP) or ""):
        names[Dimension.GROUP] = group.name
    if user := caller.directory.users.get(total.ids.get(Dimension.USER) or ""):
        names[Dimension.USER] = user.username
    return replace(total, names=names)
