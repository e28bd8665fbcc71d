"""Starting, resuming, cancelling and reading generations, on behalf of a caller."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Conflict, Forbidden, LimitExceeded, NotFound
from graphql_api.base.names import DNS_LABEL, check_text
from graphql_api.base.paging import check_page_size
from graphql_api.base.signals import Signal
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Actor, Change
from graphql_api.identity.caller import Caller, Scope
from graphql_api.identity.namespaces import Namespaces
from graphql_api.pipelines import generation_store as store
from graphql_api.pipelines import progress, timelines
from graphql_api.pipelines.generation import Generation, GenerationPhase
from graphql_api.pipelines.generation_store import GenerationStore, Search
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.sync_sets import SyncSets, Vouched
from graphql_api.workloads.board import Board

# Of one sync set. Each has ponds of its own, which retention cannot touch until it ends.
MOST_UNFINISHED = 20


@dataclass(frozen=True)
class Page:
    generations: list[Generation]
    has_more: bool
    count_all: Callable[[], Awaitable[int]]


class Generations:
    def __init__(
        self,
        *,
        database: Database,
        stored: GenerationStore,
        sync_sets: SyncSets,
        board: Board,
        namespaces: Namespaces,
    ) -> None:
        # Only for changes through this replica.
        self.changed = Signal()
        self._database = database
        self._stored = stored
        self._sync_sets = sync_sets
        self._board = board
        self._namespaces = namespaces

    async def get(self, caller: Caller, generation_id: str) -> Generation | None:
        found = await self._stored.get(generation_id) if DNS_LABEL.allows(generation_id) else None
        return found if found and _is_visible(caller, found) else None

    async def page(self, caller: Caller, search: Search, *, first: int, before: int | None) -> Page:
        check_page_size(first)
        check_text("where.syncSet", search.sync_set or "", 1000)
        search = replace(search, group_ids=caller.groups_in_sight(search.group_ids))
        if not caller.has_scope(Scope.READ):
            search = replace(search, owner_id=caller.user.id)
        found = await self._stored.page(search, before=before, limit=first + 1)
        return Page(found[:first], len(found) > first, lambda: self._stored.count(search))

    async def start(self, caller: Caller, name: str, span: Slice | None) -> Generation:
        """Without a slice, it gets the empty one at this moment."""
        now = utc_now()
        span = span.check() if span else Slice(*[now.replace(microsecond=0)] * 2)
        vouched = await self._runnable(caller, name)
        group = caller.directory.groups[vouched.group_id]
        new = progress.begun(vouched, group, self._namespaces.of(group), span, now)
        async with self._database.transaction() as connection:
            await store.lock(connection)
            if taker := await timelines.taker_of(connection, vouched.uid, span):
                raise Conflict(
                    f"slice: it runs once, and {taker} was started for it. "
                    "If that has failed or was cancelled, resume it.",
                    over="slice",
                )
            await _require_room(connection, vouched)
            new = await store.insert(connection, new, vouched.value)
            await audit(connection, change_of(caller.actor, "start", new))
        self.changed.fire()
        return new

    async def resume(self, caller: Caller, generation_id: str) -> Generation:
        """Harmless for one that runs."""
        seen = await self._require(caller, generation_id)
        vouched = await self._runnable(caller, seen.sync_set)
        if (vouched.uid, vouched.group_id) != (seen.sync_set_uid, seen.group.id):
            raise Conflict(f'The sync set "{seen.sync_set}" is no longer the one that it ran.')
        snapshot = await self._stored.snapshot(seen)
        async with self._database.transaction() as connection:
            old = await _locked(connection, generation_id)
            if old.phase is GenerationPhase.RUNNING:
                return old
            progress.check_resumable(old, snapshot)
            await _require_room(connection, vouched)
            resumed = progress.after_resume(old, vouched, utc_now())
            new = await store.save(connection, resumed, vouched.value)
            await audit(connection, change_of(caller.actor, "resume", old))
        self.changed.fire()
        assert new
        return new

    async def cancel(self, caller: Caller, generation_id: str) -> Generation:
        """Harmless for one that has succeeded or is cancelled."""
        seen = await self._require(caller, generation_id)
        if not (caller.is_member(seen.group.id) or caller.has_scope(Scope.ADMIN)):
            raise Forbidden("Only a member of its group or an administrator may cancel it.")
        async with self._database.transaction() as connection:
            old = await _locked(connection, generation_id)
            if old.phase not in (GenerationPhase.RUNNING, GenerationPhase.FAILED):
                return old
            new = await store.cancel(connection, old)
            await audit(connection, change_of(caller.actor, "cancel", old))
        self.changed.fire()
        await self._board.sync()
        return new

    async def _require(self, caller: Caller, generation_id: str) -> Generation:
        if found := await self.get(caller, generation_id):
            return found
        raise NotFound("generation", generation_id)

    async def _runnable(self, caller: Caller, name: str) -> Vouched:
        await self._sync_sets.for_member(caller, name)
        vouched = await self._sync_sets.vouched(name)
        self._sync_sets.caller_for(vouched.owner_id, vouched.group_id)
        return vouched


def change_of(actor: Actor, action: str, generation: Generation) -> Change:
    return Change(actor, action, (generation.subject,), generation.sync_set)


def _is_visible(caller: Caller, generation: Generation) -> bool:
    is_readable = caller.has_scope(Scope.READ) or generation.owner_id == caller.user.id
    is_in_reach = caller.sees_all or caller.is_member(generation.group.id)
    return is_readable and is_in_reach and not generation.is_forgotten


async def _locked(connection: Transaction, generation_id: str) -> Generation:
    found = await store.read_for_update(connection, generation_id)
    if found is None or found.is_forgotten:
        raise NotFound("generation", generation_id)
    return found


async def _require_room(connection: Transaction, vouched: Vouched) -> None:
    if len(await store.unfinished_of(connection, vouched.uid)) >= MOST_UNFINISHED:
        advice = "wait until some have ended, or cancel some"
        raise LimitExceeded.of("unfinished generations", MOST_UNFINISHED, "a sync set", advice)
