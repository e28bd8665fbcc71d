"""PrimeHub's ways to say when a recurring job runs."""

from graphql_api.base.errors import BadInput
from graphql_api.pipelines import slices
from graphql_api.pipelines.model import Recurrence, Schedule

INACTIVE, CUSTOM = "inactive", "custom"

_PRESETS = {"daily": "0 4 * * *", "weekly": "0 4 * * 0", "monthly": "0 4 1 * *"}

RECURRENCE_TYPES = (INACTIVE, *_PRESETS, CUSTOM)


def schedule_of(recurrence: Recurrence) -> Schedule | None:
    if recurrence.type == INACTIVE or cron_problem(recurrence):
        return None
    return Schedule(cron=_PRESETS.get(recurrence.type, recurrence.cron), catch_up=0)


def cron_problem(recurrence: Recurrence) -> str | None:
    """PrimeHub stores a wrong text, and calls the job invalid."""
    try:
        if recurrence.type == CUSTOM:
            slices.check(Schedule(cron=recurrence.cron), "recurrence")
    except BadInput as error:
        return str(error)
    return None
