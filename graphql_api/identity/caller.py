"""Who is making a request, and how far their credentials reach."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from graphql_api.base.errors import Forbidden, NotFound
from graphql_api.changes.model import Actor
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User


class Scope(StrEnum):
    READ = "READ"
    LAUNCH = "LAUNCH"
    ADMIN = "ADMIN"
    BROKER = "BROKER"


@dataclass(frozen=True)
class Credential:
    """What a token allows at most. The defaults are those of a Keycloak sign-in."""

    user_id: str
    scopes: frozenset[Scope] = frozenset(Scope)
    group_ids: frozenset[str] | None = None
    token_id: str | None = None
    expires_at: datetime | None = None
    # The broker's UAI that the token was made for.
    workload_id: str | None = None
    # The caller's own token, where Keycloak issued it.
    access_token: str | None = field(default=None, repr=False)


# Who calls with PrimeHub's shared secret. It is no user of the realm.
HUB = User(id="", username="primehub-shared-secret")


@dataclass(frozen=True)
class Caller:
    """Rights are looked up in the directory each time, and then cut to the credential."""

    user: User
    credential: Credential
    directory: Directory

    @property
    def actor(self) -> Actor:
        return Actor(self.user.username, self.user.id or None, self.credential.token_id)

    @property
    def is_hub(self) -> bool:
        """It sees what an administrator does, through the few fields that are open to it."""
        return self.user is HUB

    @property
    def is_admin(self) -> bool:
        """A token that is tied to some groups carries no power over the whole site."""
        if self.is_hub:
            return True
        return self.credential.group_ids is None and self.directory.is_admin(self.user.id)

    @property
    def sees_all(self) -> bool:
        return self.is_admin and self.has_scope(Scope.READ)

    def has_scope(self, scope: Scope) -> bool:
        scopes = self.credential.scopes
        return scope in scopes or (Scope.ADMIN in scopes and scope is not Scope.BROKER)

    def reaches(self, group_id: str) -> bool:
        return self.credential.group_ids is None or group_id in self.credential.group_ids

    def is_member(self, group_id: str) -> bool:
        return self.reaches(group_id) and self.directory.is_member(self.user.id, group_id)

    def groups(self) -> list[Group]:
        return [group for group in self.directory.groups_of(self.user.id) if self.reaches(group.id)]

    def groups_in_sight(self, asked: Collection[str] | None) -> Collection[str] | None:
        """Those of the ids whose work it may see. None stands for all groups."""
        if self.sees_all:
            return asked
        own = {group.id for group in self.groups()}
        return own if asked is None else own.intersection(asked)

    def holds(self, role: str) -> bool:
        """Whether it is granted to everyone, or to one of the caller's groups."""
        return self.directory.is_global(role) or any(role in each.roles for each in self.groups())

    def can_see(self, group: Group) -> bool:
        return self.is_member(group.id) or self.sees_all

    def can_see_user(self, user: User) -> bool:
        if user.id == self.user.id or self.sees_all:
            return True
        everyone = self.directory.everyone
        groups = self.directory.groups_of(user.id)
        return any(self.is_member(group.id) for group in groups if group is not everyone)

    def oversees(self, group: Group) -> bool:
        leads = self.reaches(group.id) and self.directory.is_group_admin(self.user, group)
        return leads or self.sees_all

    def can_manage(self, group: Group) -> bool:
        return self.has_scope(Scope.ADMIN) and self.oversees(group)

    def managed_group(self, field: str, name_or_id: str) -> Group:
        group = self.directory.find_group(name_or_id)
        if group is None and self.is_admin:
            raise NotFound("group", name_or_id)
        if group is None or not self.can_manage(group):
            raise Forbidden(f'{field}: you are not an admin of a group "{name_or_id}".')
        return group

    def require_admin(self, to_do: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only an administrator may {to_do}.")
