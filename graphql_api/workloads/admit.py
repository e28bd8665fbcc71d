"""Decides which waiting workloads start, and where. No I/O, and no clock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from graphql_api.base.quantities import total
from graphql_api.devices.model import Node
from graphql_api.devices.placement import Spot, spots, unpinned_spots
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.applicant import Applicant, holding_of
from graphql_api.workloads.decision import Decision, Obstacle, ObstacleKind, Placement, Verdict
from graphql_api.workloads.ledger import Charges, Ledger, Trial
from graphql_api.workloads.obstacles import capacity_obstacles, quota_obstacles
from graphql_api.workloads.spec import PodSet


@dataclass(frozen=True)
class Site:
    """Without `pins_nodes`, only quota is checked, and the scheduler picks the node."""

    tree: QuotaTree | None
    nodes: Collection[Node]
    pins_nodes: bool = True


def admit(
    ledger: Ledger, waiting: Sequence[Applicant], site: Site, now: datetime
) -> list[Decision]:
    """A decision for each of `waiting`, which come oldest first. The ledger is left as it is.

    Work that does not fit is passed over, so it blocks nobody.
    """
    trial = ledger.trial()
    decisions: dict[int, Decision] = {}
    positions: Counter[str | None] = Counter()
    for index in _serving_order(waiting):
        decision = _decide(trial, index, waiting[index], site, now)
        if decision.verdict is Verdict.WAIT:
            positions[waiting[index].leaf] += 1
            decision = replace(decision, position=positions[waiting[index].leaf])
        decisions[index] = decision
    return [decisions[index] for index in range(len(waiting))]


def refusal(applicant: Applicant, tree: QuotaTree | None) -> Decision | None:
    """A refusal if it could not start even on an idle cluster with every kind of node."""
    if cause := applicant.lost_right or applicant.unaccountable:
        return Decision(Verdict.REFUSE, f"It cannot start: {cause}.")
    idle, anywhere = Ledger(), Site(tree, (), pins_nodes=False)
    obstacles = _over_quota(idle, applicant, tree)
    obstacles = obstacles or _place(idle.trial(), 0, applicant, anywhere)[1]
    return _because(Verdict.REFUSE, "It can never start", obstacles) if obstacles else None


def _serving_order(waiting: Sequence[Applicant]) -> list[int]:
    """Oldest first. Priority only reorders an owner's workloads among that owner's own turns."""
    own: dict[str, list[int]] = defaultdict(list)
    for index, applicant in enumerate(waiting):
        own[applicant.spec.owner.id].append(index)
    by_priority = {
        owner: iter(sorted(indexes, key=lambda index: -waiting[index].spec.priority))
        for owner, indexes in own.items()
    }
    return [next(by_priority[applicant.spec.owner.id]) for applicant in waiting]


def _decide(ledger: Ledger, key: int, applicant: Applicant, site: Site, now: datetime) -> Decision:
    if applicant.unaccountable:
        # It was accepted, so this is a slip that an administrator can still mend.
        return Decision(Verdict.WAIT, f"It is waiting: {applicant.unaccountable}.")
    if refused := refusal(applicant, site.tree):
        return refused
    obstacles = _backing_off(applicant, now) or _over_quota(ledger, applicant, site.tree)
    if not obstacles:
        trial = ledger.trial()
        placements, obstacles = _place(trial, key, applicant, site, _avoided(applicant, site))
        if not obstacles:
            trial.keep()
            return Decision(Verdict.ADMIT, _where(placements), placements=tuple(placements))
    return _because(Verdict.WAIT, "It is waiting", obstacles)


def _backing_off(applicant: Applicant, now: datetime) -> list[Obstacle]:
    status = applicant.status
    if status.not_before is None or status.not_before <= now:
        return []
    message = (
        f"its last attempt ended with {status.reason}, "
        f"so the next is not before {status.not_before:%H:%M:%S} UTC"
    )
    return [Obstacle(ObstacleKind.BACKOFF, applicant.leaf or applicant.spec.group.name, message)]


def _over_quota(ledger: Ledger, applicant: Applicant, tree: QuotaTree | None) -> list[Obstacle]:
    """The limits that all its pods together would pass, whichever cards they get."""
    spec = applicant.spec
    one = holding_of(spec, spec.pod_sets[0], applicant.leaf, Spot())
    whole = replace(one, requests=spec.requests, limits=spec.limits)
    return list(quota_obstacles(applicant.accounts, ledger, whole.charges(tree), whole.limits))


def _avoided(applicant: Applicant, site: Site) -> Collection[str]:
    """The nodes that have failed this work, unless it could never start without them."""
    failed = applicant.status.failed_nodes
    needs_them = failed and _place(Ledger().trial(), 0, applicant, site, failed)[1]
    return () if needs_them else failed


def _place(
    trial: Trial, key: int, applicant: Applicant, site: Site, avoid: Collection[str] = ()
) -> tuple[list[Placement], list[Obstacle]]:
    """A spot for every pod, entered in `trial`; or else the obstacles of the first without one."""
    placements = []
    for pod_set, index in applicant.spec.pods():
        obstacles: list[Obstacle] = []
        for spot in _candidates(trial, pod_set, site, avoid):
            charges = holding_of(applicant.spec, pod_set, applicant.leaf, spot).charges(site.tree)
            if not (over := _over_with(trial, applicant, pod_set, charges)):
                trial.put((key, pod_set.name, index), charges)
                placements.append(Placement(pod_set.name, index, spot))
                break
            obstacles += over
        else:
            return [], obstacles or list(
                capacity_obstacles(pod_set.demand, pod_set.count, site.nodes, trial.base)
            )
    return placements, []


def _candidates(
    trial: Trial, pod_set: PodSet, site: Site, avoid: Collection[str]
) -> Iterator[Spot]:
    if not site.pins_nodes:
        return unpinned_spots(pod_set.demand)
    nodes = [node for node in site.nodes if node.name not in avoid] if avoid else site.nodes
    return spots(pod_set.demand, nodes, trial.used_on)


def _over_with(
    trial: Trial, applicant: Applicant, pod_set: PodSet, charges: Charges
) -> list[Obstacle]:
    """The gang's earlier pods count as requested, not as used: they hold nothing yet."""
    so_far = {scope: total((trial.added(scope), amounts)) for scope, amounts in charges.items()}
    return list(quota_obstacles(applicant.accounts, trial.base, so_far, pod_set.limits))


def _because(verdict: Verdict, opening: str, obstacles: Iterable[Obstacle]) -> Decision:
    first, *others = dict.fromkeys(obstacles)
    more = f" ({len(others)} more in its obstacles)" if others else ""
    return Decision(verdict, f"{opening}: {first.message}{more}.", (first, *others))


def _where(placements: Sequence[Placement]) -> str:
    nodes = list(dict.fromkeys(each.spot.node for each in placements if each.spot.node))
    cards = (each.spot.card for each in placements if each.spot.card)
    models = sorted({name for card in cards if (name := card.model or card.model_class)})
    place = {0: "a node that the scheduler picks", 1: "".join(nodes)}.get(
        len(nodes), f"{len(nodes)} nodes"
    )
    return f"It fits on {place}{', with ' + ' and '.join(models) if models else ''}."
