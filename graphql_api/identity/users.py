"""Creating, changing and deleting users."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Conflict, Forbidden, NotFound, Rejected, Unavailable
from graphql_api.changes.model import Change, Plan, Reversible, Step
from graphql_api.changes.runner import Changes, Planner
from graphql_api.identity import model
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_steps import Join, Leave, SetGroupAttributes
from graphql_api.identity.links import Links
from graphql_api.identity.lookups import find_user_id
from graphql_api.identity.model import User
from graphql_api.identity.ssh.user_keys import DeleteSshKeys
from graphql_api.identity.subjects import group_subject, user_subject, username_subject
from graphql_api.identity.user_fields import check_profile, encode_user, new_username
from graphql_api.identity.user_steps import (
    CreateUser,
    DeleteAccount,
    RemoveOtp,
    SetAdmin,
    SetPassword,
    SetUserVariables,
    UpdateUser,
    present_values,
)


async def keeps_attributes(keycloak: Keycloak, name: str) -> bool:
    """Since version 24, Keycloak silently drops those that the realm's profile does not allow."""
    profile = await keycloak.get("users", "profile")
    if profile is None or profile.get("unmanagedAttributePolicy") in ("ENABLED", "ADMIN_EDIT"):
        return True
    return any(attribute["name"] == name for attribute in profile.get("attributes", ()))


