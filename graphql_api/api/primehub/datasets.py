"""Datasets in the schema."""

from dataclasses import replace
from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, optional, root
from graphql_api.api.primehub import absent, definitions
from graphql_api.api.primehub.definitions import DefinitionInput, DefinitionType
from graphql_api.api.primehub.links import GroupWhereUniqueInput, refuse_nested_writes, unused
from graphql_api.api.primehub.lists import Listing, NamedOrder, NamedWhere, direction
from graphql_api.api.primehub.secrets import Secret, SecretWhereUniqueInput
from graphql_api.api.primehub.units import gibibytes
from graphql_api.app.services import Services
from graphql_api.base.errors import BadInput, NotOffered
from graphql_api.base.rows import Rows
from graphql_api.catalog import datasets as model
from graphql_api.catalog.secret_editor import SITE_KINDS
from graphql_api.definitions.kind import Definition, Fields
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
    "homeSymlink": "Whether the home folder gets a link to it.",
    "launchGroupOnly": "If false, members of its groups also read it from their other groups.",
}


@strawberry.type(description="Files or variables that a group's pods are given.")
class Dataset(DefinitionType):
    source: strawberry.Private[model.Dataset | None] = None
    deleted_data: strawberry.Private[list[str] | None] = None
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
    home_symlink: bool | None = about(_ABOUT["homeSymlink"], default=None)
    launch_group_only: bool | None = about(_ABOUT["launchGroupOnly"], default=None)

    enable_upload_server: bool | None = absent.neutral(absent.UPLOAD_SERVER, False)
    upload_server_link: str | None = absent.neutral(absent.UPLOAD_SERVER)

    @computed
    def volume_size(self, info: Info) -> float | None:
        """For pv: in GiB, or -1 if it has no claim."""
        return _size(info, self.source) if self.source else None

    @computed
    def secret(self, info: Info) -> Secret | None:
        """For git: the key that it is fetched with."""
        catalog = info.context.services.catalog
        found = (
            catalog.secrets.get(catalog.namespace, self.source.git_secret) if self.source else None
        )
        return Secret.of(info, found) if found and found.kind in SITE_KINDS else None

    @computed
    def data_deleted_with_it(self, info: Info) -> list[str]:
        """What `deleteDataset` destroys for good, in words."""
        if self.deleted_data is not None:
            return self.deleted_data
        return info.context.services.catalog.data_deleted_with(self.source) if self.source else []

    @classmethod
    def of(
        cls,
        store: Store[model.Dataset],
        definition: Definition[model.Dataset],
        writable: bool | None = None,
    ) -> Self:
        common, value = definitions.common_fields(store, definition), definition.value
        if value is None:
            return cls(**common, writable=writable)
        return cls(
            **common,
            source=value,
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
            home_symlink=value.home_symlink,
            launch_group_only=value.launch_group_only,
        )


@strawberry.type(description="What a change to a dataset returns.")
class DatasetMutationResponse:
    id: strawberry.ID = about("The dataset's name.")
    upload_server_secret: absent.DatasetUploadSecret | None = absent.neutral(absent.UPLOAD_SERVER)


@strawberry.input(description="The key that a new git dataset is fetched with.")
class SecretCreateOneInput:
    connect: SecretWhereUniqueInput | None = optional("The secret to use.")
    create: JSON | None = unused("create")


@strawberry.input(description="A change of the key that a git dataset is fetched with.")
class SecretUpdateOneInput(SecretCreateOneInput):
    disconnect: bool | None = optional("If true, and none is connected, it has no key.")
    delete: bool | None = unused("delete")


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
    enable_upload_server: bool | None = optional(
        f"Must be false: there is no {absent.UPLOAD_SERVER}."
    )
    upload_server_link: str | None = optional("Ignored.")


