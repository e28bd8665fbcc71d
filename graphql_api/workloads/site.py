"""All that admission decides by, apart from what is in use and who is waiting."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from graphql_api.devices.constraints import NodeTerms
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.history import History
from graphql_api.devices.placement import Placer
from graphql_api.quota.namespace_quotas import NamespaceQuota
from graphql_api.workloads.holding import Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.roster import Roster
from graphql_api.workloads.spec import WorkloadSpec


class Hardware:
    """It lasts as long as its fleet, so that its placers can keep what they have worked out."""

    def __init__(
        self, fleet: Fleet, history: History | None = None, *, earlier: "Hardware | None" = None
    ) -> None:
        """`earlier` saves work. It stays usable, but each switch between them reads all nodes."""
        self.fleet = fleet
        self.placer: Placer = Placer(fleet, history, earlier=earlier.placer if earlier else None)
        self._idle: tuple[Placer, Ledger] | None = None
        if earlier and earlier._idle:
            placer, nothing = earlier._idle
            self._idle = Placer(fleet, earlier=placer), nothing

    def twin(self, earlier: "Hardware | None" = None) -> "Hardware":
        """For another ledger, since a placer follows only one at a time."""
        return Hardware(self.fleet, self.placer.history, earlier=earlier)

    @property
    def idle(self) -> tuple[Placer, Ledger]:
        """For asking what would fit if nothing were running."""
        self._idle = self._idle or (Placer(self.fleet), Ledger())
        return self._idle


@dataclass(frozen=True)
class Site:
    tariff: Tariff
    hardware: Hardware
    # Without it, only quota is checked, and the scheduler picks the node.
    pins_nodes: bool = True
    namespace_quotas: Mapping[str, Sequence[NamespaceQuota]] = field(default_factory=dict)
    roster: Roster = field(default_factory=Roster)
    # The nodes that other pods' anti-affinity closes to such work.
    closed_nodes: Callable[[WorkloadSpec], Collection[str]] = lambda _spec: ()
    # By a claim's namespace and name: the nodes that can reach its volume, unless all can.
    volume_reach: Mapping[tuple[str, str], NodeTerms] = field(default_factory=dict)
