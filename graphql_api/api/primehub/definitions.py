"""What the kinds of the catalogue have in common."""

import dataclasses
import uuid
from typing import TYPE_CHECKING, Annotated, Any

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, optional
from graphql_api.api.primehub.links import grant_edit
from graphql_api.base.errors import BadInput
from graphql_api.definitions.editor import Veto
from graphql_api.definitions.kind import Definition, Fields
from graphql_api.definitions.store import Store

if TYPE_CHECKING:
    from graphql_api.api.primehub.groups import Group

LazyGroup = Annotated["Group", strawberry.lazy("graphql_api.api.primehub.groups")]


@strawberry.type
class GrantedType:
    store: strawberry.Private[Store[Any]]
    id: strawberry.ID = about("The same as the name.")
    name: str = about("The name of its custom resource.")
    spec: JSON | None = about("The custom resource's spec, as it is stored.")
    problem: str | None = about("Why it cannot be launched, if its custom resource is malformed.")

    @computed
    def global_(self, info: Info) -> bool | None:
        """Whether every group may use it."""
        roles = self.store.roles(self.name).all
        return any(map(info.context.services.directory.is_global, roles))

    @computed
    def groups(self, info: Info) -> list[LazyGroup | None] | None:
        """The groups that it is granted to, among those that the caller can see."""
        from graphql_api.api.primehub.groups import Group, by_name

        caller, roles = info.context.caller, self.store.roles(self.name)
        return [
            Group.of(group, writable=roles.write in group.roles if roles.write else None)
            for group in by_name(caller.directory.teams_holding(roles.all))
            if caller.can_see(group)
        ]


@strawberry.type
class DefinitionType(GrantedType):
    display_name: str | None = about("A name for people. The name itself, unless one is set.")
    description: str | None = about("What it is for.")


def granted_fields(store: Store[Any], definition: Definition[Any]) -> dict[str, Any]:
    return {
        "store": store,
        "id": definition.name,
        "name": definition.name,
        "spec": definition.manifest.get("spec"),
        "problem": definition.problem,
    }


def common_fields(store: Store[Any], definition: Definition[Any]) -> dict[str, Any]:
    texts = {"display_name": definition.display_name, "description": definition.description}
    return granted_fields(store, definition) | texts


@strawberry.input
class DefinitionInput:
    display_name: str | None = optional("A name for people.")
    description: str | None = optional("What it is for.")
    is_global: bool | None = optional("Whether every group may use it.", name="global")


def new_name() -> Any:
    return about("Lower-case letters, digits, '-' and '.'; at most 200.")


def name_or_uuid() -> Any:
    return optional("Its id: lower-case letters, digits, '-' and '.'; at most 200. Unset, a UUID.")


def named(data: Any) -> Any:
    is_unset = data.name in (None, strawberry.UNSET)
    return dataclasses.replace(data, name=str(uuid.uuid4())) if is_unset else data


def same_name() -> Any:
    return optional("Cannot change. It is accepted so that a whole form can be sent back.")


def spec_fields(data: Any, *handled: str) -> dict[str, Any]:
    return given(data, without=("name", "groups", "is_global", *handled))


async def create(info: Info, store: Store[Any], data: Any, fields: Fields) -> Definition[Any]:
    editor, actor = info.context.services.editor, info.context.caller.actor
    return await editor.create(actor, store, data.name, fields, grant_edit(data))


async def update(
    info: Info, store: Store[Any], name: str, data: Any, fields: Fields, veto: Veto | None = None
) -> Definition[Any]:
    if data.name and data.name != name:
        raise BadInput("name", f"cannot change; create another {store.kind.noun}")
    editor, actor = info.context.services.editor, info.context.caller.actor
    return await editor.update(actor, store, name, fields, grant_edit(data), veto)


async def delete(
    info: Info, store: Store[Any], name: str, veto: Veto | None = None
) -> Definition[Any]:
    return await info.context.services.editor.delete(info.context.caller.actor, store, name, veto)
