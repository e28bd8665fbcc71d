"""UAI volumes in the schema. Sources name secrets and hosts, so they are for administrators."""

from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.primehub import definitions
from graphql_api.catalog import uai_volumes as model
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store

_ABOUT = {
    "volumeName": "Its name within a pod. No two volumes have the same.",
    "mountPath": "Where it is mounted. No class can have two volumes on one path.",
    "source": 'One Kubernetes volume source, such as {hostPath: {path: "/lus"}}.',
    "readOnly": "Whether it is mounted for reading only.",
}


@strawberry.type(description="What a UAI class can mount.")
class UaiVolume:
    id: strawberry.ID = about("The same as the name.")
    name: str = about("The name of its custom resource.")
    problem: str | None = about("Why it cannot be used, if its custom resource is malformed.")
    volume_name: str | None = about(_ABOUT["volumeName"], default=None)
    mount_path: str | None = about(_ABOUT["mountPath"], default=None)
    source: JSON | None = about(_ABOUT["source"], default=None)
    read_only: bool | None = about(_ABOUT["readOnly"], default=None)

    @classmethod
    def of(cls, definition: Definition[model.UaiVolume]) -> Self:
        name, value = definition.name, definition.value
        if value is None:
            return cls(id=strawberry.ID(name), name=name, problem=definition.problem)
        return cls(
            id=strawberry.ID(name),
            name=name,
            problem=None,
            volume_name=value.volume_name,
            mount_path=value.mount_path,
            source=JSON(value.source),
            read_only=value.read_only,
        )


@strawberry.input
class _UaiVolumeInput:
    volume_name: str | None = optional(_ABOUT["volumeName"])
    mount_path: str | None = optional(_ABOUT["mountPath"])
    source: JSON | None = optional(f"{_ABOUT['source']} It is replaced whole.")
    read_only: bool | None = optional(_ABOUT["readOnly"])


@strawberry.input(description="A new UAI volume. It needs a volumeName, a mountPath and a source.")
class UaiVolumeCreateInput(_UaiVolumeInput):
    name: str | None = definitions.name_or_uuid()


@strawberry.input(description="A field that is left out stays as it is. Null resets one.")
class UaiVolumeUpdateInput(_UaiVolumeInput):
    name: str | None = definitions.same_name()


@strawberry.input(description="Names one UAI volume.")
class UaiVolumeWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


def _store(info: Info) -> Store[model.UaiVolume]:
    return info.context.services.catalog.uai_volumes


@strawberry.type
class Query:
    @root(Access.ADMIN_READ)
    def uai_volumes(self, info: Info) -> list[UaiVolume]:
        """All UAI volumes, by id."""
        return [*map(UaiVolume.of, _store(info).all())]

    @root(Access.ADMIN_READ)
    def uai_volume(self, info: Info, where: UaiVolumeWhereUniqueInput) -> UaiVolume | None:
        """One UAI volume, or null."""
        found = _store(info).get(where.id)
        return UaiVolume.of(found) if found else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_uai_volume(self, info: Info, data: UaiVolumeCreateInput) -> UaiVolume:
        """Creates the custom resource. What its source names need not exist yet."""
        fields = definitions.spec_fields(data)
        return UaiVolume.of(
            await definitions.create(info, _store(info), definitions.named(data), fields)
        )

    @root(Access.ADMIN)
    async def update_uai_volume(
        self, info: Info, data: UaiVolumeUpdateInput, where: UaiVolumeWhereUniqueInput
    ) -> UaiVolume | None:
        """It is refused if a class would then have two volumes on one path."""
        fields = definitions.spec_fields(data)
        return UaiVolume.of(await definitions.update(info, _store(info), where.id, data, fields))

    @root(Access.ADMIN)
    async def delete_uai_volume(
        self, info: Info, where: UaiVolumeWhereUniqueInput
    ) -> UaiVolume | None:
        """Deletes the custom resource, unless a class uses it. No files are deleted."""
        return UaiVolume.of(await definitions.delete(info, _store(info), where.id))
