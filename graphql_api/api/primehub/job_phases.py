"""A workload's state in PrimeHub's words."""

from datetime import datetime

from graphql_api.workloads.decision import ObstacleKind
from graphql_api.workloads.model import Phase, Workload

PHASES = {
    Phase.QUEUED: "Pending",
    Phase.STARTING: "Preparing",
    Phase.RUNNING: "Running",
    Phase.STOPPING: "Running",
    Phase.SUCCEEDED: "Succeeded",
    Phase.FAILED: "Failed",
    Phase.CANCELLED: "Cancelled",
}

_REASONS = {"Preparing": "PodPending", "Running": "PodRunning", "Succeeded": "PodSucceeded"}
_FAILURES = {
    "NeverFits": "OverQuota",
    "DeadlineExceeded": "OverActivateDeadline",  # So spelt.
    "Forbidden": "PodCreationFailed",
    "CreateRefused": "PodCreationFailed",
}
_QUOTAS = (
    ObstacleKind.USER_QUOTA,
    ObstacleKind.GROUP_QUOTA,
    ObstacleKind.TREE_QUOTA,
    ObstacleKind.NAMESPACE_QUOTA,
)


def phase_and_reason(job: Workload) -> tuple[str, str | None]:
    status = job.status
    if status.phase is Phase.STOPPING and status.cancelled:
        return PHASES[Phase.CANCELLED], None
    phase = PHASES[status.phase]
    if status.phase is Phase.QUEUED:
        obstacles = status.decision.obstacles if status.decision else ()
        return phase, "OverQuota" if any(each.kind in _QUOTAS for each in obstacles) else None
    if status.phase is Phase.FAILED:
        ending = job.attempt.ending if job.attempt else None
        usual = "OverRequeueLimit" if ending and ending.outcome is Phase.QUEUED else "PodFailed"
        return phase, _FAILURES.get(status.reason or "", usual)
    return phase, _REASONS.get(phase)


def message_of(job: Workload, estimated_start: datetime | None) -> str | None:
    """PrimeHub's console shows no other field, so all that is known of a wait goes here."""
    status = job.status
    sentences = [": ".join(filter(None, (status.reason, status.message)))]
    if status.phase is Phase.QUEUED and (decision := status.decision):
        sentences = [decision.summary]
        if decision.position:
            sentences.append(f"It is number {decision.position} in its queue.")
        if estimated_start:
            sentences.append(f"Its estimated start is {estimated_start:%Y-%m-%d %H:%M} UTC.")
    return " ".join(filter(None, (*sentences, *job.spec.warnings))) or None
