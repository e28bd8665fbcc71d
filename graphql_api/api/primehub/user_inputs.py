"""What can be said of a user: to create, change, find or sort one."""

import strawberry

from graphql_api.api.fields import about, optional
from graphql_api.api.primehub.links import GroupCreateManyInput, GroupUpdateManyInput


@strawberry.input(description="What a mail asks of the user.")
class ResetActionInput:
    set: list[str | None] | None = optional("The default is VERIFY_EMAIL and UPDATE_PASSWORD.")


@strawberry.input
class _UserInput:
    is_admin: bool | None = optional(
        "To change it, sign in through Keycloak, or use PrimeHub's token."
    )
    totp: bool | None = optional("False removes the user's one-time passwords.")
    volume_capacity: int | None = optional("The size in GiB of a home that is yet to be created.")
    created_timestamp: float | None = optional("Ignored.")
    federated: bool | None = optional("Ignored.")
    email: str | None = optional("The email address. No two users share one.")
    first_name: str | None = optional("The given name.")
    last_name: str | None = optional("The family name.")
    enabled: bool | None = optional("Whether the user may sign in. A new user may.")


@strawberry.input(description="A new user.")
class UserCreateInput(_UserInput):
    username: str = about("At least 3 characters. It is stored in lower case.")
    groups: GroupCreateManyInput | None = optional("The groups to join.")
    send_email: bool | None = optional("Whether to mail the user a link to set up the account.")
    reset_actions: ResetActionInput | None = optional("What that link asks for.")
    expires_in: int | None = optional("How many seconds it is valid. The default is a day.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class UserUpdateInput(_UserInput):
    username: str | None = optional(
        "Cannot change. It is accepted so that a form can be sent back."
    )
    groups: GroupUpdateManyInput | None = optional("The groups to join and to leave.")
    predefined_envs: str | None = optional("JupyterHub's variables for the user, as a JSON object.")
    enable_invite_users: bool | None = optional("Must be false: Moorage has no invitations.")


@strawberry.input(description="Every condition that is given must hold.")
class UserWhereInput:
    id: strawberry.ID | None = optional("Exactly this id.")
    username_contains: str | None = optional("Part of the username.", name="username_contains")
    email_contains: str | None = optional("Part of the email address.", name="email_contains")
    search: str | None = optional("Part of a name or of the email address, in any case.")

    def __post_init__(self) -> None:
        # Keycloak stores both in lower case, and its own search ignores case.
        self.username_contains = self.username_contains and self.username_contains.lower()
        self.email_contains = self.email_contains and self.email_contains.lower()


@strawberry.input(description="Has no effect: users are listed by username.")
class UsersOrderBy:
    field: str | None = optional("Has no effect.")
