"""Launching work, and asking what a launch would do."""

from enum import Enum
from functools import partial

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.decisions import Decision
from graphql_api.api.fields import about, root
from graphql_api.api.workloads import Workload
from graphql_api.base.errors import BadInput
from graphql_api.pods.jobs import JobRequest


@strawberry.enum(description="What to launch.")
class LaunchKind(Enum):
    JOB = strawberry.enum_value("JOB", description="Runs a command to its end.")
    NOTEBOOK = strawberry.enum_value("NOTEBOOK", description="Not offered: it is refused.")


@strawberry.input(description="An environment variable.")
class EnvVarInput:
    name: str = about("It cannot start with NVIDIA_ or MOORAGE_.")
    value: str = about("It reaches the container exactly as it is.")


@strawberry.input(description="What to run, and on whose quota.")
class LaunchInput:
    kind: LaunchKind = about("What to launch.", default=LaunchKind.JOB)
    group: str = about("The name or id of one of the caller's groups.")
    instance_type: str = about("The name of an instance type that the group is granted.")
    image: str = about("The name of an image that the group is granted.")
    display_name: str | None = about("A name for people.", default=None)
    command: str | None = about(
        "A script for /bin/sh. Without one, the image's own command runs.", default=None
    )
    env: list[EnvVarInput] | None = about("They win over the datasets' variables.", default=None)
    labels: list[str] | None = about("Up to 32 texts to find it by.", default=None)
    replicas: int = about("How many pods. They are admitted together or not at all.", default=1)
    gpu_classes: list[str] | None = about(
        "The acceptable classes, best first. If the instance type has classes, choose from those.",
        default=None,
    )
    priority: int = about("Higher goes first among the caller's own waiting work.", default=0)
    preemptible: bool = about("If false, it runs only within its queue's guarantee.", default=True)
    active_deadline_seconds: int | None = about(
        "How long a pod may run; 0 is for ever. The default is the group's.", default=None
    )
    idempotency_key: str | None = about(
        "Makes a retry safe: the same caller, key and input give the first workload again. "
        "The same key with other input is a CONFLICT.",
        default=None,
    )

    def as_request(self) -> JobRequest:
        if self.kind is not LaunchKind.JOB:
            raise BadInput("kind", "Moorage launches only jobs; use JOB")
        return JobRequest(
            group=self.group,
            instance_type=self.instance_type,
            image=self.image,
            display_name=self.display_name,
            command=self.command or None,
            env=tuple((each.name, each.value) for each in self.env or ()),
            labels=tuple(self.labels or ()),
            replicas=self.replicas,
            gpu_classes=tuple(self.gpu_classes or ()),
            priority=self.priority,
            preemptible=self.preemptible,
            deadline_seconds=self.active_deadline_seconds,
        )


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def preview_launch(self, info: Info, data: LaunchInput) -> Decision:
        """What `launch` would decide now, with REFUSE in place of NEVER_FITS. Changes nothing."""
        caller, services = info.context.caller, info.context.services
        resolve = partial(services.jobs.resolve, caller, data.as_request())
        return Decision.of(await services.workloads.preview(resolve))


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def launch(self, info: Info, data: LaunchInput) -> Workload:
        """Starts the work, or queues it and says why. Work that could never start is refused with
        NEVER_FITS, and nothing is stored. The answer waits a moment for the first decision.
        """
        caller, services, request = info.context.caller, info.context.services, data.as_request()
        key = None if data.idempotency_key is None else request.under_key(data.idempotency_key)
        resolve = partial(services.jobs.resolve, caller, request)
        return Workload.of(await services.workloads.submit(caller, resolve, key))
