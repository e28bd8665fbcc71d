"""Whether one workload fits its quotas and the nodes, and where. No I/O."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphql_api.base.quantities import total
from graphql_api.devices.fleet import share_wanted
from graphql_api.devices.model import Card
from graphql_api.devices.placement import Placer
from graphql_api.devices.unpinned import ideal_spots
from graphql_api.quota.accounts import Account, Level
from graphql_api.quota.namespace_quotas import namespace_accounts
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.area import area_of
from graphql_api.workloads.candidates import Candidates, ways_to_place
from graphql_api.workloads.capacity import capacity_obstacles, no_sharing
from graphql_api.workloads.decision import Obstacle, Placement
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Charges, Ledger, added_up
from graphql_api.workloads.obstacles import quota_obstacles
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet

# A pod set, and the type of card that all its pods must have.
_Choice = tuple[str, Card | None]


@dataclass(frozen=True)
class Fit:
    """Either a place for every pod with what they are charged together, or obstacles."""

    placements: tuple[Placement, ...] = ()
    charges: Charges | None = None
    obstacles: tuple[Obstacle, ...] = ()
    # The pods that found no spot at all, if that is what failed.
    homeless: PodSet | None = None
    # The pods that could not be placed, for want of a spot or of quota.
    stuck_at: PodSet | None = None
    # The choice for its earlier pods that left a later one without a spot.
    stuck_with: _Choice | None = None


def fit(
    ledger: Ledger,
    applicant: Applicant,
    site: Site,
    *,
    avoid: Collection[str] = (),
    explain: bool = True,
) -> Fit:
    """The ledger is left as it is. Without `explain`, a want of room has no obstacles."""
    if over := over_quota(ledger, applicant, site.tariff):
        return Fit(obstacles=over)
    spec = applicant.spec
    quotas = site.namespace_quotas.get(spec.namespace, ())
    has_deadline = spec.deadline_seconds is not None
    accounts = (*applicant.accounts, *namespace_accounts(quotas, has_deadline=has_deadline))
    avoid = {*avoid, *barred_nodes(applicant, site)}
    found = _search(ledger, applicant, accounts, site, site.hardware.placer, avoid)
    if found.homeless is None or not explain:
        return found
    occupancy = site.hardware.placer.occupancy(ledger)
    area = area_of(applicant, site, ledger) if found.homeless.locality else None
    obstacles = area.obstacles if area else capacity_obstacles
    return replace(found, obstacles=tuple(obstacles(found.homeless, occupancy)))


def never_fits(applicant: Applicant, tariff: Tariff) -> tuple[Obstacle, ...]:
    """What would stop it even on an idle cluster with every kind of node, whatever overrides
    begin or end.
    """
    obstacles = _beyond_limits(applicant, tariff)
    later = tariff.tree.later if obstacles and tariff.tree else ()
    return obstacles if all(_beyond_limits(applicant.under(t), tariff) for t in later) else ()


def _beyond_limits(applicant: Applicant, tariff: Tariff) -> tuple[Obstacle, ...]:
    idle = Ledger()
    if over := over_quota(idle, applicant, tariff):
        return over
    if not any(each.demand.gpus and each.demand.gpus.classes for each in applicant.spec.pod_sets):
        return ()
    return _place(
        idle,
        applicant,
        applicant.accounts,
        tariff,
        lambda pods: ideal_spots(pods.demand, tariff.classes),
    ).obstacles


def cannot_share(applicant: Applicant, site: Site) -> tuple[Obstacle, ...]:
    fleet = site.hardware.fleet
    for gpus in (each.demand.gpus for each in applicant.spec.pod_sets if each.demand.gpus):
        shares = [share_wanted(gpus, each) for each in fleet.acceptable_classes(gpus)]
        if all(shares) and not fleet.can_share:
            return (no_sharing(shares[0] or 0),)
    return ()


def fits_when_idle(applicant: Applicant, site: Site, avoid: Collection[str] = ()) -> bool:
    placer, idle = site.hardware.idle
    return _search(idle, applicant, applicant.accounts, site, placer, avoid).charges is not None


def charges_of(applicant: Applicant, placements: Sequence[Placement], tariff: Tariff) -> Charges:
    spec, leaf = applicant.spec, applicant.leaf
    return added_up(
        Holding.of(spec, spec.pod_set(each.pod_set), leaf, each.spot, is_first=n == 0).charges(
            tariff
        )
        for n, each in enumerate(placements)
    )


def over_quota(ledger: Ledger, applicant: Applicant, tariff: Tariff) -> tuple[Obstacle, ...]:
    charges = applicant.whole_charges(tariff)
    return tuple(quota_obstacles(applicant.accounts, ledger, charges, applicant.limits))


def barred_nodes(applicant: Applicant, site: Site) -> set[str]:
    """Those closed to it, and those that have failed it unless it could never do without them."""
    failed = applicant.status.failed_nodes
    avoided = failed if failed and fits_when_idle(applicant, site, failed) else ()
    return {*avoided, *site.closed_nodes(applicant.spec)}


def _search(
    ledger: Ledger,
    applicant: Applicant,
    accounts: Sequence[Account],
    site: Site,
    placer: Placer,
    avoid: Collection[str],
) -> Fit:
    first = None
    for candidates in ways_to_place(applicant, site, placer, ledger, avoid):
        found = _place(ledger, applicant, accounts, site.tariff, candidates)
        if found.charges is not None:
            return found
        first = first or found
    # No node was worth trying for pods that must share one.
    return first or Fit(homeless=max(applicant.spec.pod_sets, key=_devices_and_pods))


def _devices_and_pods(pods: PodSet) -> tuple[int, int]:
    return pods.count * (pods.demand.gpus.count if pods.demand.gpus else 0), pods.count


def _place(
    ledger: Ledger,
    applicant: Applicant,
    accounts: Sequence[Account],
    tariff: Tariff,
    candidates: Candidates,
) -> Fit:
    """Earlier pod sets may take what only a later one needs, which then gets to choose first."""
    once = partial(_place_once, ledger, applicant, accounts, tariff, candidates)
    order = pod_sets = applicant.spec.pod_sets
    first = found = _by_type_of_card(once, order)
    have_led = {order[0].name}
    while (leader := found.stuck_at) and leader.name not in have_led:
        have_led.add(leader.name)
        order = (leader, *(each for each in order if each is not leader))
        found = _by_type_of_card(once, order)
    if found is first or found.charges is None:
        return first
    as_listed = (
        each for pods in pod_sets for each in found.placements if each.pod_set == pods.name
    )
    return replace(found, placements=tuple(as_listed))


def _by_type_of_card(
    place: Callable[[Sequence[PodSet], Collection[_Choice]], Fit], order: Sequence[PodSet]
) -> Fit:
    """Pods that must be alike try one type of card after another."""
    given_up: set[_Choice] = set()
    first = found = place(order, given_up)
    while found.stuck_with:
        given_up.add(found.stuck_with)
        found = place(order, given_up)
    return first if found.charges is None else found


def _must_be_alike(pod_set: PodSet, tariff: Tariff) -> bool:
    """One template names one type for them all. That matters if a class is asked for or counted."""
    gpus = pod_set.demand.gpus
    return bool(gpus and gpus.is_written and not gpus.by_claim and (gpus.classes or tariff.counted))


def _place_once(
    ledger: Ledger,
    applicant: Applicant,
    accounts: Sequence[Account],
    tariff: Tariff,
    candidates: Candidates,
    order: Sequence[PodSet],
    given_up: Collection[_Choice],
) -> Fit:
    """A gang's earlier pods take room on nodes, but count as requested in quotas, not as used."""
    placements: list[Placement] = []
    so_far: Charges = {}
    pods = sum(each.count for each in applicant.spec.pod_sets)
    with ledger.trial():
        for pod_set, index in ((each, n) for each in order for n in range(each.count)):
            obstacles: list[Obstacle] = []
            is_bound = index > 0 and _must_be_alike(pod_set, tariff)
            choice = (pod_set.name, placements[-1].spot.card) if is_bound else None
            for spot in candidates(pod_set):
                if choice and spot.card != choice[1]:
                    continue
                if given_up and (pod_set.name, spot.card) in given_up:
                    continue
                own = Holding.of(
                    applicant.spec, pod_set, applicant.leaf, spot, is_first=not placements
                ).charges(tariff)
                together = {s: total((so_far[s], own[s])) if s in so_far else own[s] for s in own}
                if not (over := [*quota_obstacles(accounts, ledger, together, pod_set.limits)]):
                    break
                obstacles += over
            else:
                homeless = None if obstacles else pod_set
                return Fit(
                    obstacles=tuple(obstacles),
                    homeless=homeless,
                    stuck_at=pod_set,
                    stuck_with=choice,
                )
            placements.append(Placement(pod_set.name, index, spot))
            so_far = {**so_far, **together}
            if len(placements) < pods:
                on_node = {scope: own[scope] for scope in own if scope.level is Level.NODE}
                ledger.put((pod_set.name, index), on_node)
    return Fit(tuple(placements), so_far)
