"""Accepts work into the queue: all that one call asks for, or none of it."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

import sqlalchemy as sa

from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.batches import Batches
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Conflict, Forbidden, LimitExceeded, NeverFits, Unavailable
from graphql_api.base.names import new_id
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Actor, Change
from graphql_api.identity.caller import Caller
from graphql_api.workloads import store
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.board import Board
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.spec import IdempotencyKey, WorkloadSpec
from graphql_api.workloads.store import WorkloadStore

LARGEST_SWEEP = 1000

# How long a launch waits for its first decision and its pods, before it answers without them.
_PATIENCE_SECONDS = 5


class Order(Protocol):
    """A feature's request for one workload, or for several that differ only in their templates."""

    @property
    def is_sweep(self) -> bool: ...

    async def resolve(self) -> Sequence[WorkloadSpec]:
        """Writes nothing."""

    async def provide(self) -> bool:
        """Create what the work needs, now that it is accepted. True if `resolve` would differ."""


class LabelTaken(Conflict):
    def __init__(self, label: str, holder: Workload) -> None:
        super().__init__(f'{holder.id} already has the label "{label}".')
        self.label = label
        self.holder = holder


class _Launch(NamedTuple):
    batch: list[Workload]
    # It goes with the first.
    key: IdempotencyKey | None
    change: Change
    sole_labels: Sequence[str]


