"""The quota tree, with what is used of it."""

from typing import Self

import strawberry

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


@strawberry.type
class Query:
    @root(Access.READ)
    async def quota_tree(self, info: Info) -> QuotaTree | None:
        """Null if the cluster has no tree."""
        services = info.context.services
        nodes = [*map(QuotaNode.of, await services.overview.current_tree_use())]
        warnings = list(services.trees.warnings())
        return QuotaTree(nodes=nodes, warnings=warnings) if nodes or warnings else None
