"""Datasets in the schema."""

from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.primehub import definitions
from graphql_api.api.primehub.definitions import DefinitionInput, DefinitionType
from graphql_api.api.primehub.links import GroupWhereUniqueInput
from graphql_api.api.primehub.lists import Listing, NamedOrder, NamedWhere, direction
from graphql_api.api.primehub.units import gibibytes
from graphql_api.base.errors import BadInput
from graphql_api.catalog import datasets as model
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store

_NO_CLAIM = -1

_ABOUT = {
    "type": "pv, nfs, hostPath, git or env. It cannot change.",
    "url": "For git: the repository.",
    "pvProvisioning": "For pv: auto, where Moorage creates the claim, or manual.",
    "nfsServer": "For nfs: the server's name or address.",
    "nfsPath": "For nfs: the exported path.",
    "hostPath": "For hostPath: the folder on the node.",
    "variables": "For env: an object of variables.",
    "mountRoot": "The folder that it is mounted in. Empty, it is /datasets.",
    "volumeName": "Its folder under the mount root. For pv, the claim is dataset-VOLUMENAME.",
    "homeSymlink": "PrimeHub's flag for a link in the home folder. Jobs have no home folder.",
    "launchGroupOnly": "If false, members of its groups also read it from their other groups.",
}


@strawberry.type(description="Files or variables that a group's pods are given.")
class Dataset(DefinitionType):
    writable: bool | None = about("Under a group: whether that group may write to it.")
    type: str | None = about(_ABOUT["type"], default=None)
    url: str | None = about(_ABOUT["url"], default=None)
    pv_provisioning: str | None = about(_ABOUT["pvProvisioning"], default=None)
    nfs_server: str | None = about(_ABOUT["nfsServer"], default=None)
    nfs_path: str | None = about(_ABOUT["nfsPath"], default=None)
    host_path: str | None = about(_ABOUT["hostPath"], default=None)
    variables: JSON | None = about(_ABOUT["variables"], default=None)
    mount_root: str | None = about(_ABOUT["mountRoot"], default=None)
    volume_name: str | None = about(_ABOUT["volumeName"], default=None)
    volume_size: float | None = about("For pv: in GiB, or -1 if it has no claim.", default=None)
    home_symlink: bool | None = about(_ABOUT["homeSymlink"], default=None)
    launch_group_only: bool | None = about(_ABOUT["launchGroupOnly"], default=None)

    @classmethod
    def of(
        cls, info: Info, definition: Definition[model.Dataset], writable: bool | None = None
    ) -> Self:
        common, value = definitions.common_fields(_store(info), definition), definition.value
        if value is None:
            return cls(**common, writable=writable)
        return cls(
            **common,
            writable=writable,
            type=value.type,
            url=value.url or None,
            pv_provisioning=value.provisioning,
            nfs_server=value.nfs_server or None,
            nfs_path=value.nfs_path or None,
            host_path=value.host_path or None,
            variables=JSON(value.variables),
            mount_root=value.mount_root,
            volume_name=value.volume_name,
            volume_size=_size(info, value),
            home_symlink=value.home_symlink,
            launch_group_only=value.launch_group_only,
        )


@strawberry.type(description="What a change to a dataset returns.")
class DatasetMutationResponse:
    id: strawberry.ID = about("The dataset's name.")


@strawberry.input(description="A group that is granted a dataset.")
class DatasetGroupWhereUniqueInput(GroupWhereUniqueInput):
    writable: bool | None = optional("Whether the group may write to it. The default is false.")


@strawberry.input(description="The groups of a new dataset.")
class DatasetGroupCreateManyInput:
    connect: list[DatasetGroupWhereUniqueInput] | None = optional(
        "Groups to add, or to switch between reading and writing."
    )


@strawberry.input(description="A change of a dataset's groups. Those that it does not name stay.")
class DatasetGroupUpdateManyInput(DatasetGroupCreateManyInput):
    disconnect: list[GroupWhereUniqueInput] | None = optional("Groups to remove.")


