"""A UAI, as its workloads tell it: its clocks, and why it ends. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Self

from graphql_api.uai.snapshot import Snapshot
from graphql_api.workloads.model import Ending, Phase, Workload
from graphql_api.workloads.spec import Party

DELETED = "Deleted"
SOFT_TIMEOUT = "SoftTimeout"
HARD_TIMEOUT = "HardTimeout"


@dataclass(frozen=True)
class End:
    reason: str
    message: str

    @property
    def as_cancellation(self) -> Ending:
        return Ending(Phase.CANCELLED, self.reason, self.message)


def uai_id(workload: Workload) -> str:
    return workload.sweep or workload.id


@dataclass(frozen=True)
class Uai:
    """Each replica is a workload of its own, so that one is replaced without the others."""

    replicas: tuple[Workload, ...]

    @classmethod
    def of(cls, workloads: Iterable[Workload]) -> list[Self]:
        """Oldest first."""
        by_id: dict[str, list[Workload]] = {}
        for workload in sorted(workloads, key=attrgetter("serial")):
            by_id.setdefault(uai_id(workload), []).append(workload)
        return [cls(tuple(replicas)) for replicas in by_id.values()]

    @property
    def workload(self) -> Workload:
        return self.replicas[0]

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.decode(self.workload.spec.request)

    @property
    def id(self) -> str:
        return uai_id(self.workload)

    @property
    def name(self) -> str:
        return self.snapshot.name

    @property
    def owner(self) -> Party:
        return self.workload.spec.owner

    @property
    def group(self) -> Party:
        return self.workload.spec.group

    @property
    def namespace(self) -> str:
        return self.workload.spec.namespace

    @property
    def created_at(self) -> datetime:
        return self.workload.created_at

    @property
    def is_final(self) -> bool:
        return all(each.is_final for each in self.replicas)

    @property
    def soft_at(self) -> datetime | None:
        return self._at_age(self.snapshot.timeout.soft)

    @property
    def hard_at(self) -> datetime | None:
        return self._at_age(self.snapshot.timeout.hard)

    @property
    def warning_at(self) -> datetime | None:
        hard_at, seconds = self.hard_at, self.snapshot.timeout.warning
        return hard_at - timedelta(seconds=seconds) if hard_at and seconds is not None else None

    @property
    def soft_end(self) -> End:
        soft = self.snapshot.timeout.soft
        return End(SOFT_TIMEOUT, f"Nobody was logged in after its soft timeout of {soft} s.")

    @property
    def hard_end(self) -> End:
        return End(HARD_TIMEOUT, f"It reached its hard timeout of {self.snapshot.timeout.hard} s.")

    @property
    def end(self) -> End | None:
        """Set from the moment that it must end, while its pods may still be stopping."""
        if not all(each.is_ending for each in self.replicas):
            return None
        status = self.workload.status
        if status.cancelled:
            why = status.cancellation or Ending(Phase.CANCELLED, "Cancelled", "It was cancelled.")
            return End(why.reason or "", why.message or "")
        # Its pod keeps time too, for when the server is away.
        if status.reason == "DeadlineExceeded" or self._lasted_until(self.hard_at):
            return self.hard_end
        if status.phase is not Phase.SUCCEEDED:
            return End(status.reason or "Failed", status.message or f"It failed: {status.reason}.")
        if self._lasted_until(self.soft_at):
            return self.soft_end
        return End("Exited", "Its program ended.")

    def _lasted_until(self, moment: datetime | None) -> bool:
        status = self.workload.status
        ended_at = status.finished_at if status.phase is Phase.SUCCEEDED else None
        return bool(moment and ended_at and ended_at >= moment)

    def _at_age(self, seconds: int | None) -> datetime | None:
        """Time in the queue does not count, unless it has run before."""
        starts = [
            each.status.admitted_at
            for each in self.replicas
            if each.status.admitted_at and (each.status.started_at or each.open_attempt)
        ]
        return min(starts) + timedelta(seconds=seconds) if starts and seconds is not None else None
