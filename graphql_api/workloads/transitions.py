"""From a decision, a cancellation or news of its pods to a workload's next state. No I/O."""

from datetime import datetime
from typing import Any, TypeVar

from graphql_api.base.records import replace
from graphql_api.workloads.admit import Outcome
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision, Placement, Promise, Verdict
from graphql_api.workloads.driver import PREEMPTED
from graphql_api.workloads.endings import (
    CANCELLED,
    RECLAIMED,
    SUCCEEDED,
    endings,
    has_finished_undisturbed,
    reclaimed,
)
from graphql_api.workloads.model import (
    ENDED_POD_PHASES,
    Attempt,
    Ending,
    Eviction,
    Phase,
    PodPhase,
    PodRecord,
    Status,
    Workload,
    pod_name,
)
from graphql_api.workloads.news import News, Patience

NEVER_FITS = "NeverFits"

_Record = TypeVar("_Record", Workload, Status, Attempt, PodRecord)


def after_outcome(workload: Workload, outcome: Outcome, now: datetime) -> Workload:
    """A hold that is merely renewed changes nothing."""
    applicant, decision, held = outcome.applicant, outcome.decision, outcome.held
    if held and held == workload.status.held and not outcome.evicts:
        return workload
    return after_decision(workload, applicant, decision, now, held=held, promise=outcome.promise)


def after_being_passed(waiting: Workload) -> Workload:
    return replace(waiting, status=replace(waiting.status, is_due=True))


def after_decision(
    workload: Workload,
    applicant: Applicant,
    decision: Decision,
    now: datetime,
    *,
    held: tuple[Placement, ...] = (),
    promise: Promise | None = None,
) -> Workload:
    status = replace(workload.status, decision=decision, queue=applicant.leaf, held=held)
    if decision.verdict is Verdict.WAIT:
        return replace(workload, status=status)
    if decision.verdict is Verdict.REFUSE:
        reason = "Forbidden" if applicant.lost_right else NEVER_FITS
        ending = Ending(Phase.FAILED, reason, decision.summary)
        return replace(workload, status=_finished(status, ending, now))
    number = workload.attempt.number + 1 if workload.attempt else 1
    attempt = Attempt(
        number=number,
        queue=applicant.leaf,
        pods=tuple(
            PodRecord(pod_name(workload.id, number, each.pod_set, each.index), each)
            for each in decision.placements
        ),
        charges=workload.spec.requests,
        roles=applicant.roles,
        admitted_at=now,
        promise=promise,
        ancestors=applicant.ancestors,
    )
    status = replace(
        status,
        phase=Phase.STARTING,
        reason=None,
        message=None,
        not_before=None,
        is_due=False,
        admitted_at=status.admitted_at if status.started_at else now,
    )
    return replace(workload, status=status, attempt=attempt)


def after_cancel(workload: Workload, now: datetime, why: Ending | None = None) -> Workload:
    if workload.is_final or workload.status.cancelled:
        return workload
    status = replace(workload.status, cancelled=True, cancellation=why)
    if workload.open_attempt is None:
        return replace(workload, status=_finished(status, why or CANCELLED, now))
    return replace(workload, status=replace(status, phase=Phase.STOPPING))


def after_withdrawal(waiting: Workload, ending: Ending, now: datetime) -> Workload:
    return replace(waiting, status=_finished(waiting.status, ending, now))


def after_eviction(victim: Workload, claimant: Workload) -> Workload:
    assert victim.attempt
    eviction = Eviction(
        victim.attempt.number, claimant.id, claimant.status.queue, claimant.spec.group.name
    )
    ending = reclaimed(victim, eviction)
    status = replace(
        victim.status,
        eviction=eviction,
        phase=Phase.STOPPING,
        reason=ending.reason,
        message=ending.message,
    )
    return replace(victim, status=status)


def after_news(workload: Workload, news: News, patience: Patience) -> Workload:
    """The workload itself, unchanged, if the news changes nothing."""
    attempt = workload.open_attempt
    if attempt is None:
        return workload
    pods = tuple(_seen(pod, news) for pod in attempt.pods)
    attempt = _with(attempt, pods=pods)
    ending = attempt.ending or next(endings(workload, attempt, news, patience), None)
    if ending and ending.reason == RECLAIMED and has_finished_undisturbed(workload, pods, news):
        ending = SUCCEEDED  # It was done before it could be stopped, and must not run again.
    pods = tuple(_released(pod, news, patience, ending=ending is not None) for pod in pods)
    attempt = _with(attempt, pods=pods, ending=ending)
    status = workload.status
    if attempt.started_at is None and _has_run(attempt, news):
        attempt = replace(attempt, started_at=news.now)
        status = replace(status, started_at=status.started_at or news.now)
    if ending is None:
        status = _under_way(status, attempt, news)
    elif any(pod.holds_quota for pod in pods):
        status = replace(status, phase=Phase.STOPPING, reason=ending.reason, message=ending.message)
    else:
        attempt = replace(attempt, ended_at=news.now)
        is_replaced = workload.spec.stays_up and attempt.started_at is not None
        status = _after_ending(status, ending, news.now, patience, is_replaced=is_replaced)
        is_spent = workload.spec.runs_once and any(pod.uid for pod in pods)
        if is_spent and status.phase is Phase.QUEUED:
            status = _finished(status, replace(ending, outcome=Phase.FAILED), news.now)
    return _with(workload, status=status, attempt=attempt)


