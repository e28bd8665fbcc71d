"""Who saved each sync set, and what it was then. `kubectl` cannot reach this, so it decides."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from graphql_api.backends.sql import Database, UtcDateTime, new_metadata
from graphql_api.changes.model import Step, StepContext
from graphql_api.identity.api_tokens import api_tokens

metadata = new_metadata()

sync_sets = sa.Table(
    "sync_sets",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("uid", sa.String, nullable=False, unique=True),
    sa.Column("group_id", sa.String, nullable=False, index=True),
    sa.Column("owner_id", sa.String, nullable=False),
    sa.Column("token_id", sa.String),
    sa.Column("digest", sa.String, nullable=False),
    sa.Column("saved_at", UtcDateTime, nullable=False),
)

_WITH_TOKEN = sa.select(sync_sets, api_tokens.c.expires_at).outerjoin_from(
    sync_sets, api_tokens, api_tokens.c.id == sync_sets.c.token_id
)
_NAMED = _WITH_TOKEN.where(sync_sets.c.name == sa.bindparam("named"))
_OF = _WITH_TOKEN.where(
    sync_sets.c.group_id.in_(sa.bindparam("group_ids", expanding=True))
    | sync_sets.c.name.in_(sa.bindparam("names", expanding=True))
)


@dataclass(frozen=True, kw_only=True)
class Voucher:
    name: str
    # Moorage's own, since a restore of the cluster changes the object's.
    uid: str
    group_id: str
    owner_id: str
    # The Moorage token that it was saved with, and must not outlive.
    token_id: str | None
    digest: str
    saved_at: datetime
    # That token's, for as long as it exists.
    expires_at: datetime | None = None

    def has_lapsed(self, now: datetime) -> bool:
        return self.token_id is not None and (self.expires_at is None or self.expires_at <= now)


class Vouchers:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str) -> Voucher | None:
        rows = await self._database.look_up(_NAMED, named=name)
        return Voucher(**rows[0]) if rows else None

    async def all(self) -> dict[str, Voucher]:
        return {row["name"]: Voucher(**row) for row in await self._database.rows(_WITH_TOKEN)}

    async def of(self, group_ids: Collection[str], names: Collection[str]) -> dict[str, Voucher]:
        """Those of the groups, and those with the names."""
        rows = await self._database.look_up(_OF, group_ids=list(group_ids), names=list(names))
        return {row["name"]: Voucher(**row) for row in rows}


@dataclass(frozen=True)
class Vouch(Step):
    voucher: Voucher

    async def apply(self, context: StepContext) -> None:
        row = {key: value for key, value in asdict(self.voucher).items() if key in sync_sets.c}
        async with context.database.transaction() as connection:
            await connection.execute(sync_sets.delete().where(sync_sets.c.name == row["name"]))
            await connection.execute(sync_sets.insert().values(row))


@dataclass(frozen=True)
class Disown(Step):
    uid: str

    async def apply(self, context: StepContext) -> None:
        await context.database.write(sync_sets.delete().where(sync_sets.c.uid == self.uid))
