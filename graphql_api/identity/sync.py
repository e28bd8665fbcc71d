"""Keeps the directory equal to the realm.

Keycloak has no watch. Its admin events say what to read again, and a slow full read catches what
leaves no event, such as a user who arrives from LDAP.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.identity.directory import Directory
from graphql_api.identity.long_lists import read_groups, read_role_names, read_users
from graphql_api.identity.lookups import find_client_id
from graphql_api.identity.model import (
    ADMIN_CLIENT,
    ADMIN_ROLE,
    Group,
    User,
    decode_group,
    decode_user,
)

T = TypeVar("T")

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_POLLS_BETWEEN_CHECKS = 3
# An event is stamped before its transaction commits, so it can appear behind newer ones.
_OVERLAP_MS = 5000
_PARALLEL_READS = 8
_EVENTS_OFF = "admin events are switched off in the realm's settings"


@dataclass(frozen=True)
class _Account:
    user: User
    group_ids: Iterable[str]
    is_admin: bool


class DirectorySync:
    def __init__(self, directory: Directory, keycloak: Keycloak, full_read_seconds: float) -> None:
        self._directory = directory
        self._keycloak = keycloak
        self._full_read_seconds = full_read_seconds
        self._last_full_read = -full_read_seconds
        self._newest_event_ms = 0
        self._seen_events: set[str] = set()
        self._polling = asyncio.Lock()
        self._slots = asyncio.Semaphore(_PARALLEL_READS)
        # The users read again while a full read runs. Its older news of them is dropped.
        self._reread_users: set[str] = set()
        self._full_read_turn = asyncio.Lock()

    async def follow(self) -> None:
        freshness = self._directory.freshness
        while True:
            try:
                await self._follow_for_a_while()
            except (Unavailable, Rejected) as error:
                if freshness.problem != error.problem:
                    log.warning("cannot follow the realm: %s", error.problem)
                freshness.mark_stale(error.problem)
                await asyncio.sleep(_POLL_SECONDS)
            except Exception:
                freshness.mark_stale("reading the realm failed")
                raise

    async def read_all_when_due(self) -> None:
        overdue = time.monotonic() - self._last_full_read >= self._full_read_seconds
        if overdue and self._directory.freshness.loaded:
            await self._read_all()

    async def poll(self) -> None:
        """Read again whatever the newest admin events name."""
        async with self._polling:
            since = max(self._newest_event_ms - _OVERLAP_MS, 1)
            events = await self._keycloak.list("admin-events", dateFrom=since)
            await self._reread([e for e in events if e["id"] not in self._seen_events])
            self._remember(events)

    async def read_user(self, user_id: str) -> None:
        """For a caller whom no event has announced: a service account, or a first sign-in."""
        async with self._polling:
            await self._reread_users_by_id({user_id})

    async def _follow_for_a_while(self) -> None:
        freshness = self._directory.freshness
        async with self._polling:
            realm = await self._read_realm()
        if not realm.get("adminEventsEnabled"):
            if not freshness.loaded:
                await self._read_all()
                freshness.mark_fresh()  # Loaded, so that reads can go on.
            raise Unavailable(KEYCLOAK, _EVENTS_OFF)
        if not freshness.fresh:
            # Events may have been lost, or the realm restored from a backup.
            async with self._polling:
                self._newest_event_ms = 0
                self._remember(await self._keycloak.get("admin-events", max=1) or [])
            await self._read_all()
        for _ in range(_POLLS_BETWEEN_CHECKS):
            await self.poll()
            freshness.mark_fresh()
            await asyncio.sleep(_POLL_SECONDS)

    async def _read_realm(self) -> Document:
        realm: Document | None = await self._keycloak.get()
        if realm is None:
            raise Unavailable(KEYCLOAK, "the realm does not exist")
        self._directory.smtp = realm.get("smtpServer") or {}
        return realm

    def _remember(self, events: list[Document]) -> None:
        self._seen_events = {event["id"] for event in events}
        self._newest_event_ms = max((e["time"] for e in events), default=self._newest_event_ms)

    async def _reread(self, events: list[Document]) -> None:
        named: dict[str, set[str]] = defaultdict(set)
        for event in events:
            collection, _, rest = (event.get("resourcePath") or "").partition("/")
            named[collection].add(rest.partition("/")[0])
        if any(event.get("resourceType") == "REALM" for event in events):
            await self._read_realm()
        if named.keys() & {"roles", "roles-by-id"}:
            await self._read_roles()
        # Deleting a role takes it from every group, with no event for any of them.
        role_deleted = any(
            event.get("resourceType") == "REALM_ROLE" and event["operationType"] == "DELETE"
            for event in events
        )
        if role_deleted or len(named.get("groups", ())) > _PARALLEL_READS:
            self._directory.put_groups(await self._read_groups())
        elif "groups" in named:
            await self._reread_groups(named["groups"])
        user_ids = named.get("users", set()) - {"profile", ""}
        if "clients" in named:  # A service account goes with its client.
            user_ids |= {u.id for u in self._directory.users.values() if u.is_service_account}
        await self._reread_users_by_id(user_ids)
        if events:
            self._directory.changed.fire()

    async def _reread_groups(self, ids: set[str]) -> None:
        found = await self._each(self._keycloak.get("groups", id_) for id_ in ids)
        kept = [group for group in self._directory.groups.values() if group.id not in ids]
        top_level = [group for group in found if group and not group.get("parentId")]
        self._directory.put_groups([*kept, *map(decode_group, top_level)])

    async def _reread_users_by_id(self, ids: set[str]) -> None:
        accounts = await self._each(map(self._read_account, ids))
        for user_id, account in zip(ids, accounts, strict=True):
            self._put(user_id, account)
        self._reread_users |= ids

    async def _read_all(self) -> None:
        async with self._full_read_turn:
            async with self._polling:
                self._reread_users = set()
                await self._read_roles()
                self._directory.put_groups(await self._read_groups())
            # The slow part. Polls go on beside it.
            accounts = await self._read_accounts()
            async with self._polling:
                for user_id in (accounts.keys() | self._directory.users) - self._reread_users:
                    self._put(user_id, accounts.get(user_id))
            self._last_full_read = time.monotonic()
        self._directory.changed.fire()

    async def _read_accounts(self) -> dict[str, _Account | None]:
        group_ids = list(self._directory.groups)
        users = {u["id"]: u for u in await read_users(self._keycloak, "users", brief=False)}
        rosters = await self._each(
            read_users(self._keycloak, "groups", id_, "members", brief=True) for id_ in group_ids
        )
        memberships: dict[str, list[str]] = defaultdict(list)
        for group_id, members in zip(group_ids, rosters, strict=True):
            for member in members:
                memberships[member["id"]].append(group_id)
        admins = await self._read_admin_ids()
        accounts: dict[str, _Account | None] = {
            id_: _Account(decode_user(user), memberships.get(id_, ()), id_ in admins)
            for id_, user in users.items()
        }
        # Keycloak leaves service accounts out of its list of users.
        unlisted = (memberships.keys() | admins | self._directory.users.keys()) - users.keys()
        found = await self._each(map(self._read_account, unlisted))
        return accounts | dict(zip(unlisted, found, strict=True))

    async def _read_admin_ids(self) -> set[str]:
        client_id = await find_client_id(self._keycloak, ADMIN_CLIENT)
        if client_id is None:
            raise Unavailable(KEYCLOAK, f"Moorage's client cannot see the client {ADMIN_CLIENT}")
        path = ("clients", client_id, "roles", ADMIN_ROLE, "users")
        return {user["id"] for user in await self._keycloak.list(*path, briefRepresentation="true")}

    async def _read_account(self, user_id: str) -> _Account | None:
        user = await self._keycloak.get("users", user_id)
        if user is None:
            return None
        groups = await self._keycloak.list("users", user_id, "groups")
        mappings = await self._keycloak.get("users", user_id, "role-mappings")
        roles = dig(mappings, "clientMappings", ADMIN_CLIENT, "mappings") or ()
        is_admin = any(role["name"] == ADMIN_ROLE for role in roles)
        return _Account(decode_user(user), [group["id"] for group in groups], is_admin)

    async def _read_groups(self) -> list[Group]:
        return [*map(decode_group, await read_groups(self._keycloak, [*self._directory.groups]))]

    async def _read_roles(self) -> None:
        self._directory.roles = await read_role_names(self._keycloak)

    def _put(self, user_id: str, account: _Account | None) -> None:
        if account is None:
            self._directory.drop_user(user_id)
        else:
            self._directory.put_user(account.user, account.group_ids, is_admin=account.is_admin)

    async def _each(self, reads: Iterable[Awaitable[T]]) -> list[T]:
        async def in_turn(read: Awaitable[T]) -> T:
            async with self._slots:
                return await read

        return await asyncio.gather(*map(in_turn, reads))
