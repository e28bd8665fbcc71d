"""Time, always in UTC. Decisions take it as an argument; only their callers read the clock."""

from datetime import UTC, datetime

from graphql_api.base.errors import BadInput


def utc_now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str | None) -> datetime | None:
    """Read an RFC 3339 timestamp, as Kubernetes writes them."""
    return datetime.fromisoformat(text) if text else None


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def check_moment(field: str, moment: datetime | None) -> datetime | None:
    if moment and (moment.tzinfo is None or not 1 < moment.year < 9999):
        raise BadInput(field, "needs a usual year and a time zone; end it with Z for UTC")
    return moment
