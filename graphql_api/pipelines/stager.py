"""Turns a stage whose turn has come into a workload, with its owner's rights as they are now."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from graphql_api.base.clock import format_time
from graphql_api.base.errors import Conflict, LimitExceeded, Unavailable
from graphql_api.pipelines.generation import Generation
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.ponds import Ponds
from graphql_api.pipelines.reaper import outlived_generations
from graphql_api.pipelines.requests import requests_of
from graphql_api.pipelines.sync_sets import SyncSets
from graphql_api.pods.launcher import Launcher
from graphql_api.pods.roles import Extras
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.model import Workload
from graphql_api.workloads.spec import Parent


@dataclass(frozen=True, kw_only=True)
class Stager:
    stored: GenerationStore
    sync_sets: SyncSets
    ponds: Ponds
    launcher: Launcher
    admission: Admission

    async def prepare(self, generation: Generation, snapshot: SyncSet, name: str) -> Workload:
        """Stores no workload. A refusal never rests on a stale copy: that raises `Unavailable`."""
        await self.admission.require_fresh()
        await self.sync_sets.store.mirror.freshness.require()
        if (await self.sync_sets.vouched(generation.sync_set)).uid != generation.sync_set_uid:
            raise Conflict(f'The sync set "{generation.sync_set}" has been deleted and made anew.')
        caller = self.sync_sets.caller_for(generation.owner_id, generation.group.id)
        stage = snapshot.stage(name)
        outfit = partial(self.ponds.outfit, caller, generation.pond_run, snapshot, stage)
        extras = await self._once_there_is_room(generation, outfit)
        return await self.launcher.prepare_roles(
            caller,
            requests_of(generation.sync_set, snapshot, stage),
            replace(extras, variables={**extras.variables, **_variables(generation, name)}),
            Parent(generation.sync_set, generation.id, name),
        )

    async def remember(
        self, generation: Generation, snapshot: SyncSet, succeeded: Workload
    ) -> None:
        """Where it has written its ponds."""
        assert succeeded.attempt
        assert succeeded.spec.parent
        stage = snapshot.stage(succeeded.spec.parent.stage)
        nodes = [pod.node for pod in succeeded.attempt.pods if pod.node]
        await self.ponds.remember(generation.pond_run, snapshot, stage, nodes)

    async def _once_there_is_room(
        self, generation: Generation, outfit: Callable[[], Awaitable[Extras]]
    ) -> Extras:
        """A schedule's next generation can begin before retention has made room for it."""
        try:
            return await outfit()
        except LimitExceeded as full:
            outlived = await outlived_generations(self.stored, self.sync_sets)
            if going := [each.id for each in outlived if each.group.id == generation.group.id]:
                problem = f"those of {going[0]} have yet to be removed"
                raise Unavailable("Room for local ponds", problem) from full
        return await outfit()  # The last of them may have gone meanwhile.


def depends_on_any(generation: Generation, snapshot: SyncSet, subjects: Collection[str]) -> bool:
    """Whether a change to one of the subjects could be why a stage of it is refused."""
    roles = [role for stage in snapshot.stages for role in stage.roles]
    names = {generation.sync_set, generation.owner_id, generation.group.id}
    names |= {name for role in roles for name in (role.instance_type, role.image)}
    names |= {pond.dataset for pond in snapshot.ponds if pond.dataset}
    return any(subject.partition("/")[2] in names for subject in subjects)


def _variables(generation: Generation, stage: str) -> dict[str, str]:
    return {
        "MOORAGE_SYNC_SET": generation.sync_set,
        "MOORAGE_GENERATION": generation.id,
        "MOORAGE_STAGE": stage,
        "MOORAGE_SLICE_START": format_time(generation.slice.start),
        "MOORAGE_SLICE_END": format_time(generation.slice.end),
    }
