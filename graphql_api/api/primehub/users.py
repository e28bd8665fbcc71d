"""Users in the schema."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, root
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub import absent
from graphql_api.api.primehub.groups import Group, by_name
from graphql_api.api.primehub.links import (
    UserWhereUniqueInput,
    links,
)
from graphql_api.api.primehub.lists import PAGE_SIZE, Listing, Window, by_number
from graphql_api.api.primehub.units import whole_gibibytes
from graphql_api.api.primehub.user_inputs import (
    UserCreateInput,
    UsersOrderBy,
    UserUpdateInput,
    UserWhereInput,
)
from graphql_api.app.services import Services
from graphql_api.base.errors import BadInput, Forbidden, MoorageError, NotOffered
from graphql_api.base.names import is_numeral
from graphql_api.base.picks import Picked
from graphql_api.base.rows import Rows
from graphql_api.identity import model
from graphql_api.identity.caller import Scope
from graphql_api.identity.mail import Invitation


@strawberry.type(description="A person, or a service's account, in Keycloak.")
class User:
    source: strawberry.Private[model.User]
    id: strawberry.ID = about("The id in Keycloak.")
    username: str = about("In lower case. It cannot change.")
    email: str | None = about("The email address.")
    first_name: str | None = about("The given name.")
    last_name: str | None = about("The family name.")
    enabled: bool | None = about("A disabled user's tokens stop working, and waiting work fails.")
    federated: bool | None = about("Whether the account comes from a directory such as LDAP.")
    created_timestamp: float | None = about("When it was created, in milliseconds since 1970.")
    totp: bool | None = about("Whether the user has set up one-time passwords.")
    enable_invite_users: bool | None = absent.neutral("invitations", False)
    announcements: list[absent.UserAnnouncement | None] | None = absent.neutral("announcements", ())
    send_email: bool | None = about("Always null: it is only an input.", default=None)
    reset_actions: list[str | None] | None = about(
        "Always null: it is only an input.", default=None
    )
    expires_in: int | None = about("Always null: it is only an input.", default=None)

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
            totp=user.totp,
            source=user,
        )

    @classmethod
    def stranger(cls, user: model.User) -> Self:
        """The SDK reads the username of somebody whom it is about to make a group's admin."""
        bare = cls.of(model.User(user.id, user.username))
        return replace(bare, enabled=None, federated=None, created_timestamp=None, totp=None)

    @computed
    def volume_capacity(self) -> int | None:
        """The size in GiB that the user's home is created with. Null stands for the site's."""
        return whole_gibibytes(self.source.attributes.amount(model.VOLUME_CAPACITY))

    @computed
    def predefined_envs(self, info: Info) -> str | None:
        """The variables that JupyterHub remembers for the user, as JSON. Null for other users."""
        return self.source.attributes.text(model.PREDEFINED_ENVS) if self._is_open(info) else None

    @computed
    async def api_token_count(self, info: Info) -> int | None:
        """How many of PrimeHub's API tokens the user has. Null for other users."""
        tokens = info.context.services.offline_tokens
        return await tokens.count(self.id) if self._is_open(info) else None

    @computed
    def is_admin(self, info: Info) -> bool | None:
        """Whether the user is an administrator: one who holds Keycloak's role realm-admin."""
        caller = info.context.caller
        return caller.directory.is_admin(self.id) if caller.can_see_user(self.source) else None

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

    def _is_open(self, info: Info) -> bool:
        caller = info.context.caller
        return caller.sees_all or (caller.user.id == self.id and caller.has_scope(Scope.READ))

    def _visible_groups(self, info: Info) -> list[model.Group]:
        caller = info.context.caller
        return by_name(filter(caller.can_see, caller.directory.groups_of(self.id)))


def by_username(users: Iterable[model.User]) -> list[model.User]:
    return sorted(users, key=lambda user: user.username)


@strawberry.type(description="What an action on a user returns.")
class UserActionResponse:
    id: str | None = about("The user's id.")


@strawberry.type(description="What mailing several users returns.")
class UserMultiEmailResponse:
    status: bool | None = about("True. A failure is an error.")


def _by_numbered_cursor(rows: Picked[Any], window: Window) -> tuple[list[Any], PageInfo]:
    """In PrimeHub's list of users, a cursor is a page's number, counted from 0."""
    cursor = window.after or window.before or "0"
    if not is_numeral(cursor, 9):
        raise BadInput("after" if window.after else "before", "must be a page's number, from 0")
    index = window.page - 1 if window.page else int(cursor)
    places, info = by_number(len(rows), index + 1, window.first or window.last or PAGE_SIZE)
    info.start_cursor = str(index - 1) if info.has_previous_page else None
    info.end_cursor = str(index + 1) if info.has_next_page else None
    return rows.at(places), info


