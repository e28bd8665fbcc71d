"""Which groups may use a definition, and the steps that change that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.errors import BadInput
from graphql_api.changes.model import Step
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Roles, Store
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.identity.role_steps import CreateRole, Grant, Revoke

T = TypeVar("T")

# The ids of the groups that hold each role. A role that does not exist is left out.
Holders = Mapping[str, frozenset[str]]


@dataclass(frozen=True)
class Granted(Generic[T]):
    definition: Definition[T]
    writable: bool


def granted_to(store: Store[T], groups: Iterable[Group]) -> list[Granted[T]]:
    """What any of the groups holds, by name. A grant to write wins over one to read."""
    roles = {role for group in groups for role in group.roles}
    names = sorted({name for role in roles if (name := store.name_granted_by(role))})
    return [
        Granted(definition, store.roles(definition.name).write in roles)
        for definition in filter(None, map(store.get, names))
    ]


@dataclass(frozen=True)
class GrantEdit:
    """`connect` maps group ids to whether they may write. An id in both ends up disconnected."""

    connect: Mapping[str, bool] = field(default_factory=dict)
    disconnect: tuple[str, ...] = ()
    is_global: bool | None = None

    def __bool__(self) -> bool:
        return bool(self.connect or self.disconnect) or self.is_global is not None

    def wanted(self, roles: Roles, directory: Directory) -> dict[str, str | None]:
        """The role, if any, that each group named here is to hold."""
        wanted: dict[str, str | None] = {}
        for group_id, writable in self.connect.items():
            if group_id not in directory.groups:
                raise BadInput("groups.connect", f'there is no group with the id "{group_id}"')
            wanted[group_id] = roles.write if writable and roles.write else roles.read
        wanted |= dict.fromkeys(self.disconnect)
        if everyone := directory.everyone:
            if self.is_global is not None:
                wanted[everyone.id] = roles.read if self.is_global else None
        elif self.is_global:
            raise BadInput("global", "needs the realm's default group, which does not exist")
        return wanted


async def read_holders(keycloak: Keycloak, roles: Roles) -> Holders:
    """Straight from Keycloak: a plan must not rest on a copy that is a second old."""
    holders = {}
    for role in roles.all:
        if await keycloak.get("roles", role):
            groups = await keycloak.list("roles", role, "groups")
            holders[role] = frozenset(group["id"] for group in groups)
    return holders


def revocations(holders: Holders, wanted: Mapping[str, str | None]) -> list[Revoke]:
    return [
        Revoke(role, group_id)
        for role, group_ids in holders.items()
        for group_id in sorted(group_ids)
        if wanted.get(group_id, role) != role
    ]


def revoke_all(holders: Holders) -> list[Revoke]:
    return revocations(holders, {id_: None for ids in holders.values() for id_ in ids})


def grants(holders: Holders, wanted: Mapping[str, str | None]) -> list[Step]:
    missing = [
        Grant(role, group_id)
        for group_id, role in wanted.items()
        if role and group_id not in holders.get(role, ())
    ]
    new_roles = sorted({grant.role for grant in missing} - holders.keys())
    return [*map(CreateRole, new_roles), *missing]
