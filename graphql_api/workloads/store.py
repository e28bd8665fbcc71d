"""Reads and writes workloads in SQL."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from graphql_api.backends.coordination import current_revision, next_revision
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Conflict
from graphql_api.workloads import tables, usage
from graphql_api.workloads.model import FINAL_PHASES, Phase, Workload
from graphql_api.workloads.spec import IdempotencyKey, WorkloadKind
from graphql_api.workloads.tables import WITH_LATEST_ATTEMPT, attempts, labels, logs, workloads

_REVISION = "workloads"
_IDS_PER_QUERY = 500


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


class Heading(NamedTuple):
    """Enough of a workload to search and sort by, without the cost of reading it whole."""

    id: str
    display_name: str | None
    owner_id: str
    group_id: str
    phase: str
    created_at: datetime


class WorkloadStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, workload_id: str) -> Workload | None:
        return next(iter(await self._where(workloads.c.id == workload_id)), None)

    async def repeated(self, owner_id: str, key: IdempotencyKey) -> Workload | None:
        """The workload that the owner submitted under this key before."""
        same = (workloads.c.owner_id == owner_id) & (workloads.c.key == key.key)
        row = await self._database.row(WITH_LATEST_ATTEMPT.where(same))
        if row and row["fingerprint"] != key.fingerprint:
            raise Conflict(
                f"idempotencyKey: it was used for {row['id']}, with other input; use a new key"
            )
        return tables.decode(row) if row else None

    async def page(self, wanted: Filter, *, before: int | None, limit: int) -> list[Workload]:
        """Newest first, from just below the serial `before`."""
        query = WITH_LATEST_ATTEMPT.where(*_conditions(wanted))
        if before is not None:
            query = query.where(workloads.c.serial < before)
        rows = await self._database.rows(query.order_by(workloads.c.serial.desc()).limit(limit))
        return list(map(tables.decode, rows))

    async def headings(self, wanted: Filter, limit: int) -> list[Heading]:
        """Newest first."""
        query = sa.select(*(workloads.c[name] for name in Heading._fields)).where(
            *_conditions(wanted)
        )
        rows = await self._database.rows(query.order_by(workloads.c.serial.desc()).limit(limit))
        return [Heading(*row.values()) for row in rows]

    async def count(self, wanted: Filter) -> int:
        query = sa.select(sa.func.count().label("n")).select_from(workloads)
        (row,) = await self._database.rows(query.where(*_conditions(wanted)))
        return int(row["n"])

    async def revision(self) -> int:
        return await current_revision(self._database, _REVISION)

    async def unfinished(self) -> list[Workload]:
        return await self._where(workloads.c.phase.in_(set(Phase) - set(FINAL_PHASES)))

    async def changed_after(self, revision: int) -> list[Workload]:
        return await self._where(workloads.c.revision > revision)

    async def attempt_ends(self, ids: Collection[str]) -> dict[tuple[str, int], datetime | None]:
        """When each attempt of these workloads ended, by workload and number."""
        query = sa.select(attempts.c.workload_id, attempts.c.number, attempts.c.ended_at)
        ends, ordered = {}, list(ids)
        for start in range(0, len(ordered), _IDS_PER_QUERY):
            some = attempts.c.workload_id.in_(ordered[start : start + _IDS_PER_QUERY])
            for row in await self._database.rows(query.where(some)):
                ends[row["workload_id"], row["number"]] = row["ended_at"]
        return ends

    async def saved_log(self, workload_id: str, pod: str | None) -> str | None:
        """Without a pod: the one saved last."""
        query = sa.select(logs.c.text).where(logs.c.workload_id == workload_id)
        query = query.where(logs.c.pod == pod) if pod else query
        row = await self._database.row(query.order_by(logs.c.saved_at.desc(), logs.c.pod).limit(1))
        return row["text"] if row else None

    async def prune(self, before: datetime, spared: Collection[str], most: int) -> int:
        """Delete some that ended before then, with their attempts and logs, and count them."""
        old = sa.select(workloads.c.id).where(workloads.c.finished_at < before)
        rows = await self._database.rows(old.limit(most + len(spared)))
        ids = [row["id"] for row in rows if row["id"] not in spared][:most]
        return len(ids) and await self._database.write(
            workloads.delete().where(workloads.c.id.in_(ids))
        )

    async def _where(self, condition: sa.ColumnElement[bool]) -> list[Workload]:
        query = WITH_LATEST_ATTEMPT.where(condition).order_by(workloads.c.serial)
        rows = await self._database.rows(query)
        return list(map(tables.decode, rows))


async def insert(
    connection: AsyncConnection, batch: Sequence[Workload], key: IdempotencyKey | None
) -> None:
    """The key goes with the first. Raises IntegrityError if the owner has used it."""
    revision = await next_revision(connection, _REVISION, by=len(batch))
    rows = [
        {
            **tables.fixed_columns(workload),
            **tables.changing_columns(workload),
            "serial": revision - len(batch) + 1 + index,
            "revision": revision,
            "key": key.key if key and index == 0 else None,
            "fingerprint": key and key.fingerprint,
        }
        for index, workload in enumerate(batch)
    ]
    await connection.execute(workloads.insert(), rows)
    if tags := [{"workload_id": w.id, "label": label} for w in batch for label in w.spec.labels]:
        await connection.execute(labels.insert(), tags)


async def count_waiting(connection: AsyncConnection, owner_id: str) -> int:
    waiting = (workloads.c.owner_id == owner_id) & (workloads.c.phase == Phase.QUEUED)
    return await connection.scalar(sa.select(sa.func.count()).where(waiting)) or 0


async def read_for_update(connection: AsyncConnection, ids: Collection[str]) -> list[Workload]:
    """Oldest first. Every writer takes the revision's lock, so none can change meanwhile."""
    await next_revision(connection, _REVISION)
    query = WITH_LATEST_ATTEMPT.where(workloads.c.id.in_(ids)).order_by(workloads.c.serial)
    return list(map(tables.decode, (await connection.execute(query)).mappings()))


