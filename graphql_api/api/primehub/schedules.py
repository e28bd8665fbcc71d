"""PrimeHub's recurring jobs. Moorage has none: lists are empty, and making one is an error."""

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.fields import about, root
from graphql_api.api.primehub.absent import neutral, refused
from graphql_api.api.primehub.instance_types import InstanceType
from graphql_api.api.primehub.jobs import (
    NO_SCHEDULES,
    JobOrder,
    PhJob,
    PhJobCreateInput,
    PhJobWhereInput,
)
from graphql_api.api.primehub.lists import Listing, direction
from graphql_api.base.errors import NotFound, NotOffered

_UNUSED = f"Unused: Moorage has no {NO_SCHEDULES}."
_NOUN = "recurring job"


@strawberry.type(description=_UNUSED)
class Recurrence:
    type: str | None = neutral(NO_SCHEDULES)
    cron: str | None = neutral(NO_SCHEDULES)


@strawberry.type(description=_UNUSED)
class PhSchedule:
    id: strawberry.ID = about(_UNUSED)
    display_name: str | None = neutral(NO_SCHEDULES)
    command: str | None = neutral(NO_SCHEDULES)
    group_id: str | None = neutral(NO_SCHEDULES)
    group_name: str | None = neutral(NO_SCHEDULES)
    image: str | None = neutral(NO_SCHEDULES)
    instance_type: InstanceType | None = neutral(NO_SCHEDULES)
    user_id: str | None = neutral(NO_SCHEDULES)
    user_name: str | None = neutral(NO_SCHEDULES)
    create_time: str | None = neutral(NO_SCHEDULES)
    update_time: str | None = neutral(NO_SCHEDULES)
    next_run_time: str | None = neutral(NO_SCHEDULES)
    message: str | None = neutral(NO_SCHEDULES)
    active_deadline_seconds: int | None = neutral(NO_SCHEDULES)
    invalid: bool | None = neutral(NO_SCHEDULES)
    recurrence: Recurrence | None = neutral(NO_SCHEDULES)


@strawberry.type(description=_UNUSED)
class PhScheduleRunResponse:
    job: PhJob | None = neutral(NO_SCHEDULES)


@strawberry.type(description=_UNUSED)
class PhScheduleDeleteResponse:
    id: strawberry.ID = about(_UNUSED)


@strawberry.input(description=_UNUSED)
class RecurrenceInput:
    type: str | None = refused(NO_SCHEDULES)
    cron: str | None = refused(NO_SCHEDULES)


@strawberry.input(description=_UNUSED)
class PhScheduleCreateInput(PhJobCreateInput):
    recurrence: RecurrenceInput | None = refused(NO_SCHEDULES)


@strawberry.input(description=_UNUSED)
class PhScheduleUpdateInput(PhScheduleCreateInput):
    pass


@strawberry.input(description=_UNUSED)
class PhScheduleWhereUniqueInput:
    id: strawberry.ID = about(_UNUSED)


@strawberry.input(description=_UNUSED)
class PhScheduleWhereInput(PhJobWhereInput):
    pass


@strawberry.input(description=_UNUSED)
class PhScheduleOrderByInput(JobOrder):
    next_run_time: str | None = direction()


def _none() -> list[PhSchedule]:
    """Always empty: Moorage has no recurring jobs."""
    return []


_LISTING = Listing(
    node=PhSchedule,
    where=PhScheduleWhereInput,
    order=PhScheduleOrderByInput,
    searched=(),
    access=Access.READ_OR_LAUNCH,
)


@strawberry.type
class Query:
    ph_schedules = _LISTING.plural(_none)
    ph_schedules_connection = _LISTING.connection(_none)

    @root(Access.READ_OR_LAUNCH)
    def ph_schedule(self, where: PhScheduleWhereUniqueInput) -> PhSchedule:
        """Always not found: Moorage has no recurring jobs."""
        raise NotFound(_NOUN, where.id)


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    def create_ph_schedule(self, data: PhScheduleCreateInput) -> PhSchedule:
        """Refused: Moorage has no recurring jobs."""
        raise NotOffered(
            "recurrence", NO_SCHEDULES, "have a CronJob call `launch` with a bot's token"
        )

    @root(Access.LAUNCH)
    def update_ph_schedule(
        self, data: PhScheduleUpdateInput, where: PhScheduleWhereUniqueInput
    ) -> PhSchedule:
        """Always not found: Moorage has no recurring jobs."""
        raise NotFound(_NOUN, where.id)

    @root(Access.LAUNCH)
    def run_ph_schedule(self, where: PhScheduleWhereUniqueInput) -> PhScheduleRunResponse:
        """Always not found: Moorage has no recurring jobs."""
        raise NotFound(_NOUN, where.id)

    @root(Access.LAUNCH)
    def delete_ph_schedule(self, where: PhScheduleWhereUniqueInput) -> PhScheduleDeleteResponse:
        """Always not found: Moorage has no recurring jobs."""
        raise NotFound(_NOUN, where.id)
