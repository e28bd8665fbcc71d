"""Who holds and awaits what, by tree node, by group and by class of GPU."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from graphql_api.backends.mirror import Mirror
from graphql_api.base.quantities import Resources, total
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.devices.fleet import Stock, stock
from graphql_api.devices.model import Node
from graphql_api.identity.model import GPU_POOL
from graphql_api.quota.accounts import Level, Scope, as_people_count
from graphql_api.quota.tree import QuotaNode
from graphql_api.quota.trees import Trees
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.model import Workload


@dataclass(frozen=True)
class NodeUse:
    node: QuotaNode
    used: Resources
    pending: Resources


@dataclass(frozen=True, kw_only=True)
class PodUse:
    name: str
    kind: str | None
    instance_type: str | None
    user_id: str | None
    limits: Resources


@dataclass(frozen=True, kw_only=True)
class Overview:
    board: Board
    bookkeeper: Bookkeeper
    trees: Trees
    nodes: Mirror[Node]

    async def current_tree_use(self) -> list[NodeUse]:
        await self.board.sync()
        return self.tree_use()

    def tree_use(self) -> list[NodeUse]:
        tree, ledger = self.trees.current, self.bookkeeper.ledger()
        if tree is None:
            return []
        asked: dict[str, list[Resources]] = defaultdict(list)
        for workload in self.board.waiting():
            if tree.is_leaf(workload.status.queue):
                for node in tree.path_from(workload.status.queue):
                    asked[node.id].append(workload.spec.requests)
        uses = []
        for node in tree.nodes.values():
            zeros = dict.fromkeys((*node.min, *node.max), 0)
            used = ledger.used(Scope(Level.TREE, node.id))
            uses.append(NodeUse(node, total([zeros, used]), total([zeros, *asked[node.id]])))
        return uses

    async def gpu_stock(self) -> list[Stock]:
        await self.board.sync()
        return stock(list(self.nodes.values()), self.bookkeeper.ledger().used_on)

    def gpus_by_model(self) -> Counter[str | None]:
        return Counter(d.card.model_class for node in self.nodes.values() for d in node.devices)

    def gpus_held(self) -> dict[tuple[str | None, str | None], float]:
        """By leaf and model."""
        held: dict[tuple[str | None, str | None], float] = defaultdict(float)
        for each in self.bookkeeper.holdings():
            if count := as_people_count(each.limits, each.gpu_resource)[GPU_POOL]:
                held[each.leaf, each.card.model_class if each.card else None] += count
        return held

    async def group_use(self, group_id: str) -> Resources:
        await self.board.sync()
        return self.bookkeeper.ledger().used(Scope(Level.GROUP, group_id))

    async def group_pods(self, group_id: str) -> list[PodUse]:
        await self.board.sync()
        return [
            PodUse(
                name=key.name,
                kind=source.spec.kind.lower() if isinstance(source, Workload) else source.kind,
                instance_type=(
                    source.spec.name_of(INSTANCE_TYPES.noun)
                    if isinstance(source, Workload)
                    else source.instance_type
                ),
                user_id=holding.user_id,
                limits=as_people_count(holding.limits, holding.gpu_resource),
            )
            for key, holding, source in self.bookkeeper.pods_of(group_id)
        ]
