"""Reads and writes generations in SQL.

Every writer first takes the lock of their revision, and only then that of the workloads'.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter

from graphql_api.backends.coordination import current_revision, next_revision
from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import NotFound
from graphql_api.changes.model import Step, StepContext
from graphql_api.pipelines import timelines
from graphql_api.pipelines.generation import UNFINISHED, Generation, GenerationPhase, PondsPhase
from graphql_api.pipelines.generation_tables import generations
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.progress import after_cancel
from graphql_api.workloads import store as workload_store
from graphql_api.workloads import transitions

_REVISION = "generations"
_RECORD = TypeAdapter(Generation)
_RECORDS = sa.select(generations.c.record)
_IS_UNFINISHED = generations.c.phase.in_(UNFINISHED)
_IS_SPENT = (generations.c.ponds == PondsPhase.NONE) & ~_IS_UNFINISHED
_IS_IT = generations.c.id == sa.bindparam("of")
_ONE = _RECORDS.where(_IS_IT)


@dataclass(frozen=True, kw_only=True)
class Search:
    """None does not narrow."""

    sync_set: str | None = None
    group_ids: Collection[str] | None = None
    owner_id: str | None = None
    phases: Collection[GenerationPhase] | None = None


class GenerationStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, generation_id: str) -> Generation | None:
        return next(map(_decode, await self._database.look_up(_ONE, of=generation_id)), None)

    async def snapshot(self, generation: Generation) -> SyncSet:
        query = sa.select(generations.c.snapshot).where(_IS_IT)
        for row in await self._database.look_up(query, of=generation.id):
            return SyncSet.decode(row["snapshot"])
        raise NotFound("generation", generation.id)

    async def page(self, search: Search, *, before: int | None, limit: int) -> list[Generation]:
        """Newest first, from just below the serial `before`."""
        serial, serials = generations.c.serial, serials_of(search).correlate(None)
        if before is not None:
            serials = serials.where(serial < before)
        wanted = serial.in_(serials.order_by(serial.desc()).limit(limit))
        return await self._all(_RECORDS.where(wanted).order_by(serial.desc()))

    async def count(self, search: Search) -> int:
        query = sa.select(sa.func.count().label("n")).select_from(generations)
        (row,) = await self._database.rows(query.where(*_conditions(search)))
        return int(row["n"])

    async def revision(self) -> int:
        return await current_revision(self._database, _REVISION)

    async def is_empty(self) -> bool:
        return not await self._database.look_up(sa.select(generations.c.id).limit(1))

    async def changed(self, *, after: int | None) -> dict[str, bool]:
        """Whether each has ended, by id. Without a revision: all that are unfinished."""
        wanted = _IS_UNFINISHED if after is None else generations.c.revision > after
        query = sa.select(generations.c.id, generations.c.phase).where(wanted)
        rows = await self._database.rows(query)
        return {row["id"]: row["phase"] not in UNFINISHED for row in rows}

    async def active_workload_ids(self) -> list[str]:
        """Those whose ends have yet to be recorded in their generations."""
        unfinished = await self._all(_RECORDS.where(_IS_UNFINISHED))
        return [id_ for each in unfinished for id_ in each.active_workload_ids]

    async def ended_with_ponds(self) -> list[Generation]:
        has_ponds = generations.c.ponds.in_([PondsPhase.KEPT, PondsPhase.REMOVING])
        return await self._all(_RECORDS.where(has_ponds, ~_IS_UNFINISHED))

    async def prune(self, before: datetime | None, most: int) -> int:
        """Delete some without ponds that are forgotten or ended before then, and count them."""
        is_old = generations.c.finished_at < before if before else sa.false()
        is_due = _IS_SPENT & (is_old | generations.c.is_forgotten.is_(sa.true()))
        rows = await self._database.rows(sa.select(generations.c.id).where(is_due).limit(most))
        if not rows:
            return 0
        async with self._database.transaction() as connection:
            await lock(connection)
            are_found = generations.c.id.in_([row["id"] for row in rows])
            await connection.execute(generations.delete().where(are_found, is_due))
        return len(rows)

    async def _all(self, query: sa.Executable) -> list[Generation]:
        return list(map(_decode, await self._database.rows(query)))


async def lock(connection: Transaction) -> int:
    """No generation changes until the transaction ends. Returns the transaction's revision."""
    return await next_revision(connection, _REVISION)


