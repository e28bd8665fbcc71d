"""Steps that write realm roles, and grant them to groups."""

from dataclasses import dataclass

from graphql_api.changes.model import Commit, Reversible, Step, StepContext
from graphql_api.identity.lookups import find_group_id


@dataclass(frozen=True)
class CreateRole(Commit, Reversible):
    """Plan it before the commit only for a role that does not exist: its undo deletes the role."""

    role: str

    async def apply(self, context: StepContext) -> None:
        await context.keycloak.write("POST", "roles", body={"name": self.role}, tolerate=(409,))

    async def landed(self, context: StepContext) -> bool:
        return await context.keycloak.get("roles", self.role) is not None

    async def undo(self, context: StepContext) -> None:
        await DeleteRole(self.role).apply(context)


@dataclass(frozen=True)
class DeleteRole(Step):
    role: str

    async def apply(self, context: StepContext) -> None:
        await context.keycloak.write("DELETE", "roles", self.role, tolerate=(404,))


@dataclass(frozen=True)
class Grant(Step):
    """A group that this very change creates has no id yet, and goes by its name."""

    role: str
    group_id: str
    group_name: str = ""

    async def apply(self, context: StepContext) -> None:
        if group_id := self.group_id or await find_group_id(context.keycloak, self.group_name):
            await _map(context, "POST", self.role, group_id)


@dataclass(frozen=True)
class Revoke(Reversible):
    """Plan it only for a grant that exists: its undo grants the role."""

    role: str
    group_id: str

    async def apply(self, context: StepContext) -> None:
        await _map(context, "DELETE", self.role, self.group_id)

    async def undo(self, context: StepContext) -> None:
        await _map(context, "POST", self.role, self.group_id)


ROLE_STEPS: tuple[type[Step], ...] = (CreateRole, DeleteRole, Grant, Revoke)


async def _map(context: StepContext, method: str, role: str, group_id: str) -> None:
    # If the role or the group has been deleted meanwhile, so has the grant.
    if found := await context.keycloak.get("roles", role):
        path = ("groups", group_id, "role-mappings", "realm")
        body = [{"id": found["id"], "name": role}]
        await context.keycloak.write(method, *path, body=body, tolerate=(404,))
