"""Reading and cancelling workloads, on behalf of a caller."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.base.log_limits import LONGEST_TAIL
from graphql_api.base.names import DNS_LABEL, check_text
from graphql_api.base.paging import check_page_size
from graphql_api.base.rows import Rows
from graphql_api.changes.journal import audit
from graphql_api.identity.caller import Caller, Scope
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.deadlines import extended
from graphql_api.workloads.driver import Drivers
from graphql_api.workloads.excerpt_list import Excerpt
from graphql_api.workloads.excerpts import Excerpts
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import UNFINISHED_PHASES, Ending, Phase, Workload
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.submission import change_of
from graphql_api.workloads.transitions import after_cancel

_MOST_AT_ONCE = 10_000


@dataclass(frozen=True)
class Page:
    workloads: list[Workload]
    has_more: bool
    count_all: Callable[[], Awaitable[int]]


class Workloads:
    def __init__(
        self, *, database: Database, stored: WorkloadStore, board: Board, drivers: Drivers
    ) -> None:
        self._database = database
        self._stored = stored
        self._board = board
        self._drivers = drivers
        self._excerpts = Excerpts(database, longest=_MOST_AT_ONCE)

    async def get(self, caller: Caller, workload_id: str) -> Workload | None:
        ids = [workload_id] if DNS_LABEL.allows(workload_id) else []
        return next(iter(await self.all(caller, Filter(ids=ids))), None)

    async def as_member(self, caller: Caller, job_id: str) -> Workload:
        """PrimeHub's rule for jobs: an administrator too must be a member."""
        job = await self._stored.get(job_id) if DNS_LABEL.allows(job_id) else None
        if job is None or job.spec.kind is not WorkloadKind.JOB:
            raise NotFound("job", job_id)
        is_readable = caller.has_scope(Scope.READ) or (
            caller.has_scope(Scope.LAUNCH) and job.spec.owner.id == caller.user.id
        )
        if not (caller.is_member(job.spec.group.id) and is_readable):
            raise Forbidden("That job is another group's, or beyond this token's scopes.")
        await self._sync_if_waiting([job])
        return job

    async def all(self, caller: Caller, wanted: Filter) -> list[Workload]:
        found = await self._stored.page(_visible(caller, wanted), limit=_MOST_AT_ONCE)
        await self._sync_if_waiting(found)
        return found

    async def excerpts(
        self, caller: Caller, among: Filter, label_prefix: str, *, with_phases: bool
    ) -> Rows[Excerpt]:
        among = _visible(caller, among)
        return await self._excerpts.of(among, label_prefix, with_phases=with_phases)

    async def read_excerpts_ahead(self, among: Filter, label_prefix: str) -> None:
        await self._excerpts.read_ahead(among, label_prefix)

    async def page(
        self,
        caller: Caller,
        wanted: Filter,
        *,
        first: int,
        past: int | None = None,
        oldest_first: bool = False,
    ) -> Page:
        check_page_size(first)
        wanted = _visible(caller, wanted)
        found = await self._stored.page(
            wanted, limit=first + 1, past=past, oldest_first=oldest_first
        )
        await self._sync_if_waiting(found)

        async def count_all() -> int:
            is_all = past is None and len(found) <= first
            return len(found) if is_all else await self._stored.count(wanted)

        return Page(found[:first], len(found) > first, count_all)

    async def cancel(
        self, caller: Caller, workload_id: str, *, any_member: bool = False
    ) -> Workload:
        """Harmless for one that has ended."""
        workload = await self.get(caller, workload_id)
        if workload is None:
            raise NotFound("workload", workload_id)
        if not (any_member or _may_cancel(caller, workload)):
            raise Forbidden("Only its owner, its group's admins or an administrator may cancel it.")
        [cancelled] = await self.cancel_allowed(caller, [workload])
        return cancelled

    async def cancel_all(self, caller: Caller, wanted: Filter) -> list[Workload]:
        """Those of the matching, unfinished ones that the caller may cancel."""
        phases = UNFINISHED_PHASES.intersection(Phase if wanted.phases is None else wanted.phases)
        found = await self.all(caller, replace(wanted, phases=phases))
        return await self.cancel_allowed(caller, [w for w in found if _may_cancel(caller, w)])

    async def extend(self, caller: Caller, workload_id: str, seconds: int) -> Workload:
        workload = await self.get(caller, workload_id)
        if workload is None:
            raise NotFound("workload", workload_id)
        if not _may_cancel(caller, workload):
            raise Forbidden("Only its owner, its group's admins or an administrator may extend it.")
        group = caller.directory.groups.get(workload.spec.group.id)
        await self._board.sync()
        async with self._database.transaction() as connection:
            [old] = await store.read_for_update(connection, [workload_id])
            promise = old.open_attempt.promise if old.open_attempt else None
            passed = self._board.workloads.get(promise.to) if promise else None
            is_open = passed is not None and passed.status.phase is Phase.QUEUED
            new = extended(old, seconds, group, is_promise_open=is_open, now=utc_now())
            await store.save(connection, [(old, new)])
            await audit(connection, change_of(caller, "extend", [old]))
        await self._board.sync()
        return new

    async def log(self, workload: Workload, pod: str | None, tail: int) -> str | None:
        if not 0 <= tail <= LONGEST_TAIL:
            raise BadInput("tail", f"must be between 0 and {LONGEST_TAIL}")
        pods = workload.attempt.pods if workload.attempt else ()
        record = next((each for each in pods if pod in (None, each.name)), None)
        if pod and not (DNS_LABEL.allows(pod) and pod.startswith(f"{workload.id}-")):
            raise BadInput("pod", "is not one of this workload's pods")
        text = None
        if record and record.holds_quota and record.node:
            text = await self._drivers.of(workload).log(workload, record.name, tail)
        if text is None and record:
            text = await self._stored.saved_log(workload.id, record.name)
        if text is None:
            text = await self._stored.saved_log(workload.id, pod)
        return text and _last_lines(text, tail)

    async def _sync_if_waiting(self, found: list[Workload]) -> None:
        if any(each.status.phase is Phase.QUEUED for each in found):
            await self._board.sync()  # Their explanations are worked out from it.

    async def cancel_allowed(
        self, caller: Caller, batch: list[Workload], why: Ending | None = None
    ) -> list[Workload]:
        """The right has been checked. One transaction, or the end of one would start the next."""
        ids, now = [workload.id for workload in batch], utc_now()
        async with self._database.transaction() as connection:
            before = await store.read_for_update(connection, ids)
            after = [after_cancel(workload, now, why) for workload in before]
            if changes := [
                (old, new) for old, new in zip(before, after, strict=True) if new != old
            ]:
                await store.save(connection, changes)
                await audit(connection, change_of(caller, "cancel", [old for old, _ in changes]))
        await self._board.sync()
        return after


def _visible(caller: Caller, wanted: Filter) -> Filter:
    for field in ("queue", "label", "sweep"):
        check_text(f"where.{field}", getattr(wanted, field) or "", 1000)
    wanted = replace(wanted, group_ids=caller.groups_in_sight(wanted.group_ids))
    return wanted if caller.has_scope(Scope.READ) else replace(wanted, owner_id=caller.user.id)


def _may_cancel(caller: Caller, workload: Workload) -> bool:
    if workload.spec.owner.id == caller.user.id:
        return True
    group = caller.directory.groups.get(workload.spec.group.id)
    return caller.can_manage(group) if group else caller.has_scope(Scope.ADMIN)


def _last_lines(text: str, count: int) -> str:
    # Not `splitlines`: a progress bar's carriage returns do not end lines.
    lines = text.removesuffix("\n").split("\n")
    return "\n".join(lines[-count:]) + "\n" * text.endswith("\n") if count else ""
