"""What the statuses of pods and nodes share: conditions, timestamps, and how they are patched."""

from collections.abc import Sequence
from datetime import UTC, datetime

from graphql_api.base.documents import Document, patch_between


def timestamp(moment: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def with_conditions(
    present: Sequence[Document], wanted: Sequence[Document], now: float
) -> list[Document]:
    """`present`, brought up to `wanted`. Others' conditions, and unchanged times, are kept."""
    by_type = {condition["type"]: condition for condition in present}
    for condition in wanted:
        old = by_type.get(condition["type"], {})
        if any(old.get(key) != condition.get(key) for key in ("status", "reason", "message")):
            since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else 0
            by_type[condition["type"]] = {
                **condition,
                "lastTransitionTime": since or timestamp(now),
            }
    return list(by_type.values())


def status_patch(manifest: Document, fields: Document) -> Document | None:
    """It applies only to the version that was read. None if it would change nothing."""
    if not (changes := patch_between(manifest["status"], manifest["status"] | fields)):
        return None
    version = {"resourceVersion": manifest["metadata"]["resourceVersion"]}
    return {"metadata": version, "status": changes}
