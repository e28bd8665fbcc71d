"""A workload's state, and its attempts to run."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from graphql_api.base.quantities import Resources
from graphql_api.workloads.decision import Decision, Placement, Promise
from graphql_api.workloads.spec import WorkloadSpec


class Phase(StrEnum):
    QUEUED = "QUEUED"
    STARTING = "STARTING"
    RUNNING = "RUNNING"
    STOPPING = "STOPPING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


FINAL_PHASES = (Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED)
UNFINISHED_PHASES = frozenset(Phase).difference(FINAL_PHASES)


class PodPhase(StrEnum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    UNKNOWN = "UNKNOWN"


ENDED_POD_PHASES = (PodPhase.SUCCEEDED, PodPhase.FAILED)


@dataclass(frozen=True)
class PodRecord:
    """`uid` is set once the pod has been seen. From then on, it is never created again."""

    name: str
    placement: Placement
    uid: str | None = None
    node: str | None = None
    phase: PodPhase = PodPhase.PENDING
    # When its node was first seen to be out of reach.
    lost_at: datetime | None = None
    holds_quota: bool = True


@dataclass(frozen=True)
class Ending:
    """Why an attempt ends. `outcome` is QUEUED where the cluster, not the work, is at fault."""

    outcome: Phase
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    node: str | None = None


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A reservation while it is open, and a record of use afterwards."""

    number: int
    queue: str | None
    pods: tuple[PodRecord, ...]
    # The requests of all its pods together.
    charges: Resources
    # Those of the spec's roles that the owner held at admission.
    roles: tuple[str, ...]
    admitted_at: datetime
    started_at: datetime | None = None
    promise: Promise | None = None
    ending: Ending | None = None
    ended_at: datetime | None = None
    # The nodes above its queue, nearest first, for when that is removed from the tree.
    ancestors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Eviction:
    """Which attempt had to make way, and for which workload of which queue."""

    attempt: int
    by: str
    queue: str | None
    group: str


@dataclass(frozen=True, kw_only=True)
class Status:
    """All that changes over a workload's life, apart from its attempts."""

    phase: Phase = Phase.QUEUED
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    queue: str | None = None
    decision: Decision | None = None
    cancelled: bool = False
    # Why, if there is more to say than that.
    cancellation: Ending | None = None
    failures: int = 0
    preemptions: int = 0
    # How many of those gave back a guarantee, and the last that did.
    reclaims: int = 0
    eviction: Eviction | None = None
    # While it waits: the room that its victims are leaving, and whether smaller work has passed it.
    held: tuple[Placement, ...] = ()
    is_due: bool = False
    # In place of the spec's, once it has been extended.
    deadline_seconds: int | None = None
    failed_nodes: tuple[str, ...] = ()
    not_before: datetime | None = None
    # Of the attempt that first ran; until one has, of the latest.
    admitted_at: datetime | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Workload:
    id: str
    spec: WorkloadSpec
    created_at: datetime
    status: Status
    # Of workloads that were launched in one call: the id of the first.
    sweep: str | None = None
    # The latest.
    attempt: Attempt | None = None
    # Its place in the order of submission.
    serial: int = 0
    # The stored version that this is, or was derived from.
    revision: int = 0

    @property
    def is_final(self) -> bool:
        return self.status.phase in FINAL_PHASES

    @property
    def is_ending(self) -> bool:
        """Whether it has ended, or is only waiting for its pods to stop."""
        ending = self.attempt.ending if self.attempt else None
        is_last = ending is not None and ending.outcome is not Phase.QUEUED
        return self.is_final or self.status.cancelled or is_last

    @property
    def deadline_seconds(self) -> int | None:
        return self.status.deadline_seconds or self.spec.deadline_seconds

    @property
    def open_attempt(self) -> Attempt | None:
        return self.attempt if self.attempt and self.attempt.ended_at is None else None

    @property
    def lacks_pods(self) -> bool:
        """Whether some are still to be created."""
        attempt = self.open_attempt
        return bool(attempt and not attempt.ending and not all(pod.uid for pod in attempt.pods))


def pod_name(workload_id: str, attempt: int, pod_set: str, index: int) -> str:
    return f"{workload_id}-{attempt}-{pod_set}-{index}"
