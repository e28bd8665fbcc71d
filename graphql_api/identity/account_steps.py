"""Steps that write users, groups and memberships."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import NotFound
from graphql_api.changes.model import Commit, Reversible, Step, StepContext

# An empty list stands for an attribute that is absent.
AttributeValues = dict[str, list[str]]


async def find_user_id(keycloak: Keycloak, username: str) -> str | None:
    users = await keycloak.list("users", username=username, exact="true")
    return next((user["id"] for user in users if user["username"] == username), None)


async def find_group_id(keycloak: Keycloak, name: str) -> str | None:
    groups = await keycloak.list("groups", search=name, exact="true")
    return next((group["id"] for group in groups if group["name"] == name), None)


@dataclass(frozen=True)
class CreateGroup(Commit):
    name: str
    attributes: AttributeValues

    async def apply(self, context: StepContext) -> None:
        attributes = {name: values for name, values in self.attributes.items() if values}
        body = {"name": self.name, "attributes": attributes}
        await context.keycloak.write("POST", "groups", body=body)

    async def landed(self, context: StepContext) -> bool:
        return await find_group_id(context.keycloak, self.name) is not None


@dataclass(frozen=True)
class SetGroupAttributes(Commit, Reversible):
    group_id: str
    values: AttributeValues
    previous: AttributeValues = field(default_factory=dict)

    async def apply(self, context: StepContext) -> None:
        await self._write(context, self.values)

    async def undo(self, context: StepContext) -> None:
        await self._write(context, self.previous)

    async def landed(self, context: StepContext) -> bool:
        group = await context.keycloak.get("groups", self.group_id) or {}
        stored = group.get("attributes") or {}
        return all(sorted(stored.get(k, [])) == sorted(v) for k, v in self.values.items())

    async def _write(self, context: StepContext, values: AttributeValues) -> None:
        # Keycloak replaces all attributes at once, so send back those that we do not know.
        if values and (group := await context.keycloak.get("groups", self.group_id)):
            attributes = {**(group.get("attributes") or {}), **values}
            group["attributes"] = {name: kept for name, kept in attributes.items() if kept}
            await context.keycloak.write("PUT", "groups", self.group_id, body=group)


@dataclass(frozen=True)
class CreateUser(Commit):
    user: Document

    async def apply(self, context: StepContext) -> None:
        await context.keycloak.write("POST", "users", body=self.user)

    async def landed(self, context: StepContext) -> bool:
        return await find_user_id(context.keycloak, self.user["username"]) is not None


@dataclass(frozen=True)
class UpdateUser(Commit):
    user_id: str
    fields: Document

    async def apply(self, context: StepContext) -> None:
        if not self.fields:
            return
        # Keycloak erases the parts of a profile that an update leaves out.
        user = await context.keycloak.get("users", self.user_id)
        if user is None:
            raise NotFound("user", self.user_id)
        await context.keycloak.write("PUT", "users", self.user_id, body={**user, **self.fields})

    async def landed(self, context: StepContext) -> bool:
        user = await context.keycloak.get("users", self.user_id) or {}
        return all(user.get(name, "") == value for name, value in self.fields.items())


@dataclass(frozen=True)
class SetPassword(Commit):
    user_id: str
    temporary: bool
    password: Annotated[str, Field(exclude=True)] = field(default="", repr=False)

    async def apply(self, context: StepContext) -> None:
        body = {"type": "password", "value": self.password, "temporary": self.temporary}
        await context.keycloak.write("PUT", "users", self.user_id, "reset-password", body=body)

    async def landed(self, context: StepContext) -> bool:
        # Nobody can read a password back. It is the whole change, so nothing hangs on the answer.
        return False


@dataclass(frozen=True)
class DeleteAccount(Commit):
    collection: Literal["users", "groups"]
    id: str

    async def apply(self, context: StepContext) -> None:
        await context.keycloak.write("DELETE", self.collection, self.id, tolerate=(404,))

    async def landed(self, context: StepContext) -> bool:
        return await context.keycloak.get(self.collection, self.id) is None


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


ACCOUNT_STEPS: tuple[type[Step], ...] = (
    CreateGroup,
    SetGroupAttributes,
    CreateUser,
    UpdateUser,
    SetPassword,
    DeleteAccount,
    Join,
    Leave,
)
