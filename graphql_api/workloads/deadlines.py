"""How long work may run, and how that is extended. No I/O."""

from dataclasses import replace
from datetime import datetime, timedelta

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.identity.model import Group
from graphql_api.workloads.model import Phase, Workload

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
    # Kubernetes never lets a pod's deadline grow, so its pods were given the longest at launch.
    at_launch, allowed_now = (
        workload.spec.longest_deadline_seconds,
        group and group.longest_deadline,
    )
    if not (at_launch and allowed_now):
        raise BadInput(
            _FIELD,
            "only a job can be extended, and only if its group has had a "
            "jobMaxActiveDeadlineSeconds since before its launch",
        )
    if seconds > (longest := max(current, min(at_launch, allowed_now))):
        raise BadInput(_FIELD, f"is above the group's maximum of {longest}")
    attempt = workload.open_attempt
    if attempt and attempt.promise and is_promise_open and seconds > current:
        room = attempt.promise.ends_by - (attempt.started_at or now)
        if timedelta(seconds=seconds) > room:
            raise Conflict(
                f"It passed {attempt.promise.to} because it was to end in time, and that is still "
                f"waiting. Its deadline can be at most {max(current, int(room.total_seconds()))}."
            )
    return replace(workload, status=replace(workload.status, deadline_seconds=seconds))
