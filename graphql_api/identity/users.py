"""Creating, changing and deleting users."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphql_api.backends.keycloak import KEYCLOAK
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Conflict, NotFound, Rejected, Unavailable
from graphql_api.base.names import check_text
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.runner import Changes, Planner
from graphql_api.identity import model
from graphql_api.identity.account_steps import (
    CreateUser,
    DeleteAccount,
    Join,
    Leave,
    SetGroupAttributes,
    SetPassword,
    UpdateUser,
)
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_fields import LONGEST_VALUE
from graphql_api.identity.groups import group_subject
from graphql_api.identity.links import Links
from graphql_api.identity.model import User

_SHORTEST_USERNAME = 3


class Users:
    """`fields` have Keycloak's own names: email, firstName, lastName and enabled."""

    def __init__(self, *, directory: Directory, changes: Changes) -> None:
        self._directory = directory
        self._changes = changes

    async def create(
        self, caller: Caller, username: str, fields: Mapping[str, Any], groups: Links
    ) -> User:
        username = check_text("username", username, LONGEST_VALUE).strip().lower()
        if len(username) < _SHORTEST_USERNAME:
            raise BadInput("username", f"needs at least {_SHORTEST_USERNAME} characters")
        user = {"username": username, "enabled": True, **_encode(fields)}

        async def plan() -> Plan:
            if self._directory.find_user(username):
                raise Conflict(f'username: a user "{username}" already exists', over="username")
            groups.check("groups", self._directory.groups)
            joins = (Join(username=username, group_id=id_) for id_ in groups.added(lambda _: False))
            return Plan(commit=CreateUser(user), finish=tuple(joins))

        await self._run(Change(caller.actor, "create", (f"Username/{username}",)), plan)
        if created := self._directory.find_user(username):
            return created
        raise Unavailable(KEYCLOAK, "the user was created, but cannot be read yet")

    async def update(
        self, caller: Caller, user_id: str, fields: Mapping[str, Any], groups: Links
    ) -> User:
        user = self._existing(user_id)
        encoded = _encode(fields)
        if encoded.pop("username", user.username).lower() != user.username:
            raise BadInput("username", "cannot be changed")

        def is_member(group_id: str) -> bool:
            return self._directory.is_member(user_id, group_id)

        async def plan() -> Plan:
            groups.check("groups", self._directory.groups)
            leaving = groups.removed(is_member)
            leaves = (Leave(user_id, group_id) for group_id in leaving)
            return Plan(
                prepare=(*self._resignations(user, leaving), *leaves),
                commit=UpdateUser(user_id, encoded),
                finish=tuple(Join(user_id=user_id, group_id=g) for g in groups.added(is_member)),
            )

        touched = (g for g in (*groups.connect, *groups.disconnect) if g in self._directory.groups)
        await self._run(_change(caller, "update", user, touched), plan)
        return self._existing(user_id)

    async def delete(self, caller: Caller, user_id: str) -> User:
        user = self._existing(user_id)
        # Group admins go by name, and a later user of this name must not inherit the post.
        led = [g.id for g in self._directory.groups.values() if user.username in g.admins]

        async def plan() -> Plan:
            return Plan(
                prepare=self._resignations(user, led), commit=DeleteAccount("users", user_id)
            )

        await self._run(_change(caller, "delete", user, led), plan)
        return user

    async def set_password(
        self, caller: Caller, user_id: str, password: str, *, temporary: bool
    ) -> None:
        if not password:
            raise BadInput("password", "is empty")

        async def plan() -> Plan:
            return Plan(commit=SetPassword(user_id, temporary, password))

        await self._run(_change(caller, "password reset", self._existing(user_id), ()), plan)

    async def _run(self, change: Change, planner: Planner) -> None:
        await self._directory.freshness.require()
        try:
            await self._changes.run(change, planner)
        except Rejected as refusal:
            if refusal.status != 409:
                raise
            taken = "email" if "email" in refusal.problem.lower() else "username"
            raise Conflict(f"{taken}: another user already has it", over=taken) from refusal

    def _resignations(self, user: User, group_ids: Iterable[str]) -> tuple[SetGroupAttributes, ...]:
        groups = filter(None, map(self._directory.groups.get, group_ids))
        return tuple(
            SetGroupAttributes(
                group.id,
                values={model.ADMINS: [name for name in group.admins if name != user.username]},
                previous={model.ADMINS: list(group.admins)},
            )
            for group in groups
            if user.username in group.admins
        )

    def _existing(self, user_id: str) -> User:
        if user := self._directory.users.get(user_id):
            return user
        raise NotFound("user", user_id)


def _change(caller: Caller, action: str, user: User, group_ids: Iterable[str]) -> Change:
    return Change(caller.actor, action, (f"User/{user.id}", *map(group_subject, group_ids)))


def _encode(fields: Mapping[str, Any]) -> Document:
    """Keycloak clears a text with "", and keeps it on null. It stores emails in lower case."""
    encoded: Document = {}
    for name, value in fields.items():
        if name == "enabled":
            encoded |= {} if value is None else {name: value}
        else:
            text = check_text(name, value or "", LONGEST_VALUE)
            encoded[name] = text.lower() if name == "email" else text
    return encoded
