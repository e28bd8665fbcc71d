"""Who is logged in where. Each login is a lease, so a dead broker's end by themselves."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime

import sqlalchemy as sa

from graphql_api.backends.sql import Database, Transaction
from graphql_api.identity.ssh.tables import logins

LEASE_SECONDS = 15

# A broker that waits for a UAI asks several times a second, and not each of those needs a write.
_RENEWAL_PRECISION_SECONDS = 1
_KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Login:
    """One SSH connection, however many channels it has."""

    id: str
    workload_id: str
    user_id: str
    key_id: str
    token_id: str
    client: str | None
    opened_at: datetime


@dataclass(frozen=True)
class Presence:
    open: int = 0
    # A lease that lapses counts as a logout at its end.
    last_logout: datetime | None = None
    # Such a lease lives again if its broker renews it.
    has_lapsed: bool = False


_LOGINS = sa.select(*(logins.c[each.name] for each in fields(Login)))


class Logins:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_open = ~logins.c.is_closed & (logins.c.expires > database.clock)
        self._lease_end = database.clock + LEASE_SECONDS

    async def open(self, connection: Transaction, login: Login) -> None:
        row = {**asdict(login), "expires": self._lease_end, "is_closed": False}
        await connection.execute(logins.insert().values(row))

    async def held_by(self, token_id: str, ids: Collection[str]) -> dict[str, Login]:
        """Those that the broker has not closed, also if their leases have lapsed."""
        rows = await self._database.look_up(_LOGINS.where(_is_held(token_id, ids)))
        return {row["id"]: Login(**row) for row in rows}

    async def renew(self, token_id: str, ids: Collection[str]) -> None:
        """A lease that has lapsed lives again: the server may have been away, not the user."""
        is_due = logins.c.expires < self._lease_end - _RENEWAL_PRECISION_SECONDS
        due = _is_held(token_id, ids) & is_due
        if await self._database.look_up(sa.select(logins.c.id).where(due).limit(1)):
            await self._database.write(logins.update().where(due).values(expires=self._lease_end))

    async def close(self, token_id: str, ids: Collection[str]) -> int:
        closing = logins.update().where(_is_held(token_id, ids))
        return await self._database.write(
            closing.values(is_closed=True, expires=self._database.clock)
        )

    async def presence(
        self, workload_ids: Collection[str], connection: Transaction | None = None
    ) -> dict[str, Presence]:
        query = (
            sa.select(
                logins.c.workload_id,
                sa.func.count().filter(self._is_open).label("open"),
                sa.func.max(logins.c.expires).filter(~self._is_open).label("left"),
                sa.func.count().filter(~logins.c.is_closed).label("unclosed"),
            )
            .where(logins.c.workload_id.in_(workload_ids))
            .group_by(logins.c.workload_id)
        )
        if connection:
            rows = list((await connection.execute(query)).mappings())
        else:
            rows = await self._database.rows(query)
        return dict.fromkeys(workload_ids, Presence()) | {
            row["workload_id"]: Presence(
                row["open"],
                row["left"] and datetime.fromtimestamp(row["left"], UTC),
                row["unclosed"] > row["open"],
            )
            for row in rows
        }

    async def prune(self) -> None:
        is_old = logins.c.expires < self._database.clock - _KEPT_SECONDS
        if await self._database.row(sa.select(logins.c.id).where(is_old).limit(1)):
            await self._database.write(logins.delete().where(is_old))


def _is_held(token_id: str, ids: Collection[str]) -> sa.ColumnElement[bool]:
    return logins.c.id.in_(ids) & (logins.c.token_id == token_id) & ~logins.c.is_closed
