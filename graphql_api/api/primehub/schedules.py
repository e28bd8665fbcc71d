"""PrimeHub's recurring jobs: a view of the sync sets that have a `recurrence`."""

from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, optional, root
from graphql_api.api.primehub.instance_types import InstanceType
from graphql_api.api.primehub.job_list import JobOrder, PhJobWhereInput
from graphql_api.api.primehub.jobs import (
    ABOUT_A_JOB,
    PhJob,
    PhJobCreateInput,
    instance_type_or_stand_in,
    time_text,
)
from graphql_api.api.primehub.lists import Listing, direction
from graphql_api.app.services import Services
from graphql_api.pipelines.sync_sets import Entry

_TYPE = "inactive; daily, weekly (Sunday) or monthly (the 1st), at 04:00; or custom."
_CRON = "For the type custom: five fields, in the site's time zone."
_RECURRENCE = "When it runs."


@strawberry.type(description="When a recurring job runs.")
class Recurrence:
    type: str | None = about(_TYPE)
    cron: str | None = about(_CRON)


@strawberry.type(description="A recurring job. `syncSet` with its id as the name tells more.")
class PhSchedule:
    instance_type_name: strawberry.Private[str]
    mine: strawberry.Private[bool]
    id: strawberry.ID = about("The sync set's name.")
    display_name: str | None = about(ABOUT_A_JOB["displayName"])
    command: str | None = about(ABOUT_A_JOB["command"])
    group_id: str | None = about(ABOUT_A_JOB["groupId"])
    group_name: str | None = about("That group's name.")
    image: str | None = about(ABOUT_A_JOB["image"])
    user_id: str | None = about("The id of who saved it last. Its timed jobs run as that user.")
    user_name: str | None = about("That user's name.")
    create_time: str | None = about("When it was created.")
    update_time: str | None = about("When it was last saved.")
    next_run_time: str | None = about("Its next tick. Null while it is inactive or invalid.")
    message: str | None = about("Why it is invalid.")
    active_deadline_seconds: int | None = about(ABOUT_A_JOB["deadline"])
    invalid: bool | None = about("Whether a wrong cron text, a lost grant or the like stops it.")
    recurrence: Recurrence | None = about(_RECURRENCE)

    @classmethod
    def of(cls, info: Info, entry: Entry) -> Self:
        sync_sets, value, group = info.context.services.sync_sets, entry.value, entry.group
        assert value
        assert value.recurrence
        [stage], owner = value.stages, sync_sets.owner_of(entry)
        problem = sync_sets.hindrance(entry)
        return cls(
            instance_type_name=stage.roles[0].instance_type,
            mine=owner is not None and owner.id == info.context.caller.user.id,
            id=strawberry.ID(entry.name),
            display_name=entry.definition.display_name,
            command=stage.roles[0].command,
            group_id=group.id if group else None,
            group_name=group.name if group else None,
            image=stage.roles[0].image,
            user_id=entry.voucher.owner_id if entry.voucher else None,
            user_name=owner.username if owner else None,
            create_time=time_text(entry.created_at),
            update_time=time_text(entry.saved_at),
            next_run_time=time_text(sync_sets.next_run(entry)),
            message=problem,
            active_deadline_seconds=stage.deadline_seconds,
            invalid=problem is not None,
            recurrence=Recurrence(type=value.recurrence.type, cron=value.recurrence.cron),
        )

    @computed
    def instance_type(self, info: Info) -> InstanceType | None:
        """As it is now. Once it has been deleted, a stand-in that has only its name."""
        return instance_type_or_stand_in(info, self.instance_type_name)


@strawberry.type(description="What running a recurring job by hand returns.")
class PhScheduleRunResponse:
    job: PhJob | None = about("The new job.")


@strawberry.type(description="What deleting a recurring job returns.")
class PhScheduleDeleteResponse:
    id: strawberry.ID = about("Its id.")


@strawberry.input(description="When a recurring job runs.")
class RecurrenceInput:
    type: str | None = optional(_TYPE)
    cron: str | None = optional(_CRON)


@strawberry.input(description="A new recurring job. It needs all that a job does.")
class PhScheduleCreateInput(PhJobCreateInput):
    recurrence: RecurrenceInput | None = optional(f"{_RECURRENCE} The default is inactive.")


@strawberry.input(description="A field that is left out stays as it is. The group cannot change.")
class PhScheduleUpdateInput(PhScheduleCreateInput):
    pass


@strawberry.input(description="Names one recurring job.")
class PhScheduleWhereUniqueInput:
    id: strawberry.ID = about("Its id.")


@strawberry.input(description="Every condition that is given must hold.")
class PhScheduleWhereInput(PhJobWhereInput):
    pass


@strawberry.input(description="Give one field. The default is the last saved first.")
class PhScheduleOrderByInput(JobOrder):
    next_run_time: str | None = direction()


async def _all(info: Info) -> list[PhSchedule]:
    """The recurring jobs of the caller's own groups, also for an administrator."""
    entries = await info.context.services.recurring_jobs.all(info.context.caller)
    return [PhSchedule.of(info, entry) for entry in entries]


_LISTING = Listing(
    node=PhSchedule,
    where=PhScheduleWhereInput,
    order=PhScheduleOrderByInput,
    searched=("id", "display_name"),
    access=Access.READ_OR_LAUNCH,
)


def prepare(services: Services) -> None:
    services.sync_sets.that_name("")  # The first look builds the index for all groups.


@strawberry.type
class Query:
    ph_schedules = _LISTING.plural(_all)
    ph_schedules_connection = _LISTING.connection(_all)

    @root(Access.READ_OR_LAUNCH)
    async def ph_schedule(self, info: Info, where: PhScheduleWhereUniqueInput) -> PhSchedule:
        """One recurring job. The caller must be a member of its group, also an administrator."""
        jobs = info.context.services.recurring_jobs
        return PhSchedule.of(info, await jobs.get(info.context.caller, where.id))


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def create_ph_schedule(self, info: Info, data: PhScheduleCreateInput) -> PhSchedule:
        """Saves a sync set of one stage. A wrong cron text or a missing grant makes it `invalid`.
        One that could never start is refused with EXCEED_QUOTA.
        """
        jobs = info.context.services.recurring_jobs
        return PhSchedule.of(info, await jobs.create(info.context.caller, given(data)))

    @root(Access.LAUNCH)
    async def update_ph_schedule(
        self, info: Info, data: PhScheduleUpdateInput, where: PhScheduleWhereUniqueInput
    ) -> PhSchedule:
        """Any member of its group may. From then on it runs as that member."""
        jobs = info.context.services.recurring_jobs
        return PhSchedule.of(info, await jobs.update(info.context.caller, where.id, given(data)))

    @root(Access.LAUNCH)
    async def run_ph_schedule(
        self, info: Info, where: PhScheduleWhereUniqueInput
    ) -> PhScheduleRunResponse:
        """Launches its job now, as the caller, and apart from its schedule."""
        job = await info.context.services.recurring_jobs.run(info.context.caller, where.id)
        return PhScheduleRunResponse(job=await PhJob.of(info, job))

    @root(Access.LAUNCH)
    async def delete_ph_schedule(
        self, info: Info, where: PhScheduleWhereUniqueInput
    ) -> PhScheduleDeleteResponse:
        """Any member of its group may. A timed job that has not ended is cancelled."""
        await info.context.services.recurring_jobs.delete(info.context.caller, where.id)
        return PhScheduleDeleteResponse(id=where.id)
