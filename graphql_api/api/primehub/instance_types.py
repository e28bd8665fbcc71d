"""Instance types in the schema."""

from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Quantity, about, given, optional, root, size_in_bytes
from graphql_api.api.primehub import definitions
from graphql_api.api.primehub.definitions import DefinitionInput, DefinitionType
from graphql_api.api.primehub.links import GroupCreateManyInput, GroupUpdateManyInput
from graphql_api.api.primehub.lists import Listing, NamedOrder, NamedWhere, direction
from graphql_api.api.primehub.units import cores, gibibytes
from graphql_api.app.services import Services
from graphql_api.base.documents import Document
from graphql_api.base.rows import Rows
from graphql_api.catalog import instance_types as model
from graphql_api.definitions.kind import Definition, Fields
from graphql_api.definitions.store import Store

_ABOUT = {
    "cpuLimit": "The most cores that a pod may use. Above 0.",
    "memoryLimit": "The most memory that a pod may use, in GiB. Above 0.",
    "cpuRequest": "The cores that are reserved for a pod. Unset, it equals the limit.",
    "memoryRequest": "The memory that is reserved for a pod, in GiB. Unset, it equals the limit.",
    "gpuLimit": "GPUs for each pod.",
    "gpuResourceName": "The resource that those GPUs are. Unset, it is nvidia.com/gpu.",
    "gpuClasses": "The acceptable resource classes, best first. With none, any GPU will do.",
    "gpuMemory": "A share of each GPU, such as 6Gi, in place of all of it. It implies one GPU.",
    "nodeSelector": "An object of the labels that a node must have.",
    "operator": "Equal, which needs a key and a value, or Exists, which takes no value.",
    "key": "The taint's key.",
    "value": "The taint's value.",
    "effect": "NoSchedule, PreferNoSchedule, NoExecute, or None for all three.",
}


@strawberry.type(description="Lets a pod run on a node with a matching taint.")
class Toleration:
    operator: str = about(_ABOUT["operator"])
    key: str | None = about(_ABOUT["key"])
    value: str | None = about(_ABOUT["value"])
    effect: str | None = about(_ABOUT["effect"])

    @classmethod
    def of(cls, stored: Document) -> Self:
        return cls(
            operator=stored["operator"],
            key=stored.get("key"),
            value=stored.get("value"),
            effect=stored.get("effect", model.ANY_EFFECT),
        )


@strawberry.type(description="How large a pod is, and where it may run.")
class InstanceType(DefinitionType):
    cpu_limit: float | None = about(_ABOUT["cpuLimit"], default=None)
    memory_limit: float | None = about(_ABOUT["memoryLimit"], default=None)
    cpu_request: float | None = about(_ABOUT["cpuRequest"], default=None)
    memory_request: float | None = about(_ABOUT["memoryRequest"], default=None)
    gpu_limit: int | None = about(_ABOUT["gpuLimit"], default=None)
    gpu_resource_name: str | None = about(_ABOUT["gpuResourceName"], default=None)
    gpu_classes: list[str] | None = about(_ABOUT["gpuClasses"], default=None)
    gpu_memory: Quantity | None = about(_ABOUT["gpuMemory"], default=None)
    node_selector: JSON | None = about(_ABOUT["nodeSelector"], default=None)
    tolerations: list[Toleration | None] = about(
        "The taints that it accepts.", default_factory=list
    )

    @classmethod
    def of(
        cls, store: Store[model.InstanceType], definition: Definition[model.InstanceType]
    ) -> Self:
        common, value = definitions.common_fields(store, definition), definition.value
        if value is None:
            return cls(**common)
        return cls(
            **common,
            cpu_limit=cores(value.limits),
            memory_limit=gibibytes(value.limits),
            cpu_request=cores(value.requests),
            memory_request=gibibytes(value.requests),
            gpu_limit=value.gpus,
            gpu_resource_name=value.gpu_resource,
            gpu_classes=list(value.gpu_classes),
            gpu_memory=size_in_bytes(value.gpu_memory),
            node_selector=JSON(value.node_selector) if value.node_selector else None,
            tolerations=[*map(Toleration.of, value.tolerations)],
        )


@strawberry.input(description="Lets a pod run on a node with a matching taint.")
class TolerationInput:
    operator: str = about(_ABOUT["operator"])
    key: str | None = optional(_ABOUT["key"])
    value: str | None = optional(_ABOUT["value"])
    effect: str | None = optional(_ABOUT["effect"])


