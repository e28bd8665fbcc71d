"""Which spots a workload's pods are offered, and in what order. No I/O."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from graphql_api.base.quantities import may_be_class
from graphql_api.devices.fleet import Mask
from graphql_api.devices.model import Spot
from graphql_api.devices.placement import Placer
from graphql_api.devices.unpinned import unpinned_spots
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.area import Area, area_of
from graphql_api.workloads.capacity import may_hold_all
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet

# For the next pod of a set, best first.
Candidates = Callable[[PodSet], Iterable[Spot]]


def ways_to_place(
    applicant: Applicant, site: Site, placer: Placer, ledger: Ledger, avoid: Collection[str]
) -> Iterable[Candidates]:
    """One, unless its pods must share a node: then one for each node that is worth trying."""
    offers = _Offers(applicant, site, placer, ledger, avoid)
    if (area := area_of(applicant, site, ledger)) is None:
        return (offers.anywhere,)
    return offers.node_by_node(area) if area.together else (partial(offers.among, area.choices),)


@dataclass(slots=True)
class _Offers:
    applicant: Applicant
    site: Site
    placer: Placer
    ledger: Ledger
    avoid: Collection[str]

    def anywhere(self, pods: PodSet) -> Iterator[Spot]:
        if self.site.pins_nodes:
            return self.placer.spots(pods.demand, self.ledger, self.avoid)
        by_type = any(may_be_class(name) for each in self.applicant.accounts for name in each.max)
        return unpinned_spots(pods.demand, self.placer.fleet, by_type=by_type)

    def among(self, choices: Sequence[Mask | None], pods: PodSet) -> Iterator[Spot]:
        """Where data decides, the node is picked here even if the scheduler picks all others."""
        for nodes in choices if pods.locality else (None,):
            if nodes is None:
                yield from self.anywhere(pods)
            else:
                yield from self.placer.spots(pods.demand, self.ledger, self.avoid, nodes)

    def node_by_node(self, area: Area) -> Iterator[Candidates]:
        fleet = self.placer.fleet
        untried = may_hold_all(area.together, self.placer.occupancy(self.ledger))
        for nodes in area.choices:
            if nodes is None and not self.site.pins_nodes:
                yield self.anywhere  # The scheduler keeps them with the volume that it makes.
                return
            while best := next(
                self.among([untried if nodes is None else untried & nodes], area.together[0]), None
            ):
                node = fleet.named([best.node or ""])
                untried &= ~node
                yield partial(self.among, [node])
