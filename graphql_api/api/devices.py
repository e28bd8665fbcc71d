"""The cluster's devices, and the classes that name kinds of them."""

from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Quantity, about, given, optional, root, size_in_bytes
from graphql_api.api.paging import PageInfo
from graphql_api.base.documents import dig
from graphql_api.definitions.grants import GrantEdit
from graphql_api.definitions.kind import Definition
from graphql_api.devices import classes
from graphql_api.devices.model import Via
from graphql_api.devices.stock import Stock
from graphql_api.identity.caller import Caller
from graphql_api.workloads.device_list import DeviceUse, Holder

strawberry.enum(Via, name="DeviceAccess", description="How a pod gets a device.")

_ABOUT = {
    "selector": "Which devices belong to it: an object with matchLabels and matchExpressions, or "
    "a list of such objects, of which any one must hold.",
    "memoryShare": "With it, work in this class gets that much of a card, and not all of it.",
    "nodeLabels": "The labels of a node pool that has such devices, for when it has no nodes.",
}


@strawberry.type(description="A name for a kind of device.")
class ResourceClass:
    id: strawberry.ID = about("The same as the name.")
    name: str = about("Such as nvidia.tesla.k80, or gpu.min-memory.40gi.")
    display_name: str | None = about("A name for people.")
    description: str | None = about("What it is for.")
    automatic: bool = about("Whether it stands for a model or a size, with no object behind it.")
    selector: JSON = about(_ABOUT["selector"])
    memory_share: Quantity | None = about(_ABOUT["memoryShare"])
    node_labels: JSON | None = about(_ABOUT["nodeLabels"])
    problem: str | None = about("Why it matches nothing, if its custom resource is malformed.")
    total: int = about("How many such devices the cluster has.")
    free: int = about("How many of them could be had now, on nodes that take pods.")

    @classmethod
    def of(cls, stock: Stock, stored: Definition[classes.ResourceClass] | None) -> Self:
        value = stock.resource_class
        written = stored and (dig(stored.manifest, "spec", "selector") or {})
        return cls(
            id=strawberry.ID(value.name),
            name=value.name,
            display_name=stored.display_name if stored else value.name,
            description=stored.description if stored else None,
            automatic=stored is None,
            selector=JSON(written if stored else value.implied_selector),
            memory_share=size_in_bytes(value.share),
            node_labels=JSON(dict(value.pool_labels)) if value.pool_labels else None,
            problem=stored.problem if stored else None,
            total=stock.total,
            free=stock.free,
        )


@strawberry.type(description="Who has a device. Of other groups' work, only the amount is shown.")
class DeviceHolder:
    workload_id: strawberry.ID | None = about("Null for a pod that Moorage did not make.")
    namespace: str | None = about("The pod's namespace.")
    pod: str | None = about("The pod's name.")
    user: str | None = about("The owner's name.")
    group: str | None = about("The name of the group that it is charged to.")
    memory: Quantity | None = about("Its share. Null if it has the whole device.")

    @classmethod
    def of(cls, holder: Holder, caller: Caller) -> Self:
        group = caller.directory.groups.get(holder.group_id or "")
        user = caller.directory.users.get(holder.user_id or "")
        is_open = caller.can_see(group) if group else caller.sees_all
        workload_id = holder.workload_id if is_open else None
        return cls(
            workload_id=strawberry.ID(workload_id) if workload_id else None,
            namespace=holder.pod.namespace if is_open else None,
            pod=holder.pod.name if is_open else None,
            user=user.username if user and is_open else None,
            group=group.name if group and is_open else None,
            memory=size_in_bytes(holder.memory),
        )


@strawberry.type(description="One GPU, slice of a GPU, network adapter or FPGA.")
class ExtendedResource:
    id: strawberry.ID = about("As in a placement's deviceIds.")
    node: str = about("The node that it is in.")
    resource_name: str = about("What an instance type asks for it by, such as nvidia.com/gpu.")
    access: Via = about("With PLUGIN, a node's devices are interchangeable.")
    properties: JSON = about("Texts by name. Includes `model` and `memory` where they are known.")
    free: bool = about("Whether a pod could have it now, without sharing its memory.")
    shareable: bool = about("Whether `gpuMemory` can take a part of it.")
    memory_free: Quantity | None = about(
        "What could be had of its memory. Null if that is unknown."
    )
    uncertain: bool = about(
        "Whether its node's cards differ and cannot be told apart. It then belongs to no class."
    )
    problem: str | None = about("Why nothing is placed on it, such as its withdrawal.")
    holders: list[DeviceHolder] = about("The pods and reservations that have it.")

    @classmethod
    def of(cls, use: DeviceUse, caller: Caller) -> Self:
        device, type_ = use.device, use.device.type
        return cls(
            id=strawberry.ID(device.id),
            node=use.node.name,
            resource_name=type_.resource,
            access=type_.via,
            properties=JSON({**type_.card.properties, **dict(device.details)}),
            free=use.is_free,
            shareable=type_.sharing is not None,
            memory_free=size_in_bytes(use.memory_free),
            uncertain=type_.card.is_uncertain,
            problem=device.problem or (None if use.node.takes_pods else "its node takes no pods"),
            holders=[DeviceHolder.of(each, caller) for each in use.holders],
        )


