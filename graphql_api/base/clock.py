"""Time, always in UTC. Decisions take it as an argument; only their callers read the clock."""

from datetime import UTC, datetime


def utc_now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str | None) -> datetime | None:
    """Read an RFC 3339 timestamp, as Kubernetes writes them."""
    return datetime.fromisoformat(text) if text else None