@strawberry.input(description="All tolerations of an instance type.")
class TolerationArrayInput:
    set: list[TolerationInput | None] | None = optional("Replaces them. An empty list clears them.")


@strawberry.input
class _InstanceTypeInput(DefinitionInput):
    cpu_limit: float | None = optional(_ABOUT["cpuLimit"])
    memory_limit: float | None = optional(_ABOUT["memoryLimit"])
    cpu_request: float | None = optional(_ABOUT["cpuRequest"])
    memory_request: float | None = optional(_ABOUT["memoryRequest"])
    gpu_limit: int | None = optional(_ABOUT["gpuLimit"])
    gpu_resource_name: str | None = optional(_ABOUT["gpuResourceName"])
    gpu_classes: list[str] | None = optional(_ABOUT["gpuClasses"])
    gpu_memory: Quantity | None = optional(_ABOUT["gpuMemory"])
    node_selector: JSON | None = optional(f"{_ABOUT['nodeSelector']} It is replaced whole.")
    tolerations: TolerationArrayInput | None = optional("The taints that it accepts.")

    def fields(self) -> Fields:
        fields = definitions.spec_fields(self, "tolerations")
        if self.tolerations is None:
            fields["tolerations"] = None
        elif self.tolerations and self.tolerations.set is not strawberry.UNSET:
            fields["tolerations"] = [given(each) for each in self.tolerations.set or () if each]
        return fields


@strawberry.input(description="A new instance type. It needs both limits.")
class InstanceTypeCreateInput(_InstanceTypeInput):
    name: str = definitions.new_name()
    groups: GroupCreateManyInput | None = optional("The groups that may use it.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class InstanceTypeUpdateInput(_InstanceTypeInput):
    name: str | None = definitions.same_name()
    groups: GroupUpdateManyInput | None = optional("The groups that gain and lose it.")


@strawberry.input(description="Names one instance type.")
class InstanceTypeWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


@strawberry.input(description="Every condition that is given must hold.")
class InstanceTypeWhereInput(NamedWhere):
    pass


@strawberry.input(description="Give one field. The default is by name.")
class InstanceTypeOrderByInput(NamedOrder):
    description: str | None = direction()
    cpu_limit: str | None = direction()
    memory_limit: str | None = direction()
    gpu_limit: str | None = direction()


def _store(info: Info) -> Store[model.InstanceType]:
    return info.context.services.catalog.instance_types


def _all(info: Info) -> list[InstanceType]:
    """All instance types. Other users find theirs under `me`."""
    return _kept(_store(info))


def _kept(store: Store[model.InstanceType]) -> Rows[InstanceType]:
    return store.mirror.memo.rows(_kept, lambda each: InstanceType.of(store, each), "name")


_LISTING = Listing(
    node=InstanceType,
    where=InstanceTypeWhereInput,
    order=InstanceTypeOrderByInput,
    searched=("name", "display_name", "description"),
    access=Access.ADMIN_READ,
)


def prepare(services: Services) -> None:
    _LISTING.prepare(_kept(services.catalog.instance_types))


@strawberry.type
class Query:
    instance_types = _LISTING.plural(_all)
    instance_types_connection = _LISTING.connection(_all)

    @root(Access.ADMIN_READ, hub=True)
    def instance_type(self, info: Info, where: InstanceTypeWhereUniqueInput) -> InstanceType | None:
        """One instance type, or null."""
        found = _store(info).get(where.id)
        return InstanceType.of(_store(info), found) if found else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_instance_type(self, info: Info, data: InstanceTypeCreateInput) -> InstanceType:
        """Creates the custom resource and the role `it:NAME`, or neither."""
        return InstanceType.of(
            _store(info), await definitions.create(info, _store(info), data, data.fields())
        )

    @root(Access.ADMIN)
    async def update_instance_type(
        self, info: Info, data: InstanceTypeUpdateInput, where: InstanceTypeWhereUniqueInput
    ) -> InstanceType | None:
        """Work that has been launched keeps the size that it was launched with."""
        updated = await definitions.update(info, _store(info), where.id, data, data.fields())
        return InstanceType.of(_store(info), updated)

    @root(Access.ADMIN)
    async def delete_instance_type(
        self, info: Info, where: InstanceTypeWhereUniqueInput
    ) -> InstanceType | None:
        """Deletes the custom resource and its role. Running work goes on; waiting work fails.
        One that a UAI class uses stays.
        """
        return InstanceType.of(_store(info), await definitions.delete(info, _store(info), where.id))