@strawberry.type(description="One row of a page of devices.")
class ExtendedResourceEdge:
    cursor: str = about("Pass it as `after` to go on from here.")
    node: ExtendedResource = about("The device.")


@strawberry.type(description="One page of devices, by node.")
class ExtendedResourceConnection:
    total_count: int = about("How many match, on all pages.")
    edges: list[ExtendedResourceEdge] = about("Its rows.")
    page_info: PageInfo = about("Where the page lies.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class ResourceClassUpdateInput:
    display_name: str | None = optional("A name for people.")
    description: str | None = optional("What it is for.")
    selector: JSON | None = optional(_ABOUT["selector"])
    memory_share: Quantity | None = optional(_ABOUT["memoryShare"])
    node_labels: JSON | None = optional(_ABOUT["nodeLabels"])


@strawberry.input(description="A new class. It needs a selector, a share, or both.")
class ResourceClassCreateInput(ResourceClassUpdateInput):
    name: str = about("Lower-case letters, digits, '-' and '.'; at most 200.")


@strawberry.input(description="Names one resource class.")
class ResourceClassWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


def _written(info: Info, stored: Definition[classes.ResourceClass]) -> ResourceClass:
    value = classes.Classes.of([stored]).named(stored.name)
    return ResourceClass.of(info.context.services.overview.stock_of(value), stored)


@strawberry.type
class Query:
    @root(Access.READ)
    async def resource_classes(self, info: Info) -> list[ResourceClass]:
        """One for each model in the cluster and each size of GPU memory, and those declared."""
        services = info.context.services
        return [
            ResourceClass.of(each, services.inventory.classes.get(each.resource_class.name))
            for each in await services.overview.stock()
        ]

    @root(Access.READ)
    async def extended_resources(
        self,
        info: Info,
        resource_class: str | None = None,
        node: str | None = None,
        first: int = 100,
        after: str | None = None,
    ) -> ExtendedResourceConnection:
        """The cluster's devices, each with who holds it, up to 1,000 at a time."""
        page = await info.context.services.overview.devices(resource_class, node, first, after)
        edges = [
            ExtendedResourceEdge(cursor=cursor, node=ExtendedResource.of(use, info.context.caller))
            for cursor, use in page.rows
        ]
        page_info = PageInfo.forward([e.cursor for e in edges], after, has_more=page.has_more)
        return ExtendedResourceConnection(total_count=page.total, edges=edges, page_info=page_info)


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_resource_class(
        self, info: Info, data: ResourceClassCreateInput
    ) -> ResourceClass:
        """It takes the place of an automatic class of the same name."""
        services, actor = info.context.services, info.context.caller.actor
        store, fields = services.inventory.classes, given(data, without=["name"])
        return _written(
            info, await services.editor.create(actor, store, data.name, fields, GrantEdit())
        )

    @root(Access.ADMIN)
    async def update_resource_class(
        self, info: Info, data: ResourceClassUpdateInput, where: ResourceClassWhereUniqueInput
    ) -> ResourceClass:
        """Waiting work and all quotas follow it at once. Running work stays where it is."""
        services, actor = info.context.services, info.context.caller.actor
        store = services.inventory.classes
        return _written(
            info, await services.editor.update(actor, store, where.id, given(data), GrantEdit())
        )

    @root(Access.ADMIN)
    async def delete_resource_class(
        self, info: Info, where: ResourceClassWhereUniqueInput
    ) -> ResourceClass:
        """Work that names only this class then waits, until a class of that name is back."""
        services, actor = info.context.services, info.context.caller.actor
        return _written(
            info, await services.editor.delete(actor, services.inventory.classes, where.id)
        )