@strawberry.input
class _DatasetInput(DefinitionInput):
    type: str | None = optional(_ABOUT["type"])
    url: str | None = optional(_ABOUT["url"])
    nfs_server: str | None = optional(_ABOUT["nfsServer"])
    nfs_path: str | None = optional(_ABOUT["nfsPath"])
    host_path: str | None = optional(_ABOUT["hostPath"])
    variables: JSON | None = optional(
        f"{_ABOUT['variables']} It is replaced whole, unless it is empty."
    )
    mount_root: str | None = optional(_ABOUT["mountRoot"])
    volume_name: str | None = optional(_ABOUT["volumeName"])
    volume_size: float | None = optional("For pv: the size of its claim in GiB. It cannot change.")
    home_symlink: bool | None = optional(_ABOUT["homeSymlink"])
    launch_group_only: bool | None = optional(f"{_ABOUT['launchGroupOnly']} The default is true.")


@strawberry.input(description="A new dataset. It needs a type, and that type's own fields.")
class DatasetCreateInput(_DatasetInput):
    name: str = definitions.new_name()
    pv_provisioning: str | None = optional(_ABOUT["pvProvisioning"])
    groups: DatasetGroupCreateManyInput | None = optional("The groups that are given it.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class DatasetUpdateInput(_DatasetInput):
    name: str | None = definitions.same_name()
    groups: DatasetGroupUpdateManyInput | None = optional("The groups that gain and lose it.")


@strawberry.input(description="Names one dataset.")
class DatasetWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


@strawberry.input(description="Every condition that is given must hold.")
class DatasetWhereInput(NamedWhere):
    pass


@strawberry.input(description="Give one field. The default is by name.")
class DatasetOrderByInput(NamedOrder):
    type: str | None = direction()
    description: str | None = direction()


def _store(info: Info) -> Store[model.Dataset]:
    return info.context.services.catalog.datasets


def _size(info: Info, dataset: model.Dataset) -> float | None:
    if dataset.claim is None:
        return None
    claim = info.context.services.catalog.claim_of(dataset)
    return gibibytes({"storage": claim.size}, "storage") if claim else _NO_CLAIM


def _refuse_resizing(info: Info, name: str, wanted: float | None) -> None:
    found = _store(info).get(name)
    size = _size(info, found.value) if found and found.value else None
    if wanted and size not in (None, _NO_CLAIM) and abs(wanted - size) > 1 / 1024:
        raise BadInput("volumeSize", f"is {size:g} and cannot change here; resize the claim itself")


def _all(info: Info) -> list[Dataset]:
    """All datasets. Other users find theirs under `me`."""
    return [Dataset.of(info, each) for each in _store(info).all()]


_LISTING = Listing(
    node=Dataset,
    where=DatasetWhereInput,
    order=DatasetOrderByInput,
    searched=("name", "display_name", "description"),
    access=Access.ADMIN_READ,
)


@strawberry.type
class Query:
    datasets = _LISTING.plural(_all)
    datasets_connection = _LISTING.connection(_all)

    @root(Access.ADMIN_READ)
    def dataset(self, info: Info, where: DatasetWhereUniqueInput) -> Dataset | None:
        """One dataset, or null."""
        found = _store(info).get(where.id)
        return Dataset.of(info, found) if found else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_dataset(self, info: Info, data: DatasetCreateInput) -> DatasetMutationResponse:
        """Creates the custom resource, the role `ds:NAME` and any claim, or none of them."""
        created = await definitions.create(info, _store(info), data, definitions.spec_fields(data))
        return DatasetMutationResponse(id=strawberry.ID(created.name))

    @root(Access.ADMIN)
    async def update_dataset(
        self, info: Info, data: DatasetUpdateInput, where: DatasetWhereUniqueInput
    ) -> DatasetMutationResponse:
        """Work that has been launched keeps the mounts and variables that it was launched with."""
        _refuse_resizing(info, where.id, data.volume_size)
        await definitions.update(info, _store(info), where.id, data, definitions.spec_fields(data))
        return DatasetMutationResponse(id=where.id)

    @root(Access.ADMIN)
    async def delete_dataset(self, info: Info, where: DatasetWhereUniqueInput) -> Dataset | None:
        """Deletes the custom resource, its roles, and any claim that Moorage made, data and all."""
        return Dataset.of(info, await definitions.delete(info, _store(info), where.id))
