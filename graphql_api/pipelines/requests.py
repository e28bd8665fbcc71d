"""What a stage asks of the launcher."""

from collections.abc import Iterable
from dataclasses import replace

from graphql_api.pipelines.model import Role, Stage, SyncSet
from graphql_api.pods.request import LaunchRequest
from graphql_api.workloads.spec import WorkloadKind

# With the name of a recurring job, it labels the jobs that its schedule has started.
SCHEDULED_BY = "recurring-job="


def requests_of(name: str, sync_set: SyncSet, stage: Stage) -> dict[str, LaunchRequest]:
    """By role, in their order."""
    return {role.name: _request(name, sync_set, stage, role) for role in stage.roles}


def scheduled_by(labels: Iterable[str]) -> str | None:
    """The least of several, which is the one that lists are sorted by."""
    marks = (label for label in labels if label.startswith(SCHEDULED_BY))
    return min((mark.removeprefix(SCHEDULED_BY) for mark in marks), default=None)


def unscheduled(request: LaunchRequest) -> LaunchRequest:
    """The same job, started by hand."""
    labels = (label for label in request.labels if not label.startswith(SCHEDULED_BY))
    return replace(request, labels=tuple(labels))


def _request(name: str, sync_set: SyncSet, stage: Stage, role: Role) -> LaunchRequest:
    is_job = sync_set.recurrence is not None
    return LaunchRequest(
        kind=WorkloadKind.JOB if is_job else WorkloadKind.STAGE,
        group=sync_set.group,
        instance_type=role.instance_type,
        image=role.image,
        image_tag=role.image_tag,
        display_name=(sync_set.display_name or name) if is_job else f"{name}: {stage.name}",
        command=role.command,
        env=role.env,
        secret_env=role.secret_env,
        labels=(SCHEDULED_BY + name,) if is_job else (),
        replicas=role.replicas,
        is_auxiliary=role.is_auxiliary,
        gpu_classes=role.gpu_classes,
        preemptible=stage.preemptible,
        deadline_seconds=stage.deadline_seconds,
    )
