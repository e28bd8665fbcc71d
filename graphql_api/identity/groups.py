"""Creating, changing and deleting groups."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from graphql_api.backends.freshness import unreadable
from graphql_api.backends.keycloak import KEYCLOAK, LONGEST_VALUE, Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NAMESPACES
from graphql_api.base.errors import BadInput, Conflict, Forbidden, NotFound, Rejected
from graphql_api.base.names import NameRule, check_text
from graphql_api.changes.model import Change, Plan, Reversible, Step
from graphql_api.changes.object_steps import EnsureObject
from graphql_api.changes.runner import Changes
from graphql_api.identity import model
from graphql_api.identity.bots import bots_of
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_fields import (
    CONFIDENTIAL,
    admin_only_fields,
    differences,
    encode_attributes,
    with_volume_defaults,
)
from graphql_api.identity.group_steps import CreateGroup, Join, Leave, SetGroupAttributes
from graphql_api.identity.links import Links
from graphql_api.identity.lookups import AttributeValues
from graphql_api.identity.model import Group, folded_name
from graphql_api.identity.namespaces import Namespaces, namespace_manifest
from graphql_api.identity.subjects import group_name_subject, group_subject
from graphql_api.identity.user_steps import DeleteAccount

_GROUP_NAME = NameRule(
    r"(?!\s)[^\0-\x1f\x7f\ud800-\udfff]+(?<!\s)",
    LONGEST_VALUE,
    "printable characters, with no space at either end",
)


class Belongings(Protocol):
    """What a group has outside Keycloak."""

    async def provide(
        self, name: str, before: model.Attributes, after: model.Attributes
    ) -> Sequence[Reversible]: ...

    async def dispose(self, group: Group) -> Sequence[Step]:
        """Raises Conflict while any of it is in use."""


def check_group_name(field: str, name: str) -> str:
    return check_text(field, _GROUP_NAME.check(field, name), LONGEST_VALUE)


class Groups:
    def __init__(
        self,
        *,
        directory: Directory,
        changes: Changes,
        keycloak: Keycloak,
        kube: Kube,
        namespaces: Namespaces,
        check_queue: Callable[[str, str], None],
        belongings: Belongings,
    ) -> None:
        self.belongings = belongings
        self._directory = directory
        self._changes = changes
        self._keycloak = keycloak
        self._kube = kube
        self._namespaces = namespaces
        self._check_queue = check_queue

    async def create(
        self, caller: Caller, name: str, fields: Mapping[str, Any], users: Links
    ) -> Group:
        check_group_name("name", name)
        attributes = with_volume_defaults(encode_attributes(fields), {})
        self._check_placement(attributes)
        await self._directory.freshness.require()

        async def plan() -> Plan:
            self.require_free(name)
            users.check("users", self._directory.users)
            joins = (Join(user_id=id_, group_name=name) for id_ in users.added(lambda _: False))
            self._check_admins(attributes, {})
            after = model.Attributes(attributes)
            return Plan(
                prepare=tuple(await self.belongings.provide(name, model.Attributes(), after)),
                commit=CreateGroup.keeping_secret(name, attributes, CONFIDENTIAL),
                finish=(*await self.plan_namespace(attributes), *joins),
            )

        change = Change(caller.actor, "create", (group_name_subject(name),), name)
        await self._changes.run(change, plan, shown_in=self._directory.freshness)
        if created := self._directory.find_group(name):
            return created
        raise unreadable(KEYCLOAK)

    async def update(
        self, caller: Caller, group_id: str, fields: Mapping[str, Any], users: Links
    ) -> Group:
        group = self._directory.groups.get(group_id)
        if not caller.is_admin and not (group and caller.can_manage(group)):
            raise Forbidden("Only an administrator or the group's admins may change a group.")
        attributes = encode_attributes(fields)
        await self._directory.freshness.require()
        change = Change(
            caller.actor, "update", (group_subject(group_id),), self._existing(group_id).name
        )
        await self._changes.run(
            change,
            lambda: self._plan_update(caller, self._existing(group_id), attributes, users),
            shown_in=self._directory.freshness,
        )
        return self._existing(group_id)

    async def delete(self, caller: Caller, group_id: str) -> Group:
        await self._directory.freshness.require()
        group = self._existing(group_id)
        if group is self._directory.everyone:
            raise BadInput("where.id", f'"{group.name}" holds the global grants and must stay')

        async def plan() -> Plan:
            bots = (DeleteAccount("users", bot.id) for bot in bots_of(self._directory, group))
            return Plan(
                commit=DeleteAccount("groups", group_id),
                finish=(*bots, *await self.belongings.dispose(self._existing(group_id))),
            )

        change = Change(caller.actor, "delete", (group_subject(group_id),), group.name)
        await self._changes.run(change, plan, shown_in=self._directory.freshness)
        return group

    def require_free(self, name: str) -> None:
        for group in self._directory.groups.values():
            if folded_name(group.name) == folded_name(name):
                raise Conflict(f'name: a group "{group.name}" already exists', over="group")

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
        wanted = {
            **with_volume_defaults(wanted, stored),
            model.ADMINS: [name for name in admins if name not in gone],
        }
        # Forms are sent back whole, so only a value that differs counts as being set.
        changed = differences(wanted, stored)
        self._check_admins(changed, stored)
        if privileged := admin_only_fields(changed, stored):
            caller.require_admin(f"set {', '.join(privileged)}")
        if joining and group.makes_admins:
            caller.require_admin("add users to a group whose members are administrators")
        self._check_placement(changed)
        joins = (Join(user_id=user_id, group_id=group.id) for user_id in joining)
        return Plan(
            prepare=(
                *(Leave(user_id, group.id) for user_id in leaving),
                *await self.belongings.provide(
                    group.name, model.Attributes(stored), model.Attributes(stored | changed)
                ),
            ),
            commit=SetGroupAttributes.keeping_secret(group.id, changed, CONFIDENTIAL),
            finish=(*await self.plan_namespace(changed), *joins),
        )

    def _check_placement(self, attributes: AttributeValues) -> None:
        for namespace in attributes.get(model.NAMESPACE, ()):
            self._namespaces.check("namespace", namespace)
        for queue in attributes.get(model.QUEUE, ()):
            self._check_queue("queue", queue)

    async def plan_namespace(self, attributes: AttributeValues) -> list[Step]:
        steps: list[Step] = []
        for manifest in map(namespace_manifest, attributes.get(model.NAMESPACE, ())):
            name = self._namespaces.check("namespace", manifest["metadata"]["name"])
            if not await self._kube.get(NAMESPACES, None, name):
                try:
                    await self._kube.create(NAMESPACES, manifest, dry_run=True)
                except Rejected as refusal:
                    if refusal.status != 409:
                        raise BadInput(
                            "namespace", f"cannot be created: {refusal.problem}"
                        ) from None
                steps.append(EnsureObject(NAMESPACES, manifest))
        return steps

    def _check_admins(self, wanted: AttributeValues, stored: AttributeValues) -> None:
        """Admins go by name, so a name that is free would pass the post to whoever takes it."""
        for name in set(wanted.get(model.ADMINS, ())) - set(stored.get(model.ADMINS, ())):
            if not self._directory.find_user(name):
                raise BadInput("admins", f'there is no user "{name}"')

    def _existing(self, group_id: str) -> Group:
        if group := self._directory.groups.get(group_id):
            return group
        raise NotFound("group", group_id)
