"""Reads and writes workloads in SQL."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from graphql_api.backends.coordination import current_revision, next_revision, revision_of
from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Conflict
from graphql_api.base.records import replace
from graphql_api.workloads import tables, usage
from graphql_api.workloads.filters import Filter, conditions, count_of, serials_of
from graphql_api.workloads.model import UNFINISHED_PHASES, Phase, Workload
from graphql_api.workloads.spec import IdempotencyKey, WorkloadKind
from graphql_api.workloads.tables import WITH_LATEST_ATTEMPT, attempts, labels, logs, workloads

_REVISION = "workloads"
_IDS_PER_QUERY = 500
_MARKS = sa.select(
    revision_of(_REVISION),
    revision_of("pruned workloads"),  # A trigger of migration 0012 raises it.
    sa.select(workloads.c.id).order_by(workloads.c.serial.desc()).limit(1).scalar_subquery(),
)

_Pair = tuple[Workload, Workload]

# Building a statement costs more than running it, so those of each launch are built once.
_IS_AMONG = workloads.c.id.in_(sa.bindparam("ids", expanding=True))
_SPECS = sa.select(workloads.c.id, workloads.c.spec).where(_IS_AMONG)
_REVISIONS = sa.select(workloads.c.id, workloads.c.revision).where(_IS_AMONG)
_CHANGED_AFTER = WITH_LATEST_ATTEMPT.with_only_columns(
    *(column for column in WITH_LATEST_ATTEMPT.selected_columns if column.name != "spec")
).where(workloads.c.revision > sa.bindparam("after"))
_WAITING_BY_OWNER = (
    sa.select(sa.func.count())
    .where(workloads.c.owner_id.in_(sa.bindparam("ids", expanding=True)))
    .where(workloads.c.phase == Phase.QUEUED)
    .group_by(workloads.c.owner_id)
)
_INSERT_WORKLOAD, _INSERT_LABEL, _INSERT_ATTEMPT = (
    workloads.insert(),
    labels.insert(),
    attempts.insert(),
)
_UPDATE_WORKLOAD = workloads.update().where(workloads.c.id == sa.bindparam("of"))
_UPDATE_ATTEMPT = attempts.update().where(
    attempts.c.workload_id == sa.bindparam("of"), attempts.c.number == sa.bindparam("numbered")
)


class Written(NamedTuple):
    """All that changed between two revisions, as it is now stored."""

    since: int
    revision: int
    workloads: list[Workload]


class Marks(NamedTuple):
    """No change to the workloads leaves them as they were. No serial is above the revision."""

    revision: int
    prunings: int
    # After a restore from a backup, the counters come by the same values again.
    newest_id: str | None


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

    async def page(
        self, wanted: Filter, *, limit: int, past: int | None = None, oldest_first: bool = False
    ) -> list[Workload]:
        """From the one that follows the serial `past` in that order."""
        # Sorting whole rows would read all that match. Their serials are in the index.
        serials = serials_of(wanted).correlate(None)
        serial = serials.selected_columns.serial
        if past is not None:
            serials = serials.where(serial > past if oldest_first else serial < past)
        serials = serials.order_by(serial if oldest_first else serial.desc()).limit(limit)
        found = await self._where(workloads.c.serial.in_(serials))
        return found if oldest_first else found[::-1]

    async def existing(self, ids: Collection[str]) -> list[str]:
        query = sa.select(workloads.c.id).where(workloads.c.id.in_(ids))
        return [row["id"] for row in await self._database.rows(query)]

    async def count(self, wanted: Filter) -> int:
        (row,) = await self._database.rows(sa.select(count_of(wanted).label("n")))
        return int(row["n"])

    async def revision(self) -> int:
        return await current_revision(self._database, _REVISION)

    async def unfinished(self) -> list[Workload]:
        return await self._where(workloads.c.phase.in_(UNFINISHED_PHASES))

    async def changed_after(self, revision: int, known: Mapping[str, Workload]) -> list[Workload]:
        """Oldest first. `known` are earlier versions, by id."""
        # Asked to sort by serial, SQLite would walk that index, and so read every row.
        rows = await self._database.look_up(_CHANGED_AFTER, after=revision)
        rows.sort(key=itemgetter("serial"))
        # A spec never changes, and is most of a row.
        specs = {row["id"]: known[row["id"]].spec for row in rows if row["id"] in known}
        for some in _in_parts([row["id"] for row in rows if row["id"] not in specs]):
            found = await self._database.look_up(_SPECS, ids=some)
            specs |= {row["id"]: tables.decode_spec(row) for row in found}
        return [tables.decode(row, specs[row["id"]]) for row in rows if row["id"] in specs]

    async def attempt_ends(self, ids: Collection[str]) -> dict[tuple[str, int], datetime | None]:
        """When each attempt of these workloads ended, by workload and number."""
        query = sa.select(attempts.c.workload_id, attempts.c.number, attempts.c.ended_at)
        ends = {}
        for some in _in_parts(list(ids)):
            for row in await self._database.rows(query.where(attempts.c.workload_id.in_(some))):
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


async def current_marks(database: Database) -> Marks:
    (row,) = await database.look_up(_MARKS)
    return Marks(*row.values())


async def insert(
    connection: Transaction,
    batch: Sequence[Workload],
    keys: Mapping[str, IdempotencyKey] | None = None,
) -> Written:
    """`keys` go by workload id. Raises IntegrityError if an owner has used one."""
    revision = await next_revision(connection, _REVISION, by=len(batch))
    since = revision - len(batch)
    batch = [replace(each, serial=n, revision=revision) for n, each in enumerate(batch, since + 1)]
    rows = [
        {
            **tables.fixed_columns(workload, keys.get(workload.id) if keys else None),
            **tables.changing_columns(workload),
            "serial": workload.serial,
            "revision": revision,
        }
        for workload in batch
    ]
    await connection.execute(_INSERT_WORKLOAD, rows)
    tags = [tables.label_columns(w, label) for w in batch for label in w.spec.labels]
    await _for_each(connection, _INSERT_LABEL, tags)
    return Written(since, revision, batch)


async def reserve_serials(connection: Transaction, count: int) -> int:
    """The first of that many places in the order of submission, which no workload will get."""
    return await next_revision(connection, _REVISION, by=count) - count + 1


async def most_waiting(connection: Transaction, owner_ids: Collection[str]) -> int:
    """How many workloads wait for the one of these owners who has most."""
    counts = await connection.execute(_WAITING_BY_OWNER, {"ids": list(owner_ids)})
    return max(counts.scalars(), default=0)


async def unfinished_with(
    connection: Transaction, label: str, kind: WorkloadKind
) -> list[Workload]:
    """Oldest first."""
    wanted = Filter(label=label, kind=kind, phases=UNFINISHED_PHASES)
    found = await connection.execute(WITH_LATEST_ATTEMPT.where(*conditions(wanted)))
    return sorted(map(tables.decode, found.mappings()), key=attrgetter("serial"))


async def read_for_update(connection: Transaction, ids: Collection[str]) -> list[Workload]:
    """Oldest first. Every writer takes the revision's lock, so none can change meanwhile."""
    await next_revision(connection, _REVISION)
    query = WITH_LATEST_ATTEMPT.where(workloads.c.id.in_(ids)).order_by(workloads.c.serial)
    return list(map(tables.decode, (await connection.execute(query)).mappings()))


