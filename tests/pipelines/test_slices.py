from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput
from graphql_api.pipelines import slices
from graphql_api.pipelines.model import Schedule
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.ticker import mark_of
from graphql_api.pipelines.timelines import Mark
from tests.builders import cases, seeded

# In 2027, Paris skips 02:00 to 03:00 on 28 March, and has that hour twice on 31 October. Both
# changes are at 01:00 UTC. Santiago skips the hour after midnight on 5 September, at 04:00 UTC.
PARIS, SITE = "Europe/Paris", ZoneInfo("Asia/Kolkata")


def at(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=UTC)


@cases(
    "cron, zone, after, ticks",
    {
        "the site's zone by default": ("0 4 * * *", None, "01-01 00:00", ["01-01 22:30"]),
        "its own zone": ("0 4 * * *", "America/New_York", "01-01 00:00", ["01-01 09:00"]),
        "never at the moment itself": ("@hourly", "UTC", "01-01 05:00", ["01-01 06:00"]),
        "weekdays go by the zone": ("0 1 * * MON", "Asia/Tokyo", "01-01 00:00", ["01-03 16:00"]),
        "the last day": ("0 0 L * *", "UTC", "02-01 00:00", ["02-28 00:00", "03-31 00:00"]),
        "spring: a day of 23 hours": (
            *("0 4 * * *", PARIS, "03-27 00:00"),
            ["03-27 03:00", "03-28 02:00"],
        ),
        "spring: a skipped time ticks after the gap": (
            *("30 2 * * *", PARIS, "03-27 00:00"),
            ["03-27 01:30", "03-28 01:00", "03-29 00:30"],
        ),
        "spring: skipped times tick once together": (
            *("0,30 2,3 * * *", PARIS, "03-28 00:00"),
            ["03-28 01:00", "03-28 01:30", "03-29 00:00"],
        ),
        "spring: hourly stays hourly": (
            *("30 * * * *", PARIS, "03-28 00:00"),
            ["03-28 00:30", "03-28 01:30", "03-28 02:30"],
        ),
        "spring: a day without a midnight": (
            *("@daily", "America/Santiago", "09-04 00:00"),
            ["09-04 04:00", "09-05 04:00", "09-06 03:00"],
        ),
        "autumn: a day of 25 hours": (
            *("0 4 * * *", PARIS, "10-30 00:00"),
            ["10-30 02:00", "10-31 03:00"],
        ),
        "autumn: a repeated time ticks once": (
            *("30 2 * * *", PARIS, "10-30 12:00"),
            ["10-31 00:30", "11-01 01:30"],
        ),
        "autumn: not again when asked in the second hour": (
            *("30 2 * * *", PARIS, "10-31 01:10"),
            ["11-01 01:30"],
        ),
        "autumn: hourly stays hourly": (
            *("30 * * * *", PARIS, "10-31 00:00"),
            ["10-31 00:30", "10-31 01:30", "10-31 02:30"],
        ),
    },
)
def test_ticks(cron, zone, after, ticks):
    moment = at(after)
    for expected in ticks:
        moment = slices.next_tick(Schedule(cron=cron, timezone=zone), SITE, moment)
        assert moment == at(expected)


@cases(
    "after, now, most, bounds",
    {
        "none yet": ("01-05 01:30", "01-06 01:29", 9, []),
        "on the tick": ("01-05 01:30", "01-06 01:30", 9, ["01-05 01:30", "01-06 01:30"]),
        "the first is whole": ("01-05 20:00", "01-06 02:00", 9, ["01-05 01:30", "01-06 01:30"]),
        "only the latest": (
            *("01-01 00:00", "06-10 12:00", 2),
            ["06-08 00:30", "06-09 00:30", "06-10 00:30"],
        ),
        "around the gap": (
            *("03-27 12:00", "03-29 12:00", 9),
            ["03-27 01:30", "03-28 01:00", "03-29 00:30"],
        ),
        "from within the second hour": (
            *("10-30 00:30", "10-31 01:10", 1),
            ["10-30 00:30", "10-31 00:30"],
        ),
    },
)
def test_the_slices_that_have_ended(after, now, most, bounds):
    schedule = Schedule(cron="30 2 * * *", timezone=PARIS)
    found = slices.ended_slices(schedule, SITE, after=at(after), now=at(now), most=most)
    assert found == [Slice(*pair) for pair in pairwise(map(at, bounds))]


@seeded(20)
@given(
    st.sampled_from(
        ["30 2 * * *", "0,30 2,3 * * *", "*/20 * * * *", "0 */2 * * *", "*/30 2 * * *"]
    ),
    st.sampled_from([at("03-27 23:00"), at("10-30 23:00")]),
    st.lists(st.integers(1, 90), min_size=1, max_size=8),
)
def test_whenever_one_looks_the_slices_are_the_same_and_leave_no_gap(cron, start, pauses):
    schedule, now, seen = Schedule(cron=cron, timezone=PARIS), start, []
    for minutes in pauses:
        now += timedelta(minutes=minutes)
        after = seen[-1].end if seen else start
        seen += slices.ended_slices(schedule, SITE, after=after, now=now, most=100)
    assert seen == slices.ended_slices(schedule, SITE, after=start, now=now, most=100)
    assert all(one.start < one.end == other.start for one, other in pairwise(seen))
    assert slices.next_tick(schedule, SITE, seen[-1].end if seen else start) > now


@cases(
    "cron, zone, problem",
    {
        "too short": ("0 4 * *", None, "schedule.cron: does not have five fields"),
        "with seconds": ("* * * * * *", None, "schedule.cron: does not have five fields"),
        "out of range": ("0 24 * * *", None, "schedule.cron: has a bad hour"),
        "30 February": ("0 0 30 2 *", None, "schedule.cron: has a bad day-of-month"),
        "never": ("0 0 */30 2 MON#2", None, "schedule.cron: names a day that never comes"),
        "no zone": ("@daily", "Mars/Olympus", "schedule.timezone: .* is not a time zone"),
        "a folder of zones": ("@daily", "Europe", "schedule.timezone: .* is not a time zone"),
        "a path": ("@daily", "../UTC", "schedule.timezone: .* is not a time zone"),
    },
)
def test_bad_schedules(cron, zone, problem):
    with pytest.raises(BadInput, match=problem):
        slices.check(Schedule(cron=cron, timezone=zone))


@cases(
    "start, end, problem",
    {
        "empty": ("2027-01-01T01:00+01:00", "2027-01-01T00:00Z", "slice.end: must be later"),
        "no zone": ("2027-01-01T00:00", "2027-01-02T00:00Z", "slice.start: needs .* a time zone"),
        "a fraction": ("2027-01-01T00:00Z", "2027-01-02T00:00:00.5Z", "slice.end: has a fraction"),
    },
)
def test_bad_slices(start, end, problem):
    with pytest.raises(BadInput, match=problem):
        Slice(datetime.fromisoformat(start), datetime.fromisoformat(end)).check()


def test_only_a_change_of_the_schedule_forgets_missed_ticks():
    first, later, daily = at("01-01 00:00"), at("02-01 00:00"), Schedule(cron="@daily")
    mark = mark_of(daily, None, first)
    assert mark.through == first
    assert mark_of(Schedule(cron="@daily", catch_up=2), mark, later) == mark
    assert mark_of(Schedule(cron="@daily", timezone=PARIS), mark, later).through == later
    assert mark_of(daily, Mark("@hourly", first), later).through == later
    assert mark_of(Schedule(cron="@daily", is_paused=True), mark, later) is None
