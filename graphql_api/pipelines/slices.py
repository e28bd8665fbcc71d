"""Slices of time, and the ticks of a schedule that bound them.

Clock changes go as in Debian's cron. A fixed time of day ticks once: right after the gap if it is
skipped, and the first time if it comes twice. With `*` for the minute or the hour, ticks follow
the time that really passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from graphql_api.base.clock import check_moment, utc_now
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.pipelines.model import Schedule

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = 5
_ADVICE = 'give minute, hour, day, month and weekday, as in "30 4 * * MON-FRI"'


@dataclass(frozen=True)
class Slice:
    """From `start` up to, but without, `end`."""

    start: datetime
    end: datetime

    def check(self) -> "Slice":
        """In UTC."""
        for field, moment in (("slice.start", self.start), ("slice.end", self.end)):
            check_moment(field, moment)
            if moment.microsecond:
                raise BadInput(field, "has a fraction of a second; give whole seconds")
        if self.end <= self.start:
            raise BadInput("slice.end", "must be later than slice.start")
        return Slice(self.start.astimezone(UTC), self.end.astimezone(UTC))


def check(schedule: Schedule, field: str = "schedule") -> None:
    if schedule.timezone is not None:
        try:
            ZoneInfo(check_text(f"{field}.timezone", schedule.timezone, 100))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            problem = f'"{schedule.timezone}" is not a time zone, such as Europe/Paris'
            raise BadInput(f"{field}.timezone", problem) from None
    field = f"{field}.cron"
    check_text(field, schedule.cron, 500)
    if len(_expression(schedule).split()) != _FIELDS:
        raise BadInput(field, f"does not have five fields; {_ADVICE}")
    try:
        tick = next_tick(schedule, ZoneInfo("UTC"), utc_now())
    except CronSimError as error:
        raise BadInput(field, f"has a {str(error).lower()}; {_ADVICE}") from None
    if tick is None:
        raise BadInput(field, "names a day that never comes")


def next_tick(schedule: Schedule, site_zone: ZoneInfo, after: datetime) -> datetime | None:
    """In UTC, whether or not it is paused. The schedule must have passed `check`."""
    later = (tick for tick in _ticks(schedule, site_zone, after) if tick > after)
    return next(later, None)


def ended_slices(
    schedule: Schedule, site_zone: ZoneInfo, *, after: datetime, now: datetime, most: int
) -> list[Slice]:
    """The latest `most` of those that have ended since `after`, oldest first."""
    # Backwards only to find where to begin: around a clock change, that way can miss a tick.
    earlier: list[datetime] = []
    for tick in _ticks(schedule, site_zone, now, reverse=True):
        if tick < (earlier[-1] if earlier else now):
            earlier.append(tick)
        if len(earlier) > most or (earlier and earlier[-1] <= after):
            break
    bounds = earlier[-1:]
    while bounds and (end := next_tick(schedule, site_zone, bounds[-1])) and end <= now:
        bounds.append(end)
    return [Slice(start, end) for start, end in pairwise(bounds) if end > after][-most:]


def _ticks(
    schedule: Schedule, site_zone: ZoneInfo, moment: datetime, *, reverse: bool = False
) -> Iterator[datetime]:
    """In the hour that comes twice, the first may lie on the wrong side of `moment`."""
    local = moment.astimezone(ZoneInfo(schedule.timezone) if schedule.timezone else site_zone)
    return (tick.astimezone(UTC) for tick in CronSim(_expression(schedule), local, reverse))


def _expression(schedule: Schedule) -> str:
    return _SHORTHANDS.get(schedule.cron.strip().lower(), schedule.cron)
