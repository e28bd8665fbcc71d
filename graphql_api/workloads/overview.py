"""Who holds and awaits what, by tree node, by group and by class of GPU."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest

from graphql_api.backends.mirror import Key
from graphql_api.base.paging import check_page_size
from graphql_api.base.quantities import Resources, total
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.model import GPU, Card
from graphql_api.devices.occupancy import Occupancy
from graphql_api.devices.stock import Stock, stock, stock_of
from graphql_api.quota.accounts import Level, Scope, as_people_count
from graphql_api.quota.tree import QuotaNode
from graphql_api.quota.trees import Trees
from graphql_api.quota.written import MAX_JOBS
from graphql_api.workloads.backlog import Backlog
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.device_list import (
    DevicePage,
    device_after,
    device_cursor,
    device_uses,
    matching_devices,
)
from graphql_api.workloads.model import Workload
from graphql_api.workloads.sites import Sites


@dataclass(frozen=True)
class NodeUse:
    node: QuotaNode
    used: Resources
    pending: Resources
    borrowed: Resources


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
    sites: Sites
    _backlog: Backlog = field(default_factory=Backlog, init=False)

    def __post_init__(self) -> None:
        self.board.listen(self._backlog.note)

    async def current_tree_use(self) -> list[NodeUse]:
        await self.board.sync()
        return self.tree_use()

    def tree_use(self) -> list[NodeUse]:
        tree, ledger = self.trees.current, self.bookkeeper.ledger()
        if tree is None:
            return []
        asked: dict[str, list[Resources]] = defaultdict(list)
        for leaf, requests in self._backlog.by_leaf.items():
            for node in tree.path_from(leaf) if tree.is_leaf(leaf) else ():
                asked[node.id].append(requests)
        uses = []
        for node in tree.nodes.values():
            zeros = dict.fromkeys((*node.min, *node.max), 0)
            used = ledger.used(Scope(Level.TREE, node.id))
            beyond = {r: n - node.guarantee.get(r, 0) for r, n in used.items() if r in tree.named}
            borrowed = {r: n for r, n in beyond.items() if n > 0 and r != MAX_JOBS}
            pending = total([zeros, *asked[node.id]])
            uses.append(NodeUse(node, total([zeros, used]), pending, borrowed))
        return uses

    async def stock(self) -> list[Stock]:
        await self.board.sync()
        return stock(self._occupancy())

    def stock_of(self, resource_class: ResourceClass) -> Stock:
        return stock_of(resource_class, self._occupancy())

    def prepare_devices(self) -> None:
        self._occupancy()

    async def devices(
        self, class_name: str | None, node: str | None, first: int, after: str | None
    ) -> DevicePage:
        check_page_size(first)
        await self.board.sync()
        occupancy = self._occupancy()
        numbers = matching_devices(occupancy.fleet, class_name, node)
        later = numbers[numbers >= device_after(occupancy.fleet, after)] if after else numbers
        shown = later[:first].tolist()
        nodes = {occupancy.fleet.nodes[n].name for n in occupancy.fleet.node_of[shown].tolist()}
        uses = device_uses(shown, occupancy, self.bookkeeper.holdings_on(nodes))
        rows = [
            (device_cursor(occupancy.fleet, n), use) for n, use in zip(shown, uses, strict=True)
        ]
        return DevicePage(rows, len(numbers), len(later) > first)

    def gpus_by_model(self) -> Counter[str | None]:
        cards = (each.type.card for each in self.sites.current().hardware.fleet.devices)
        return Counter(card.model_class for card in cards if card.kind == GPU)

    def gpus_held(self) -> dict[tuple[str | None, str | None], float]:
        """By leaf and model. A share counts as its part of the card."""
        held: dict[tuple[str | None, str | None], float] = defaultdict(float)
        for _key, each, _source in self.bookkeeper.holdings():
            shares = [share for _id, share in each.holds]
            for card, share in zip_longest(each.cards or [Card()] * each.device_count, shares):
                if card and card.kind == GPU:
                    held[each.leaf, card.model_class] += card.part(share)
        return held

    async def group_use(self, group_id: str) -> Resources:
        await self.board.sync()
        return self.bookkeeper.ledger().used(Scope(Level.GROUP, group_id))

    async def group_pods(self, group_id: str) -> list[PodUse]:
        await self.board.sync()
        pods: dict[Key, PodUse] = {}
        for key, holding, source in self.bookkeeper.holdings_of(group_id):
            if source:
                limits = as_people_count(holding.limits, holding.gpu_resource)
                pods[key] = PodUse(
                    name=key.name,
                    kind=source.spec.kind.lower() if isinstance(source, Workload) else source.kind,
                    instance_type=(
                        source.spec.name_of(INSTANCE_TYPES.noun)
                        if isinstance(source, Workload)
                        else source.instance_type
                    ),
                    user_id=holding.user_id,
                    # A pod's claims are entered apart from it.
                    limits=total([limits, pods[key].limits]) if key in pods else limits,
                )
        return [pods[key] for key in sorted(pods)]

    def _occupancy(self) -> Occupancy:
        return self.sites.current().hardware.placer.occupancy(self.bookkeeper.ledger())
