"""Puts decisions into words."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import (
    Decision,
    Obstacle,
    ObstacleKind,
    Placement,
    Verdict,
    Victim,
)


def waits(obstacles: Iterable[Obstacle], victims: Sequence[Victim] = ()) -> Decision:
    first, *others = dict.fromkeys(obstacles)
    summary = f"It is waiting: {first.message}{_more(others)}."
    return Decision(Verdict.WAIT, summary, (first, *others), victims=tuple(victims))


def never_starts(obstacles: Iterable[Obstacle]) -> Decision:
    first, *others = dict.fromkeys(obstacles)
    summary = f"It can never start: {first.message}{_more(others)}."
    return Decision(Verdict.REFUSE, summary, (first, *others))


def starts(placements: Sequence[Placement]) -> Decision:
    nodes = list(dict.fromkeys(each.spot.node for each in placements if each.spot.node))
    cards = (card for each in placements for card in each.spot.cards(1))
    models = sorted({name for card in cards if (name := card.model or card.model_class)})
    place = {0: "a node that the scheduler picks", 1: "".join(nodes)}.get(
        len(nodes), f"{len(nodes)} nodes"
    )
    summary = f"It fits on {place}{', with ' + ' and '.join(models) if models else ''}."
    return Decision(Verdict.ADMIT, summary, placements=tuple(placements))


def backing_off(applicant: Applicant, until: datetime) -> Obstacle:
    message = (
        f"its last attempt ended with {applicant.status.reason}, "
        f"so the next is not before {until:%H:%M:%S} UTC"
    )
    return Obstacle(ObstacleKind.BACKOFF, _queue_of(applicant), message)


def reclaiming(applicant: Applicant, victims: Sequence[Victim], short: Obstacle) -> Obstacle:
    """It has the numbers of the obstacle that the evictions will remove."""
    queues = " and ".join(dict.fromkeys(each.queue for each in victims))
    count = "1 workload" if len(victims) == 1 else f"{len(victims)} workloads"
    making_way = f"{count} of {queues} must stop first" if victims else "other work is stopping"
    message = f"it is taking back the guarantee of {applicant.leaf}, and {making_way}"
    return Obstacle(ObstacleKind.RECLAIMING, _queue_of(applicant), message, *_numbers(short))


def held_for_others(applicant: Applicant, short: Obstacle) -> Obstacle:
    message = "what is free is kept for work that is taking back its own guarantee"
    return Obstacle(ObstacleKind.RECLAIMING, _queue_of(applicant), message, *_numbers(short))


def behind(
    head: Applicant, short: Obstacle | None, start: datetime | None, *, blocks: bool
) -> Obstacle:
    """It has the numbers of what the workload ahead is waiting for."""
    message = f"it would delay {head.id}, which is ahead of it"
    if blocks:
        message = f"{head.id} is ahead of it, and under the policy Block nothing passes"
    elif start:
        message += f"; it could pass with a deadline that ends by {start:%Y-%m-%d %H:%M:%S} UTC"
    numbers = _numbers(short) if short else ()
    return Obstacle(ObstacleKind.QUEUE_ORDER, _queue_of(head), message, *numbers)


def _numbers(short: Obstacle) -> tuple[str | None, int | None, int | None, int | None]:
    return short.resource, short.requested, short.used, short.limit


def _queue_of(applicant: Applicant) -> str:
    return applicant.leaf or applicant.spec.group.name


def _more(others: Sequence[Obstacle]) -> str:
    return f" ({len(others)} more in its obstacles)" if others else ""
