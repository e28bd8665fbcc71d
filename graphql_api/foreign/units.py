"""Which foreign jobs are queued, and the workload that stands for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.sizing import spec_of
from graphql_api.foreign.watches import Watches
from graphql_api.quota.trees import Trees
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Workload
from graphql_api.workloads.spec import WorkloadKind


@dataclass(frozen=True)
class Unit:
    job: ForeignJob
    # The latest. A job that is changed gets a new one.
    workload: Workload | None


def job_uid(workload: Workload) -> str:
    return str(workload.spec.request["uid"])


def job_kind(workload: Workload) -> str:
    return str(workload.spec.request["kind"])


class Units:
    def __init__(
        self, watches: Watches, board: Board, trees: Trees, may_cover: Callable[[str], bool]
    ) -> None:
        """`may_cover` is false for namespaces that are left alone even if the tree lists them."""
        self.by_uid: dict[str, Unit] = {}
        # By the uid of their job, which may have gone.
        self.unfinished: dict[str, Workload] = {}
        self._watches = watches
        self._trees = trees
        self._may_cover = may_cover
        self._last_seen: dict[str, ForeignJob] = {}
        self._listeners: list[Callable[[str], None]] = []
        watches.listen(self._job_changed)
        board.listen(self.note)
        watches.listen_to_defaults(self._look_at_held)
        trees.changed.listen(self._look_at_held)

    def listen(self, listener: Callable[[str], None]) -> None:
        """`listener` gets a job's uid when it, or its workload, appears, changes or goes."""
        self._listeners.append(listener)

    def job_of(self, workload: Workload) -> ForeignJob | None:
        """As it was last seen, since one that has ended may be deleted at once."""
        uid = job_uid(workload)
        return self._watches.by_uid.get(uid) or self._last_seen.get(uid)

    def is_gone(self, workload: Workload) -> bool:
        return job_uid(workload) not in self._watches.by_uid

    def note(self, workload: Workload) -> None:
        if workload.spec.kind is not WorkloadKind.FOREIGN:
            return
        uid = job_uid(workload)
        if not workload.is_final:
            self.unfinished[uid] = workload
        elif self.unfinished.get(uid, workload).id == workload.id:
            self.unfinished.pop(uid, None)
            self._last_seen.pop(uid, None)
        self._update(uid, self.unfinished.get(uid, workload))
        self._tell(uid)

    def recall(self, workload: Workload) -> None:
        """Take in one that ended before this replica started."""
        unit = self.by_uid.get(job_uid(workload))
        if unit and unit.workload is None and workload.is_final:
            self.note(workload)

    def _job_changed(self, job: ForeignJob) -> None:
        if job.uid in self.unfinished:
            self._last_seen[job.uid] = job
        if self._update(job.uid) or job.uid in self.unfinished:
            self._tell(job.uid)

    def _look_at_held(self, namespace: str | None = None) -> None:
        held = (job for job in self._watches.by_uid.values() if job.is_held)
        for uid in [job.uid for job in held if namespace in (None, job.namespace)]:
            if self._update(uid):
                self._tell(uid)

    def _update(self, uid: str, workload: Workload | None = None) -> bool:
        """Says whether that changed anything."""
        old, job = self.by_uid.pop(uid, None), self._watches.by_uid.get(uid)
        workload = workload or self.unfinished.get(uid) or (old.workload if old else None)
        if job and (workload or self.covers(job)):
            self.by_uid[uid] = Unit(self._with_problem(job) if job.is_held else job, workload)
        return self.by_uid.get(uid) != old

    def covers(self, job: ForeignJob) -> bool:
        if job.is_exempt or job.end:
            return False
        tree = self._trees.current
        is_listed = tree is not None and job.namespace in tree.leaves_by_namespace
        is_top = job.is_held and job.parent is None
        return job.is_marked or (is_top and is_listed and self._may_cover(job.namespace))

    def _tell(self, uid: str) -> None:
        for listener in self._listeners:
            listener(uid)

    def _with_problem(self, job: ForeignJob) -> ForeignJob:
        """One that has an unfinished workload has been sized already."""
        if job.problem or job.uid in self.unfinished:
            return job
        try:
            spec_of(job, self._watches.defaults(job.namespace))
        except ValueError as error:
            return replace(job, problem=str(error))
        return job
