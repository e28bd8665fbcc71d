"""Reading and cancelling workloads."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.decisions import Decision
from graphql_api.api.fields import about, computed, optional, root
from graphql_api.api.limits.cost import STORE_READ
from graphql_api.api.paging import PageInfo, serial_of
from graphql_api.api.primehub.groups import Group
from graphql_api.api.primehub.users import User
from graphql_api.base.errors import BadInput
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.identity.caller import Caller, Scope
from graphql_api.workloads import model
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.spec import WorkloadKind

if TYPE_CHECKING:
    from graphql_api.api.generations import Generation

strawberry.enum(WorkloadKind, description="What sort of work it is. Values may be added.")
strawberry.enum(
    model.Phase,
    name="WorkloadPhase",
    description="QUEUED has no pod and holds no quota. STARTING, RUNNING and STOPPING hold quota. "
    "The other three are final.",
)
strawberry.enum(model.PodPhase, description="UNKNOWN means that the pod's node is not answering.")


@strawberry.type(description="One pod of a workload.")
class WorkloadPod:
    name: str = about("Its name in the workload's namespace.")
    node: str | None = about("The node that the scheduler bound it to.")
    phase: model.PodPhase = about("As last seen. One that was stopped is FAILED.")


@strawberry.type(description="The work for which a borrower had to stop.")
class Reclaimer:
    workload_id: strawberry.ID = about("Its id.")
    queue: str | None = about("The leaf whose guarantee it took back.")
    group: str = about("The name of its group.")

    @classmethod
    def of(cls, eviction: model.Eviction) -> Self:
        return cls(
            workload_id=strawberry.ID(eviction.by), queue=eviction.queue, group=eviction.group
        )


@strawberry.type(description="One piece of work, from its launch to its end.")
class Workload:
    source: strawberry.Private[model.Workload]
    id: strawberry.ID = about("Its pods have it in the label moorage.dev/workload.")
    kind: WorkloadKind = about("What sort of work it is.")
    display_name: str | None = about("The name that it was launched with.")
    labels: list[str] = about("The labels that it was launched with.")
    sweep: strawberry.ID | None = about("The same for all that one `launchMany` made.")
    stage: str | None = about("Its name in its generation, if it is a stage of one.")
    instance_type: str | None = about("The name of its instance type.")
    image: str | None = about("The name of its image.")
    command: str | None = about("Null where the image's own command runs.")
    priority: int = about("The priority that it was launched with.")
    active_deadline_seconds: int | None = about("How long a pod may run. Null is for ever.")
    warnings: list[str] = about("What it was launched without, such as a dataset, and why.")
    phase: model.Phase = about("Where it is in its life.")
    reason: str | None = about("Why it is in this phase, such as OOMKilled or ImagePullBackOff.")
    message: str | None = about("The reason in more words.")
    exit_code: int | None = about("0 on success; otherwise that of the pod that failed.")
    namespace: str = about("Where its pods run.")
    queue: str | None = about("The leaf that it is charged to. Null where there is no tree.")
    pods: list[WorkloadPod] = about("Those of its latest attempt. None while it is QUEUED.")
    attempts: int = about("How often it has been admitted.")
    preemptions: int = about("How often its pods had to make room for other work.")
    reclaimed_by: Reclaimer | None = about("Who last took back the quota that it borrowed.")
    created_at: datetime = about("When it was launched.")
    started_at: datetime | None = about("When its pods first ran.")
    finished_at: datetime | None = about("When it reached a final phase.")

    @classmethod
    def of(cls, workload: model.Workload) -> Self:
        spec, status, attempt = workload.spec, workload.status, workload.attempt
        pods = attempt.pods if attempt and status.phase is not model.Phase.QUEUED else ()
        return cls(
            source=workload,
            id=strawberry.ID(workload.id),
            kind=spec.kind,
            display_name=spec.display_name,
            labels=list(spec.labels),
            sweep=strawberry.ID(workload.sweep) if workload.sweep else None,
            stage=spec.parent.stage if spec.parent else None,
            instance_type=spec.name_of(INSTANCE_TYPES.noun),
            image=spec.name_of(IMAGES.noun),
            command=spec.command,
            priority=spec.priority,
            active_deadline_seconds=workload.deadline_seconds,
            warnings=list(spec.warnings),
            phase=status.phase,
            reason=status.reason,
            message=status.message,
            exit_code=status.exit_code,
            namespace=spec.namespace,
            queue=status.queue,
            pods=[WorkloadPod(name=p.name, node=p.node, phase=p.phase) for p in pods if p.uid],
            attempts=attempt.number if attempt else 0,
            preemptions=status.preemptions,
            reclaimed_by=Reclaimer.of(status.eviction) if status.eviction else None,
            created_at=workload.created_at,
            started_at=status.started_at,
            finished_at=status.finished_at,
        )

    @computed
    async def decision(self, info: Info) -> Decision | None:
        """The latest decision; while it waits, as of now. Null until the first."""
        outlook = info.context.services.outlook
        decision = (await outlook.explained(self.source)).status.decision
        return (
            Decision.of(decision, partial(outlook.estimated_start, self.id)) if decision else None
        )

    @computed
    def owner(self, info: Info) -> User | None:
        """Who launched it. Null once that user has been deleted."""
        user = info.context.services.directory.users.get(self.source.spec.owner.id)
        return User.of(user) if user else None

    @computed
    def group(self, info: Info) -> Group | None:
        """The group that it is charged to. Null once that has been deleted."""
        group = info.context.services.directory.groups.get(self.source.spec.group.id)
        return Group.of(group) if group else None

    @computed
    async def generation(
        self, info: Info
    ) -> Annotated["Generation", strawberry.lazy("graphql_api.api.generations")] | None:
        """The run of a sync set that it is a stage of. Null once that has been pruned."""
        from graphql_api.api.generations import generation_by_id

        parent = self.source.spec.parent
        if parent and info.context.budget.affords(STORE_READ):
            return await generation_by_id(info, parent.generation)
        return None

    @computed
    def url(self, info: Info) -> str | None:
        """For an unfinished notebook: its address, with the token that opens it. Null for all but
        its owner, and for a Moorage token that could not launch it.
        """
        caller = info.context.caller
        is_owner = caller.user.id == self.source.spec.owner.id and caller.has_scope(Scope.LAUNCH)
        return info.context.services.notebooks.url(self.source) if is_owner else None

    @computed
    async def logs(self, info: Info, tail: int = 100, pod: str | None = None) -> str | None:
        """The last `tail` lines of a pod's log, by default the first pod's. Up to 1,000 lines
        outlive the pod.
        """
        return await info.context.services.workloads.log(self.source, pod, tail)


@strawberry.type(description="One row of a page of workloads.")
class WorkloadEdge:
    cursor: str = about("Pass it as `after` to go on from here.")
    node: Workload = about("The workload.")


@strawberry.type(description="One page of workloads, newest first.")
class WorkloadConnection:
    count_all: strawberry.Private[Callable[[], Awaitable[int]]]
    edges: list[WorkloadEdge] = about("Its rows.")
    page_info: PageInfo = about("Where the page lies.")

    @computed
    async def total_count(self) -> int:
        """How many match, on all pages."""
        return await self.count_all()


@strawberry.input(description="Every condition that is given must hold.")
class WorkloadWhereInput:
    group: str | None = optional("A group's name or id.")
    queue: str | None = optional("A leaf's id.")
    label: str | None = optional("One of the labels that it was launched with.")
    sweep: strawberry.ID | None = optional("Those of one `launchMany`.")
    phase_in: list[model.Phase] | None = optional("Any of these phases.", name="phase_in")
    mine: bool | None = optional("If true, only the caller's own.")

    def as_filter(self, caller: Caller) -> Filter:
        group_ids = None
        if self.group:
            group = caller.directory.find_group(self.group)
            group_ids = [group.id] if group else []
        return Filter(
            group_ids=group_ids,
            owner_id=caller.user.id if self.mine else None,
            queue=self.queue or None,
            label=self.label or None,
            sweep=self.sweep or None,
            phases=self.phase_in if isinstance(self.phase_in, list) else None,
        )


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def workload(self, info: Info, id: strawberry.ID) -> Workload | None:
        """One workload of the caller's groups, or null. An administrator sees all, and a token
        without the scope READ only its owner's.
        """
        found = await info.context.services.workloads.get(info.context.caller, id)
        return Workload.of(found) if found else None

    @root(Access.READ_OR_LAUNCH)
    async def workloads(
        self,
        info: Info,
        where: WorkloadWhereInput | None = None,
        first: int = 50,
        after: str | None = None,
        oldest_first: bool = False,
    ) -> WorkloadConnection:
        """Those that `workload` would show, by default newest first, up to 1,000 at a time."""
        caller = info.context.caller
        page = await info.context.services.workloads.page(
            caller,
            where.as_filter(caller) if where else Filter(),
            first=first,
            past=serial_of(after),
            oldest_first=oldest_first,
        )
        edges = [WorkloadEdge(cursor=str(w.serial), node=Workload.of(w)) for w in page.workloads]
        page_info = PageInfo.forward([e.cursor for e in edges], after, has_more=page.has_more)
        return WorkloadConnection(count_all=page.count_all, edges=edges, page_info=page_info)


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def cancel_workload(self, info: Info, id: strawberry.ID) -> Workload:
        """Open to its owner, its group's admins and administrators. It is STOPPING until its pods
        have ended. One that has already ended stays as it is.
        """
        return Workload.of(await info.context.services.workloads.cancel(info.context.caller, id))

    @root(Access.LAUNCH)
    async def extend_workload(
        self, info: Info, id: strawberry.ID, active_deadline_seconds: int
    ) -> Workload:
        """Raises the whole time that a job may run, up to its group's jobMaxActiveDeadlineSeconds.
        Open to those who may cancel it.
        """
        workloads, caller = info.context.services.workloads, info.context.caller
        return Workload.of(await workloads.extend(caller, id, active_deadline_seconds))

    @root(Access.LAUNCH)
    async def cancel_workloads(self, info: Info, where: WorkloadWhereInput) -> list[Workload]:
        """Cancels at once all unfinished ones that match and that the caller may cancel, such as a
        sweep.
        """
        caller = info.context.caller
        for field, value in vars(where).items():
            if value == "":  # As a script's unset variable gives. A list reads it as "any".
                raise BadInput(f"where.{field}", "is empty; leave it out to cancel more widely")
        if (wanted := where.as_filter(caller)) == Filter():
            raise BadInput("where", "is empty; name a sweep, a label or a group, or say mine")
        return [*map(Workload.of, await info.context.services.workloads.cancel_all(caller, wanted))]


@strawberry.type
class Subscription:
    @root(Access.READ_OR_LAUNCH)
    async def workload(self, info: Info, id: strawberry.ID) -> AsyncGenerator[Workload, None]:
        """The workload now, then at each change, until it ends."""
        caller, streaming = info.context.caller, info.context.streaming
        assert streaming
        versions = info.context.services.updates.follow(caller, id, streaming.identify_again)
        with streaming.hold_place(caller.user.id):
            async with contextlib.aclosing(versions):
                async for version in versions:
                    yield Workload.of(version)
