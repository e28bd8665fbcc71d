"""Moorage's own tokens, for scripts and services. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from graphql_api.backends.sql import Database, UtcDateTime, new_metadata
from graphql_api.base.clock import format_time, utc_now
from graphql_api.base.errors import BadInput, Forbidden, NotFound, Unauthenticated
from graphql_api.base.names import check_text, new_id
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Actor, Change
from graphql_api.identity.bots import bots_of, managed_bot
from graphql_api.identity.caller import Caller, Credential, Scope
from graphql_api.identity.subjects import user_subject

TOKEN_PREFIX = "moorage_"

_DEFAULT_LIFETIME = timedelta(days=90)
_MOST_YEARS = 100
# Noting every use would turn each read into a write.
_LAST_USE_PRECISION = timedelta(minutes=1)

metadata = new_metadata()

api_tokens = sa.Table(
    "api_tokens",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("hash", sa.String, nullable=False, unique=True),
    sa.Column("owner_id", sa.String, nullable=False, index=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("group_ids", sa.JSON(none_as_null=True)),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
    sa.Column("last_used_at", UtcDateTime),
    # The broker's UAI that it was made for, and ends with.
    sa.Column("workload_id", sa.String, index=True),
)


@dataclass(frozen=True)
class ApiToken:
    id: str
    owner_id: str
    name: str
    scopes: tuple[Scope, ...]
    group_ids: tuple[str, ...] | None
    created_at: datetime
    expires_at: datetime
    last_used_at: datetime | None = None
    workload_id: str | None = None


class ApiTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(
        self,
        caller: Caller,
        *,
        name: str,
        scopes: Collection[Scope],
        groups: Collection[str] | None,
        expires_at: datetime | None,
        service_account: str | None = None,
    ) -> tuple[ApiToken, str]:
        """The new token's record, and its secret, which cannot be read again."""
        if not check_text("name", name, 200).strip():
            raise BadInput("name", "is empty; say what the token is for")
        owner_id, latest = caller.user.id, caller.credential.expires_at
        group_ids = _checked_groups(caller, groups) if service_account is None else None
        if service_account is not None:
            # A bot's token is meant to outlive whoever made it, and never leaves its group.
            owner_id, latest = service_account, None
            group_ids = (managed_bot(caller, "serviceAccount", service_account)[1].id,)
            if groups is not None:
                raise BadInput("groups", "cannot be given: the token is tied to the bot's group")
            if not set(scopes) <= {Scope.READ, Scope.LAUNCH}:
                raise BadInput("scopes", "a service account's token can have READ and LAUNCH")
        if Scope.BROKER in scopes and group_ids is not None and caller.is_admin:
            raise BadInput("groups", "cannot be given with BROKER: a broker serves all groups")
        token = ApiToken(
            id=new_id(),
            owner_id=owner_id,
            name=name,
            scopes=_checked_scopes(caller, scopes),
            group_ids=group_ids,
            created_at=utc_now(),
            expires_at=_checked_expiry(expires_at, latest),
        )
        return token, await store_token(self._database, caller.actor, token)

    async def delete(self, caller: Caller, token_id: str) -> ApiToken:
        target = api_tokens.c.id == check_text("id", token_id, 200)
        if not caller.is_admin:
            # A token that is tied to some groups has no say over its owner's others.
            own = [caller.user.id] if caller.credential.group_ids is None else []
            managed = filter(caller.can_manage, caller.groups())
            bots = [bot.id for group in managed for bot in bots_of(caller.directory, group)]
            target &= api_tokens.c.owner_id.in_([*own, *bots])
        if deleted := await delete_tokens(self._database, caller.actor, target):
            return deleted[0]
        raise NotFound("API token", token_id)

    async def of(self, owner_id: str) -> list[ApiToken]:
        owned = sa.select(api_tokens).where(api_tokens.c.owner_id == owner_id)
        return list(map(_token, await self._database.rows(owned.order_by(api_tokens.c.created_at))))

    async def verify(self, secret: str) -> Credential:
        matches = api_tokens.c.hash == _hash(secret)
        row = await self._database.row(sa.select(api_tokens).where(matches))
        if row is None:
            raise Unauthenticated("The Moorage token is unknown, or has been deleted.")
        token, now = _token(row), utc_now()
        if token.expires_at <= now:
            raise Unauthenticated("The Moorage token has expired. Create another.")
        if token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION:
            await self._database.write(api_tokens.update().where(matches).values(last_used_at=now))
        return Credential(
            user_id=token.owner_id,
            scopes=frozenset(token.scopes),
            group_ids=None if token.group_ids is None else frozenset(token.group_ids),
            token_id=token.id,
            expires_at=token.expires_at,
            workload_id=token.workload_id,
        )


