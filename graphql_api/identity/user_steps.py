"""Steps that write users, and the deletion of users and groups."""

from dataclasses import dataclass, field
from typing import Literal, Self

from graphql_api.base.documents import Document, dig, merged
from graphql_api.base.errors import NotFound, Unavailable
from graphql_api.changes.model import Commit, Reversible, Step, StepContext, Unjournalled
from graphql_api.identity.lookups import AttributeValues, digests_of, find_client_id, find_user_id
from graphql_api.identity.model import ADMIN_CLIENT, ADMIN_ROLE, PREDEFINED_ENVS


@dataclass(frozen=True)
class CreateUser(Commit, Reversible):
    """Plan it only for a name that is free: its undo deletes the user."""

    user: Document

    async def apply(self, context: StepContext) -> None:
        await context.keycloak.write("POST", "users", body=self.user)

    async def landed(self, context: StepContext) -> bool:
        return await find_user_id(context.keycloak, self.user["username"]) is not None

    async def undo(self, context: StepContext) -> None:
        if user_id := await find_user_id(context.keycloak, self.user["username"]):
            await DeleteAccount("users", user_id).apply(context)


@dataclass(frozen=True)
class UpdateUser(Commit, Reversible):
    """`fields` may have `attributes`, which are merged into those that the user has."""

    user_id: str
    fields: Document
    previous: Document = field(default_factory=dict)

    async def apply(self, context: StepContext) -> None:
        if not await self._write(context, self.fields):
            raise NotFound("user", self.user_id)

    async def undo(self, context: StepContext) -> None:
        await self._write(context, self.previous)

    async def landed(self, context: StepContext) -> bool:
        user = await context.keycloak.get("users", self.user_id) or {}
        return present_values(user, self.fields) == self.fields

    async def _write(self, context: StepContext, fields: Document) -> bool:
        # Keycloak erases the parts of a profile that an update leaves out.
        user = await context.keycloak.get("users", self.user_id)
        if user and present_values(user, fields) != fields:
            attributes = {**(user.get("attributes") or {}), **fields.get("attributes", {})}
            body = {**user, **fields, "attributes": {k: v for k, v in attributes.items() if v}}
            await context.keycloak.write("PUT", "users", self.user_id, body=body)
        return user is not None


def present_values(user: Document, fields: Document) -> Document:
    """What the user has now, of the things that `fields` name."""
    values = {name: user.get(name, "") for name in fields}
    if "attributes" in fields:
        stored = user.get("attributes") or {}
        values["attributes"] = {name: stored.get(name, []) for name in fields["attributes"]}
    return values


@dataclass(frozen=True)
class SetUserVariables(Commit):
    """An update that includes the user's own variables, of which only a digest is journalled."""

    update: UpdateUser
    digests: dict[str, str]
    secrets: Unjournalled[AttributeValues] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, user_id: str, fields: Document) -> Self:
        public = dict(fields["attributes"])
        secrets = {PREDEFINED_ENVS: public.pop(PREDEFINED_ENVS)}
        update = UpdateUser(user_id, {**fields, "attributes": public})
        return cls(update, digests_of(secrets, secrets), secrets)

    async def apply(self, context: StepContext) -> None:
        fields = merged(self.update.fields, {"attributes": self.secrets})
        await UpdateUser(self.update.user_id, fields).apply(context)

    async def landed(self, context: StepContext) -> bool:
        stored = dig(await context.keycloak.get("users", self.update.user_id), "attributes") or {}
        return digests_of(stored, self.digests) == self.digests and await self.update.landed(
            context
        )


@dataclass(frozen=True)
class SetAdmin(Commit):
    """Keycloak lets only an administrator make another, so this takes the caller's own token."""

    username: str
    is_admin: bool
    access_token: Unjournalled[str] = field(default="", repr=False)

    async def apply(self, context: StepContext) -> None:
        keycloak, path = context.keycloak, await self._mappings(context)
        role = await keycloak.get("clients", path[-1], "roles", ADMIN_ROLE)
        method = "POST" if self.is_admin else "DELETE"
        await keycloak.write_as(self.access_token, method, *path, body=[role])

    async def landed(self, context: StepContext) -> bool:
        roles = await context.keycloak.get(*await self._mappings(context)) or ()
        return any(role["name"] == ADMIN_ROLE for role in roles) == self.is_admin

    async def _mappings(self, context: StepContext) -> tuple[str, ...]:
        user_id = await find_user_id(context.keycloak, self.username)
        client_id = await find_client_id(context.keycloak, ADMIN_CLIENT)
        return ("users", user_id or "absent", "role-mappings", "clients", client_id or "absent")


@dataclass(frozen=True)
class RemoveOtp(Step):
    user_id: str

    async def apply(self, context: StepContext) -> None:
        path = ("users", self.user_id, "credentials")
        for credential in await context.keycloak.get(*path) or ():
            if credential["type"] == "otp":
                await context.keycloak.write("DELETE", *path, credential["id"], tolerate=(404,))


@dataclass(frozen=True)
class SendEmail(Commit):
    user_id: str
    actions: tuple[str, ...]
    valid_seconds: int

    async def apply(self, context: StepContext) -> None:
        path = ("users", self.user_id, "execute-actions-email")
        try:
            await context.keycloak.write(
                "PUT", *path, body=self.actions, lifespan=self.valid_seconds
            )
        except Unavailable as error:
            # Nothing hangs on whether it went out, so there is no doubt to wait out.
            raise Unavailable(
                "The mail server", f"Keycloak sent no mail ({error.problem})"
            ) from error

    async def landed(self, context: StepContext) -> bool:
        return False


@dataclass(frozen=True)
class RevokeOfflineTokens(Commit):
    user_id: str
    clients: tuple[str, ...]

    async def apply(self, context: StepContext) -> None:
        for client in self.clients:
            path = ("users", self.user_id, "consents", client)
            await context.keycloak.write("DELETE", *path, tolerate=(404,))

    async def landed(self, context: StepContext) -> bool:
        # Of two clients one may be done, so finish the job.
        await self.apply(context)
        return True


@dataclass(frozen=True)
class SetPassword(Commit):
    user_id: str
    temporary: bool
    password: Unjournalled[str] = field(default="", repr=False)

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


USER_STEPS: tuple[type[Step], ...] = (
    CreateUser,
    UpdateUser,
    SetUserVariables,
    SetAdmin,
    RemoveOtp,
    SendEmail,
    RevokeOfflineTokens,
    SetPassword,
    DeleteAccount,
)
