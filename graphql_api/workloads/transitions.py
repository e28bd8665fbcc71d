"""From a decision, a cancellation or news of its pods to a workload's next state. No I/O."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from graphql_api.base.records import replace
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision, Placement, Promise, Verdict
from graphql_api.workloads.driver import PREEMPTED, Sighting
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

NEVER_FITS = "NeverFits"
RECLAIMED = "Reclaimed"

_Record = TypeVar("_Record", Workload, Status, Attempt, PodRecord)

_CANCELLED = Ending(Phase.CANCELLED, "Cancelled")
_SUCCEEDED = Ending(Phase.SUCCEEDED, exit_code=0)


@dataclass(frozen=True, kw_only=True)
class Patience:
    start: timedelta
    # None where the scheduler picks the node, and an autoscaler may yet add one.
    unschedulable: timedelta | None
    lost_node: timedelta
    retries: int
    first_backoff: timedelta
    longest_backoff: timedelta = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class News:
    pods: Mapping[str, Sighting]
    is_reachable: Callable[[str], bool]
    now: datetime
    # What Kubernetes said, if it has just refused to create one of the pods.
    refusal: str | None = None
    # The driver's own cause for the attempt to end.
    ending: Ending | None = None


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
        return replace(workload, status=_finished(status, why or _CANCELLED, now))
    return replace(workload, status=replace(status, phase=Phase.STOPPING))


def after_withdrawal(waiting: Workload, ending: Ending, now: datetime) -> Workload:
    return replace(waiting, status=_finished(waiting.status, ending, now))


def after_eviction(victim: Workload, claimant: Workload) -> Workload:
    assert victim.attempt
    eviction = Eviction(
        victim.attempt.number, claimant.id, claimant.status.queue, claimant.spec.group.name
    )
    ending = _reclaimed(victim, eviction)
    status = replace(
        victim.status,
        eviction=eviction,
        phase=Phase.STOPPING,
        reason=ending.reason,
        message=ending.message,
    )
    return replace(victim, status=status)


def _reclaimed(victim: Workload, eviction: Eviction) -> Ending:
    message = (
        f"It ran on borrowed quota, which {eviction.queue} took back for {eviction.by} of the "
        f'group "{eviction.group}".'
    )
    outlook = "" if victim.spec.runs_once else " It keeps its place in the queue."
    return Ending(Phase.QUEUED, RECLAIMED, message + outlook)


def after_news(workload: Workload, news: News, patience: Patience) -> Workload:
    """The workload itself, unchanged, if the news changes nothing."""
    attempt = workload.open_attempt
    if attempt is None:
        return workload
    pods = tuple(_seen(pod, news) for pod in attempt.pods)
    attempt = _with(attempt, pods=pods)
    ending = attempt.ending or next(_endings(workload, attempt, news, patience), None)
    if ending and ending.reason == RECLAIMED and _has_finished_undisturbed(workload, pods, news):
        ending = _SUCCEEDED  # It was done before it could be stopped, and must not run again.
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


def _awaited(workload: Workload, pods: Sequence[PodRecord]) -> Sequence[PodRecord]:
    """Those whose success is the workload's."""
    auxiliary = [each.name for each in workload.spec.pod_sets if each.is_auxiliary]
    return [pod for pod in pods if pod.placement.pod_set not in auxiliary] if auxiliary else pods


def _has_finished_undisturbed(workload: Workload, pods: Sequence[PodRecord], news: News) -> bool:
    """A program that is told to stop may also exit with 0."""
    sightings = (_sighting(pod, news) for pod in _awaited(workload, pods))
    return all(
        each and each.phase is PodPhase.SUCCEEDED and not (each.disrupted or each.is_deleted)
        for each in sightings
    )


def _sighting(pod: PodRecord, news: News) -> Sighting | None:
    """Another pod that has taken the name is not ours."""
    sighting = news.pods.get(pod.name)
    return sighting if sighting and pod.uid in (None, sighting.uid) else None


def _seen(pod: PodRecord, news: News) -> PodRecord:
    sighting = _sighting(pod, news)
    if sighting is None or not pod.holds_quota:
        return pod
    pod = _with(pod, uid=sighting.uid, node=sighting.node, phase=sighting.phase)
    if pod.node and pod.phase not in ENDED_POD_PHASES and not news.is_reachable(pod.node):
        return replace(pod, phase=PodPhase.UNKNOWN, lost_at=pod.lost_at or news.now)
    return _with(pod, lost_at=None)


