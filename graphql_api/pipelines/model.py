"""A sync set: stages, the ponds that they read and write, and when it runs."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter

from graphql_api.base.documents import Document
from graphql_api.pods.request import Variables
from graphql_api.pods.template import SecretVariable


@dataclass(frozen=True, kw_only=True)
class Role:
    """Pods of a stage that are alike."""

    name: str
    instance_type: str
    image: str
    image_tag: str | None = None
    command: str | None = None
    env: Variables = ()
    secret_env: tuple[SecretVariable, ...] = ()
    replicas: int = 1
    gpu_classes: tuple[str, ...] = ()
    # It serves the other roles, and is stopped once they have succeeded.
    is_auxiliary: bool = False


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One workload of each generation. Its roles start together or not at all."""

    name: str
    roles: tuple[Role, ...]
    after: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    # How often it is run again when its own program fails.
    retries: int = 0
    deadline_seconds: int | None = None
    preemptible: bool = True


@dataclass(frozen=True, kw_only=True)
class Pond:
    """Without a dataset, each generation gets a local volume for it."""

    name: str
    size: int
    dataset: str | None = None
    # Where the data is before any stage has written it.
    nodes: tuple[str, ...] = ()
    # How long a stage waits for those nodes before it goes elsewhere. With None it never does.
    longest_wait_seconds: int | None = None


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each tick ends one slice and begins the next."""

    cron: str
    # By default the site's.
    timezone: str | None = None
    is_paused: bool = False
    # How many missed slices are made up for. With 0, a tick is skipped while a run is unfinished.
    catch_up: int = 10


@dataclass(frozen=True)
class Recurrence:
    """When one of PrimeHub's recurring jobs runs, as it was given. The cron text may be wrong."""

    type: str
    cron: str = ""


@dataclass(frozen=True, kw_only=True)
class SyncSet:
    """A field added later needs a default, or it would change the digest of every saved one."""

    group: str
    display_name: str | None = None
    stages: tuple[Stage, ...]
    ponds: tuple[Pond, ...] = ()
    schedule: Schedule | None = None
    # How many ended generations keep their ponds.
    kept_generations: int = 3
    # Set in PrimeHub's recurring jobs, whose schedule follows from it.
    recurrence: Recurrence | None = None

    @cached_property
    def digest(self) -> str:
        """Of the value, so that the way in which it is spelt does not count."""
        return hashlib.sha256(json.dumps(self.encode(), sort_keys=True).encode()).hexdigest()

    def stage(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)

    def encode(self) -> Document:
        document: Document = _ADAPTER.dump_python(self, mode="json", exclude_defaults=True)
        return document

    @staticmethod
    def decode(document: Document) -> "SyncSet":
        return _ADAPTER.validate_python(document)


_ADAPTER = TypeAdapter(SyncSet)
