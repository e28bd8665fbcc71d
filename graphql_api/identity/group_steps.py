"""Steps that write groups and memberships."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from graphql_api.changes.model import Commit, Reversible, Step, StepContext, Unjournalled
from graphql_api.identity.lookups import AttributeValues, digests_of, find_group_id, find_user_id


@dataclass(frozen=True)
class CreateGroup(Commit):
    name: str
    attributes: AttributeValues
    secrets: Unjournalled[AttributeValues] = field(default_factory=dict, repr=False)

    @classmethod
    def keeping_secret(cls, name: str, values: AttributeValues, keys: Collection[str]) -> Self:
        return cls(name, *_public_and_secret(values, keys))

    async def apply(self, context: StepContext) -> None:
        attributes = {key: each for key, each in (self.attributes | self.secrets).items() if each}
        body = {"name": self.name, "attributes": attributes}
        await context.keycloak.write("POST", "groups", body=body)

    async def landed(self, context: StepContext) -> bool:
        return await find_group_id(context.keycloak, self.name) is not None


@dataclass(frozen=True)
class SetGroupAttributes(Commit, Reversible):
    group_id: str
    values: AttributeValues
    previous: AttributeValues = field(default_factory=dict)
    # Only their digests are journalled, so a step that has any must be the commit.
    secrets: Unjournalled[AttributeValues] = field(default_factory=dict, repr=False)
    digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def keeping_secret(cls, group_id: str, values: AttributeValues, keys: Collection[str]) -> Self:
        public, secrets = _public_and_secret(values, keys)
        return cls(group_id, public, secrets=secrets, digests=digests_of(secrets, secrets))

    async def apply(self, context: StepContext) -> None:
        await self._write(context, self.values | self.secrets)

    async def undo(self, context: StepContext) -> None:
        await self._write(context, self.previous)

    async def landed(self, context: StepContext) -> bool:
        group = await context.keycloak.get("groups", self.group_id) or {}
        wanted = digests_of(self.values, self.values) | self.digests
        return digests_of(group.get("attributes") or {}, wanted) == wanted

    async def _write(self, context: StepContext, values: AttributeValues) -> None:
        # Keycloak replaces all attributes at once, so send back those that we do not know.
        if values and (group := await context.keycloak.get("groups", self.group_id)):
            attributes = {**(group.get("attributes") or {}), **values}
            group["attributes"] = {name: kept for name, kept in attributes.items() if kept}
            await context.keycloak.write("PUT", "groups", self.group_id, body=group)


@dataclass(frozen=True, kw_only=True)
class Join(Step):
    """The side that this very change creates has no id yet, and goes by its name."""

    user_id: str | None = None
    username: str = ""
    group_id: str | None = None
    group_name: str = ""

    async def apply(self, context: StepContext) -> None:
        user_id = self.user_id or await find_user_id(context.keycloak, self.username)
        group_id = self.group_id or await find_group_id(context.keycloak, self.group_name)
        if user_id and group_id:
            path = ("users", user_id, "groups", group_id)
            await context.keycloak.write("PUT", *path, body={}, tolerate=(404,))


@dataclass(frozen=True)
class Leave(Reversible):
    """Plan it only for a member: its undo joins the group."""

    user_id: str
    group_id: str

    async def apply(self, context: StepContext) -> None:
        path = ("users", self.user_id, "groups", self.group_id)
        await context.keycloak.write("DELETE", *path, tolerate=(404,))

    async def undo(self, context: StepContext) -> None:
        await Join(user_id=self.user_id, group_id=self.group_id).apply(context)


GROUP_STEPS: tuple[type[Step], ...] = (CreateGroup, SetGroupAttributes, Join, Leave)


def _public_and_secret(
    values: AttributeValues, secret_keys: Collection[str]
) -> tuple[AttributeValues, AttributeValues]:
    public = {key: each for key, each in values.items() if key not in secret_keys}
    return public, {key: each for key, each in values.items() if key in secret_keys}
