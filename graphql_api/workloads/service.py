"""Submitting, reading and cancelling workloads, on behalf of a caller."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput, Forbidden, NeverFits, NotFound, Unavailable
from graphql_api.base.names import DNS_LABEL, check_text, new_id
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Change
from graphql_api.identity.caller import Caller, Scope
from graphql_api.quota.trees import Trees
from graphql_api.workloads import store
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.admit import refusal
from graphql_api.workloads.board import Board
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.driver import Driver
from graphql_api.workloads.follower import SAVED_LOG_LINES
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.spec import IdempotencyKey, WorkloadSpec
from graphql_api.workloads.store import Filter, WorkloadStore
from graphql_api.workloads.transitions import after_cancel

Resolve = Callable[[], Awaitable[WorkloadSpec]]

# How long a launch waits for its first decision and its pods, before it answers without them.
_PATIENCE_SECONDS = 5
_LARGEST_PAGE = 1000


@dataclass(frozen=True)
class Page:
    workloads: list[Workload]
    has_more: bool
    count_all: Callable[[], Awaitable[int]]


class Workloads:
    def __init__(
        self,
        *,
        database: Database,
        stored: WorkloadStore,
        board: Board,
        admission: Admission,
        trees: Trees,
        driver: Driver,
    ) -> None:
        self._database = database
        self._stored = stored
        self._board = board
        self._admission = admission
        self._trees = trees
        self._driver = driver

    async def submit(
        self, caller: Caller, resolve: Resolve, key: IdempotencyKey | None
    ) -> Workload:
        """A repeat is not resolved again, so it holds even if the definitions have changed."""
        if key and (first := await self._repeated(caller, key)):
            return first
        await self._admission.require_fresh()
        spec = await resolve()
        leaf = self._check(spec)
        workload = Workload(
            id=f"{spec.kind.lower()}-{new_id()}",
            spec=spec,
            created_at=utc_now(),
            status=Status(queue=leaf),
        )
        try:
            async with self._database.transaction() as connection:
                await store.insert(connection, workload, key)
                await audit(connection, _change(caller, "launch", workload))
        except sa.exc.IntegrityError:
            if key and (first := await self._repeated(caller, key)):
                return first
            raise
        # It is accepted now, whatever happens to this request.
        with contextlib.suppress(Unavailable):
            await self._board.sync()
            await self._board.changed.until(
                lambda: self._is_under_way(workload.id), _PATIENCE_SECONDS
            )
            return await self._stored.get(workload.id) or workload
        return workload

    async def preview(self, resolve: Resolve) -> Decision:
        await self._admission.require_fresh()
        spec = await resolve()
        with contextlib.suppress(NeverFits):
            self._check(spec)
        return await self._admission.preview(spec)

    async def get(self, caller: Caller, workload_id: str) -> Workload | None:
        workload = await self._stored.get(workload_id) if DNS_LABEL.allows(workload_id) else None
        return workload if workload and _may_see(caller, workload) else None

    async def page(self, caller: Caller, wanted: Filter, *, first: int, before: int | None) -> Page:
        if not 0 <= first <= _LARGEST_PAGE:
            raise BadInput("first", f"must be between 0 and {_LARGEST_PAGE}")
        for field, text in (("where.queue", wanted.queue), ("where.label", wanted.label)):
            check_text(field, text or "", 1000)
        if not caller.is_admin:
            own = {group.id for group in caller.groups()}
            asked = own if wanted.group_ids is None else own.intersection(wanted.group_ids)
            wanted = replace(wanted, group_ids=asked)
        if not caller.has_scope(Scope.READ):
            wanted = replace(wanted, owner_id=caller.user.id)
        found = await self._stored.page(wanted, before=before, limit=first + 1)
        return Page(found[:first], len(found) > first, lambda: self._stored.count(wanted))

    async def cancel(self, caller: Caller, workload_id: str) -> Workload:
        """Harmless for one that has ended."""
        while True:
            old = await self.get(caller, workload_id)
            if old is None:
                raise NotFound("workload", workload_id)
            if not _may_cancel(caller, old):
                raise Forbidden(
                    "Only its owner, its group's admins or an administrator may cancel it."
                )
            new = after_cancel(old, utc_now())
            if new == old:
                return old
            async with self._database.transaction() as connection:
                if not await store.save(connection, [(old, new)]):
                    continue
                await audit(connection, _change(caller, "cancel", old))
            await self._board.sync()
            return new

    async def log(self, workload: Workload, pod: str | None, tail: int) -> str | None:
        if not 0 <= tail <= SAVED_LOG_LINES * 10:
            raise BadInput("tail", f"must be between 0 and {SAVED_LOG_LINES * 10}")
        pods = workload.attempt.pods if workload.attempt else ()
        record = next((each for each in pods if pod in (None, each.name)), None)
        if pod and not (DNS_LABEL.allows(pod) and pod.startswith(f"{workload.id}-")):
            raise BadInput("pod", "is not one of this workload's pods")
        text = None
        if record and record.holds_quota and record.node:
            text = await self._driver.log(workload, record.name, tail)
        if text is None and record:
            text = await self._stored.saved_log(workload.id, record.name)
        if text is None:
            text = await self._stored.saved_log(workload.id, pod)
        return text and _last_lines(text, tail)

    async def _repeated(self, caller: Caller, key: IdempotencyKey) -> Workload | None:
        first = await self._stored.repeated(caller.user.id, key)
        if first and not _may_see(caller, first):
            raise Forbidden(f'group: you are not a member of "{first.spec.group.name}".')
        return first

    def _check(self, spec: WorkloadSpec) -> str | None:
        """Raise unless it could start some day. Returns its queue."""
        applicant = self._admission.applicant(spec)
        if refused := refusal(applicant, self._trees.current):
            if applicant.lost_right:
                raise Forbidden(refused.summary)
            raise NeverFits(refused.summary, [each.as_text() for each in refused.obstacles])
        return applicant.leaf

    def _is_under_way(self, workload_id: str) -> bool:
        workload = self._board.workloads.get(workload_id)
        if workload is None:
            return True
        if workload.status.phase is Phase.STARTING and workload.attempt:
            return all(pod.uid for pod in workload.attempt.pods)
        return workload.status.decision is not None


def _may_see(caller: Caller, workload: Workload) -> bool:
    is_own = workload.spec.owner.id == caller.user.id
    in_reach = caller.is_admin or caller.is_member(workload.spec.group.id)
    return in_reach and (is_own or caller.has_scope(Scope.READ))


def _may_cancel(caller: Caller, workload: Workload) -> bool:
    if workload.spec.owner.id == caller.user.id:
        return True
    group = caller.directory.groups.get(workload.spec.group.id)
    return caller.can_manage(group) if group else caller.has_scope(Scope.ADMIN)


def _change(caller: Caller, action: str, workload: Workload) -> Change:
    return Change(caller.actor, action, (f"Workload/{workload.id}",))


def _last_lines(text: str, count: int) -> str:
    # Not `splitlines`: a progress bar's carriage returns do not end lines.
    lines = text.removesuffix("\n").split("\n")
    return "\n".join(lines[-count:]) + "\n" * text.endswith("\n") if count else ""
