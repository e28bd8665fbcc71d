"""What starts, watches and stops the pods of an attempt. Every call is safe to repeat."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from graphql_api.workloads.model import PodPhase, Workload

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


class Driver(Protocol):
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