@strawberry.input(description="A new dataset. It needs a type, and that type's own fields.")
class DatasetCreateInput(_DatasetInput):
    name: str = definitions.new_name()
    pv_provisioning: str | None = optional(_ABOUT["pvProvisioning"])
    secret: SecretCreateOneInput | None = optional("For git: its key.")
    groups: DatasetGroupCreateManyInput | None = optional("The groups that are given it.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class DatasetUpdateInput(_DatasetInput):
    name: str | None = definitions.same_name()
    secret: SecretUpdateOneInput | None = optional("For git: its key.")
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
    upload_server_link: str | None = direction()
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


def _no_upload_server(field: str) -> NotOffered:
    return NotOffered(field, "upload servers", "copy files from a notebook that may write to it")


def _fields(info: Info, data: DatasetCreateInput | DatasetUpdateInput) -> Fields:
    if data.enable_upload_server:
        raise _no_upload_server("enableUploadServer")
    fields = definitions.spec_fields(data, "secret", "enable_upload_server", "upload_server_link")
    refuse_nested_writes(data.secret)
    if data.secret and data.secret.connect:
        fields["secret"] = info.context.services.secrets.site_secret(data.secret.connect.id).id
    elif data.secret is None or getattr(data.secret, "disconnect", False):
        fields["secret"] = None
    return fields


def _all(info: Info) -> list[Dataset]:
    """All datasets. Other users find theirs under `me`."""
    return _kept(_store(info))


def _kept(store: Store[model.Dataset]) -> Rows[Dataset]:
    return store.mirror.memo.rows(_kept, lambda each: Dataset.of(store, each), "name")


_LISTING = Listing(
    node=Dataset,
    where=DatasetWhereInput,
    order=DatasetOrderByInput,
    searched=("name", "display_name", "description"),
    access=Access.ADMIN_READ,
)


def prepare(services: Services) -> None:
    _LISTING.prepare(_kept(services.catalog.datasets))


@strawberry.type
class Query:
    datasets = _LISTING.plural(_all, hub=True)
    datasets_connection = _LISTING.connection(_all)

    @root(Access.ADMIN_READ)
    def dataset(self, info: Info, where: DatasetWhereUniqueInput) -> Dataset | None:
        """One dataset, or null."""
        found = _store(info).get(where.id)
        return Dataset.of(_store(info), found) if found else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_dataset(self, info: Info, data: DatasetCreateInput) -> DatasetMutationResponse:
        """Creates the custom resource, the role `ds:NAME` and any claim, or none of them."""
        created = await definitions.create(info, _store(info), data, _fields(info, data))
        return DatasetMutationResponse(id=strawberry.ID(created.name))

    @root(Access.ADMIN)
    async def update_dataset(
        self, info: Info, data: DatasetUpdateInput, where: DatasetWhereUniqueInput
    ) -> DatasetMutationResponse:
        """Work that has been launched keeps the mounts and variables that it was launched with."""
        _refuse_resizing(info, where.id, data.volume_size)
        await definitions.update(info, _store(info), where.id, data, _fields(info, data))
        return DatasetMutationResponse(id=where.id)

    @root(Access.ADMIN)
    async def delete_dataset(self, info: Info, where: DatasetWhereUniqueInput) -> Dataset | None:
        """Deletes the custom resource, its roles, and what `dataDeletedWithIt` lists. It is refused
        while a workload mounts the dataset.
        """
        services, store, doomed = info.context.services, _store(info), list[str]()

        async def veto(stored: Definition[model.Dataset]) -> None:
            await services.mounts.require_none(store.subject(where.id), f'The dataset "{where.id}"')
            doomed.extend(services.catalog.data_deleted_with(stored.value) if stored.value else ())

        deleted = Dataset.of(_store(info), await definitions.delete(info, store, where.id, veto))
        return replace(deleted, deleted_data=doomed)

    @root(Access.ADMIN)
    def regenerate_upload_server_secret(
        self, where: DatasetWhereUniqueInput
    ) -> DatasetMutationResponse:
        """Refused: Moorage has no upload server."""
        raise _no_upload_server("where.id")
