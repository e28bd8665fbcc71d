"""The inputs that connect and disconnect groups and users."""

from collections.abc import Iterable
from typing import Any

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.fields import about, optional
from graphql_api.base.errors import BadInput
from graphql_api.definitions.grants import GrantEdit
from graphql_api.identity.links import Links


@strawberry.input(description="Names one group.")
class GroupWhereUniqueInput:
    id: strawberry.ID = about("The group's id in Keycloak.")


@strawberry.input(description="Names one user.")
class UserWhereUniqueInput:
    id: strawberry.ID = about("The user's id in Keycloak.")


def unused(what: str) -> Any:
    return optional(f"Must be empty. To {what} one, use its own mutation.")


@strawberry.input(description="The groups of something new.")
class GroupCreateManyInput:
    create: list[JSON] | None = unused("create")
    connect: list[GroupWhereUniqueInput] | None = optional("Groups to add.")


@strawberry.input(description="A change of groups. Those that it does not name stay.")
class GroupUpdateManyInput(GroupCreateManyInput):
    delete: list[GroupWhereUniqueInput] | None = unused("delete")
    disconnect: list[GroupWhereUniqueInput] | None = optional("Groups to remove.")


@strawberry.input(description="The members of a new group.")
class UserCreateManyInput:
    create: list[JSON] | None = unused("create")
    connect: list[UserWhereUniqueInput] | None = optional("Users to add.")


@strawberry.input(description="A change of members. Those that it does not name stay.")
class UserUpdateManyInput(UserCreateManyInput):
    delete: list[UserWhereUniqueInput] | None = unused("delete")
    disconnect: list[UserWhereUniqueInput] | None = optional("Users to remove.")


def refuse_nested_writes(edit: Any) -> None:
    for name in ("create", "delete"):
        if _listed(edit, name):
            raise BadInput(name, "must be empty; only connect and disconnect have an effect here")


def links(edit: Any) -> Links:
    refuse_nested_writes(edit)
    connect, disconnect = (_listed(edit, name) for name in ("connect", "disconnect"))
    return Links(tuple(each.id for each in connect), tuple(each.id for each in disconnect))


def grant_edit(data: Any) -> GrantEdit:
    """From the `groups` and `global` of a definition's input, if its kind has grants."""
    if not hasattr(data, "groups"):
        return GrantEdit()
    connect = _listed(data.groups, "connect")
    return GrantEdit(
        connect={each.id: bool(getattr(each, "writable", False)) for each in connect},
        disconnect=links(data.groups).disconnect,
        is_global=None if data.is_global is strawberry.UNSET else bool(data.is_global),
    )


def _listed(edit: Any, name: str) -> Iterable[Any]:
    return (getattr(edit, name, None) or ()) if edit else ()