async def read_for_update(connection: Transaction, generation_id: str) -> Generation | None:
    await lock(connection)
    found = await connection.execute(_ONE, {"of": generation_id})
    return next(map(_decode, found.mappings()), None)


async def unfinished_of(connection: Transaction, sync_set_uid: str) -> list[Generation]:
    query = _RECORDS.where(generations.c.sync_set_uid == sync_set_uid, _IS_UNFINISHED)
    return list(map(_decode, (await connection.execute(query)).mappings()))


async def insert(connection: Transaction, new: Generation, snapshot: SyncSet) -> Generation:
    """Raises IntegrityError if its slice is taken."""
    revision = await lock(connection)
    new = replace(new, serial=revision, revision=revision)
    await connection.execute(generations.insert(), _columns(new, snapshot))
    await timelines.take(connection, new.sync_set_uid, new.slice, new.id)
    return new


async def save(
    connection: Transaction, changed: Generation, snapshot: SyncSet | None = None
) -> Generation | None:
    """None, and nothing is written, if its row has changed since it was read."""
    saved = replace(changed, revision=await lock(connection))
    unchanged = generations.update().filter_by(id=changed.id, revision=changed.revision)
    written = await connection.execute(unchanged.values(_columns(saved, snapshot)))
    return saved if written.rowcount else None


async def cancel(connection: Transaction, locked: Generation) -> Generation:
    """Together with its workloads, so that no stage can slip in between."""
    now = utc_now()
    workloads = await workload_store.read_for_update(connection, locked.active_workload_ids)
    changes = [(each, transitions.after_cancel(each, now)) for each in workloads]
    await workload_store.save(connection, [(old, new) for old, new in changes if new != old])
    saved = await save(connection, after_cancel(locked, now))
    assert saved
    return saved


async def forget(connection: Transaction, sync_set_uid: str) -> None:
    """Cancels all of a sync set that is gone. `prune` deletes them once their ponds have gone."""
    await lock(connection)
    are_its = generations.c.sync_set_uid == sync_set_uid
    await connection.execute(generations.delete().where(are_its, _IS_SPENT))
    rest = await connection.execute(_RECORDS.where(are_its))
    for each in list(map(_decode, rest.mappings())):
        await cancel(connection, replace(each, is_forgotten=True))
    await timelines.delete(connection, sync_set_uid)


@dataclass(frozen=True)
class ForgetGenerations(Step):
    sync_set_uid: str

    async def apply(self, context: StepContext) -> None:
        async with context.database.transaction() as connection:
            await forget(connection, self.sync_set_uid)


def _columns(generation: Generation, snapshot: SyncSet | None) -> dict[str, object]:
    return {
        "id": generation.id,
        "serial": generation.serial,
        "revision": generation.revision,
        "sync_set": generation.sync_set,
        "sync_set_uid": generation.sync_set_uid,
        "owner_id": generation.owner_id,
        "group_id": generation.group.id,
        "phase": generation.phase,
        "ponds": generation.ponds,
        "is_forgotten": generation.is_forgotten,
        "finished_at": generation.finished_at,
        "record": _RECORD.dump_python(generation, mode="json"),
        **({"snapshot": snapshot.encode()} if snapshot else {}),
    }


def _decode(row: sa.RowMapping) -> Generation:
    return _RECORD.validate_python(row["record"])


def serials_of(search: Search) -> sa.Select[tuple[int]]:
    return sa.select(generations.c.serial).where(*_conditions(search))


def _conditions(search: Search) -> Iterable[sa.ColumnElement[bool]]:
    columns, phases = generations.c, search.phases
    if phases is None and search.group_ids and search.sync_set is None:
        phases = list(GenerationPhase)  # A group's index leads to the serial by way of the phase.
    # A sync set has fewer than its group. An expression has no index to lead SQLite astray.
    group_id, phase = (
        column if search.sync_set is None else column + ""
        for column in (columns.group_id, columns.phase)
    )
    yield columns.is_forgotten.is_not(sa.true())
    for name in ("sync_set", "owner_id"):
        if (value := getattr(search, name)) is not None:
            yield columns[name] == value
    for column, values in ((group_id, search.group_ids), (phase, phases)):
        if values is not None:
            yield column.in_(values)
