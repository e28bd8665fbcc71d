"""How long work may run, and how that is extended. No I/O."""

from dataclasses import replace
from datetime import datetime, timedelta

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.identity.model import Group
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.spec import WorkloadKind

_FIELD = "activeDeadlineSeconds"


def extended(
    workload: Workload, seconds: int, group: Group | None, *, is_promise_open: bool, now: datetime
) -> Workload:
    """`is_promise_open` says whether the workload that it was allowed to pass still waits."""
    if workload.is_final or workload.status.phase is Phase.STOPPING:
        raise Conflict(f"{workload.id} is {workload.status.phase}, so its deadline cannot change.")
    if (current := workload.deadline_seconds) is None:
        raise BadInput(_FIELD, "it has no deadline to extend")
    if seconds < current:
        raise BadInput(_FIELD, f"is the whole time that it may run, so give {current} or more")
    if seconds > current:
        _check_maximum(workload, seconds, group.longest_deadline if group else None)
    attempt = workload.open_attempt
    if attempt and attempt.promise and is_promise_open and seconds > current:
        room = attempt.promise.ends_by - (attempt.started_at or now)
        if timedelta(seconds=seconds) > room:
            raise Conflict(
                f"It passed {attempt.promise.to} because it was to end in time, and that is still "
                f"waiting. Its deadline can be at most {max(current, int(room.total_seconds()))}."
            )
    return replace(workload, status=replace(workload.status, deadline_seconds=seconds))


def _check_maximum(workload: Workload, seconds: int, of_group: int | None) -> None:
    """Kubernetes never lets a pod's deadline grow, so its pods were given the longest at launch."""
    if workload.spec.kind is not WorkloadKind.JOB:
        raise BadInput("id", "only a job can be extended")
    if (at_launch := workload.spec.longest_deadline_seconds) is None:
        raise BadInput(
            _FIELD,
            "its pods' deadline is fixed, as that of every job whose group has not had a "
            "jobMaxActiveDeadlineSeconds since before its launch"
            + ("" if of_group else "; an administrator can set one for later jobs"),
        )
    if of_group and of_group <= at_launch and seconds > of_group:
        raise BadInput(_FIELD, f"is above the group's maximum of {of_group}")
    if seconds > at_launch:
        raise BadInput(_FIELD, f"is above the maximum of {at_launch} that it was launched under")
