"""For each sync set: which slices have been started, and how far its schedule has come.

Writers hold the lock of the generations' revision.
"""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from graphql_api.backends.sql import Database, Transaction
from graphql_api.pipelines.generation_tables import taken_slices, timelines
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.vouchers import sync_sets


class Mark(NamedTuple):
    """Every tick of the schedule up to then has been dealt with."""

    schedule: str
    through: datetime


async def marks(database: Database) -> dict[str, Mark]:
    """By the uid of the sync set."""
    rows = await database.rows(sa.select(timelines).where(timelines.c.schedule.is_not(None)))
    return {row["sync_set_uid"]: Mark(row["schedule"], row["through"]) for row in rows}


async def set_mark(connection: Transaction, sync_set_uid: str, mark: Mark | None) -> None:
    await _ensure(connection, sync_set_uid)
    values = mark._asdict() if mark else dict.fromkeys(Mark._fields)
    await connection.execute(timelines.update().filter_by(sync_set_uid=sync_set_uid).values(values))


async def taker_of(connection: Transaction, sync_set_uid: str, span: Slice) -> str | None:
    """The id of the generation that was started for the slice, even if it has been pruned."""
    query = sa.select(taken_slices.c.generation_id).filter_by(**_key(sync_set_uid, span))
    return (await connection.execute(query)).scalar()


async def take(connection: Transaction, sync_set_uid: str, span: Slice, generation_id: str) -> None:
    """An empty slice holds nothing that could be done twice, so it is never taken."""
    await _ensure(connection, sync_set_uid)
    if span.start < span.end:
        row = {**_key(sync_set_uid, span), "generation_id": generation_id}
        await connection.execute(taken_slices.insert(), row)


async def orphans(database: Database) -> list[str]:
    """The uids of the sync sets that have been deleted through Moorage."""
    uid = timelines.c.sync_set_uid
    query = sa.select(uid).where(uid.not_in(sa.select(sync_sets.c.uid)))
    return [row["sync_set_uid"] for row in await database.rows(query)]


async def delete(connection: Transaction, sync_set_uid: str) -> None:
    for table in (taken_slices, timelines):
        await connection.execute(table.delete().filter_by(sync_set_uid=sync_set_uid))


async def _ensure(connection: Transaction, sync_set_uid: str) -> None:
    found = await connection.execute(sa.select(timelines).filter_by(sync_set_uid=sync_set_uid))
    if found.first() is None:
        await connection.execute(timelines.insert(), {"sync_set_uid": sync_set_uid})


def _key(sync_set_uid: str, span: Slice) -> dict[str, object]:
    return {"sync_set_uid": sync_set_uid, "starts_at": span.start, "ends_at": span.end}
