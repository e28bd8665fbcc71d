"""The public keys by which a broker knows a user."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Conflict, Forbidden, LimitExceeded, NotFound
from graphql_api.base.names import check_text, new_id
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Change, Step, StepContext
from graphql_api.identity.caller import Caller
from graphql_api.identity.ssh.public_keys import PublicKey, parse_public_key
from graphql_api.identity.ssh.tables import ssh_keys
from graphql_api.identity.subjects import user_subject

MOST_KEYS = 100

_OF_OWNER = ssh_keys.c.owner_id == sa.bindparam("owner")
_MATCHING = sa.select(ssh_keys).where(_OF_OWNER, ssh_keys.c.fingerprint == sa.bindparam("wanted"))


@dataclass(frozen=True)
class SshKey:
    id: str
    owner_id: str
    fingerprint: str
    public_key: str
    comment: str
    created_at: datetime
    last_used_at: datetime | None = None


class SshKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, caller: Caller, text: str) -> SshKey:
        _require_all_groups(caller)
        given = parse_public_key("publicKey", text)
        key = SshKey(
            new_id(), caller.user.id, given.fingerprint, given.line, given.comment, utc_now()
        )
        count = sa.select(sa.func.count()).select_from(ssh_keys).where(_OF_OWNER)
        try:
            async with self._database.transaction() as connection:
                await connection.execute(ssh_keys.insert().values(asdict(key)))
                owned = await connection.execute(count, {"owner": key.owner_id})
                if owned.scalar_one() > MOST_KEYS:
                    raise LimitExceeded.of("SSH keys", MOST_KEYS, "a user", "delete some first")
                await audit(connection, _change(caller, "create", key))
        except sa.exc.IntegrityError:
            raise Conflict(f"publicKey: you have registered {key.fingerprint} already") from None
        return key

    async def delete(self, caller: Caller, key_id: str) -> SshKey:
        _require_all_groups(caller)
        target = ssh_keys.delete().where(ssh_keys.c.id == check_text("id", key_id, 200))
        if not caller.is_admin:
            target = target.where(ssh_keys.c.owner_id == caller.user.id)
        async with self._database.transaction() as connection:
            row = (await connection.execute(target.returning(ssh_keys))).mappings().first()
            if row is None:
                raise NotFound("SSH key", key_id)
            await audit(connection, _change(caller, "delete", key := SshKey(**row)))
        return key

    async def of(self, caller: Caller, name_or_id: str | None) -> list[SshKey]:
        """The caller's own, unless a user is named."""
        owner_id = caller.user.id
        if name_or_id not in (None, caller.user.id, caller.user.username):
            caller.require_admin("list another user's SSH keys")
            directory, named = caller.directory, str(name_or_id)
            if not (user := directory.users.get(named) or directory.find_user(named)):
                raise NotFound("user", named)
            owner_id = user.id
        owned = sa.select(ssh_keys).where(_OF_OWNER).order_by(ssh_keys.c.created_at)
        return [SshKey(**row) for row in await self._database.look_up(owned, owner=owner_id)]

    async def find(self, owner_id: str, key: PublicKey) -> SshKey | None:
        rows = await self._database.look_up(_MATCHING, owner=owner_id, wanted=key.fingerprint)
        return SshKey(**rows[0]) if rows else None

    async def still_registered(self, ids: Collection[str]) -> set[str]:
        found = await self._database.look_up(sa.select(ssh_keys.c.id).where(ssh_keys.c.id.in_(ids)))
        return {row["id"] for row in found}


async def note_use(connection: Transaction, key_id: str) -> None:
    used = ssh_keys.update().where(ssh_keys.c.id == key_id)
    await connection.execute(used.values(last_used_at=utc_now()))


@dataclass(frozen=True)
class DeleteSshKeys(Step):
    user_id: str

    async def apply(self, context: StepContext) -> None:
        await context.database.write(ssh_keys.delete().where(ssh_keys.c.owner_id == self.user_id))


def _require_all_groups(caller: Caller) -> None:
    if caller.credential.group_ids is not None:
        raise Forbidden(
            "An SSH key works in all of its owner's groups, and this token is tied to some."
        )


def _change(caller: Caller, action: str, key: SshKey) -> Change:
    subjects = (f"SshKey/{key.id}", user_subject(key.owner_id))
    return Change(caller.actor, action, subjects, key.fingerprint)
