"""What a node remembers of each pod. It is kept on disk, so that a restart interrupts nothing.

Times are seconds since the epoch; infinity stands for never.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from graphql_api.base.signals import Signal
from graphql_api.devstack.simulator.script import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str


@dataclass(frozen=True)
class Exit:
    at: float
    code: int
    reason: str


@dataclass
class Run:
    """One life of a container."""

    started: float
    plan: Plan
    exit: Exit | None = None
    is_real: bool = False
    """Whether a process runs. Its plan is then no more than its output so far."""
    is_ready: bool = True

    @property
    def planned_end(self) -> float:
        return self.started + self.plan.seconds

    def lines(self) -> list[tuple[float, str]]:
        """The whole log with its times, including the lines that are yet to come."""
        end = self.exit.at if self.exit else self.planned_end
        timed = ((self.started + offset, line) for offset, line in self.plan.output)
        return [(moment, line) for moment, line in timed if moment <= end]


@dataclass
class ContainerRecord:
    current: Run | None = None
    previous: Run | None = None
    restarts: int = 0
    waiting: Problem | None = None

    @property
    def running(self) -> Run | None:
        return self.current if self.current and not self.current.exit else None

    @property
    def is_ready(self) -> bool:
        return self.running is not None and self.running.is_ready

    @property
    def exit(self) -> Exit | None:
        return self.current.exit if self.current else None


@dataclass
class PodRecord:
    accepted: float
    containers: dict[str, ContainerRecord] = field(default_factory=dict)
    """Empty if the node rejected the pod."""
    mounted: bool = False
    failure: Problem | None = None
    stopping_since: float | None = None

    @property
    def stopped(self) -> bool:
        """Whether the pod was told to stop, and has."""
        running = any(container.running for container in self.containers.values())
        return self.stopping_since is not None and not running


class Records:
    """The records of all pods, by UID."""

    def __init__(self, folder: Path) -> None:
        self.changed = Signal()
        self._folder = folder
        self._records: dict[str, PodRecord] = {}
        # A log may hold the value of a secret.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        adapter = TypeAdapter(PodRecord)
        for file in folder.glob("*.json"):
            try:
                self._records[file.stem] = adapter.validate_python(json.loads(file.read_text()))
            except ValueError:
                log.warning("ignoring %s, which is not a pod's record", file)

    def get(self, uid: str) -> PodRecord | None:
        return self._records.get(uid)

    def save(self, uid: str, record: PodRecord) -> None:
        self._records[uid] = record
        draft = self._folder / "draft"
        draft.write_text(json.dumps(asdict(record)))
        draft.replace(self._folder / f"{uid}.json")
        self.changed.fire()

    def forget(self, uid: str) -> None:
        if self._records.pop(uid, None):
            (self._folder / f"{uid}.json").unlink(missing_ok=True)
            self.changed.fire()

    def keep_only(self, uids: Collection[str]) -> None:
        for uid in self._records.keys() - uids:
            self.forget(uid)
