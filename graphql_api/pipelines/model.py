"""A sync set: stages, the ponds that they read and write, and when it runs."""

from dataclasses import dataclass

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


@dataclass(frozen=True, kw_only=True)
class SyncSet:
    group: str
    stages: tuple[Stage, ...]
    ponds: tuple[Pond, ...] = ()
    schedule: Schedule | None = None
    # How many ended generations keep their ponds.
    kept_generations: int = 3
