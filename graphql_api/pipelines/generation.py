"""A generation: one run of a sync set for one slice of time."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from graphql_api.pipelines.data_pond import PondRun
from graphql_api.pipelines.slices import Slice
from graphql_api.workloads.spec import Party, Seniority


class GenerationPhase(StrEnum):
    RUNNING = "RUNNING"
    STOPPING = "STOPPING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


UNFINISHED = (GenerationPhase.RUNNING, GenerationPhase.STOPPING)


class StagePhase(StrEnum):
    PENDING = "PENDING"
    ACTIVE = "ACTIVE"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


class PondsPhase(StrEnum):
    KEPT = "KEPT"
    # Recorded before the first is deleted, so that nobody resumes on half of them.
    REMOVING = "REMOVING"
    NONE = "NONE"


@dataclass(frozen=True, kw_only=True)
class StageRun:
    name: str
    after: tuple[str, ...] = ()
    retries_left: int = 0
    phase: StagePhase = StagePhase.PENDING
    # One for each try, oldest first. While it is ACTIVE, the last is the one to follow.
    workload_ids: tuple[str, ...] = ()
    reason: str | None = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Generation:
    id: str
    sync_set: str
    sync_set_uid: str
    owner_id: str
    group: Party
    # Where its local ponds are.
    namespace: str
    slice: Slice
    is_scheduled: bool = False
    created_at: datetime
    stages: tuple[StageRun, ...]
    phase: GenerationPhase = GenerationPhase.RUNNING
    is_cancelled: bool = False
    # That of its first stage. Each of the others has the serial after that of the one before.
    seniority: Seniority | None = None
    ponds: PondsPhase = PondsPhase.NONE
    # Its sync set has been deleted, so it goes as soon as its pods and ponds have.
    is_forgotten: bool = False
    finished_at: datetime | None = None
    # Its place in the order of creation, and the stored version that this is, or was derived from.
    serial: int = 0
    revision: int = 0

    @property
    def subject(self) -> str:
        return f"Generation/{self.id}"

    @property
    def is_final(self) -> bool:
        return self.phase not in UNFINISHED

    @property
    def pond_run(self) -> PondRun:
        return PondRun(self.sync_set, self.id, self.namespace, self.group)

    @property
    def active_workload_ids(self) -> list[str]:
        return [each.workload_ids[-1] for each in self.stages if each.phase is StagePhase.ACTIVE]

    @property
    def troubled_stage(self) -> StageRun | None:
        """The one that explains most: why the generation has failed, or what holds it up."""
        troubled = (each for each in self.stages if each.reason)
        return min(troubled, key=lambda each: each.phase is not StagePhase.FAILED, default=None)

    def seniority_of(self, stage: str) -> Seniority | None:
        index = [each.name for each in self.stages].index(stage)
        return self.seniority and Seniority(self.seniority.serial + index, self.seniority.since)