class Submission:
    def __init__(
        self,
        *,
        database: Database,
        stored: WorkloadStore,
        board: Board,
        admission: Admission,
        outlook: Outlook,
        most_waiting: int,
    ) -> None:
        self._database = database
        self._stored = stored
        self._board = board
        self._admission = admission
        self._outlook = outlook
        self._most_waiting = most_waiting
        self._inserts = Batches(self._insert)

    async def submit(
        self,
        caller: Caller,
        order: Order,
        key: IdempotencyKey | None,
        sole_labels: Sequence[str] = (),
    ) -> list[Workload]:
        """A repeat is not resolved again, so it holds even if the definitions have changed.

        Raises `LabelTaken` while earlier work of its kind, which is not ending, has one of
        `sole_labels`.
        """
        if earlier := await self._repeated(caller, key):
            return earlier
        batch = await self.prepare(order)
        try:
            await self._inserts.join(
                _Launch(batch, key, change_of(caller, "launch", batch), sole_labels)
            )
        except sa.exc.IntegrityError:
            if earlier := await self._repeated(caller, key):
                return earlier
            raise
        # It is accepted now, whatever happens to this request.
        with contextlib.suppress(Unavailable):
            return await self._once_under_way(batch)
        return batch

    async def prepare(self, order: Order) -> list[Workload]:
        """All of `submit` that comes before the work is stored."""
        await self._admission.require_fresh()
        specs = await order.resolve()
        leaf = await self._check(specs[0])
        if await order.provide():
            specs = await order.resolve()
        return _batch(specs, leaf, is_sweep=order.is_sweep)

    async def enqueue(self, connection: Transaction, actor: Actor, prepared: Workload) -> None:
        """The rest, for a feature that must record the work in the same transaction."""
        change = _change(actor, "launch", [prepared])
        await self._write(connection, [_Launch([prepared], None, change, ())])

    async def check(self, order: Order) -> None:
        """Raise unless it could start some day."""
        await self._admission.require_fresh()
        spec, *_ = await order.resolve()
        await self._check(spec)

    async def preview(self, order: Order) -> tuple[Decision, datetime | None]:
        """With an estimate of its start, if it would wait."""
        await self._admission.require_fresh()
        spec, *_ = await order.resolve()
        applicant, refused = await self._outlook.refusal(spec)
        if refused and applicant.lost_right:
            raise Forbidden(refused.summary)
        return (refused, None) if refused else await self._outlook.preview(applicant)

    async def _insert(self, launches: list[_Launch]) -> None:
        async with self._database.transaction() as connection:
            written = await self._write(connection, launches)
            self._board.expect()
        with contextlib.suppress(Unavailable):  # They are accepted all the same.
            await self._board.take(written)

    async def _write(self, connection: Transaction, launches: list[_Launch]) -> store.Written:
        workloads = [workload for each in launches for workload in each.batch]
        keys = {each.batch[0].id: each.key for each in launches if each.key}
        written = await store.insert(connection, workloads, keys)
        # After the insert, whose lock makes launches on all replicas take turns.
        for each in launches:
            await _check_sole_labels(connection, each)
        owner_ids = {workload.spec.owner.id for workload in workloads}
        if await store.most_waiting(connection, owner_ids) > self._most_waiting:
            advice = "wait until some have started, or cancel some"
            raise LimitExceeded.of("waiting workloads", self._most_waiting, "a user", advice)
        await audit(connection, *(each.change for each in launches))
        return written

    async def _once_under_way(self, batch: list[Workload]) -> list[Workload]:
        board, awaited = self._board, list(batch)

        def is_done() -> bool:
            while awaited and self._is_under_way(awaited[-1]):
                awaited.pop()
            return not awaited

        await board.changed.until(is_done, _PATIENCE_SECONDS)
        if all(each.id in board.workloads for each in batch):
            return [board.workloads[each.id] for each in batch]
        return await self._with_its_sweep(batch[0])

    async def _repeated(self, caller: Caller, key: IdempotencyKey | None) -> list[Workload]:
        first = await self._stored.repeated(caller.user.id, key) if key else None
        if first and not caller.is_member(first.spec.group.id):
            raise Forbidden(f'group: you are not a member of "{first.spec.group.name}".')
        return await self._with_its_sweep(first) if first else []

    async def _with_its_sweep(self, first: Workload) -> list[Workload]:
        wanted = Filter(sweep=first.sweep) if first.sweep else Filter(ids=[first.id])
        return (await self._stored.page(wanted, limit=LARGEST_SWEEP))[::-1]

    async def _check(self, spec: WorkloadSpec) -> str | None:
        """Raise unless it could start some day. Returns its queue."""
        applicant, refused = await self._outlook.refusal(spec)
        if refused:
            if applicant.lost_right:
                raise Forbidden(refused.summary)
            raise NeverFits(refused.summary, [each.as_text() for each in refused.obstacles])
        return applicant.leaf

    def _is_under_way(self, submitted: Workload) -> bool:
        workload = self._board.workloads.get(submitted.id)
        if workload is None:
            return True
        if workload.status.phase is Phase.STARTING and workload.attempt:
            return all(pod.uid for pod in workload.attempt.pods)
        return workload.status.decision is not None


async def _check_sole_labels(connection: Transaction, launch: _Launch) -> None:
    own = {workload.id for workload in launch.batch}
    for label in launch.sole_labels:
        for other in await store.unfinished_with(connection, label, launch.batch[0].spec.kind):
            if not (other.id in own or other.is_ending):
                raise LabelTaken(label, other)


def change_of(caller: Caller, action: str, batch: Sequence[Workload]) -> Change:
    return _change(caller.actor, action, batch)


def _change(actor: Actor, action: str, batch: Sequence[Workload]) -> Change:
    subjects = tuple(f"Workload/{workload.id}" for workload in batch)
    return Change(actor, action, subjects, batch[0].spec.display_name)


def _batch(specs: Sequence[WorkloadSpec], leaf: str | None, *, is_sweep: bool) -> list[Workload]:
    ids, now = [f"{spec.kind.lower()}-{new_id()}" for spec in specs], utc_now()
    sweep = ids[0] if is_sweep else None
    return [
        Workload(id=id_, spec=spec, created_at=now, status=Status(queue=leaf), sweep=sweep)
        for id_, spec in zip(ids, specs, strict=True)
    ]
