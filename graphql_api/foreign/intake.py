"""Runs on the leader: submits a workload for each held job, and withdraws outdated ones."""

import asyncio
import logging
from collections.abc import Collection
from itertools import islice

from graphql_api.backends.coordination import Leadership
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Unavailable
from graphql_api.base.names import digest
from graphql_api.base.signals import Signal
from graphql_api.foreign.driver import ForeignDriver
from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.sightings import CHANGED, DELETED, STARTED_BY_OTHERS
from graphql_api.foreign.sizing import spec_of
from graphql_api.foreign.units import Units, job_uid
from graphql_api.foreign.watches import Watches
from graphql_api.quota.trees import Trees
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.transitions import NEVER_FITS, after_withdrawal

_MOST_AT_ONCE = 200
# So that a burst of jobs makes a few large commits.
_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        *,
        watches: Watches,
        units: Units,
        driver: ForeignDriver,
        board: Board,
        stored: WorkloadStore,
        outlook: Outlook,
        trees: Trees,
        leadership: Leadership,
    ) -> None:
        self._watches = watches
        self._units = units
        self._driver = driver
        self._board = board
        self._stored = stored
        self._outlook = outlook
        self._trees = trees
        self._leadership = leadership
        # The uids of jobs, in the order in which they came.
        self._due: dict[str, None] = {}
        self._wake = Signal()
        units.listen(self._look_at)
        freshness = (mirror.freshness for mirror in (*watches.depended_on, trees.store.mirror))
        for signal in (trees.changed, leadership.changed, *(each.changed for each in freshness)):
            signal.listen(self._look_at_all)

    async def run(self) -> None:
        self._look_at_all()
        while True:
            woken, epoch = self._wake.next(), self._leadership.epoch
            if not (epoch and self._trees.store.mirror.freshness.fresh):
                self._due.clear()
            uids = list(islice(self._due, _MOST_AT_ONCE))
            if not (uids and epoch):
                await woken.wait()
                continue
            for uid in uids:
                del self._due[uid]
            await self._reconcile(epoch, uids)
            await asyncio.sleep(0 if len(uids) == _MOST_AT_ONCE else _PAUSE_SECONDS)

    async def history(self) -> set[str] | None:
        """The workloads that tell whether a job may be queued again. None while that is unknown."""
        if not all(map(self._watches.is_fresh, self._watches.by_kind)):
            return None
        uids = [uid for uid, unit in self._units.by_uid.items() if not unit.job.end]
        found: set[str] = set()
        for start in range(0, len(uids), _MOST_AT_ONCE):
            found.update(*(await self._workload_ids(uids[start : start + _MOST_AT_ONCE])).values())
        return found

    def _look_at(self, uid: str) -> None:
        workload = self._units.unfinished.get(uid)
        if workload is None or workload.open_attempt is None:
            self._due[uid] = None
            self._wake.fire()

    def _look_at_all(self) -> None:
        by_age = sorted(self._units.by_uid.values(), key=lambda unit: unit.job.created_at)
        for uid in (*self._units.unfinished, *(unit.job.uid for unit in by_age)):
            self._look_at(uid)

    async def _reconcile(self, epoch: int, uids: Collection[str]) -> None:
        await self._board.sync()
        newcomers = await self._newcomers(uids)
        waiting = (self._units.unfinished.get(uid) for uid in uids)
        withdrawals = [
            (old, after_withdrawal(old, ending, utc_now()))
            for old in waiting
            if old and old.status.phase is Phase.QUEUED and self._driver.can_see(old)
            if (ending := self._driver.ending(old))
        ]
        if newcomers or withdrawals:
            async with self._leadership.fenced(epoch) as connection:
                written = [await store.save(connection, withdrawals)] if withdrawals else []
                written += [await store.insert(connection, newcomers)] if newcomers else []
            await self._board.take(*written)
        for uid in uids:
            try:
                await self._take_back_if_stray(uid)
            except Unavailable as error:
                # Other jobs must not wait for this one.
                log.warning("cannot take back the job %s yet: %s", uid, error)
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._look_at, uid)

    async def _newcomers(self, uids: Collection[str]) -> list[Workload]:
        earlier = await self._workload_ids([uid for uid in uids if self._unqueued(uid)])
        last = [ids[-1] for ids in earlier.values() if ids]
        page = await self._stored.page(Filter(ids=last), limit=len(last)) if last else []
        latest, newcomers = {job_uid(each): each for each in page}, []
        for uid, ids in earlier.items():
            if job := self._unqueued(uid):
                next_id = _workload_id(uid, len(ids) + 1)
                newcomers.append(await self._next_workload(job, next_id, latest.get(uid)))
        return list(filter(None, newcomers))

    async def _workload_ids(self, uids: Collection[str]) -> dict[str, list[str]]:
        """Those that are stored, oldest first."""
        found: dict[str, list[str]] = {uid: [] for uid in uids}
        while uids:
            ids = {_workload_id(uid, len(found[uid]) + 1): uid for uid in uids}
            stored = await self._stored.existing(ids)
            uids = [ids[each] for each in stored]
            for each in stored:
                found[ids[each]].append(each)
        return found

    def _unqueued(self, uid: str) -> ForeignJob | None:
        unit = self._units.by_uid.get(uid)
        if unit is None or uid in self._units.unfinished or not self._units.covers(job := unit.job):
            return None
        is_ready = job.is_held and not (job.is_deleted or job.problem)
        return job if is_ready and self._watches.is_fresh(job.kind.name) else None

    async def _next_workload(
        self, job: ForeignJob, workload_id: str, latest: Workload | None
    ) -> Workload | None:
        spec = spec_of(job, self._watches.defaults(job.namespace))
        if latest and not is_due_again(job, latest):
            is_refused = latest.is_final and latest.status.reason == NEVER_FITS
            if not is_refused or (await self._outlook.refusal(spec))[1]:
                self._units.recall(latest)
                return None
        tree = self._trees.current
        queue = tree.leaves_by_namespace.get(job.namespace) if tree else None
        return Workload(id=workload_id, spec=spec, created_at=utc_now(), status=Status(queue=queue))

    async def _take_back_if_stray(self, uid: str) -> None:
        """A deposed leader may release a job late. One that SQL does not know is left to run."""
        unit = self._units.by_uid.get(uid)
        if unit and unit.workload and unit.workload.attempt and not unit.workload.open_attempt:
            # One that only seemed to be deleted has done nothing to lose its progress for.
            was_missed = unit.workload.status.reason == DELETED
            is_stray = not was_missed and self._driver.scene(unit.workload).is_released
            if is_stray and self._driver.can_see(unit.workload):
                await self._driver.take_back(unit.job)


def is_due_again(job: ForeignJob, latest: Workload) -> bool:
    """A job that was cancelled, or has spent its retries, stays held until it is changed."""
    status, note = latest.status, job.release
    # One that is here was not deleted. A new leader's watch may have been behind.
    is_withdrawn = status.reason in (CHANGED, DELETED, STARTED_BY_OTHERS) and not status.cancelled
    as_stopped = note.fingerprint if note and note.workload == latest.id else None
    is_edited = job.fingerprint != (as_stopped or latest.spec.request["fingerprint"])
    return latest.is_final and (is_withdrawn or is_edited)


def _workload_id(uid: str, number: int) -> str:
    """It follows from the job's uid, so none is ever submitted twice."""
    return f"foreign-{digest(uid, str(number), length=20)}"
