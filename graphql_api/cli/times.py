"""Times as people type and read them."""

import re
from datetime import UTC, datetime, timedelta

from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput

_SECONDS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,9})([wdhms])"
_LONGEST = timedelta(days=50 * 365)


def parse_duration(option: str, text: str) -> timedelta:
    if text != "0" and not re.fullmatch(f"({_PART})+", text):
        raise BadInput(option, f'"{text}" is no duration; write it like 90s, 30m, 1h30m or 7d')
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    if seconds > _LONGEST.total_seconds():
        raise BadInput(option, "is longer than 50 years")
    return timedelta(seconds=seconds)


def parse_moment(option: str, text: str, now: datetime) -> datetime:
    """A date or a time, in UTC unless it says otherwise, or how long before `now`."""
    if re.fullmatch(f"({_PART})+", text):
        return now - parse_duration(option, text)
    try:
        moment = datetime.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)
    except ValueError:
        examples = "2030-01, 2030-01-31, 2030-01-31T12:00Z or 7d"
        raise BadInput(option, f'"{text}" is no time; write it like {examples}') from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def roughly(span: timedelta) -> str:
    """In its largest unit of which there are two: 90s, 5m, 47h, 3d."""
    seconds = max(0, int(span.total_seconds()))
    unit = next((unit for unit in "dhm" if seconds >= 2 * _SECONDS[unit]), "s")
    return f"{seconds // _SECONDS[unit]}{unit}"


def age(timestamp: str) -> str:
    return roughly(utc_now() - datetime.fromisoformat(timestamp))


def last_use(timestamp: str | None) -> str:
    return f"{age(timestamp)} ago" if timestamp else "never"


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M %Z}"
