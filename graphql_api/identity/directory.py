"""Who exists, who belongs where, and what each group holds: the realm, in memory."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from graphql_api.backends.freshness import Freshness, unreadable
from graphql_api.backends.keycloak import KEYCLOAK
from graphql_api.backends.memo import Memo
from graphql_api.base.signals import Signal
from graphql_api.identity.model import Group, User


class Directory:
    """Only `DirectorySync` writes it."""

    def __init__(self, everyone: str) -> None:
        """`everyone` is the id or the name of the group whose grants are global."""
        self.freshness = Freshness("users and groups", KEYCLOAK)
        self.changed = Signal()
        self.users: dict[str, User] = {}
        self.groups: dict[str, Group] = {}
        self.roles: set[str] = set()
        # The realm's mail settings, in which Keycloak masks the password.
        self.smtp: dict[str, str] = {}
        self.admin_ids: set[str] = set()
        self.memberships: dict[str, frozenset[str]] = {}
        # A user's memberships count as part of the user.
        self.user_memo = Memo(lambda: self.users)
        self.group_memo = Memo(lambda: self.groups)
        self._everyone = everyone
        self._group_ids_by_name: dict[str, str] = {}
        self._user_ids_by_name: dict[str, str] = {}

    @property
    def everyone(self) -> Group | None:
        return self.find_group(self._everyone)

    def find_group(self, name_or_id: str) -> Group | None:
        return self.groups.get(self._group_ids_by_name.get(name_or_id, name_or_id))

    def find_user(self, username: str) -> User | None:
        user = self.users.get(self._user_ids_by_name.get(username, ""))
        return user if user and user.username == username else None

    def just_created(self, username: str) -> User:
        if user := self.find_user(username):
            return user
        raise unreadable(KEYCLOAK)

    def teams(self) -> Iterator[Group]:
        """All groups but `everyone`."""
        everyone = self.everyone
        return (group for group in self.groups.values() if group is not everyone)

    def groups_of(self, user_id: str) -> list[Group]:
        ids = self.memberships.get(user_id, ())
        return [self.groups[group_id] for group_id in ids if group_id in self.groups]

    def members_of(self, group_id: str) -> list[User]:
        return self.user_memo.indexed("by group", lambda user: self.memberships[user.id], group_id)

    def teams_holding(self, roles: Iterable[str]) -> list[Group]:
        """Those that hold any of the roles themselves."""
        memo, everyone = self.group_memo, self.everyone
        holders = (g for role in roles for g in memo.indexed("by role", attrgetter("roles"), role))
        return [*{group.id: group for group in holders if group is not everyone}.values()]

    def is_member(self, user_id: str, group_id: str) -> bool:
        return group_id in self.memberships.get(user_id, ()) and group_id in self.groups

    def is_admin(self, user_id: str) -> bool:
        return user_id in self.admin_ids or any(g.makes_admins for g in self.groups_of(user_id))

    def is_group_admin(self, user: User, group: Group) -> bool:
        return user.username in group.admins and self.is_member(user.id, group.id)

    def is_global(self, role: str) -> bool:
        everyone = self.everyone
        return everyone is not None and role in everyone.roles

    def holds(self, group: Group, role: str) -> bool:
        """Whether the group's members may use what the role grants."""
        return role in group.roles or self.is_global(role)

    def put_user(self, user: User, group_ids: Iterable[str], *, is_admin: bool) -> None:
        group_ids = frozenset(group_ids)
        if (user, group_ids) != (self.users.get(user.id), self.memberships.get(user.id)):
            self.users[user.id], self.memberships[user.id] = user, group_ids
            self.user_memo.note_change(user.id)
        self._user_ids_by_name[user.username] = user.id
        (self.admin_ids.add if is_admin else self.admin_ids.discard)(user.id)

    def drop_user(self, user_id: str) -> None:
        self.users.pop(user_id, None)
        self.memberships.pop(user_id, None)
        self.admin_ids.discard(user_id)
        self.user_memo.note_change(user_id)

    def put_groups(self, groups: Iterable[Group]) -> None:
        """Replace all groups."""
        old, old_everyone = self.groups, self.everyone
        self.groups = {group.id: _same_if_equal(old.get(group.id), group) for group in groups}
        # An id always wins over another group's name.
        self._group_ids_by_name = {
            group.name: group.id for group in self.groups.values() if group.name not in self.groups
        }
        changed = {key for key in old | self.groups if old.get(key) is not self.groups.get(key)}
        # A group can become `everyone`, or cease to be, by a change to another.
        for group_id in changed | {each.id for each in (old_everyone, self.everyone) if each}:
            self.group_memo.note_change(group_id)


def _same_if_equal(old: Group | None, new: Group) -> Group:
    return old if old is not None and (old is new or old == new) else new
