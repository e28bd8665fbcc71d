"""The site's secrets in the schema."""

from enum import Enum
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, given, optional, root
from graphql_api.api.primehub.lists import Listing, NamedOrder
from graphql_api.app.services import Services
from graphql_api.base.errors import BadInput
from graphql_api.base.rows import Rows
from graphql_api.catalog import secrets as model
from graphql_api.catalog.secret_editor import SITE_KINDS

MASK = "******"

_ABOUT = {
    "displayName": "A name for people.",
    "secret": "For opaque: the private SSH key.",
    "registryHost": "For kubernetes: the registry.",
    "username": "For kubernetes: the user at the registry.",
    "password": "For kubernetes: that user's password.",
}


@strawberry.enum(description="What a secret is for.")
class SecretType(Enum):
    opaque = strawberry.enum_value("opaque", description="Fetches a git dataset.")
    kubernetes = strawberry.enum_value("kubernetes", description="Pulls an image.")

    @property
    def kind(self) -> model.SecretKind:
        return model.SecretKind.PULL if self is SecretType.kubernetes else model.SecretKind.GIT


@strawberry.type(description="A credential of the site's. The API never returns its value.")
class Secret:
    id: strawberry.ID = about("Its name in Kubernetes: gitsync-secret-NAME or image-NAME.")
    name: str = about("Its name without that prefix.")
    display_name: str | None = about(_ABOUT["displayName"])
    type: SecretType = about("What it is for. It cannot change.")
    secret: str | None = about(f"{_ABOUT['secret']} It reads as {MASK}.")
    registry_host: str | None = about(_ABOUT["registryHost"])
    username: str | None = about(f"{_ABOUT['username']} Only administrators are told.")
    password: str | None = about(f"{_ABOUT['password']} It reads as {MASK}.")
    if_docker_config_json: strawberry.Private[bool]

    @classmethod
    def of(cls, info: Info, secret: model.Secret) -> Self:
        return cls.shown(secret, with_username=info.context.caller.sees_all)

    @classmethod
    def shown(cls, secret: model.Secret, *, with_username: bool) -> Self:
        is_pull = secret.kind is model.SecretKind.PULL
        return cls(
            id=strawberry.ID(secret.id),
            name=secret.name,
            display_name=secret.display_name or secret.name,
            type=SecretType.kubernetes if is_pull else SecretType.opaque,
            secret=None if is_pull else MASK,
            registry_host=secret.registry_host,
            username=secret.username if with_username else None,
            password=MASK if is_pull else None,
            if_docker_config_json=is_pull,
        )


@strawberry.input(description="A field that is left out, empty or masked stays as it is.")
class SecretUpdateInput:
    type: SecretType | None = optional("What it is for. The default is opaque. It cannot change.")
    display_name: str | None = optional(_ABOUT["displayName"])
    secret: str | None = optional(_ABOUT["secret"])
    registry_host: str | None = optional(_ABOUT["registryHost"])
    username: str | None = optional(_ABOUT["username"])
    password: str | None = optional(_ABOUT["password"])


@strawberry.input(description="A new secret. It needs all the fields of its type.")
class SecretCreateInput(SecretUpdateInput):
    name: str = about("Lower-case letters, digits, '-' and '.'; at most 200.")


@strawberry.input(description="Names one secret.")
class SecretWhereUniqueInput:
    id: strawberry.ID = about("Its name with the prefix.")


@strawberry.input(description="Every condition that is given must hold.")
class SecretWhereInput:
    id: strawberry.ID | None = optional("Exactly this id.")
    if_docker_config_json: bool | None = optional("If true, only those that pull images.")
    search: str | None = optional("Part of the name, in any case.")


@strawberry.input(description="Give one field. The default is by name.")
class SecretOrderByInput(NamedOrder):
    pass


def _all(info: Info) -> list[Secret]:
    """The site's secrets, without their values."""
    return _kept(info.context.services, with_usernames=info.context.caller.sees_all)


def _kept(services: Services, *, with_usernames: bool) -> Rows[Secret]:
    def row_of(secret: model.Secret) -> Secret | None:
        is_listed = secret.kind in SITE_KINDS
        return Secret.shown(secret, with_username=with_usernames) if is_listed else None

    return services.catalog.secrets.memo.rows((_kept, with_usernames), row_of, "name", "id")


_LISTING = Listing(
    node=Secret,
    where=SecretWhereInput,
    order=SecretOrderByInput,
    searched=("name",),
    access=Access.READ,
)


def prepare(services: Services) -> None:
    for with_usernames in (True, False):
        _LISTING.prepare(_kept(services, with_usernames=with_usernames))


@strawberry.type
class Query:
    secrets = _LISTING.plural(_all, hub=True)
    secrets_connection = _LISTING.connection(_all, access=Access.ADMIN_READ)

    @root(Access.READ, hub=True)
    def secret(self, info: Info, where: SecretWhereUniqueInput) -> Secret:
        """One of the site's secrets, without its value."""
        return Secret.of(info, info.context.services.secrets.site_secret(where.id))


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_secret(self, info: Info, data: SecretCreateInput) -> Secret:
        """Creates a Secret in the catalogue's namespace."""
        caller, kind = info.context.caller, (data.type or SecretType.opaque).kind
        return Secret.of(
            info, await info.context.services.secrets.create(caller, kind, data.name, given(data))
        )

    @root(Access.ADMIN)
    async def update_secret(
        self, info: Info, data: SecretUpdateInput, where: SecretWhereUniqueInput
    ) -> Secret | None:
        """Also updates its copies in the groups' namespaces."""
        secrets = info.context.services.secrets
        stored = secrets.site_secret(where.id)
        if data.type and data.type.kind is not stored.kind:
            raise BadInput("type", "cannot change; create another secret")
        return Secret.of(info, await secrets.update(info.context.caller, stored, given(data)))

    @root(Access.ADMIN)
    async def delete_secret(self, info: Info, where: SecretWhereUniqueInput) -> Secret | None:
        """Also deletes its copies in the groups' namespaces."""
        secrets = info.context.services.secrets
        return Secret.of(
            info, await secrets.delete(info.context.caller, secrets.site_secret(where.id))
        )