async def save(connection: Transaction, changes: Sequence[_Pair]) -> Written:
    """Write each (old, new) pair unless its row has changed since `old`."""
    # Every writer takes the revision's lock, so no row changes between the look and the write.
    revision = await next_revision(connection, _REVISION)
    stored: dict[str, int] = {}
    for some in _in_parts([old.id for old, _new in changes]):
        found = await connection.execute(_REVISIONS, {"ids": some})
        stored |= {row.id: row.revision for row in found}
    written = [(old, new) for old, new in changes if stored.pop(old.id, None) == old.revision]
    rows = [
        {"of": new.id, **tables.changing_columns(new), "revision": revision} for _, new in written
    ]
    await _for_each(connection, _UPDATE_WORKLOAD, rows)
    await _save_attempts(connection, written)
    await usage.record(connection, written)
    return Written(revision - 1, revision, [replace(new, revision=revision) for _, new in written])


async def save_logs(connection: Transaction, workload_id: str, texts: Mapping[str, str]) -> None:
    now = utc_now()
    for pod, text in texts.items():
        await connection.execute(
            logs.delete().where(logs.c.workload_id == workload_id, logs.c.pod == pod)
        )
        # PostgreSQL cannot store a NUL.
        row = {"pod": pod, "text": text.replace("\0", "\ufffd"), "saved_at": now}
        await connection.execute(logs.insert(), {"workload_id": workload_id, **row})


async def _save_attempts(connection: Transaction, written: Iterable[_Pair]) -> None:
    changed, fresh = [], []
    for old, new in written:
        if new.attempt is None or new.attempt == old.attempt:
            continue
        number, values = new.attempt.number, tables.attempt_columns(new.attempt)
        if old.attempt and old.attempt.number == number:
            changed.append({"of": new.id, "numbered": number, **values})
        else:
            fresh.append({"workload_id": new.id, "number": number, **values})
    await _for_each(connection, _UPDATE_ATTEMPT, changed)
    await _for_each(connection, _INSERT_ATTEMPT, fresh)


async def _for_each(
    connection: Transaction, statement: sa.Executable, rows: list[dict[str, Any]]
) -> None:
    if rows:
        await connection.execute(statement, rows)


def _in_parts(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + _IDS_PER_QUERY] for start in range(0, len(ids), _IDS_PER_QUERY))