def _with(record: _Record, **values: Any) -> _Record:
    """Most news changes nothing, and a comparison costs a tenth of a copy."""
    for name, value in values.items():
        if getattr(record, name) != value:
            return replace(record, **values)
    return record


def _seen(pod: PodRecord, news: News) -> PodRecord:
    sighting = news.sighting(pod)
    if sighting is None or not pod.holds_quota:
        return pod
    pod = _with(pod, uid=sighting.uid, node=sighting.node, phase=sighting.phase)
    if pod.node and pod.phase not in ENDED_POD_PHASES and not news.is_reachable(pod.node):
        return replace(pod, phase=PodPhase.UNKNOWN, lost_at=pod.lost_at or news.now)
    return _with(pod, lost_at=None)


def _released(pod: PodRecord, news: News, patience: Patience, *, ending: bool) -> PodRecord:
    if not pod.holds_quota:
        return pod
    if pod.phase in ENDED_POD_PHASES or news.is_lost(pod, patience):
        return replace(pod, holds_quota=False)
    if ending and news.sighting(pod) is None:
        return replace(pod, holds_quota=False, phase=PodPhase.FAILED)
    return pod


def _has_run(attempt: Attempt, news: News) -> bool:
    """A short program can start and end between two looks, and its pod can then be cleared away."""
    others = (pod for pod in attempt.pods if pod.phase is not PodPhase.SUCCEEDED)
    sightings = (news.sighting(pod) for pod in others)
    return all(
        each and (each.phase is PodPhase.RUNNING or each.exit_code is not None)
        for each in sightings
    )


def _under_way(status: Status, attempt: Attempt, news: News) -> Status:
    reason = message = None
    for pod in attempt.pods:
        if pod.lost_at:
            reason, message = "NodeNotReady", f"The node {pod.node} is not answering."
        elif not reason and pod.phase is PodPhase.PENDING and (seen := news.sighting(pod)):
            reason, message = seen.reason, seen.message
    started = status.phase is Phase.RUNNING or _has_run(attempt, news)
    phase = Phase.RUNNING if started else Phase.STARTING
    return _with(status, phase=phase, reason=reason, message=message)


def _after_ending(
    status: Status, ending: Ending, now: datetime, patience: Patience, *, is_replaced: bool
) -> Status:
    if ending.outcome is not Phase.QUEUED:
        return _finished(status, ending, now)
    if status.cancelled:
        return _finished(status, status.cancellation or CANCELLED, now)
    if ending.reason == RECLAIMED:
        # It has done nothing wrong, so it spends no retry and waits for no back-off.
        status = replace(status, preemptions=status.preemptions + 1, reclaims=status.reclaims + 1)
        return _queued_again(status, ending, None)
    if is_replaced:
        status = replace(status, failures=0, failed_nodes=())
    status = replace(
        status,
        failures=status.failures + 1,
        preemptions=status.preemptions + (ending.reason == PREEMPTED),
        failed_nodes=tuple(dict.fromkeys(filter(None, (*status.failed_nodes, ending.node)))),
    )
    if status.failures > patience.retries and not is_replaced:
        return _finished(status, replace(ending, outcome=Phase.FAILED), now)
    backoff = min(
        patience.first_backoff * 2 ** min(status.failures - 1, 20), patience.longest_backoff
    )
    return _queued_again(status, ending, now + backoff)


def _queued_again(status: Status, ending: Ending, not_before: datetime | None) -> Status:
    return replace(
        status,
        phase=Phase.QUEUED,
        reason=ending.reason,
        message=ending.message,
        decision=Decision(Verdict.WAIT, f"It is waiting to try again after {ending.reason}."),
        not_before=not_before,
    )


def _finished(status: Status, ending: Ending, now: datetime) -> Status:
    decision = status.decision and replace(status.decision, position=None)
    return replace(
        status,
        phase=ending.outcome,
        reason=ending.reason,
        message=ending.message,
        exit_code=ending.exit_code,
        decision=decision,
        held=(),
        finished_at=now,
    )
