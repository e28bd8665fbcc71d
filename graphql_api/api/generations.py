"""Starting, resuming, cancelling and reading the generations of sync sets."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, optional, root
from graphql_api.api.paging import PageInfo, serial_of
from graphql_api.api.ponds import DataPond, ponds_of
from graphql_api.api.primehub.groups import Group
from graphql_api.api.primehub.users import User
from graphql_api.api.workloads import Workload
from graphql_api.pipelines import generation as model
from graphql_api.pipelines import slices
from graphql_api.pipelines.generation_store import Search
from graphql_api.workloads.filters import Filter

strawberry.enum(
    model.GenerationPhase,
    description="STOPPING is cancelled, with pods that have yet to stop. A FAILED or CANCELLED one "
    "can be resumed.",
)
strawberry.enum(
    model.StagePhase,
    description="PENDING has no workload yet. ACTIVE has an unfinished one, which may be queued.",
)


@strawberry.type(description="A stretch of time.")
class Slice:
    start: datetime = about("Its first moment. Pods get it as MOORAGE_SLICE_START.")
    end: datetime = about("The first moment after it. Pods get it as MOORAGE_SLICE_END.")


@strawberry.input(description="A stretch of time, in whole seconds.")
class SliceInput:
    start: datetime = about("Its first moment.")
    end: datetime = about("The first moment after it.")


@strawberry.type(description="How far one stage of a generation has come.")
class GenerationStage:
    workload_ids: strawberry.Private[tuple[str, ...]]
    name: str = about("Its name in the sync set.")
    after: list[str] = about("The stages that must succeed before it gets a workload.")
    phase: model.StagePhase = about("Where it is in its life.")
    reason: str | None = about("Why it has failed, or why it has no workload though it is due.")
    message: str | None = about("The reason in more words.")
    tries: int = about("How many workloads it has had.")

    @classmethod
    def of(cls, stage: model.StageRun) -> Self:
        return cls(
            workload_ids=stage.workload_ids,
            name=stage.name,
            after=list(stage.after),
            phase=stage.phase,
            reason=stage.reason,
            message=stage.message,
            tries=len(stage.workload_ids),
        )

    @computed
    async def workloads(self, info: Info) -> list[Workload]:
        """One for each try, oldest first, without those that have been pruned."""
        if not self.workload_ids:
            return []
        workloads, caller = info.context.services.workloads, info.context.caller
        found = await workloads.all(caller, Filter(ids=self.workload_ids))
        return [Workload.of(each) for each in reversed(found)]


@strawberry.type(description="One run of a sync set, for one slice of time.")
class Generation:
    source: strawberry.Private[model.Generation]
    id: strawberry.ID = about("Its pods get it as MOORAGE_GENERATION.")
    sync_set: str = about("The name of its sync set.")
    slice: Slice = about("The time that it is for.")
    scheduled: bool = about("Whether the schedule started it.")
    phase: model.GenerationPhase = about("Where it is in its life.")
    reason: str | None = about("That of the stage that has failed or is held up.")
    message: str | None = about("Which stage that is, and the reason in more words.")
    stages: list[GenerationStage] = about("In the order of the sync set.")
    created_at: datetime = about("When it was started.")
    finished_at: datetime | None = about("When it reached a final phase.")

    @classmethod
    def of(cls, generation: model.Generation) -> Self:
        stage = generation.troubled_stage
        return cls(
            source=generation,
            id=strawberry.ID(generation.id),
            sync_set=generation.sync_set,
            slice=Slice(start=generation.slice.start, end=generation.slice.end),
            scheduled=generation.is_scheduled,
            phase=generation.phase,
            reason=stage.reason if stage else None,
            message=f'Stage "{stage.name}": {stage.message or stage.reason}' if stage else None,
            stages=[*map(GenerationStage.of, generation.stages)],
            created_at=generation.created_at,
            finished_at=generation.finished_at,
        )

    @computed
    def ponds(self, info: Info) -> list[DataPond]:
        """From the turn of the first stage that has any, until retention removes them."""
        return ponds_of(info, generation=self.id)

    @computed
    def owner(self, info: Info) -> User | None:
        """Whom its stages run as. Null once that user has been deleted."""
        user = info.context.services.directory.users.get(self.source.owner_id)
        return User.of(user) if user else None

    @computed
    def group(self, info: Info) -> Group | None:
        """The group that it is charged to. Null once that has been deleted."""
        group = info.context.services.directory.groups.get(self.source.group.id)
        return Group.of(group) if group else None


@strawberry.type(description="One row of a page of generations.")
class GenerationEdge:
    cursor: str = about("Pass it as `after` to go on from here.")
    node: Generation = about("The generation.")


@strawberry.type(description="One page of generations, newest first.")
class GenerationConnection:
    count_all: strawberry.Private[Callable[[], Awaitable[int]]]
    edges: list[GenerationEdge] = about("Its rows.")
    page_info: PageInfo = about("Where the page lies.")

    @computed
    async def total_count(self) -> int:
        """How many match, on all pages."""
        return await self.count_all()


@strawberry.input(description="Every condition that is given must hold.")
class GenerationWhereInput:
    sync_set: str | None = optional("A sync set's name.")
    group: str | None = optional("A group's name or id.")
    phase_in: list[model.GenerationPhase] | None = optional("Any of these.", name="phase_in")

    def as_search(self, info: Info) -> Search:
        group = info.context.services.directory.find_group(self.group or "")
        return Search(
            sync_set=self.sync_set or None,
            group_ids=([group.id] if group else []) if self.group else None,
            phases=self.phase_in if isinstance(self.phase_in, list) else None,
        )


async def generation_by_id(info: Info, generation_id: str) -> Generation | None:
    found = await info.context.services.generations.get(info.context.caller, generation_id)
    return Generation.of(found) if found else None


async def generation_page(
    info: Info, search: Search, first: int, after: str | None
) -> GenerationConnection:
    generations, caller = info.context.services.generations, info.context.caller
    page = await generations.page(caller, search, first=first, before=serial_of(after))
    edges = [GenerationEdge(cursor=str(g.serial), node=Generation.of(g)) for g in page.generations]
    page_info = PageInfo.forward([each.cursor for each in edges], after, has_more=page.has_more)
    return GenerationConnection(count_all=page.count_all, edges=edges, page_info=page_info)


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def generation(self, info: Info, id: strawberry.ID) -> Generation | None:
        """One generation of the caller's groups, or null. An administrator sees all, and a token
        without the scope READ only those that run as its owner.
        """
        return await generation_by_id(info, id)

    @root(Access.READ_OR_LAUNCH)
    async def generations(
        self,
        info: Info,
        where: GenerationWhereInput | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> GenerationConnection:
        """Those that `generation` would show, newest first, up to 1,000 at a time."""
        search = where.as_search(info) if where else Search()
        return await generation_page(info, search, first, after)


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def start_generation(
        self, info: Info, sync_set: str, slice: SliceInput | None = None
    ) -> Generation:
        """Open to the members of the sync set's group. It runs as the sync set's owner. A slice
        that has been started before is a CONFLICT. Without one, both bounds are now, and it can be
        started any number of times.
        """
        generations, caller = info.context.services.generations, info.context.caller
        span = slices.Slice(slice.start, slice.end) if slice else None
        return Generation.of(await generations.start(caller, sync_set, span))

    @root(Access.LAUNCH)
    async def resume_generation(self, info: Info, id: strawberry.ID) -> Generation:
        """Runs the stages that have not succeeded, by the sync set as it is saved now. Open to the
        members of its group. One that is running stays as it is.
        """
        generations = info.context.services.generations
        return Generation.of(await generations.resume(info.context.caller, id))

    @root(Access.LAUNCH)
    async def cancel_generation(self, info: Info, id: strawberry.ID) -> Generation:
        """Stops its stages, or gives up one that has failed. Open to the members of its group and
        administrators. One that has succeeded stays as it is.
        """
        generations = info.context.services.generations
        return Generation.of(await generations.cancel(info.context.caller, id))
