"""What `apply` needs from each object of a text, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from graphql_api.definitions.kind import Definition, Reference
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS, Leaf, Shape
from graphql_api.identity.caller import Caller
from graphql_api.manifests.shapes import checked

# What Kubernetes adds to an object. It says where a manifest was copied from, and is ignored.
_ADDED_METADATA = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "generateName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "clusterName"),
    *("ownerReferences", "finalizers"),
)
KUBERNETES_METADATA: Mapping[str, Shape] = {
    **dict.fromkeys(("name", "namespace", *_ADDED_METADATA), Leaf.ANY),
    "labels": TEXTS,
    "annotations": TEXTS,
}


class Outcome(StrEnum):
    CREATED = "CREATED"
    UPDATED = "UPDATED"
    UNCHANGED = "UNCHANGED"

    @classmethod
    def of(cls, *, exists: bool, differs: bool) -> "Outcome":
        return (cls.UPDATED if differs else cls.UNCHANGED) if exists else cls.CREATED


@dataclass(frozen=True)
class Precondition:
    """`check` runs before a write, with `subjects` locked as well. It raises to stop it."""

    subjects: tuple[str, ...]
    check: Callable[[], Awaitable[None]]


@dataclass
class Batch:
    """One call of `apply`, with what its rehearsals have found so far."""

    caller: Caller
    precondition: Precondition | None = None
    # By kind and name, the value that each object will have.
    promised: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The definitions that differ from what is stored, and are not written yet.
    coming: dict[Reference, Definition[Any]] = field(default_factory=dict)
    emails: set[str] = field(default_factory=set)
    # By kind, the object that the text makes the default.
    defaults: dict[str, str] = field(default_factory=dict)
    # The kinds of the objects that differ from what is stored.
    changing: set[str] = field(default_factory=set)

    def of_kind(self, kind: str) -> dict[str, Any]:
        return self.promised.setdefault(kind, {})


class Target(ABC):
    def __init__(self, given: Reader, name: str, metadata: Mapping[str, Shape]) -> None:
        self.kind = given.at("kind").text()
        self.name = name
        self.title = f'{self.kind} "{name}"'
        # A text may have one object for each slot.
        self.slot = self.title
        self.given = given
        self.metadata = Reader(checked(metadata, given.at("metadata")), "metadata", ("metadata",))
        self.warnings: list[str] = []
        # Whether it is written after the others of its kind. Its rehearsal finds out.
        self.comes_last = False

    @abstractmethod
    async def rehearse(self, batch: Batch) -> Outcome:
        """Raises whatever `write` is known to, and writes nothing."""

    async def rehearse_together(self, batch: Batch) -> None:  # noqa: B027
        """Raises what only shows once every object of the text has been rehearsed."""

    @abstractmethod
    async def write(self, batch: Batch) -> Outcome: ...

    def spec(self, shape: Shape, stored: Any = None) -> Reader:
        return Reader(checked(shape, self.given.at("spec"), stored) or {}, "spec", ("spec",))
