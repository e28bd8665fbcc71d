"""The quota tree, with what is used of it."""

from datetime import datetime
from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Resources, about, root
from graphql_api.base.clock import utc_now
from graphql_api.base.quantities import format_resources
from graphql_api.quota.written import Override, Policy
from graphql_api.workloads.overview import NodeUse

strawberry.enum(
    Policy,
    name="QueuePolicy",
    description="FAIR serves the user who holds least. PRIORITY goes by priority, then age. So "
    "does BLOCK, under which nothing passes the first.",
)


@strawberry.type(description="Raises a node's limits between two times.")
class QuotaOverride:
    from_: datetime | None = about("Null if it began at once.", name="from")
    until: datetime = about("When it expires.")
    min: Resources = about("Guarantees that take the place of lower ones.")
    max: Resources = about("Ceilings that take the place of lower ones.")
    reason: str | None = about("What it is for.")
    in_force: bool = about("Whether it applies now.")

    @classmethod
    def of(cls, override: Override) -> Self:
        return cls(
            from_=override.start,
            until=override.end,
            min=Resources(format_resources(override.min)),
            max=Resources(format_resources(override.max)),
            reason=override.reason or None,
            in_force=override.is_in_force(utc_now()),
        )


@strawberry.type(description="A team or a department in the quota tree.")
class QuotaNode:
    id: strawberry.ID = about("Its path in lower case, such as root-algorithm-video.")
    name: str = about("Its own name.")
    parent_id: strawberry.ID | None = about("Null for the root.")
    namespaces: list[str] = about("The namespaces that are charged to it. Only a leaf has any.")
    min: Resources = about("Its guarantee, as written or overridden.")
    max: Resources = about("The most that it may request, likewise. What is absent is unlimited.")
    effective_min: Resources = about(
        "Its min, shrunk where its parent's cannot cover all children."
    )
    effective_max: Resources = about("The smallest max on the way to the root.")
    used: Resources = about("The requests of the pods and reservations at or below it.")
    pending: Resources = about("The requests of the work that waits at or below it.")
    borrowed: Resources = about("What it uses beyond its effective min, of what the tree names.")
    policy: Policy = about("How its queue is ordered, or those of the leaves below it.")
    attributes: JSON = about("As written.")
    overrides: list[QuotaOverride] = about("Past, present and future ones.")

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
            borrowed=Resources(format_resources(use.borrowed)),
            policy=node.rules.policy,
            attributes=JSON(node.written.source.at("attributes").value or {}),
            overrides=[*map(QuotaOverride.of, node.written.overrides)],
        )


@strawberry.type(description="The ElasticQuotaTree that is in force.")
class QuotaTree:
    nodes: list[QuotaNode] = about("Each parent comes before its children.")
    warnings: list[str] = about("What is odd about the tree, and what Moorage makes of it.")


async def current_tree(info: Info) -> QuotaTree | None:
    services = info.context.services
    nodes = [*map(QuotaNode.of, await services.overview.current_tree_use())]
    warnings = list(services.trees.warnings())
    return QuotaTree(nodes=nodes, warnings=warnings) if nodes or warnings else None


@strawberry.type
class Query:
    @root(Access.READ)
    async def quota_tree(self, info: Info) -> QuotaTree | None:
        """Null if the cluster has no tree."""
        return await current_tree(info)
