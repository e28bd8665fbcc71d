"""Runs on the leader: takes each generation from stage to stage.

A stage's workload is stored in the transaction that records it in the generation, and its end is
read back from SQL. So wherever the server dies, no stage is skipped and none is submitted twice.
"""

import asyncio
import logging
from dataclasses import replace

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.sql import Transaction
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Forbidden, LimitExceeded, MoorageError, NeverFits, Unavailable
from graphql_api.base.signals import Signal
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.model import MOORAGE
from graphql_api.pipelines import generation_store as store
from graphql_api.pipelines import progress
from graphql_api.pipelines.generation import Generation, PondsPhase, StageRun
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.stager import Stager, depends_on_any
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.spec import Seniority
from graphql_api.workloads.store import WorkloadStore, reserve_serials
from graphql_api.workloads.submission import Submission
from graphql_api.workloads.transitions import NEVER_FITS

# Fewer than the database has connections, however many schedules tick together.
_AT_ONCE = 4
_REASONS = {Forbidden: "Forbidden", NeverFits: NEVER_FITS}

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        *,
        stored: GenerationStore,
        workloads: WorkloadStore,
        board: Board,
        stager: Stager,
        submission: Submission,
        leadership: Leadership,
        catch_up: CatchUp,
    ) -> None:
        self.stage_ended = Signal()
        # On whichever replica.
        self.generation_ended = Signal()
        # The ids of those that it is working on.
        self.in_hand: set[str] = set()
        self._stored = stored
        self._workloads = workloads
        self._board = board
        self._stager = stager
        self._submission = submission
        self._leadership = leadership
        self._catch_up = catch_up
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._to_look_at: set[str] = set()
        self._epoch = self._revision = 0
        board.listen(self._workload_changed)

    async def advance(self, epoch: int) -> bool:
        """Returns whether some are held up, and need another look even if nothing changes."""
        await self._find_changed(epoch)
        ids, self._to_look_at = sorted(self._to_look_at), set()
        looks = (self._in_turn(epoch, id_) for id_ in ids)
        for outcome in await asyncio.gather(*looks, return_exceptions=True):
            if outcome is not None:
                raise outcome
        return bool(self._to_look_at)

    def _workload_changed(self, workload: Workload) -> None:
        if workload.spec.parent and workload.is_final and self._leadership.epoch:
            self._to_look_at.add(workload.spec.parent.generation)
            self.stage_ended.fire()

    async def _find_changed(self, epoch: int) -> None:
        revision = await self._stored.revision()
        # It is lower once the database has been restored from a backup.
        is_anew = epoch != self._epoch or revision < self._revision
        if not is_anew and revision == self._revision:
            return
        await self._board.sync()  # Once it has been read, it tells of each workload that ends.
        has_ended = await self._stored.changed(after=None if is_anew else self._revision)
        self._to_look_at.update(id_ for id_ in has_ended if not has_ended[id_])
        self._epoch, self._revision = epoch, revision
        if any(has_ended.values()):
            self.generation_ended.fire()

    async def _in_turn(self, epoch: int, generation_id: str) -> None:
        is_settled = False
        try:
            async with self._turns:
                self.in_hand.add(generation_id)
                is_settled = await self._look_at(epoch, generation_id)
        finally:
            self.in_hand.discard(generation_id)
            if not is_settled:
                self._to_look_at.add(generation_id)

    async def _look_at(self, epoch: int, generation_id: str) -> bool:
        """Returns whether nothing more can be done until something changes."""
        generation = await self._stored.get(generation_id)
        if generation is None or generation.is_final:
            return True
        generation = await self._record_ends(epoch, generation)
        for stage in progress.due(generation) if generation else ():
            generation = generation and await self._begin(epoch, generation, stage)
        if generation and generation.is_final:
            self.generation_ended.fire()
        return generation is not None and not progress.due(generation)

    async def _record_ends(self, epoch: int, generation: Generation) -> Generation | None:
        found = [await self._workloads.get(id_) for id_ in generation.active_workload_ids]
        statuses = {each.id: each.status for each in found if each}
        for each in found:
            if each and each.status.phase is Phase.SUCCEEDED:
                await self._remember(generation, each)
        return await self._save(
            epoch, generation, progress.after_news(generation, statuses, utc_now())
        )

    async def _remember(self, generation: Generation, succeeded: Workload) -> None:
        if generation.ponds is not PondsPhase.KEPT or generation.is_forgotten:
            return
        try:
            await self._stager.remember(
                generation, await self._stored.snapshot(generation), succeeded
            )
        except Unavailable:
            raise
        except MoorageError as refusal:
            # The stage has succeeded all the same, and must not run again.
            log.warning("cannot note where %s wrote its ponds: %s", succeeded.id, refusal)

    async def _begin(self, epoch: int, old: Generation, stage: StageRun) -> Generation | None:
        """None if somebody has changed the generation meanwhile."""
        snapshot, unsettled = await self._stored.snapshot(old), await self._catch_up.unsettled()
        try:
            workload = await self._stager.prepare(old, snapshot, stage.name)
        except Unavailable as outage:
            new = progress.after_delay(old, stage, "Unavailable", str(outage))
        except MoorageError as refusal:
            # A change revokes before it grants, and a stage must not be judged in between.
            if depends_on_any(old, snapshot, unsettled | await self._catch_up.unsettled()):
                return old
            reason = _REASONS.get(type(refusal), "Refused")
            new = progress.after_refusal(old, stage, reason, str(refusal), utc_now())
        else:
            try:
                return await self._submit(epoch, old, stage, workload)
            except LimitExceeded as full:
                new = progress.after_delay(old, stage, "TooManyWaiting", str(full))
        return await self._save(epoch, old, new)

    async def _submit(
        self, epoch: int, old: Generation, stage: StageRun, workload: Workload
    ) -> Generation | None:
        async with self._leadership.fenced(epoch) as connection:
            senior = await _with_seniority(connection, old)
            new = progress.after_submission(senior, stage, workload.id)
            if saved := await store.save(connection, new):
                spec = replace(workload.spec, seniority=saved.seniority_of(stage.name))
                await self._submission.enqueue(connection, MOORAGE, replace(workload, spec=spec))
        await self._board.sync()
        return saved

    async def _save(self, epoch: int, old: Generation, new: Generation) -> Generation | None:
        if new == old:
            return old
        async with self._leadership.fenced(epoch) as connection:
            return await store.save(connection, new)


async def _with_seniority(connection: Transaction, generation: Generation) -> Generation:
    """Later stages wait as if they had been submitted with the first."""
    if generation.seniority:
        return generation
    await store.lock(connection)
    first = await reserve_serials(connection, len(generation.stages))
    return replace(generation, seniority=Seniority(first, utc_now()))