class Users:
    """`fields` have the API's names."""

    def __init__(self, *, directory: Directory, changes: Changes, keycloak: Keycloak) -> None:
        self._directory = directory
        self._changes = changes
        self._keycloak = keycloak

    async def create(
        self, caller: Caller, username: str, fields: Mapping[str, Any], groups: Links
    ) -> User:
        username = new_username(username)
        user = {**encode_user(fields), "username": username}
        user.setdefault("enabled", True)
        _check_otp(fields, has_it=False)
        promotion = _set_admin(caller, username, True) if fields.get("isAdmin") else None

        async def plan() -> Plan:
            if await find_user_id(self._keycloak, username):
                raise Conflict(f'username: a user "{username}" already exists', over="username")
            groups.check("groups", self._directory.groups)
            await self._check_attributes(user)
            joins = (Join(username=username, group_id=id_) for id_ in groups.added(lambda _: False))
            return _plan((), CreateUser(user), promotion, joins)

        await self._run(
            Change(caller.actor, "create", (username_subject(username),), username), plan
        )
        return self._directory.just_created(username)

    async def update(
        self, caller: Caller, user_id: str, fields: Mapping[str, Any], groups: Links
    ) -> User:
        if caller.is_hub and (fields.keys() - {model.PREDEFINED_ENVS} or groups != Links()):
            raise Forbidden(f"The shared secret may set only {model.PREDEFINED_ENVS}.")
        user, encoded = self._existing(user_id), encode_user(fields)
        if (fields.get("username") or user.username).lower() != user.username:
            raise BadInput("username", "cannot be changed")

        def is_member(group_id: str) -> bool:
            return self._directory.is_member(user_id, group_id)

        async def plan() -> Plan:
            groups.check("groups", self._directory.groups)
            stored = await self._keycloak.get("users", user_id) or {}
            _check_otp(fields, has_it=stored.get("totp", False))
            await self._check_attributes(encoded)
            leaving = groups.removed(is_member)
            finish: list[Step] = [
                Join(user_id=user_id, group_id=g) for g in groups.added(is_member)
            ]
            if fields.get("totp") is False and stored.get("totp"):
                finish.append(RemoveOtp(user_id))
            prepare = (*self._resignations(user, leaving), *(Leave(user_id, g) for g in leaving))
            admin = self._admin_change(caller, user, fields.get("isAdmin"))
            if model.PREDEFINED_ENVS not in fields:
                update = UpdateUser(user_id, encoded, present_values(stored, encoded))
                return _plan(prepare, update, admin, finish)
            if admin:
                raise BadInput(
                    model.PREDEFINED_ENVS, "cannot change with isAdmin; send it by itself"
                )
            commit = SetUserVariables.of(user_id, encoded)
            return Plan(prepare=prepare, commit=commit, finish=tuple(finish))

        touched = (g for g in (*groups.connect, *groups.disconnect) if g in self._directory.groups)
        await self._run(_change(caller, "update", user, touched), plan)
        return self._existing(user_id)

    async def rehearse(
        self, caller: Caller, username: str, fields: Mapping[str, Any], taken: Container[str]
    ) -> None:
        """Raise what a create or an update would, as far as that is known: Keycloak has no dry run.

        `taken` are the email addresses that other users are about to get.
        """
        user, encoded = self._directory.find_user(username), encode_user(fields)
        if user:
            self._admin_change(caller, user, fields.get("isAdmin"))
        else:
            encoded["username"] = new_username(username)
            if fields.get("isAdmin"):
                _set_admin(caller, username, True)
        await self._check_attributes(encoded)
        check_profile(await self._keycloak.get("users", "profile") or {}, encoded)
        email = encoded.get("email")
        users = self._directory.users.values()
        is_taken = email and (email in taken or any(each.email == email for each in users))
        if is_taken and not (await self._keycloak.get() or {}).get("duplicateEmailsAllowed"):
            raise BadInput("email", "another user already has it")

    async def delete(self, caller: Caller, user_id: str) -> User:
        user = self._existing(user_id)
        # Group admins go by name, and a later user of this name must not inherit the post.
        led = [g.id for g in self._directory.groups.values() if user.username in g.admins]

        async def plan() -> Plan:
            return Plan(
                prepare=self._resignations(user, led),
                commit=DeleteAccount("users", user_id),
                finish=(DeleteSshKeys(user_id),),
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
            await self._changes.run(change, planner, shown_in=self._directory.freshness)
        except Rejected as refusal:
            field, _, key = refusal.problem.partition(": error-")
            if key:  # How Keycloak's validators name a field and its fault.
                raise BadInput(field, f"Keycloak refuses it: {key.replace('-', ' ')}") from refusal
            if refusal.status != 409:
                raise
            taken = "email" if "email" in refusal.problem.lower() else "username"
            raise Conflict(f"{taken}: another user already has it", over=taken) from refusal

    async def _check_attributes(self, user: Document) -> None:
        for name, values in user.get("attributes", {}).items():
            if values and not await keeps_attributes(self._keycloak, name):
                advice = "allow unmanaged attributes in the realm's user profile"
                raise Unavailable(KEYCLOAK, f"it would drop {name}; {advice}")

    def _admin_change(self, caller: Caller, user: User, wanted: bool | None) -> SetAdmin | None:
        if wanted is None or wanted == self._directory.is_admin(user.id):
            return None
        for group in self._directory.groups_of(user.id):
            if group.makes_admins:
                raise BadInput("isAdmin", f'comes from the group "{group.name}"; leave that first')
        return _set_admin(caller, user.username, wanted)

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


def _plan(
    prepare: tuple[Reversible, ...],
    write: CreateUser | UpdateUser,
    admin: SetAdmin | None,
    finish: Iterable[Step],
) -> Plan:
    """Recovery lacks the caller's token, so a step that needs it has to be the commit."""
    if admin:
        return Plan(prepare=(*prepare, write), commit=admin, finish=tuple(finish))
    return Plan(prepare=prepare, commit=write, finish=tuple(finish))


def _set_admin(caller: Caller, username: str, is_admin: bool) -> SetAdmin:
    if caller.credential.access_token is None:
        raise Forbidden(
            "isAdmin: Keycloak lets only an administrator's own token change it. "
            "Sign in through Keycloak, instead of using a Moorage token."
        )
    return SetAdmin(username, is_admin, caller.credential.access_token)


def _check_otp(fields: Mapping[str, Any], *, has_it: bool) -> None:
    if fields.get("totp") and not has_it:
        raise BadInput(
            "totp", "only the user can set it up; send the action CONFIGURE_TOTP by mail"
        )


def _change(caller: Caller, action: str, user: User, group_ids: Iterable[str]) -> Change:
    subjects = (user_subject(user.id), *map(group_subject, group_ids))
    return Change(caller.actor, action, subjects, user.username)
