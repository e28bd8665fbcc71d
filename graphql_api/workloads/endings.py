"""Why an attempt ends. No I/O."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import (
    Attempt,
    Ending,
    Eviction,
    Phase,
    PodPhase,
    PodRecord,
    Workload,
)
from graphql_api.workloads.news import News, Patience

RECLAIMED = "Reclaimed"

CANCELLED = Ending(Phase.CANCELLED, "Cancelled")
SUCCEEDED = Ending(Phase.SUCCEEDED, exit_code=0)


def endings(
    workload: Workload, attempt: Attempt, news: News, patience: Patience
) -> Iterator[Ending]:
    """Every cause for the attempt to end, the one that counts first."""
    live = [(pod, news.sighting(pod)) for pod in attempt.pods if pod.holds_quota]
    awaited = _awaited(workload, attempt.pods)
    if all(pod.phase is PodPhase.SUCCEEDED for pod in awaited):
        sightings = (news.sighting(pod) for pod in awaited if pod.holds_quota)
        if not any(each and each.disrupted for each in sightings):
            yield SUCCEEDED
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


def reclaimed(victim: Workload, eviction: Eviction) -> Ending:
    message = (
        f"It ran on borrowed quota, which {eviction.queue} took back for {eviction.by} of the "
        f'group "{eviction.group}".'
    )
    outlook = "" if victim.spec.runs_once else " It keeps its place in the queue."
    return Ending(Phase.QUEUED, RECLAIMED, message + outlook)


def has_finished_undisturbed(workload: Workload, pods: Sequence[PodRecord], news: News) -> bool:
    """A program that is told to stop may also exit with 0."""
    sightings = (news.sighting(pod) for pod in _awaited(workload, pods))
    return all(
        each and each.phase is PodPhase.SUCCEEDED and not (each.disrupted or each.is_deleted)
        for each in sightings
    )


def _awaited(workload: Workload, pods: Sequence[PodRecord]) -> Sequence[PodRecord]:
    """Those whose success is the workload's."""
    auxiliary = [each.name for each in workload.spec.pod_sets if each.is_auxiliary]
    return [pod for pod in pods if pod.placement.pod_set not in auxiliary] if auxiliary else pods


def _orders(workload: Workload, attempt: Attempt, now: datetime) -> Iterator[Ending]:
    """The endings that Moorage itself brings about."""
    status, seconds = workload.status, workload.deadline_seconds
    if status.cancelled:
        yield status.cancellation or CANCELLED
    if status.eviction and status.eviction.attempt == attempt.number:
        yield reclaimed(workload, status.eviction)
    # The pods of work that can be extended have the longest deadline, and not its own.
    started_at = attempt.started_at if workload.spec.longest_deadline_seconds else None
    if started_at and seconds and now - started_at >= timedelta(seconds=seconds):
        yield Ending(Phase.FAILED, "DeadlineExceeded", f"It ran for longer than {seconds} s.")


def _cluster_faults(
    pod: PodRecord, sighting: Sighting | None, news: News, patience: Patience
) -> Iterator[Ending]:
    node = _node_of(pod)
    if news.is_lost(pod, patience) or (pod.lost_at and (not sighting or sighting.disrupted)):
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
