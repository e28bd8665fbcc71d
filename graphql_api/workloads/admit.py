"""Decides which waiting workloads start, and where. No I/O, and no clock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision, Obstacle, ObstacleKind, Placement, Verdict
from graphql_api.workloads.fitting import cannot_share, fit, never_fits
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.site import Site


def admit(
    ledger: Ledger, waiting: Sequence[Applicant], site: Site, now: datetime
) -> list[Decision]:
    """A decision for each of `waiting`, which come oldest first. The ledger is left as it is.

    Work that does not fit is passed over, so it blocks nobody.
    """
    decisions: dict[int, Decision] = {}
    positions: Counter[str | None] = Counter()
    with ledger.trial():
        for index in _serving_order(waiting):
            decision = _decide(ledger, index, waiting[index], site, now)
            if decision.verdict is Verdict.WAIT:
                positions[waiting[index].leaf] += 1
                decision = replace(decision, position=positions[waiting[index].leaf])
            decisions[index] = decision
    return [decisions[index] for index in range(len(waiting))]


def refusal(applicant: Applicant, site: Site, *, is_new: bool = False) -> Decision | None:
    """A refusal if it could not start even on an idle cluster with every kind of node.

    Only new work is refused for want of sharing: a driver that restarts must not empty the queue.
    """
    if cause := applicant.lost_right or applicant.unaccountable:
        return Decision(Verdict.REFUSE, f"It cannot start: {cause}.")
    obstacles = never_fits(applicant, site.tariff) or (is_new and cannot_share(applicant, site))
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
    if refused := refusal(applicant, site):
        return refused
    if obstacles := _backing_off(applicant, now):
        return _because(Verdict.WAIT, "It is waiting", obstacles)
    found = fit(ledger, applicant, site)
    if found.charges is None:
        return _because(Verdict.WAIT, "It is waiting", found.obstacles)
    ledger.put(key, found.charges)
    return Decision(Verdict.ADMIT, _where(found.placements), placements=found.placements)


def _backing_off(applicant: Applicant, now: datetime) -> list[Obstacle]:
    status = applicant.status
    if status.not_before is None or status.not_before <= now:
        return []
    message = (
        f"its last attempt ended with {status.reason}, "
        f"so the next is not before {status.not_before:%H:%M:%S} UTC"
    )
    return [Obstacle(ObstacleKind.BACKOFF, applicant.leaf or applicant.spec.group.name, message)]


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