async def store_token(database: Database, actor: Actor, token: ApiToken) -> str:
    """Returns its secret."""
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    async with database.transaction() as connection:
        await connection.execute(api_tokens.insert().values(**asdict(token), hash=_hash(secret)))
        await audit(connection, _change(actor, "create", token))
    return secret


async def delete_tokens(
    database: Database, actor: Actor, which: sa.ColumnElement[bool]
) -> list[ApiToken]:
    async with database.transaction() as connection:
        rows = await connection.execute(api_tokens.delete().where(which).returning(api_tokens))
        if deleted := list(map(_token, rows.mappings())):
            await audit(connection, *(_change(actor, "delete", token) for token in deleted))
    return deleted


def _checked_scopes(caller: Caller, scopes: Collection[Scope]) -> tuple[Scope, ...]:
    if not scopes:
        raise BadInput("scopes", "is empty; name at least one")
    if Scope.BROKER in scopes and not (caller.is_admin and caller.has_scope(Scope.BROKER)):
        raise Forbidden("scopes: BROKER needs an administrator who is signed in through Keycloak.")
    if Scope.ADMIN in scopes and not (
        caller.is_admin or any(map(caller.can_manage, caller.groups()))
    ):
        raise Forbidden("scopes: ADMIN is for administrators and group admins.")
    return tuple(scope for scope in Scope if scope in scopes)


def _checked_groups(caller: Caller, names: Collection[str] | None) -> tuple[str, ...] | None:
    if names is None:
        inherited = caller.credential.group_ids
        return None if inherited is None else tuple(sorted(inherited))
    if not names:
        raise BadInput("groups", "is empty; name at least one, or leave it out to allow all")
    ids = set()
    for name in names:
        group = caller.directory.find_group(name)
        if group is None or not caller.is_member(group.id):
            raise Forbidden(f'groups: you are not a member of a group "{name}".')
        ids.add(group.id)
    return tuple(sorted(ids))


def _checked_expiry(wanted: datetime | None, latest: datetime | None) -> datetime:
    """A person's token that is made with a token never outlives it."""
    now = utc_now()
    if wanted is None:
        return min(now + _DEFAULT_LIFETIME, latest or now + _DEFAULT_LIFETIME)
    if wanted.tzinfo is None:
        raise BadInput("expiresAt", "has no time zone; end it with Z for UTC")
    if wanted.year > now.year + _MOST_YEARS:
        raise BadInput("expiresAt", f"is more than {_MOST_YEARS} years away")
    if wanted.year < now.year - 1 or wanted <= now:
        raise BadInput("expiresAt", "is in the past")
    if latest and wanted > latest:
        raise BadInput(
            "expiresAt",
            f"is after {format_time(latest)}, when the token that you call with expires; "
            "sign in through Keycloak to make a longer one",
        )
    return wanted


def _change(actor: Actor, action: str, token: ApiToken) -> Change:
    return Change(actor, action, (f"ApiToken/{token.id}", user_subject(token.owner_id)), token.name)


def _hash(secret: str) -> str:
    # The secret is 256 random bits, so it needs no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def _token(row: sa.RowMapping) -> ApiToken:
    return ApiToken(
        id=row["id"],
        owner_id=row["owner_id"],
        name=row["name"],
        scopes=tuple(map(Scope, row["scopes"])),
        group_ids=None if row["group_ids"] is None else tuple(row["group_ids"]),
        created_at=row["created_at"],
        expires_at=row["expires_at"],
        last_used_at=row["last_used_at"],
        workload_id=row["workload_id"],
    )
