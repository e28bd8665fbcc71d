"""What starts, watches and stops the pods of an attempt. Every call is safe to repeat."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from graphql_api.workloads.model import Ending, PodPhase, Workload
from graphql_api.workloads.spec import WorkloadKind

PREEMPTED = "Preempted"


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One pod, as last seen."""

    uid: str
    phase: PodPhase
    node: str | None = None
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    # The cluster is ending it, or would not take it. Its program is not at fault.
    disrupted: bool = False
    is_deleted: bool = False
    unschedulable_since: datetime | None = None
    # Its IP address, while it is ready.
    address: str | None = None


class Driver(Protocol):
    def can_see(self, workload: Workload) -> bool:
        """False while what `observe` goes by is stale."""

    def ending(self, workload: Workload) -> Ending | None:
        """A cause for the attempt to end that its pods do not show."""

    def observe(self, workload: Workload) -> Mapping[str, Sighting]:
        """The latest attempt's pods by name, from memory. One that is absent is left out."""

    async def look_again(self, workload: Workload) -> None:
        """Make sure that `observe` leaves out no pod that exists."""

    async def start(self, workload: Workload) -> None:
        """Create the pods that were never seen. `Rejected` means that the cluster refuses."""

    async def stop(self, workload: Workload) -> None:
        """Ask the pods that are still live to end."""

    async def log(self, workload: Workload, pod: str, tail: int) -> str | None:
        """The end of a pod's log, or None if it cannot be had now."""


class Drivers:
    """The driver of each kind of work."""

    def __init__(self, usual: Driver) -> None:
        self._by_kind = dict.fromkeys(WorkloadKind, usual)

    def add(self, kind: WorkloadKind, driver: Driver) -> None:
        self._by_kind[kind] = driver

    def of(self, workload: Workload) -> Driver:
        return self._by_kind[workload.spec.kind]
