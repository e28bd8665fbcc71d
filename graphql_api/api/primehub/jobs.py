"""PrimeHub's jobs: a view of the workloads of kind JOB."""

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, optional, root
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub.absent import PhJobArtifact, neutral
from graphql_api.api.primehub.instance_types import InstanceType
from graphql_api.api.primehub.job_list import (
    PhJobOrderByInput,
    PhJobWhereInput,
    page_of_jobs,
    select_jobs,
)
from graphql_api.api.primehub.job_phases import message_of, phase_and_reason
from graphql_api.api.primehub.lists import Listing, Window, with_cursors
from graphql_api.base.clock import format_time
from graphql_api.base.errors import BadInput
from graphql_api.base.picks import Picked
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.client.api import JOB_LOG_PATH
from graphql_api.definitions.kind import Definition
from graphql_api.pipelines.requests import scheduled_by, unscheduled
from graphql_api.pods.request import LaunchRequest
from graphql_api.workloads.excerpt_list import Excerpt
from graphql_api.workloads.model import Phase, Workload

ABOUT_A_JOB = {
    "displayName": "A name for people.",
    "command": "A script for /bin/sh.",
    "groupId": "The id of the group that it is charged to.",
    "image": "The name of its image.",
    "deadline": "How long it may run, in seconds. 0 is for ever; the default is the group's.",
}


@strawberry.type(description="A job, as PrimeHub shows it. `workload` with the same id tells more.")
class PhJob:
    source: strawberry.Private[Workload]
    id: strawberry.ID = about("The workload's id.")
    display_name: str | None = about(ABOUT_A_JOB["displayName"])
    command: str | None = about(ABOUT_A_JOB["command"])
    group_id: str | None = about(ABOUT_A_JOB["groupId"])
    group_name: str | None = about("That group's name.")
    image: str | None = about(ABOUT_A_JOB["image"])
    user_id: str | None = about("The id of who launched it.")
    user_name: str | None = about("That user's name.")
    phase: str | None = about("Pending, Preparing, Running, Succeeded, Failed or Cancelled.")
    reason: str | None = about("PrimeHub's word for why, such as OverQuota or PodFailed.")
    message: str | None = about("Why, in Moorage's words, and what it was launched without.")
    cancel: bool | None = about("Whether it has been cancelled.")
    active_deadline_seconds: int | None = about(ABOUT_A_JOB["deadline"])
    create_time: str | None = about("When it was launched.")
    start_time: str | None = about("When it first ran.")
    finish_time: str | None = about("When it ended.")
    schedule: str | None = about("The id of the recurring job whose schedule started it.")
    monitoring: JSON | None = neutral("monitoring of jobs")
    artifact: PhJobArtifact | None = about("Always empty.", default_factory=PhJobArtifact)

    @classmethod
    async def of(cls, info: Info, job: Workload) -> Self:
        outlook = info.context.services.outlook
        job = await outlook.explained(job)
        spec, status = job.spec, job.status
        phase, reason = phase_and_reason(job)
        start = await outlook.estimated_start(job.id) if status.phase is Phase.QUEUED else None
        return cls(
            source=job,
            id=strawberry.ID(job.id),
            display_name=spec.display_name or job.id,
            command=spec.command,
            group_id=spec.group.id,
            group_name=spec.group.name,
            image=spec.name_of(IMAGES.noun),
            user_id=spec.owner.id,
            user_name=spec.owner.name,
            phase=phase,
            reason=reason,
            message=message_of(job, start),
            cancel=status.cancelled,
            active_deadline_seconds=job.deadline_seconds or 0,
            create_time=time_text(job.created_at),
            start_time=time_text(status.started_at),
            finish_time=time_text(status.finished_at),
            schedule=scheduled_by(spec.labels),
        )

    @computed
    def instance_type(self, info: Info) -> InstanceType | None:
        """As it is now. Once it has been deleted, a stand-in that has only its name."""
        return instance_type_or_stand_in(info, self.source.spec.name_of(INSTANCE_TYPES.noun) or "")

    @computed
    def log_endpoint(self, info: Info) -> str | None:
        """Where to GET its log, with the same token. It takes `follow` and `tailLines`."""
        path = JOB_LOG_PATH.format(namespace=self.source.spec.namespace, id=self.id)
        return info.context.origin + path


