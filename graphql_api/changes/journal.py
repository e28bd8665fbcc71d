"""The SQL record of every change, and the locks on its subjects. It is also the audit log."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from graphql_api.backends.coordination import current_revision, next_revision
from graphql_api.backends.sql import DATABASE, Database, Transaction, UtcDateTime, new_metadata
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.errors import Unavailable
from graphql_api.base.names import new_id
from graphql_api.changes.model import Change

_REVISION = "changes"

metadata = new_metadata()

changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("actor_name", sa.String, nullable=False),
    sa.Column("actor_id", sa.String),
    sa.Column("token_id", sa.String),
    sa.Column("action", sa.String, nullable=False),
    sa.Column("subjects", sa.JSON, nullable=False),
    sa.Column("about", sa.String),
    sa.Column("plan", sa.JSON(none_as_null=True)),
    sa.Column("stage", sa.String, nullable=False),
    sa.Column("error", sa.String),
    sa.Column("started_at", UtcDateTime, nullable=False, index=True),
    sa.Column("ended_at", UtcDateTime),
    # While it is unfinished: who is running it, and when others may take over.
    sa.Column("holder", sa.String),
    sa.Column("expires", sa.Double, index=True),
    # Once it is done: its place in the order that replicas catch up in.
    sa.Column("revision", sa.BigInteger, index=True),
    # On SQLite, migration 0013 adds the subjects and `about` to these.
    *(
        sa.Index(None, who, "started_at", info={"differs_on": "sqlite"})
        for who in ("actor_name", "actor_id", "token_id")
    ),
)

locks = sa.Table(
    "locks",
    metadata,
    sa.Column("subject", sa.String, primary_key=True),
    sa.Column("change_id", sa.ForeignKey(changes.c.id), nullable=False, index=True),
)

_INSERT = changes.insert()
_LOCKED = sa.select(locks.c.subject)
_ENDED_AFTER = sa.select(changes.c.subjects, changes.c.revision).where(
    changes.c.revision > sa.bindparam("after")
)


class Stage(StrEnum):
    PREPARING = "preparing"
    COMMITTING = "committing"
    FINISHING = "finishing"
    DONE = "done"
    UNDONE = "undone"


@dataclass
class Entry:
    """An unfinished change, as the one task that holds it knows it."""

    id: str
    holder: str
    stage: Stage = Stage.PREPARING
    plan: Document | None = None
    error: str | None = None


async def audit(connection: Transaction, *made: Change) -> None:
    """Record changes that are all in SQL, in the transaction that makes them."""
    rows = [_new_row(new_id(), each, stage=Stage.DONE, ended_at=utc_now()) for each in made]
    await connection.execute(_INSERT, rows)


class Journal:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.lease_seconds = lease_seconds
        self._database = database

    async def open(self, change: Change) -> Entry | None:
        """Record the change and lock its subjects. None if another change holds one of them."""
        entry = Entry(new_id(), holder=new_id())
        row = _new_row(
            entry.id, change, stage=entry.stage, holder=entry.holder, expires=self._expiry()
        )
        # In one order, so that two changes cannot wait for each other.
        held = [{"subject": name, "change_id": entry.id} for name in sorted(set(change.subjects))]
        try:
            async with self._database.transaction() as connection:
                await connection.execute(changes.insert().values(row))
                await connection.execute(locks.insert(), held)
        except sa.exc.IntegrityError:
            return None
        return entry

    async def advance(self, entry: Entry, stage: Stage) -> None:
        update = _held(entry).values(stage=stage, plan=entry.plan, expires=self._expiry())
        _require_held(await self._database.write(update))
        entry.stage = stage

    async def close(self, entry: Entry, outcome: Stage) -> None:
        async with self._database.transaction() as connection:
            revision = await next_revision(connection, _REVISION) if entry.plan else None
            update = _held(entry).values(
                stage=outcome,
                error=entry.error,
                ended_at=utc_now(),
                holder=None,
                expires=None,
                revision=revision,
            )
            _require_held((await connection.execute(update)).rowcount)
            await connection.execute(locks.delete().where(locks.c.change_id == entry.id))

    async def renew(self, holders: Collection[str]) -> None:
        running = changes.c.expires.is_not(None) & changes.c.holder.in_(holders)
        await self._database.write(changes.update().where(running).values(expires=self._expiry()))

    async def park(self, entry: Entry, seconds: float) -> None:
        """Leave the change, still locked, for recovery to take up after `seconds`."""
        expires = self._database.clock + seconds
        await self._database.write(
            _held(entry).values(holder=None, expires=expires, error=entry.error)
        )

    async def adopt_abandoned(self) -> list[Entry]:
        abandoned = changes.c.expires < self._database.clock
        if await self._database.row(sa.select(changes.c.id).where(abandoned).limit(1)) is None:
            return []
        holder = new_id()
        adopt = changes.update().where(abandoned).values(holder=holder, expires=self._expiry())
        async with self._database.transaction() as connection:
            rows = (await connection.execute(adopt.returning(changes))).all()
        return [Entry(row.id, holder, Stage(row.stage), row.plan, row.error) for row in rows]

    async def revision(self) -> int:
        return await current_revision(self._database, _REVISION)

    async def subjects_changed(self, after: int) -> tuple[set[str], int]:
        """The subjects of the changes that ended after a revision, and the last one's revision."""
        rows = await self._database.look_up(_ENDED_AFTER, after=after)
        subjects = {subject for row in rows for subject in row["subjects"]}
        return subjects, max((row["revision"] for row in rows), default=after)

    async def locked(self) -> set[str]:
        return {row["subject"] for row in await self._database.look_up(_LOCKED)}

    async def stuck(self) -> list[str]:
        """A sentence for each change that met an error and is not settled yet."""
        failed = changes.c.expires.is_not(None) & changes.c.error.is_not(None)
        return [
            f"{_title(row)} is unfinished: {row['error']}"
            for row in await self._database.rows(sa.select(changes).where(failed))
        ]

    async def unfinished(self, *, only_abandoned: bool) -> list[tuple[Entry, str]]:
        """Each with what it was."""
        expires = changes.c.expires
        wanted = expires < self._database.clock if only_abandoned else expires.is_not(None)
        rows = await self._database.rows(sa.select(changes).where(wanted))
        return [(Entry(row["id"], row["holder"]), _title(row)) for row in rows]

    async def prune(self, before: datetime, most: int) -> int:
        """Delete some of the changes that ended before then, and count them."""
        is_old = (changes.c.started_at < before) & (changes.c.ended_at < before)
        old = sa.select(changes.c.id).where(is_old).limit(most)
        if await self._database.row(old) is None:
            return 0
        return await self._database.write(changes.delete().where(changes.c.id.in_(old)))

    def _expiry(self) -> sa.ColumnElement[float]:
        return self._database.clock + self.lease_seconds


def _new_row(change_id: str, change: Change, **values: object) -> dict[str, object]:
    return {
        "id": change_id,
        "actor_name": change.actor.name,
        "actor_id": change.actor.user_id,
        "token_id": change.actor.token_id,
        "action": change.action,
        "subjects": list(change.subjects),
        "about": change.about,
        "started_at": utc_now(),
        **values,
    }


def _title(row: sa.RowMapping) -> str:
    return f"The {row['action']} of {', '.join(row['subjects'])}"


def _held(entry: Entry) -> sa.Update:
    return changes.update().where(changes.c.id == entry.id, changes.c.holder == entry.holder)


def _require_held(rows_updated: int) -> None:
    if rows_updated == 0:
        raise Unavailable(DATABASE, "another replica has taken this change over", in_doubt=True)
