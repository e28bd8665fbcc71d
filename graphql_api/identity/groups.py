"""Creating, changing and deleting groups."""

from collections.abc import Callable, Mapping
from typing import Any

from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.backends.resources import NAMESPACES
from graphql_api.base.errors import BadInput, Conflict, Forbidden, NotFound, Unavailable
from graphql_api.base.names import NameRule
from graphql_api.changes.model import Change, Plan, Step
from graphql_api.changes.object_steps import EnsureObject
from graphql_api.changes.runner import Changes
from graphql_api.identity import model
from graphql_api.identity.account_steps import (
    AttributeValues,
    CreateGroup,
    DeleteAccount,
    Join,
    Leave,
    SetGroupAttributes,
)
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_fields import LONGEST_VALUE, admin_only_fields, encode_attributes
from graphql_api.identity.links import Links
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces, namespace_manifest

_GROUP_NAME = NameRule(
    r"[^\W_](?:[-\w. ]*[^\W_])?",
    LONGEST_VALUE,
    "letters, digits, spaces, '-', '_' and '.', starting and ending with a letter or digit",
)


def group_subject(group_id: str) -> str:
    return f"Group/{group_id}"


class Groups:
    def __init__(
        self,
        *,
        directory: Directory,
        changes: Changes,
        keycloak: Keycloak,
        namespaces: Namespaces,
        check_queue: Callable[[str, str], None],
    ) -> None:
        self._directory = directory
        self._changes = changes
        self._keycloak = keycloak
        self._namespaces = namespaces
        self._check_queue = check_queue

    async def create(
        self, caller: Caller, name: str, fields: Mapping[str, Any], users: Links
    ) -> Group:
        _GROUP_NAME.check("name", name)
        attributes = encode_attributes(fields)
        self._check_placement(attributes)
        await self._directory.freshness.require()

        async def plan() -> Plan:
            for group in self._directory.groups.values():
                if _folded(group.name) == _folded(name):
                    raise Conflict(f'name: a group "{group.name}" already exists', over="group")
            users.check("users", self._directory.users)
            joins = (Join(user_id=id_, group_name=name) for id_ in users.added(lambda _: False))
            return Plan(
                commit=CreateGroup(name, attributes), finish=(*_namespace(attributes), *joins)
            )

        change = Change(caller.actor, "create", (f"GroupName/{_folded(name)}",))
        await self._changes.run(change, plan)
        if created := self._directory.find_group(name):
            return created
        raise Unavailable(KEYCLOAK, "the group was created, but cannot be read yet")

    async def update(
        self, caller: Caller, group_id: str, fields: Mapping[str, Any], users: Links
    ) -> Group:
        group = self._directory.groups.get(group_id)
        if not caller.is_admin and not (group and caller.can_manage(group)):
            raise Forbidden("Only an administrator or the group's admins may change a group.")
        attributes = encode_attributes(fields)
        await self._directory.freshness.require()
        change = Change(caller.actor, "update", (group_subject(self._existing(group_id).id),))
        await self._changes.run(
            change, lambda: self._plan_update(caller, self._existing(group_id), attributes, users)
        )
        return self._existing(group_id)

    async def delete(self, caller: Caller, group_id: str) -> Group:
        await self._directory.freshness.require()
        group = self._existing(group_id)
        if group is self._directory.everyone:
            raise BadInput("where.id", f'"{group.name}" holds the global grants and must stay')

        async def plan() -> Plan:
            return Plan(commit=DeleteAccount("groups", group_id))

        await self._changes.run(Change(caller.actor, "delete", (group_subject(group_id),)), plan)
        return group

    async def _plan_update(
        self, caller: Caller, group: Group, wanted: AttributeValues, users: Links
    ) -> Plan:
        def is_member(user_id: str) -> bool:
            return self._directory.is_member(user_id, group.id)

        users.check("users", self._directory.users)
        joining, leaving = users.added(is_member), users.removed(is_member)
        stored = (await self._keycloak.get("groups", group.id) or {}).get("attributes") or {}
        gone = {self._directory.users[user_id].username for user_id in leaving}
        admins = wanted.get(model.ADMINS, stored.get(model.ADMINS, []))
        wanted = {**wanted, model.ADMINS: [name for name in admins if name not in gone]}
        # Forms are sent back whole, so only a value that differs counts as being set.
        changed = {k: v for k, v in wanted.items() if sorted(v) != sorted(stored.get(k, []))}
        if privileged := admin_only_fields(changed):
            caller.require_admin(f"set {', '.join(privileged)}")
        if joining and group.makes_admins:
            caller.require_admin("add users to a group whose members are administrators")
        self._check_placement(changed)
        joins = (Join(user_id=user_id, group_id=group.id) for user_id in joining)
        return Plan(
            prepare=tuple(Leave(user_id, group.id) for user_id in leaving),
            commit=SetGroupAttributes(group.id, changed),
            finish=(*_namespace(changed), *joins),
        )

    def _check_placement(self, attributes: AttributeValues) -> None:
        for namespace in attributes.get(model.NAMESPACE, ()):
            self._namespaces.check("namespace", namespace)
        for queue in attributes.get(model.QUEUE, ()):
            self._check_queue("queue", queue)

    def _existing(self, group_id: str) -> Group:
        if group := self._directory.groups.get(group_id):
            return group
        raise NotFound("group", group_id)


def _namespace(attributes: AttributeValues) -> list[Step]:
    names = attributes.get(model.NAMESPACE, ())
    return [EnsureObject(NAMESPACES, namespace_manifest(name)) for name in names]


def _folded(name: str) -> str:
    """Names that differ only in this way would share a claim's name."""
    return name.lower().replace("_", "-")
