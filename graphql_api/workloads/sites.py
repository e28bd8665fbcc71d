"""Gives the site as it is now, and remembers the requests that packing goes by."""

from collections.abc import Callable, Collection

from graphql_api.devices.fleet import Fleet, share_wanted
from graphql_api.devices.history import History
from graphql_api.devices.inventory import Inventory
from graphql_api.quota.namespace_quotas import NamespaceQuotas
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Workload
from graphql_api.workloads.site import Hardware, Site
from graphql_api.workloads.spec import WorkloadSpec
from graphql_api.workloads.store import WorkloadStore

# How many past requests a replica starts from.
_RECALLED = 1000
# A gang says more than one pod, but must not drown all else.
_MOST_COUNTED_OF_A_GANG = 16


class Sites:
    def __init__(
        self,
        *,
        board: Board,
        bookkeeper: Bookkeeper,
        inventory: Inventory,
        namespace_quotas: NamespaceQuotas,
        closed_nodes: Callable[[WorkloadSpec, Fleet], Collection[str]],
        pins_nodes: bool,
    ) -> None:
        self._bookkeeper = bookkeeper
        self._inventory = inventory
        self._namespace_quotas = namespace_quotas
        self._closed_nodes = closed_nodes
        self._pins_nodes = pins_nodes
        self._history = History()
        self._hardware = Hardware(Fleet())
        self._last_recorded = 0
        board.listen(self._record)

    async def recall(self, stored: WorkloadStore) -> None:
        """Call before the board first loads."""
        for workload in reversed(await stored.page(Filter(), limit=_RECALLED)):
            self._record(workload)

    def current(self) -> Site:
        fleet = self._inventory.fleet
        if self._hardware.fleet is not fleet:
            self._hardware = Hardware(fleet, self._history, earlier=self._hardware)
        return Site(
            self._bookkeeper.tariff(),
            self._hardware,
            self._pins_nodes,
            self._namespace_quotas.by_namespace(),
            self._bookkeeper.roster,
            lambda spec: self._closed_nodes(spec, fleet),
            self._inventory.reach,
        )

    def _record(self, workload: Workload) -> None:
        if workload.serial <= self._last_recorded:
            return
        self._last_recorded = workload.serial
        for pods in workload.spec.pod_sets:
            gpus, share = pods.demand.gpus, None
            if gpus and gpus.classes:
                share = share_wanted(gpus, self._inventory.fleet.classes.named(gpus.classes[0]))
            for _ in range(min(pods.count, _MOST_COUNTED_OF_A_GANG)):
                self._history.record(pods.demand, share)
