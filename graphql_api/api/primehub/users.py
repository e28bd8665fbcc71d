"""Users in the schema."""

from collections.abc import Iterable
from typing import Any, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, optional, root
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub.groups import Group, by_name
from graphql_api.api.primehub.links import (
    GroupCreateManyInput,
    GroupUpdateManyInput,
    UserWhereUniqueInput,
    links,
)
from graphql_api.api.primehub.lists import PAGE_SIZE, Listing, Window, by_number
from graphql_api.base.errors import BadInput, Forbidden
from graphql_api.identity import model


@strawberry.type(description="A person, or a service's account, in Keycloak.")
class User:
    id: strawberry.ID = about("The id in Keycloak.")
    username: str = about("In lower case. It cannot change.")
    email: str | None = about("The email address.")
    first_name: str | None = about("The given name.")
    last_name: str | None = about("The family name.")
    enabled: bool | None = about("A disabled user's tokens stop working, and waiting work fails.")
    federated: bool | None = about("Whether the account comes from a directory such as LDAP.")
    created_timestamp: float | None = about("When it was created, in milliseconds since 1970.")

    @classmethod
    def of(cls, user: model.User) -> Self:
        return cls(
            id=strawberry.ID(user.id),
            username=user.username,
            email=user.email,
            first_name=user.first_name,
            last_name=user.last_name,
            enabled=user.enabled,
            federated=user.federated,
            created_timestamp=user.created_ms,
        )

    @computed
    def is_admin(self, info: Info) -> bool | None:
        """Whether the user is an administrator: one who holds Keycloak's role realm-admin."""
        return info.context.services.directory.is_admin(self.id)

    @computed
    def groups(self, info: Info) -> list[Group | None] | None:
        """The user's groups that the caller can see, including `everyone`."""
        return [*map(Group.of, self._visible_groups(info))]

    @computed
    def effective_groups(self, info: Info) -> list[Group | None] | None:
        """The groups that the user can launch in, each with all that can be used there."""
        everyone = info.context.services.directory.everyone
        groups = (group for group in self._visible_groups(info) if group is not everyone)
        return [Group.of(group, effective_for=self.id) for group in groups]

    def _visible_groups(self, info: Info) -> list[model.Group]:
        caller = info.context.caller
        return by_name(filter(caller.can_see, caller.directory.groups_of(self.id)))


def by_username(users: Iterable[model.User]) -> list[model.User]:
    return sorted(users, key=lambda user: user.username)


@strawberry.type(description="What an action on a user returns.")
class UserActionResponse:
    id: str | None = about("The user's id.")


@strawberry.input
class _UserInput:
    email: str | None = optional("The email address. No two users share one.")
    first_name: str | None = optional("The given name.")
    last_name: str | None = optional("The family name.")
    enabled: bool | None = optional("Whether the user may sign in. A new user may.")


@strawberry.input(description="A new user.")
class UserCreateInput(_UserInput):
    username: str = about("At least 3 characters. It is stored in lower case.")
    groups: GroupCreateManyInput | None = optional("The groups to join.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class UserUpdateInput(_UserInput):
    username: str | None = optional(
        "Cannot change. It is accepted so that a form can be sent back."
    )
    groups: GroupUpdateManyInput | None = optional("The groups to join and to leave.")


@strawberry.input(description="Every condition that is given must hold.")
class UserWhereInput:
    id: strawberry.ID | None = optional("Exactly this id.")
    username_contains: str | None = optional("Part of the username.", name="username_contains")
    email_contains: str | None = optional("Part of the email address.", name="email_contains")
    search: str | None = optional("Part of a name or of the email address, in any case.")


@strawberry.input(description="Has no effect: users are listed by username.")
class UsersOrderBy:
    field: str | None = optional("Has no effect.")


def _by_numbered_cursor(rows: list[Any], window: Window) -> tuple[list[Any], PageInfo]:
    """In PrimeHub's list of users, a cursor is a page's number, counted from 0."""
    cursor = window.after or window.before or "0"
    if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
        raise BadInput("after" if window.after else "before", "must be a page's number, from 0")
    index = window.page - 1 if window.page else int(cursor)
    shown, info = by_number(rows, index + 1, window.first or window.last or PAGE_SIZE)
    info.start_cursor = str(index - 1) if info.has_previous_page else None
    info.end_cursor = str(index + 1) if info.has_next_page else None
    return shown, info


def _all(info: Info) -> list[User]:
    """All people, by username, 10 at a time unless `first` says otherwise. Here `after` and
    `before` hold the number of a page, counted from 0.
    """
    users = info.context.services.directory.users.values()
    return [User.of(user) for user in by_username(users) if not user.is_service_account]


_LISTING = Listing(
    node=User,
    where=UserWhereInput,
    order=UsersOrderBy,
    order_argument="user_order_by",
    searched=("username", "email", "first_name", "last_name"),
    access=Access.ADMIN_READ,
    pager=_by_numbered_cursor,
)


@strawberry.type
class Query:
    users = _LISTING.plural(_all)
    users_connection = _LISTING.connection(_all)

    @root(Access.READ_OR_LAUNCH)
    def me(self, info: Info) -> User | None:
        """The caller."""
        return User.of(info.context.caller.user)

    @root(Access.READ)
    def user(self, info: Info, where: UserWhereUniqueInput) -> User | None:
        """One user, or null. The caller must share a group with them, or be an administrator."""
        caller = info.context.caller
        user = caller.directory.users.get(where.id)
        if user and not caller.can_see_user(user):
            raise Forbidden("where.id: you share no group with that user.")
        return User.of(user) if user else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_user(self, info: Info, data: UserCreateInput) -> User:
        """Creates the user in Keycloak, with no password."""
        caller, users = info.context.caller, info.context.services.users
        fields = given(data, without=("username", "groups"))
        return User.of(await users.create(caller, data.username, fields, links(data.groups)))

    @root(Access.ADMIN)
    async def update_user(
        self, info: Info, data: UserUpdateInput, where: UserWhereUniqueInput
    ) -> User | None:
        """Changes the user in Keycloak."""
        caller, users = info.context.caller, info.context.services.users
        fields = given(data, without=("groups",) if data.username else ("username", "groups"))
        return User.of(await users.update(caller, where.id, fields, links(data.groups)))

    @root(Access.ADMIN)
    async def delete_user(self, info: Info, where: UserWhereUniqueInput) -> User | None:
        """The user's tokens stop working. Running work goes on; waiting work fails."""
        return User.of(await info.context.services.users.delete(info.context.caller, where.id))

    @root(Access.ADMIN)
    async def reset_password(
        self,
        info: Info,
        id: str | None = None,
        password: str | None = None,
        temporary: bool | None = None,
    ) -> UserActionResponse | None:
        """Sets a user's password. A temporary one must be changed at the next sign-in."""
        caller, users = info.context.caller, info.context.services.users
        await users.set_password(caller, id or "", password or "", temporary=bool(temporary))
        return UserActionResponse(id=id)