async def save(
    connection: AsyncConnection, changes: Iterable[tuple[Workload, Workload]]
) -> list[tuple[Workload, Workload]]:
    """Write each (old, new) pair unless its row has changed since `old`. Return those written."""
    revision = await next_revision(connection, _REVISION)
    written = []
    for old, new in changes:
        unchanged = (workloads.c.id == old.id) & (workloads.c.revision == old.revision)
        values = {**tables.changing_columns(new), "revision": revision}
        if (await connection.execute(workloads.update().where(unchanged), values)).rowcount:
            written.append((old, new))
            await _save_attempt(connection, old, new)
    await usage.record(connection, written)
    return written


async def save_logs(
    connection: AsyncConnection, workload_id: str, texts: Mapping[str, str]
) -> None:
    now = utc_now()
    for pod, text in texts.items():
        await connection.execute(
            logs.delete().where(logs.c.workload_id == workload_id, logs.c.pod == pod)
        )
        # PostgreSQL cannot store a NUL.
        row = {"pod": pod, "text": text.replace("\0", "\ufffd"), "saved_at": now}
        await connection.execute(logs.insert(), {"workload_id": workload_id, **row})


async def _save_attempt(connection: AsyncConnection, old: Workload, new: Workload) -> None:
    if new.attempt is None or new.attempt == old.attempt:
        return
    key = {"workload_id": new.id, "number": new.attempt.number}
    values = tables.attempt_columns(new.attempt)
    if old.attempt and old.attempt.number == new.attempt.number:
        await connection.execute(attempts.update().filter_by(**key), values)
    else:
        await connection.execute(attempts.insert(), key | values)


def _conditions(wanted: Filter) -> Iterable[sa.ColumnElement[bool]]:
    columns = workloads.c
    for column, value in (
        (columns.owner_id, wanted.owner_id),
        (columns.queue, wanted.queue),
        (columns.kind, wanted.kind),
        (columns.sweep, wanted.sweep),
    ):
        if value is not None:
            yield column == value
    for column, values in (
        (columns.group_id, wanted.group_ids),
        (columns.phase, wanted.phases),
        (columns.id, wanted.ids),
    ):
        if values is not None:
            yield column.in_(values)
    if wanted.label is not None:
        labelled = sa.select(labels.c.workload_id).where(labels.c.label == wanted.label)
        yield workloads.c.id.in_(labelled)
