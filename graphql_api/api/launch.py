"""Launching work, and asking what a launch would do."""

from enum import Enum

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.decisions import Decision
from graphql_api.api.fields import about, root
from graphql_api.api.workloads import Workload
from graphql_api.pods.request import LaunchRequest, Variables
from graphql_api.pods.template import SecretVariable
from graphql_api.workloads.spec import WorkloadKind


@strawberry.enum(description="What to launch.")
class LaunchKind(Enum):
    JOB = strawberry.enum_value("JOB", description="Runs a command to its end.")
    NOTEBOOK = strawberry.enum_value("NOTEBOOK", description="Serves JupyterLab to its owner.")


@strawberry.input(description="An environment variable.")
class EnvVarInput:
    name: str = about("It cannot start with NVIDIA_ or MOORAGE_.")
    value: str = about("It reaches the container exactly as it is.")


@strawberry.input(
    description="An environment variable whose value is in one of the group's secrets."
)
class SecretEnvInput:
    name: str = about("The variable's name.")
    secret: str = about("The secret's name.")
    key: str = about("Which of its values.")


@strawberry.input(description="What to run, and on whose quota.")
class LaunchInput:
    kind: LaunchKind = about("What to launch.", default=LaunchKind.JOB)
    group: str = about("The name or id of one of the caller's groups.")
    instance_type: str = about("The name of an instance type that the group is granted.")
    image: str = about("The name of an image that the group is granted.")
    image_tag: str | None = about(
        "Another tag or digest of the image's repository, if the image has allowOtherTags.",
        default=None,
    )
    display_name: str | None = about("A name for people.", default=None)
    command: str | None = about(
        "A script for /bin/sh. The default is the image's command; for a notebook, JupyterLab.",
        default=None,
    )
    env: list[EnvVarInput] | None = about("They win over the datasets' variables.", default=None)
    secret_env: list[SecretEnvInput] | None = about("They win over `env`.", default=None)
    labels: list[str] | None = about("Up to 32 texts to find it by.", default=None)
    replicas: int = about("How many pods. They are admitted together or not at all.", default=1)
    gpu_classes: list[str] | None = about(
        "The acceptable classes, best first. If the instance type has classes, choose from those.",
        default=None,
    )
    priority: int = about(
        "Higher goes first among the caller's own waiting work; in a queue whose policy is "
        "Priority or Block, among all. It never evicts.",
        default=0,
    )
    preemptible: bool = about("If false, it runs only within its queue's guarantee.", default=True)
    active_deadline_seconds: int | None = about(
        "How long a pod may run; 0 is for ever. The default is the group's, or the site's.",
        default=None,
    )
    idempotency_key: str | None = about(
        "Makes a retry safe: the same caller, key and input give the first workload again. "
        "The same key with other input is a CONFLICT.",
        default=None,
    )

    def as_request(self, variants: list[list[EnvVarInput]] | None = None) -> LaunchRequest:
        return LaunchRequest(
            kind=WorkloadKind(self.kind.name),
            group=self.group,
            instance_type=self.instance_type,
            image=self.image,
            image_tag=self.image_tag,
            variants=None if variants is None else tuple(map(_pairs, variants)),
            secret_env=tuple(SecretVariable(**vars(each)) for each in self.secret_env or ()),
            display_name=self.display_name,
            command=self.command or None,
            env=_pairs(self.env or []),
            labels=tuple(self.labels or ()),
            replicas=self.replicas,
            gpu_classes=tuple(self.gpu_classes or ()),
            priority=self.priority,
            preemptible=self.preemptible,
            deadline_seconds=self.active_deadline_seconds,
        )


def _pairs(variables: list[EnvVarInput]) -> Variables:
    return tuple((each.name, each.value) for each in variables)


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def preview_launch(self, info: Info, data: LaunchInput) -> Decision:
        """What `launch` would decide now, with REFUSE in place of NEVER_FITS. Changes nothing."""
        launcher = info.context.services.launcher
        decision, start = await launcher.preview(info.context.caller, data.as_request())
        return Decision.of(decision, start)


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def launch(self, info: Info, data: LaunchInput) -> Workload:
        """Starts the work, or queues it and says why. Work that could never start is refused with
        NEVER_FITS, and nothing is stored. The answer waits a moment for the first decision.
        """
        launcher, caller = info.context.services.launcher, info.context.caller
        [launched] = await launcher.launch(caller, data.as_request(), data.idempotency_key)
        return Workload.of(launched)

    @root(Access.LAUNCH)
    async def launch_many(
        self, info: Info, data: LaunchInput, variants: list[list[EnvVarInput]]
    ) -> list[Workload]:
        """A sweep of up to 1,000 workloads, each with one variant's variables on top of `env`. All
        are accepted or none. Each then waits and starts by itself.
        """
        launcher, caller = info.context.services.launcher, info.context.caller
        launched = await launcher.launch(caller, data.as_request(variants), data.idempotency_key)
        return [*map(Workload.of, launched)]
