"""The quota tree and the classes of GPU, with what is used of each."""

from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Resources, about, root
from graphql_api.base.quantities import format_resources
from graphql_api.workloads.overview import NodeUse


@strawberry.type(description="A team or a department in the quota tree.")
class QuotaNode:
    id: strawberry.ID = about("Its path in lower case, such as root-algorithm-video.")
    name: str = about("Its own name.")
    parent_id: strawberry.ID | None = about("Null for the root.")
    namespaces: list[str] = about("The namespaces that are charged to it. Only a leaf has any.")
    min: Resources = about("Its guarantee, as written.")
    max: Resources = about("The most that it may request, as written. What is absent is unlimited.")
    effective_min: Resources = about(
        "Its min, shrunk where its parent's cannot cover all children."
    )
    effective_max: Resources = about("The smallest max on the way to the root.")
    used: Resources = about("The requests of the pods and reservations at or below it.")
    pending: Resources = about("The requests of the work that waits at or below it.")

    @classmethod
    def of(cls, use: NodeUse) -> Self:
        node = use.node
        return cls(
            id=strawberry.ID(node.id),
            name=node.name,
            parent_id=strawberry.ID(node.parent_id) if node.parent_id else None,
            namespaces=list(node.namespaces),
            min=Resources(format_resources(node.min)),
            max=Resources(format_resources(node.max)),
            effective_min=Resources(format_resources(node.guarantee)),
            effective_max=Resources(format_resources(node.ceiling)),
            used=Resources(format_resources(use.used)),
            pending=Resources(format_resources(use.pending)),
        )


@strawberry.type(description="The ElasticQuotaTree that is in force.")
class QuotaTree:
    nodes: list[QuotaNode] = about("Each parent comes before its children.")
    warnings: list[str] = about("What is odd about the tree, and what Moorage makes of it.")


@strawberry.type(description="A name for a kind of GPU.")
class ResourceClass:
    name: str = about("Such as nvidia.tesla.k80, or gpu.min-memory.40gi.")
    selector: JSON = about("Which cards belong to it.")
    total: int = about("How many such cards the cluster has.")
    free: int = about("How many of them are unused, on nodes that take pods.")


@strawberry.type
class Query:
    @root(Access.READ)
    async def quota_tree(self, info: Info) -> QuotaTree | None:
        """Null if the cluster has no tree."""
        services = info.context.services
        nodes = [*map(QuotaNode.of, await services.overview.current_tree_use())]
        warnings = list(services.trees.warnings())
        return QuotaTree(nodes=nodes, warnings=warnings) if nodes or warnings else None

    @root(Access.READ)
    async def resource_classes(self, info: Info) -> list[ResourceClass]:
        """A class for each model of GPU in the cluster, and one for each size of GPU memory."""
        return [
            ResourceClass(
                name=each.resource_class.name,
                selector=JSON(each.resource_class.selector),
                total=each.total,
                free=each.free,
            )
            for each in await info.context.services.overview.gpu_stock()
        ]