@strawberry.type(description="What cancelling a job returns.")
class PhJobCancelResponse:
    id: strawberry.ID = about("The job's id.")


@strawberry.input(description="A new job. It needs a group, an instance type and an image.")
class PhJobCreateInput:
    display_name: str | None = optional(ABOUT_A_JOB["displayName"])
    group_id: str | None = optional(ABOUT_A_JOB["groupId"])
    instance_type: str | None = optional("The name of its instance type.")
    image: str | None = optional(ABOUT_A_JOB["image"])
    command: str | None = optional(ABOUT_A_JOB["command"])
    active_deadline_seconds: int | None = optional(ABOUT_A_JOB["deadline"])

    def as_request(self) -> LaunchRequest:
        def required(field: str, value: str | None) -> str:
            if not value:
                raise BadInput(field, "is missing; every job needs one")
            return value

        deadline = self.active_deadline_seconds
        return LaunchRequest(
            group=required("groupId", self.group_id),
            instance_type=required("instanceType", self.instance_type),
            image=required("image", self.image),
            display_name=self.display_name or None,
            command=self.command or None,
            deadline_seconds=deadline if isinstance(deadline, int) else None,
        )


@strawberry.input(description="Names one job.")
class PhJobWhereUniqueInput:
    id: strawberry.ID = about("Its id.")


def instance_type_or_stand_in(info: Info, name: str) -> InstanceType:
    store = info.context.services.catalog.instance_types
    if found := store.get(name):
        return InstanceType.of(store, found)
    stand_in = InstanceType.of(store, Definition(name, {}, None, "It has been deleted."))
    return replace(stand_in, id=strawberry.ID(f"{name}-not-found"))


def time_text(moment: datetime | None) -> str | None:
    return format_time(moment) if moment else None


async def _all(
    info: Info, where: PhJobWhereInput | None = None, order_by: PhJobOrderByInput | None = None
) -> Picked[Excerpt]:
    """The newest 10,000 jobs of the caller's own groups, also for an administrator. With
    `groupId_in`, only those groups' jobs count towards that number.
    """
    return await select_jobs(info, where or PhJobWhereInput(), order_by)


async def _read_page(
    info: Info, selected: Picked[Excerpt], window: Window
) -> tuple[list[PhJob], PageInfo]:
    jobs, page_info = await page_of_jobs(info, selected, window)
    # Together, so that one survey explains all that wait.
    return with_cursors(await asyncio.gather(*(PhJob.of(info, job) for job in jobs)), page_info)


_LISTING = Listing(
    node=PhJob,
    where=PhJobWhereInput,
    order=PhJobOrderByInput,
    access=Access.READ_OR_LAUNCH,
    read=_read_page,
)


@strawberry.type
class Query:
    ph_jobs = _LISTING.plural(_all)
    ph_jobs_connection = _LISTING.connection(_all)

    @root(Access.READ_OR_LAUNCH)
    async def ph_job(self, info: Info, where: PhJobWhereUniqueInput) -> PhJob:
        """One job. The caller must be a member of its group, also an administrator."""
        return await PhJob.of(
            info, await info.context.services.workloads.as_member(info.context.caller, where.id)
        )


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def create_ph_job(self, info: Info, data: PhJobCreateInput) -> PhJob:
        """The same as `launch`, with EXCEED_QUOTA in place of NEVER_FITS."""
        [job] = await info.context.services.launcher.launch(info.context.caller, data.as_request())
        return await PhJob.of(info, job)

    @root(Access.LAUNCH)
    async def rerun_ph_job(self, info: Info, where: PhJobWhereUniqueInput) -> PhJob:
        """Launches the same again as the caller, with the definitions as they are now."""
        caller, services = info.context.caller, info.context.services
        earlier = await services.workloads.as_member(caller, where.id)
        request = unscheduled(LaunchRequest.decode(earlier.spec.request))
        [job] = await services.launcher.launch(caller, request)
        return await PhJob.of(info, job)

    @root(Access.LAUNCH)
    async def cancel_ph_job(self, info: Info, where: PhJobWhereUniqueInput) -> PhJobCancelResponse:
        """As in PrimeHub, any member of its group may. One that has ended stays as it is."""
        caller, workloads = info.context.caller, info.context.services.workloads
        job = await workloads.as_member(caller, where.id)
        await workloads.cancel(caller, job.id, any_member=True)
        return PhJobCancelResponse(id=where.id)
