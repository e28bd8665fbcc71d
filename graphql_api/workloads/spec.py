"""What a feature submits: all that is needed to admit and start one piece of work."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self

from graphql_api.base.documents import Document
from graphql_api.base.quantities import Resources, scaled, total
from graphql_api.devices.model import Demand
from graphql_api.workloads.locality import Locality

_NAMESPACE = "namespace:"


class WorkloadKind(StrEnum):
    JOB = "JOB"
    NOTEBOOK = "NOTEBOOK"
    UAI = "UAI"
    STAGE = "STAGE"
    FOREIGN = "FOREIGN"


@dataclass(frozen=True)
class Party:
    """A user or a group. The id decides; the name is for when it has been deleted."""

    id: str
    name: str

    @classmethod
    def of_namespace(cls, name: str) -> Self:
        """Stands for both where the work came by Kubernetes. Only the tree limits such work."""
        return cls(_NAMESPACE + name, name)

    @property
    def is_namespace(self) -> bool:
        return self.id.startswith(_NAMESPACE)


# The owner and the group of the site's own work, which needs no grant and is charged to no quota.
NOBODY = Party("moorage-nobody", "nobody")


@dataclass(frozen=True)
class Use:
    """A definition that the work was made from, and the role that grants it.

    Work that loses a required grant fails. One that is not required is merely left out.
    """

    noun: str
    name: str
    role: str
    required: bool = True
    # Whether a grant to any of the owner's groups will do.
    through_any_group: bool = False
    # What a change to it locks.
    subject: str = ""
    is_mounted: bool = False


def membership_role(group_id: str) -> str:
    """Stands in for a role, in the use of something that a group's members share."""
    return f"member of {group_id}"


@dataclass(frozen=True)
class PodSet:
    """Pods that are alike. Only the driver reads `template`."""

    name: str
    count: int
    demand: Demand
    limits: Resources
    template: Document
    # Those of a workload's pod sets that have one have the same.
    locality: Locality | None = None
    # They serve the others, and are stopped once those have succeeded.
    is_auxiliary: bool = False


@dataclass(frozen=True)
class Parent:
    """The run of a pipeline that the work is a stage of."""

    sync_set: str
    generation: str
    stage: str


@dataclass(frozen=True)
class Seniority:
    """A place in the order of submission that was reserved earlier. No two who wait share one."""

    serial: int
    since: datetime


@dataclass(frozen=True, kw_only=True)
class WorkloadSpec:
    """Its pods start together or not at all."""

    kind: WorkloadKind
    owner: Party
    group: Party
    namespace: str
    # If its pods run elsewhere: the group's own, which decides its leaf.
    group_namespace: str | None = None
    pod_sets: tuple[PodSet, ...]
    uses: tuple[Use, ...] = ()
    deadline_seconds: int | None = None
    # If it can be extended: how far. Its pods get this one, and Moorage enforces the other.
    longest_deadline_seconds: int | None = None
    evictable: bool = True
    # Somebody is at it, so a leaf may let it borrow though it cannot be evicted.
    interactive: bool = False
    # Once it has been stopped, nothing is left to start again.
    runs_once: bool = False
    # It is meant to stay up, so only attempts that never ran spend its retries.
    stays_up: bool = False
    priority: int = 0
    display_name: str | None = None
    command: str | None = None
    labels: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # What the feature was asked for, so that it can be asked again.
    request: Document = field(default_factory=dict)
    parent: Parent | None = None
    seniority: Seniority | None = None

    @property
    def charged_namespace(self) -> str:
        return self.group_namespace or self.namespace

    @property
    def subjects(self) -> set[str]:
        people = {f"User/{self.owner.id}", f"Group/{self.group.id}"}
        return people | {use.subject for use in self.uses}

    @property
    def requests(self) -> Resources:
        return total(scaled(each.demand.requests, each.count) for each in self.pod_sets)

    @property
    def limits(self) -> Resources:
        return total(scaled(each.limits, each.count) for each in self.pod_sets)

    @property
    def locality(self) -> Locality | None:
        return next((each.locality for each in self.pod_sets if each.locality), None)

    def pods(self) -> Iterator[tuple[PodSet, int]]:
        return ((pod_set, index) for pod_set in self.pod_sets for index in range(pod_set.count))

    def pod_set(self, name: str) -> PodSet:
        return next(pod_set for pod_set in self.pod_sets if pod_set.name == name)

    def name_of(self, noun: str) -> str | None:
        return next((use.name for use in self.uses if use.noun == noun), None)


@dataclass(frozen=True)
class IdempotencyKey:
    """`fingerprint` stands for the request, so that a repeat can be told from a reuse."""

    key: str
    fingerprint: str
