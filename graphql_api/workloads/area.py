"""The nodes that a workload's data leaves it, and why it waits for them. No I/O."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphql_api.devices.fleet import Fleet, Mask
from graphql_api.devices.occupancy import Occupancy
from graphql_api.quota.accounts import Level, Scope
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.capacity import capacity_obstacles
from graphql_api.workloads.decision import Obstacle, ObstacleKind
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.locality import Locality, Whereabouts
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet

_MOST_NAMED = 3


class _Bound(NamedTuple):
    """`where` may name nodes that have left the cluster."""

    where: Whereabouts
    nodes: Mask


class Area:
    """At one moment, since work that shares a claim binds it to its node while it runs."""

    def __init__(
        self, applicant: Applicant, locality: Locality, site: Site, ledger: Ledger
    ) -> None:
        self._fleet = fleet = site.hardware.fleet
        self._locality = locality
        self._patient_until = applicant.patient_until
        self._lasting = [*_lasting_bounds(locality, applicant.spec.namespace, site, ledger)]
        self._preferred = locality.preferred and _bound(locality.preferred, fleet)
        self._bounds = [*self._lasting]
        if self._preferred and self._patient_until:
            self._bounds.insert(0, self._preferred)
        # None stands for any node, also one that an autoscaler has yet to add.
        self.allowed = _common(self._bounds)
        # The pods that must all be on one node, if there are several.
        sharing = [each for each in applicant.spec.pod_sets if each.locality and locality.claims]
        self.together = sharing if sum(each.count for each in sharing) > 1 else []

    @property
    def choices(self) -> list[Mask | None]:
        """Best first. It still prefers its data's nodes after it has stopped waiting for them."""
        if self._preferred and not self._patient_until:
            return [_common([self._preferred, *self._lasting]), self.allowed]
        return [self.allowed]

    def obstacles(self, pods: PodSet, occupancy: Occupancy) -> Iterator[Obstacle]:
        for short in capacity_obstacles(pods, occupancy, self.allowed):
            yield self._because_of_data(short) if self._bounds or self.together else short

    def _because_of_data(self, short: Obstacle) -> Obstacle:
        """It keeps the numbers, which are those of the nodes that it may use."""
        places = dict.fromkeys(each.where for each in self._bounds)
        demands = (f"next to {each.what}, on {_listed(each.nodes)}" for each in places)
        shared = " and ".join(each.what for each in self._locality.claims)
        clauses = [
            f"it is to run {', and '.join(demands)}" if places else "",
            f"all its pods must be on one node, to share {shared}" if self.together else "",
            self._why_none_is_there() or short.message,
            self._outlook(),
        ]
        scope = next((each.what for each in places), shared)
        message = "; ".join(filter(None, clauses))
        return replace(short, kind=ObstacleKind.DATA_LOCALITY, scope=scope, message=message)

    def _why_none_is_there(self) -> str | None:
        fleet = self._fleet
        for where, nodes in self._bounds:
            if where.nodes and not any(fleet.nodes[n].takes_pods for n in np.flatnonzero(nodes)):
                return ", and ".join(_state_of(name, fleet) for name in where.nodes[:_MOST_NAMED])
        is_empty = self.allowed is not None and not self.allowed.any()
        return "no present node will do" if is_empty else None

    def _outlook(self) -> str:
        if not (self._preferred and self._bounds):
            return ""
        reachable = _common(self._lasting)
        if reachable is not None and not (reachable & ~self._preferred.nodes).any():
            return "its data cannot be reached from any other node"
        until = self._patient_until
        return f"from {until:%Y-%m-%d %H:%M:%S} UTC it may go elsewhere" if until else ""


def area_of(applicant: Applicant, site: Site, ledger: Ledger) -> Area | None:
    locality = applicant.locality
    return Area(applicant, locality, site, ledger) if locality else None


def allowed_nodes(applicant: Applicant, pods: PodSet, site: Site, ledger: Ledger) -> Mask | None:
    """Where those of its pods may run, large or small. None if the scheduler is to pick."""
    area = area_of(applicant, site, ledger) if pods.locality else None
    suitable = site.hardware.fleet.suitable(pods.demand)
    if area and area.allowed is not None:
        return suitable & area.allowed
    return suitable if site.pins_nodes else None


def _lasting_bounds(
    locality: Locality, namespace: str, site: Site, ledger: Ledger
) -> Iterator[_Bound]:
    fleet = site.hardware.fleet
    if locality.required:
        yield _bound(locality.required, fleet)
    for claim in locality.claims:
        if terms := site.volume_reach.get((namespace, claim.name)):
            nodes = fleet.meeting(terms)
            names = tuple(fleet.nodes[number].name for number in np.flatnonzero(nodes))
            yield _Bound(Whereabouts(claim.what, names), nodes)
        if users := ledger.used(Scope(Level.VOLUME, claim.name)):
            yield _bound(Whereabouts(claim.what, tuple(sorted(filter(None, users)))), fleet)


def _bound(where: Whereabouts, fleet: Fleet) -> _Bound:
    return _Bound(where, fleet.named(where.nodes))


def _common(bounds: list[_Bound]) -> Mask | None:
    return np.logical_and.reduce([each.nodes for each in bounds]) if bounds else None


def _listed(nodes: tuple[str, ...]) -> str:
    more = f" or {len(nodes) - _MOST_NAMED} more" if len(nodes) > _MOST_NAMED else ""
    return " or ".join(nodes[:_MOST_NAMED]) + more or "the node that its volume is on"


def _state_of(name: str, fleet: Fleet) -> str:
    if (node := fleet.node(name)) is None:
        return f"{name} is not in the cluster"
    return f"{name} is cordoned" if node.ready else f"{name} is not ready"
