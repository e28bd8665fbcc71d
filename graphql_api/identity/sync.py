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

from graphql_api.backends.freshness import READ_BACK_SECONDS
from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.identity.directory import Directory
from graphql_api.identity.events import touched_by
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
# A rough guess at how many rows of a list cost as much as a request for one.
_ROWS_PER_REQUEST = 20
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
        # Events may have been lost, or the realm restored from a backup.
        self._must_read_all = True
        # While not, nobody waits for Keycloak, and only a new poll makes the directory fresh.
        self._is_reading_back = False
        self._slots = asyncio.Semaphore(_PARALLEL_READS)
        # The users read again while a full read runs. Its older news of them is dropped.
        self._reread_users: set[str] = set()
        self._full_read_turn = asyncio.Lock()

    async def follow(self) -> None:
        while True:
            try:
                await self._follow_for_a_while()
            except (Unavailable, Rejected) as error:
                self._must_read_all = True
                self._fall_behind(error.problem)
                await asyncio.sleep(_POLL_SECONDS)
            except Exception:
                self._must_read_all = True
                self._fall_behind("reading the realm failed")
                raise

    async def read_back(self) -> None:
        """After a change: on return the directory shows it, or is stale."""
        if not self._is_reading_back:
            return
        try:
            async with asyncio.timeout(READ_BACK_SECONDS):
                await self.poll()
        except (Unavailable, Rejected) as error:
            self._fall_behind(error.problem)
        except TimeoutError:
            self._fall_behind("it is slow to answer")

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
        if self._must_read_all:
            async with self._polling:
                self._newest_event_ms = 0
                self._remember(await self._keycloak.get("admin-events", max=1) or [])
            await self._read_all()
            self._must_read_all = False
        for _ in range(_POLLS_BETWEEN_CHECKS):
            self._is_reading_back = True
            await self.poll()
            if self._is_reading_back:
                freshness.mark_fresh()
            await asyncio.sleep(_POLL_SECONDS)

    def _fall_behind(self, problem: str) -> None:
        self._is_reading_back = False
        if self._directory.freshness.problem != problem:
            log.warning("cannot follow the realm: %s", problem)
        self._directory.freshness.mark_stale(problem)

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
        touched, directory = touched_by(events), self._directory
        if touched.realm:
            await self._read_realm()
        if touched.unnamed_roles or _is_list_quicker(len(touched.roles), len(directory.roles)):
            await self._read_roles()
        else:
            await self._reread_roles(touched.roles)
        # Deleting or renaming a role changes each of its holders, with no event for any of them.
        holders = {g.id for g in directory.groups.values() if not touched.roles.isdisjoint(g.roles)}
        group_ids = touched.group_ids | holders
        if touched.unnamed_roles or _is_list_quicker(len(group_ids), len(directory.groups)):
            directory.put_groups(await self._read_groups())
        elif group_ids:
            await self._reread_groups(group_ids)
        if touched.clients:  # A service account goes with its client.
            touched.user_ids |= {u.id for u in directory.users.values() if u.is_service_account}
        await self._reread_users_by_id(touched.user_ids)
        if events:
            directory.changed.fire()

    async def _reread_roles(self, names: set[str]) -> None:
        found = await self._each(self._keycloak.get("roles", name) for name in names)
        self._directory.roles -= names
        self._directory.roles |= {role["name"] for role in found if role}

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


def _is_list_quicker(wanted: int, rows: int) -> bool:
    return wanted > max(_PARALLEL_READS, rows / _ROWS_PER_REQUEST)
