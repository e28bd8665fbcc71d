"""Runs a change so that it ends whole or absent, and settles those that others left half done."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from graphql_api.backends.freshness import Freshness
from graphql_api.backends.keycloak import KEYCLOAK, Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.sql import Database
from graphql_api.base.errors import MoorageError, Rejected, Unavailable
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.codec import PlanCodec
from graphql_api.changes.journal import Entry, Journal, Stage
from graphql_api.changes.model import Change, Plan, StepContext
from graphql_api.changes.object_steps import OBJECT_STEPS

log = logging.getLogger(__name__)

Planner = Callable[[], Awaitable[Plan | None]]

_LOCK_WAIT_SECONDS = 8
_LOCK_POLL_SECONDS = 0.05
_RETRY_SECONDS = 1


class Changes:
    def __init__(
        self,
        *,
        journal: Journal,
        codec: PlanCodec,
        catch_up: CatchUp,
        kube: Kube,
        keycloak: Keycloak,
        database: Database,
    ) -> None:
        self._journal = journal
        self._codec = codec
        self._catch_up = catch_up
        self._kube = kube
        self._keycloak = keycloak
        self._database = database
        self._holders: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(
        self, change: Change, planner: Planner, *, shown_in: Freshness | None = None
    ) -> None:
        """Lock the subjects, let `planner` validate and plan, and carry its plan out.

        The planner returns None if there is nothing to do. The mirrors of Kubernetes show the
        result on return. A change to the realm names the directory as `shown_in`, for the same.
        """
        plan: Plan | None = None
        misses = self._catch_up.misses

        async def plan_unless_stale() -> Plan | None:
            nonlocal plan
            if shown_in:  # Catching up under the lock may have failed.
                await shown_in.require()
            plan = await planner()
            return plan

        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not await self.run_unless_locked(change, plan_unless_stale):
            if time.monotonic() > deadline:
                raise Unavailable(
                    " or ".join(change.subjects), "another change to it is unfinished"
                )
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        if shown_in:
            await shown_in.require_after_change()
        if plan and isinstance(plan.commit, OBJECT_STEPS) and self._catch_up.misses != misses:
            await self._catch_up.insist_on(change.subjects)

    async def run_unless_locked(self, change: Change, planner: Planner) -> bool:
        entry = await self._journal.open(change)
        if entry is None:
            return False
        # A caller that hangs up must not stop the change half-way.
        task = asyncio.create_task(self._carry_out(entry, planner))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.shield(task)
        return True

    async def recover(self) -> None:
        """Settle every change whose process died, or gave up on it."""
        entries = await self._journal.adopt_abandoned()
        if entries:
            with self._holding(entries[0].holder):
                await asyncio.gather(*map(self._settle_or_park, entries))

    async def renew(self) -> None:
        """Tell other replicas that the changes running here are alive."""
        if self._holders:
            await self._journal.renew(set(self._holders))

    async def drain(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _carry_out(self, entry: Entry, planner: Planner) -> None:
        with self._holding(entry.holder):
            try:
                await self._catch_up()
                if plan := await planner():
                    await self._commit(entry, plan)
                refusal = await self._complete(entry, plan)
            except Exception as error:
                entry.error = _describe(error)
                if await self._after_failure(entry, error) is not Stage.DONE:
                    raise
                refusal = None
        await self._catch_up()
        if refusal:
            refusal.add_note("The rest of the change was made.")
            raise refusal

    async def _commit(self, entry: Entry, plan: Plan) -> None:
        context = self._context(entry)
        entry.plan = self._codec.encode(plan)
        if plan.prepare:
            await self._journal.advance(entry, Stage.PREPARING)
        for index, step in enumerate(plan.prepare):
            try:
                await step.apply(context)
            except Rejected:
                # What was in its way is not ours, and its undo must not touch that.
                entry.plan = self._codec.encode(replace(plan, prepare=plan.prepare[:index]))
                await self._journal.advance(entry, Stage.PREPARING)
                raise
        await self._journal.advance(entry, Stage.COMMITTING)
        try:
            await plan.commit.apply(context)
        except MoorageError as error:
            if not _in_doubt(error):
                await self._journal.advance(entry, Stage.PREPARING)
            raise
        await self._journal.advance(entry, Stage.FINISHING)

    async def _complete(self, entry: Entry, plan: Plan | None) -> Rejected | None:
        """A step that its store will never take is passed over, or it would keep the locks."""
        refusal = None
        for step in plan.finish if plan else ():
            try:
                await step.apply(self._context(entry))
            except Rejected as error:
                if (error.service, error.status) == (KEYCLOAK, 403):
                    raise  # Moorage's own rights, which an administrator can give back.
                refusal = error
        entry.error = str(refusal) if refusal else None
        await self._journal.close(entry, Stage.DONE)
        return refusal

    async def _after_failure(self, entry: Entry, error: Exception) -> Stage | None:
        if entry.plan and _in_doubt(error):
            # The write may still be on its way. Any verdict now could be overtaken by it.
            with contextlib.suppress(Unavailable):
                await self._journal.park(entry, self._journal.lease_seconds)
            return None
        return await self._settle_or_park(entry)

    async def _settle_or_park(self, entry: Entry) -> Stage | None:
        try:
            return await self._settle(entry)
        except Exception as error:
            if (problem := _describe(error)) != entry.error:
                log.warning("change %s cannot be settled yet", entry.id, exc_info=error)
            entry.error = problem
            # An undo that lands late would otherwise hit whatever is made next under that name.
            seconds = self._journal.lease_seconds if _in_doubt(error) else _RETRY_SECONDS
            with contextlib.suppress(Unavailable):
                await self._journal.park(entry, seconds)
            return None

    async def _settle(self, entry: Entry) -> Stage:
        context = self._context(entry)
        plan = self._codec.decode(entry.plan) if entry.plan else None
        if plan and entry.stage is Stage.COMMITTING:
            landed = await plan.commit.landed(context)
            await self._journal.advance(entry, Stage.FINISHING if landed else Stage.PREPARING)
        if entry.stage is Stage.FINISHING:
            await self._complete(entry, plan)
            return Stage.DONE
        for step in reversed(plan.prepare if plan else ()):
            await step.undo(context)
        await self._journal.close(entry, Stage.UNDONE)
        return Stage.UNDONE

    @contextlib.contextmanager
    def _holding(self, holder: str) -> Iterator[None]:
        self._holders.add(holder)
        try:
            yield
        finally:
            self._holders.discard(holder)

    def _context(self, entry: Entry) -> StepContext:
        return StepContext(self._kube, self._keycloak, self._database, entry.id)


def _in_doubt(error: Exception) -> bool:
    return isinstance(error, Unavailable) and error.in_doubt


def _describe(error: Exception) -> str:
    # Only Moorage's own messages are known to hold no secret.
    return str(error) if isinstance(error, MoorageError) else type(error).__name__