def _all(info: Info) -> list[User]:
    """All people, by username, 10 at a time unless `first` says otherwise. Here `after` and
    `before` hold the number of a page, counted from 0.
    """
    return _kept(info.context.services)


def _kept(services: Services) -> Rows[User]:
    def row_of(user: model.User) -> User | None:
        return None if user.is_service_account else User.of(user)

    return services.directory.user_memo.rows(_kept, row_of, "username", "id")


_LISTING = Listing(
    node=User,
    where=UserWhereInput,
    order=UsersOrderBy,
    order_argument="user_order_by",
    searched=("username", "email", "first_name", "last_name"),
    access=Access.ADMIN_READ,
    pager=_by_numbered_cursor,
)


def prepare(services: Services) -> None:
    _LISTING.prepare(_kept(services))


@strawberry.type
class Query:
    users = _LISTING.plural(_all)
    users_connection = _LISTING.connection(_all)

    @root(Access.READ_OR_LAUNCH)
    def me(self, info: Info) -> User | None:
        """The caller."""
        return User.of(info.context.caller.user)

    @root(Access.READ, hub=True)
    def user(self, info: Info, where: UserWhereUniqueInput) -> User | None:
        """One user, or null. The caller must share a group with them, or be an administrator.
        A group's admin, who may add anybody by id, learns a stranger's username and no more.
        """
        caller = info.context.caller
        if (user := caller.directory.users.get(where.id)) is None:
            return None
        if caller.can_see_user(user):
            return User.of(user)
        if any(map(caller.can_manage, caller.groups())):
            return User.stranger(user)
        raise Forbidden("where.id: you share no group with that user.")


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_user(self, info: Info, data: UserCreateInput) -> User:
        """Creates the user in Keycloak, with no password."""
        caller, services = info.context.caller, info.context.services
        actions = data.reset_actions.set if data.reset_actions else None
        invitation = Invitation(actions or None, data.expires_in or None)
        if data.send_email:
            services.mail.check(invitation)
            if not data.email:
                raise BadInput("email", "is missing, and sendEmail needs it")
        fields = given(data, without=("username", "groups"))
        user = await services.users.create(caller, data.username, fields, links(data.groups))
        try:
            if data.send_email:
                await services.mail.send(caller, [user.id], invitation)
        except MoorageError as error:
            error.add_note("The user was created. Send the mail again with sendEmail.")
            raise
        return User.of(user)

    @root(Access.ADMIN, hub=True)
    async def update_user(
        self, info: Info, data: UserUpdateInput, where: UserWhereUniqueInput
    ) -> User | None:
        """Changes the user in Keycloak. The shared secret may set only `predefinedEnvs`."""
        if data.enable_invite_users:
            raise NotOffered("enableInviteUsers", "invitations", "use createUser with sendEmail")
        caller, users = info.context.caller, info.context.services.users
        fields = given(data, without=("groups",))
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

    @root(Access.ADMIN)
    async def send_email(
        self,
        info: Info,
        id: str | None = None,
        reset_actions: list[str | None] | None = None,
        expires_in: int | None = None,
    ) -> UserActionResponse | None:
        """Has Keycloak mail the user a link that asks for `resetActions`."""
        invitation = Invitation(reset_actions, expires_in)
        await info.context.services.mail.send(info.context.caller, [id or ""], invitation)
        return UserActionResponse(id=id)

    @root(Access.ADMIN)
    async def send_multi_email(
        self,
        info: Info,
        ids: Annotated[list[str | None] | None, strawberry.argument(name="in")] = None,
        reset_actions: list[str | None] | None = None,
        expires_in: int | None = None,
    ) -> UserMultiEmailResponse | None:
        """The same for several users. Nothing is sent unless all have an address."""
        invitation, user_ids = Invitation(reset_actions, expires_in), [*filter(None, ids or ())]
        await info.context.services.mail.send(info.context.caller, user_ids, invitation)
        return UserMultiEmailResponse(status=True)

    @root(Access.MANAGE)
    async def revoke_api_token(
        self, info: Info, user_id: str | None = None
    ) -> UserActionResponse | None:
        """Ends all of PrimeHub's API tokens that the caller has, at once. `userId` is ignored."""
        await info.context.services.offline_tokens.revoke_all(info.context.caller)
        return UserActionResponse(id=info.context.caller.user.id)
