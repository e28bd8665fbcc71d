"""Keeps the directory equal to the realm.

Keycloak has no watch. Its admin events say what to read again, and a slow full read catches what
leaves no event, such as a user who arrives from LDAP.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from graphql_api.backends.freshness import READ_BACK_SECONDS
from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.identity.directory import Directory
from graphql_api.identity.events import touched_by
from graphql_api.identity.realm_reader import Account, RealmReader, is_list_quicker

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_POLLS_BETWEEN_CHECKS = 3
# An event is stamped before its transaction commits, so it can appear behind newer ones.
_OVERLAP_MS = 5000
_EVENTS_OFF = "admin events are switched off in the realm's settings"


@dataclass
class _Polled:
    """What has been read again since a full read began. Its older news of those is dropped."""

    user_ids: set[str] = field(default_factory=set)
    group_ids: set[str] = field(default_factory=set)
    roles: set[str] = field(default_factory=set)
    all_groups: bool = False
    all_roles: bool = False


class DirectorySync:
    def __init__(self, directory: Directory, keycloak: Keycloak, full_read_seconds: float) -> None:
        self._directory = directory
        self._keycloak = keycloak
        self._reader = RealmReader(keycloak)
        self._full_read_seconds = full_read_seconds
        self._last_full_read = -full_read_seconds
        self._newest_event_ms = 0
        self._seen_events: set[str] = set()
        self._polling = asyncio.Lock()
        # Events may have been lost, or the realm restored from a backup.
        self._must_read_all = True
        # While not, nobody waits for Keycloak, and only a new poll makes the directory fresh.
        self._is_reading_back = False
        self._polled = _Polled()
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
            if unseen := [event for event in events if event["id"] not in self._seen_events]:
                await self._reread(unseen)
            self._remember(events)

    async def read_user(self, user_id: str) -> None:
        """For a caller whom no event has announced: a service account, or a first sign-in."""
        async with self._polling:
            await self._reread_users({user_id})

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
        await self._reread_roles(touched.roles, or_any=touched.unnamed_roles)
        # Deleting or renaming a role changes each of its holders, with no event for any of them.
        holders = {g.id for g in directory.groups.values() if not touched.roles.isdisjoint(g.roles)}
        await self._reread_groups(touched.group_ids | holders, or_any=touched.unnamed_roles)
        if touched.clients:  # A service account goes with its client.
            touched.user_ids |= {u.id for u in directory.users.values() if u.is_service_account}
        await self._reread_users(touched.user_ids)
        directory.changed.fire()

    async def _reread_roles(self, names: set[str], *, or_any: bool) -> None:
        directory = self._directory
        if or_any or is_list_quicker(len(names), len(directory.roles)):
            directory.roles = await self._reader.all_roles()
            self._polled.all_roles = True
        elif names:
            found = await self._reader.roles(names)
            directory.roles = (directory.roles - names) | found
            self._polled.roles |= names

    async def _reread_groups(self, ids: set[str], *, or_any: bool) -> None:
        directory = self._directory
        if or_any or is_list_quicker(len(ids), len(directory.groups)):
            directory.put_groups(await self._reader.all_groups([*directory.groups]))
            self._polled.all_groups = True
        elif ids:
            found = await self._reader.groups(ids)
            kept = (group for group in directory.groups.values() if group.id not in ids)
            directory.put_groups([*kept, *found])
            self._polled.group_ids |= ids

    async def _reread_users(self, ids: set[str]) -> None:
        self._put_accounts(ids, await self._reader.accounts(ids))
        self._polled.user_ids |= ids

    async def _read_all(self) -> None:
        """Polls go on beside it, since a change waits for one and this can take a minute."""
        # With a reader of its own, or a poll's requests would queue behind thousands.
        directory, reader = self._directory, RealmReader(self._keycloak)
        async with self._full_read_turn:
            async with self._polling:
                polled = self._polled = _Polled()
            roles = await reader.all_roles()
            groups = await reader.all_groups([*directory.groups])
            async with self._polling:
                if not polled.all_roles:
                    directory.roles = (roles - polled.roles) | (directory.roles & polled.roles)
                if not polled.all_groups:
                    newer = (g for g in directory.groups.values() if g.id in polled.group_ids)
                    rest = (g for g in groups if g.id not in polled.group_ids)
                    directory.put_groups([*rest, *newer])
            accounts = await reader.all_accounts([*directory.groups], [*directory.users])
            async with self._polling:
                self._put_accounts({*accounts, *directory.users} - polled.user_ids, accounts)
            self._last_full_read = time.monotonic()
        directory.changed.fire()

    def _put_accounts(self, ids: set[str], found: dict[str, Account]) -> None:
        for user_id in ids:
            if account := found.get(user_id):
                self._directory.put_user(account.user, account.group_ids, is_admin=account.is_admin)
            else:
                self._directory.drop_user(user_id)