def _released(pod: PodRecord, news: News, patience: Patience, *, ending: bool) -> PodRecord:
    if not pod.holds_quota:
        return pod
    if pod.phase in ENDED_POD_PHASES or _is_lost(pod, news, patience):
        return replace(pod, holds_quota=False)
    if ending and _sighting(pod, news) is None:
        return replace(pod, holds_quota=False, phase=PodPhase.FAILED)
    return pod


def _is_lost(pod: PodRecord, news: News, patience: Patience) -> bool:
    return pod.lost_at is not None and news.now - pod.lost_at >= patience.lost_node


def _endings(
    workload: Workload, attempt: Attempt, news: News, patience: Patience
) -> Iterator[Ending]:
    """Every cause for the attempt to end, the one that counts first."""
    live = [(pod, _sighting(pod, news)) for pod in attempt.pods if pod.holds_quota]
    awaited = _awaited(workload, attempt.pods)
    if all(pod.phase is PodPhase.SUCCEEDED for pod in awaited):
        sightings = (_sighting(pod, news) for pod in awaited if pod.holds_quota)
        if not any(each and each.disrupted for each in sightings):
            yield _SUCCEEDED
    yield from _orders(workload, attempt, news.now)
    if news.ending:
        yield news.ending
    # The cluster's faults come first, since a gang's other pods often fail because of them.
    for pod, sighting in live:
        yield from _cluster_faults(pod, sighting, news, patience)
    for _, sighting in live:
        if sighting and sighting.phase is PodPhase.FAILED:
            yield Ending(Phase.FAILED, sighting.reason, sighting.message, sighting.exit_code)
    if news.refusal:
        yield Ending(Phase.QUEUED, "CreateRefused", news.refusal)
    for pod, sighting in live:
        if pod.phase is PodPhase.PENDING and news.now - attempt.admitted_at >= patience.start:
            reason = sighting and sighting.reason
            detail = f": {sighting.message}" if sighting and sighting.message else ""
            message = f"It did not start within {patience.start.total_seconds():g} s{detail}"
            yield Ending(Phase.QUEUED, reason or "StartTimeout", message, node=_node_of(pod))


def _orders(workload: Workload, attempt: Attempt, now: datetime) -> Iterator[Ending]:
    """The endings that Moorage itself brings about."""
    status, seconds = workload.status, workload.deadline_seconds
    if status.cancelled:
        yield status.cancellation or _CANCELLED
    if status.eviction and status.eviction.attempt == attempt.number:
        yield _reclaimed(workload, status.eviction)
    # The pods of work that can be extended have the longest deadline, and not its own.
    started_at = attempt.started_at if workload.spec.longest_deadline_seconds else None
    if started_at and seconds and now - started_at >= timedelta(seconds=seconds):
        yield Ending(Phase.FAILED, "DeadlineExceeded", f"It ran for longer than {seconds} s.")


def _cluster_faults(
    pod: PodRecord, sighting: Sighting | None, news: News, patience: Patience
) -> Iterator[Ending]:
    node = _node_of(pod)
    if _is_lost(pod, news, patience) or (pod.lost_at and (not sighting or sighting.disrupted)):
        yield Ending(Phase.QUEUED, "NodeLost", f"The node {node} stopped answering.", node=node)
    if sighting is None:
        if pod.uid:
            yield Ending(Phase.QUEUED, "PodDeleted", f"The pod {pod.name} was deleted.", node=node)
        return
    since, grace = sighting.unschedulable_since, patience.unschedulable
    if sighting.disrupted or (since and grace is not None and news.now - since >= grace):
        yield Ending(Phase.QUEUED, sighting.reason, sighting.message, node=node)


def _node_of(pod: PodRecord) -> str | None:
    return pod.node or pod.placement.spot.node


def _has_run(attempt: Attempt, news: News) -> bool:
    """A short program can start and end between two looks, and its pod can then be cleared away."""
    others = (pod for pod in attempt.pods if pod.phase is not PodPhase.SUCCEEDED)
    sightings = (_sighting(pod, news) for pod in others)
    return all(
        each and (each.phase is PodPhase.RUNNING or each.exit_code is not None)
        for each in sightings
    )


def _under_way(status: Status, attempt: Attempt, news: News) -> Status:
    reason = message = None
    for pod in attempt.pods:
        if pod.lost_at:
            reason, message = "NodeNotReady", f"The node {pod.node} is not answering."
        elif not reason and pod.phase is PodPhase.PENDING and (seen := _sighting(pod, news)):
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
        return _finished(status, status.cancellation or _CANCELLED, now)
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
