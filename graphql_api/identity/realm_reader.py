"""Reads users, groups and roles from Keycloak, a few requests at a time."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.base.documents import dig
from graphql_api.base.errors import Unavailable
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

_PARALLEL_READS = 8
# A rough guess at how many rows of a list cost as much as a request for one.
_ROWS_PER_REQUEST = 20


@dataclass(frozen=True)
class Account:
    user: User
    group_ids: Iterable[str]
    is_admin: bool


def is_list_quicker(wanted: int, rows: int) -> bool:
    return wanted > max(_PARALLEL_READS, rows / _ROWS_PER_REQUEST)


class RealmReader:
    """What is asked for and gone is left out."""

    def __init__(self, keycloak: Keycloak) -> None:
        self._keycloak = keycloak
        self._slots = asyncio.Semaphore(_PARALLEL_READS)

    async def roles(self, names: Iterable[str]) -> set[str]:
        found = await self._each(partial(self._keycloak.get, "roles"), names)
        return {role["name"] for role in found if role}

    async def all_roles(self) -> set[str]:
        return await read_role_names(self._keycloak)

    async def groups(self, ids: Iterable[str]) -> list[Group]:
        found = await self._each(partial(self._keycloak.get, "groups"), ids)
        return [decode_group(group) for group in found if group and not group.get("parentId")]

    async def all_groups(self, known_ids: Collection[str]) -> list[Group]:
        return [*map(decode_group, await read_groups(self._keycloak, known_ids))]

    async def accounts(self, ids: Iterable[str]) -> dict[str, Account]:
        found = await self._each(self._account, ids)
        return {account.user.id: account for account in found if account}

    async def all_accounts(
        self, group_ids: Collection[str], known_ids: Collection[str]
    ) -> dict[str, Account]:
        users = {u["id"]: u for u in await read_users(self._keycloak, "users", brief=False)}
        rosters = await self._each(
            lambda id_: read_users(self._keycloak, "groups", id_, "members", brief=True), group_ids
        )
        memberships: dict[str, list[str]] = defaultdict(list)
        for group_id, members in zip(group_ids, rosters, strict=True):
            for member in members:
                memberships[member["id"]].append(group_id)
        admins = await self._admin_ids()
        accounts = {
            id_: Account(decode_user(user), memberships.get(id_, ()), id_ in admins)
            for id_, user in users.items()
        }
        # Keycloak leaves service accounts out of its list of users.
        return accounts | await self.accounts({*memberships, *admins, *known_ids} - users.keys())

    async def _admin_ids(self) -> set[str]:
        client_id = await find_client_id(self._keycloak, ADMIN_CLIENT)
        if client_id is None:
            raise Unavailable(KEYCLOAK, f"Moorage's client cannot see the client {ADMIN_CLIENT}")
        path = ("clients", client_id, "roles", ADMIN_ROLE, "users")
        return {user["id"] for user in await self._keycloak.list(*path, briefRepresentation="true")}

    async def _account(self, user_id: str) -> Account | None:
        user = await self._keycloak.get("users", user_id)
        if user is None:
            return None
        groups = await self._keycloak.list("users", user_id, "groups")
        mappings = await self._keycloak.get("users", user_id, "role-mappings")
        roles = dig(mappings, "clientMappings", ADMIN_CLIENT, "mappings") or ()
        is_admin = any(role["name"] == ADMIN_ROLE for role in roles)
        return Account(decode_user(user), [group["id"] for group in groups], is_admin)

    async def _each(self, read: Callable[[str], Awaitable[T]], keys: Iterable[str]) -> list[T]:
        async def in_turn(key: str) -> T:
            async with self._slots:
                return await read(key)

        tasks = [asyncio.create_task(in_turn(key)) for key in keys]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:  # After one failure, thousands would each wait for their own.
                task.cancel()
