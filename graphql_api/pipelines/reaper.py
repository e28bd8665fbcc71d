"""Runs on the leader: removes the ponds of old generations, and later their records."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import MoorageError, Unavailable
from graphql_api.pipelines import generation_store as store
from graphql_api.pipelines import progress, timelines
from graphql_api.pipelines.generation import Generation, PondsPhase
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.ponds import Ponds
from graphql_api.pipelines.rounds import each_in_turn
from graphql_api.pipelines.sync_sets import SyncSets

# Small transactions, so that launches do not wait for them.
_BATCH = 500


async def outlived_generations(stored: GenerationStore, sync_sets: SyncSets) -> list[Generation]:
    """Those whose ponds are still to be removed."""
    outlived: list[Generation] = []
    by_uid: dict[str, list[Generation]] = defaultdict(list)
    for each in await stored.ended_with_ponds():
        is_decided = each.is_forgotten or each.ponds is PondsPhase.REMOVING
        (outlived if is_decided else by_uid[each.sync_set_uid]).append(each)
    # Only what its owner saved may delete data, and not an edit by kubectl.
    for vouched in await sync_sets.all_vouched() if by_uid else ():
        outlived += progress.outlived(by_uid[vouched.uid], vouched.value.kept_generations)
    return outlived


class Reaper:
    def __init__(
        self,
        *,
        database: Database,
        stored: GenerationStore,
        sync_sets: SyncSets,
        ponds: Ponds,
        leadership: Leadership,
        in_hand: Collection[str],
        keep: timedelta,
    ) -> None:
        """`in_hand` are those that may be getting ponds now. A `keep` of zero keeps all records."""
        self._database = database
        self._stored = stored
        self._sync_sets = sync_sets
        self._ponds = ponds
        self._leadership = leadership
        self._in_hand = in_hand
        self._keep = keep
        self._refusals: dict[str, str] = {}

    async def reap(self, epoch: int) -> bool:
        """Returns whether some ponds that should go are still there."""
        # A generation may have been started just as its sync set was deleted.
        for uid in await timelines.orphans(self._database):
            async with self._leadership.fenced(epoch) as connection:
                await store.forget(connection, uid)
        outlived = await outlived_generations(self._stored, self._sync_sets)
        removed = await each_in_turn(outlived, partial(self._remove_ponds, epoch))
        left = {each.id for each, is_gone in zip(outlived, removed, strict=True) if not is_gone}
        self._refusals = {id_: why for id_, why in self._refusals.items() if id_ in left}
        while await self._stored.prune(utc_now() - self._keep if self._keep else None, _BATCH):
            pass
        return bool(left)

    def findings(self) -> Iterator[str]:
        for generation_id, why in self._refusals.items():
            yield f"The ponds of the generation {generation_id} cannot be removed: {why}"

    async def _remove_ponds(self, epoch: int, generation: Generation) -> bool:
        if generation.id in self._in_hand:
            return False
        if not (marked := await self._mark(epoch, generation, PondsPhase.REMOVING)):
            return False
        try:
            await self._ponds.remove(marked.pond_run)
        except Unavailable:
            return False
        except MoorageError as refusal:
            self._refusals[marked.id] = str(refusal)
            return False
        return await self._mark(epoch, marked, PondsPhase.NONE) is not None

    async def _mark(self, epoch: int, old: Generation, ponds: PondsPhase) -> Generation | None:
        """None if it has changed meanwhile, as by being resumed."""
        if old.ponds is ponds:
            return old
        async with self._leadership.fenced(epoch) as connection:
            return await store.save(connection, replace(old, ponds=ponds))
