"""How replicas agree through SQL: on who leads, and on the order of their writes."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator

import sqlalchemy as sa

from graphql_api.backends.sql import DATABASE, Database, Transaction, new_metadata
from graphql_api.base.errors import Unavailable
from graphql_api.base.names import new_id
from graphql_api.base.signals import Signal

log = logging.getLogger(__name__)

metadata = new_metadata()

# The migrations insert the rows of both tables.
leadership = sa.Table(
    "leadership",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("holder", sa.String, nullable=False),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("value", sa.BigInteger, nullable=False),
)


# Building a statement costs more than running it, so those of each launch are built once.
_IS_NAMED = revisions.c.name == sa.bindparam("of")
_CURRENT = sa.select(revisions.c.value).where(_IS_NAMED)
_BUMP = (
    revisions.update()
    .where(_IS_NAMED)
    .values(value=revisions.c.value + sa.bindparam("by"))
    .returning(revisions.c.value)
)


async def next_revision(connection: Transaction, name: str, by: int = 1) -> int:
    """Number this transaction. The row stays locked, so numbers commit in their order.

    A reader that has seen revision N therefore misses nothing by asking for those above N.
    """
    return int((await connection.execute(_BUMP, {"of": name, "by": by})).scalar_one())


async def current_revision(database: Database, name: str) -> int:
    (row,) = await database.look_up(_CURRENT, of=name)
    return int(row["value"])


def revision_of(name: str) -> sa.ScalarSelect[int]:
    return sa.select(revisions.c.value).filter_by(name=name).scalar_subquery()


class Leadership:
    """One row says who leads until when. Its epoch grows with each new leader."""

    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.changed = Signal()
        self._database = database
        self._lease_seconds = lease_seconds
        self._me = new_id()
        self._epoch: int | None = None
        self._renewal = functools.lru_cache(maxsize=1)(self._renewal_of)

    @property
    def epoch(self) -> int | None:
        """None on a replica that does not lead. A hint: only `fenced` can tell for sure."""
        return self._epoch

    @contextlib.asynccontextmanager
    async def fenced(self, epoch: int) -> AsyncIterator[Transaction]:
        """A transaction that commits only if nobody else has led since `epoch` began.

        It holds the row's lock, so a successor sees all that it wrote.
        """
        try:
            async with self._database.transaction() as connection:
                if (await connection.execute(self._renewal(epoch))).rowcount == 0:
                    raise Unavailable(DATABASE, "another replica leads now")
                yield connection
        except Unavailable:
            # The commit may still be on its way. Claiming the row again waits for it.
            if epoch == self._epoch:
                self._become(None)
            raise

    async def run(self) -> None:
        while True:
            try:
                await self._campaign()
            except Unavailable:
                self._become(None)
            await asyncio.sleep(self._lease_seconds / (5 if self._epoch else 20))

    async def resign(self) -> None:
        self._become(None)
        mine = leadership.c.holder == self._me
        await self._database.write(leadership.update().where(mine).values(expires=0))

    async def _campaign(self) -> None:
        if self._epoch:
            if await self._database.write(self._renewal(self._epoch)) == 0:
                self._become(None)
            return
        vacant = (leadership.c.expires < self._database.clock) | (leadership.c.holder == self._me)
        if await self._database.row(sa.select(leadership.c.id).where(vacant)) is None:
            return
        claim = leadership.update().where(vacant)
        claim = claim.values(holder=self._me, epoch=leadership.c.epoch + 1, expires=self._expiry())
        async with self._database.transaction() as connection:
            epoch = (await connection.execute(claim.returning(leadership.c.epoch))).scalar()
        self._become(epoch)

    def _renewal_of(self, epoch: int) -> sa.Update:
        mine = (leadership.c.holder == self._me) & (leadership.c.epoch == epoch)
        return leadership.update().where(mine).values(expires=self._expiry())

    def _expiry(self) -> sa.ColumnElement[float]:
        return self._database.clock + self._lease_seconds

    def _become(self, epoch: int | None) -> None:
        if epoch != self._epoch:
            log.info("this replica %s", "leads" if epoch else "no longer leads")
            self._epoch = epoch
            self.changed.fire()
