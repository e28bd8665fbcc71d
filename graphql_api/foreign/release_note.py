"""The annotation that says which attempt a job runs under, and what Moorage has added to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from graphql_api.base.documents import Document
from graphql_api.foreign import marks


@dataclass(frozen=True)
class Added:
    """To one pod template: keys of its node selector, or an affinity in place of its own."""

    selector_keys: tuple[str, ...] = ()
    own_affinity: Document | None = None


@dataclass(frozen=True)
class ReleaseNote:
    # The job's own, since operators copy annotations to what they create.
    uid: str
    workload: str
    # None once it has been taken back.
    attempt: int | None
    added: dict[str, Added] = field(default_factory=dict)
    # The job's, when it was taken back. It may have been edited as it ran.
    fingerprint: str | None = None

    def encode(self) -> str:
        return _ADAPTER.dump_json(self, exclude_defaults=True).decode()

    def undone(self, role: str, constraints: Document) -> Document:
        """A template's node selector and affinity, as its owner wrote them."""
        added = self.added.get(role, Added())
        selector = constraints.get("nodeSelector", {}).items()
        own = {
            "nodeSelector": {k: v for k, v in selector if k not in added.selector_keys},
            "affinity": constraints.get("affinity")
            if added.own_affinity is None
            else added.own_affinity,
        }
        return {name: value for name, value in own.items() if value}


_ADAPTER = TypeAdapter(ReleaseNote)


def read_note(annotations: Mapping[str, str], uid: str) -> ReleaseNote | None:
    if marks.RELEASED not in annotations:
        return None
    try:
        note = _ADAPTER.validate_json(annotations[marks.RELEASED])
    except ValidationError:
        return None
    return note if note.uid == uid else None
