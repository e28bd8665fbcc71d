"""Sync sets in the schema."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, given, optional, root
from graphql_api.api.generations import GenerationConnection, generation_page
from graphql_api.api.primehub.groups import Group
from graphql_api.api.primehub.users import User
from graphql_api.api.sync_set_parts import (
    SyncSetPond,
    SyncSetPondInput,
    SyncSetSchedule,
    SyncSetScheduleInput,
    SyncSetStage,
    SyncSetStageInput,
)
from graphql_api.definitions.kind import Fields
from graphql_api.pipelines.generation_store import Search
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.sync_sets import Entry

_ABOUT = {
    "displayName": "A name for people.",
    "description": "What it is for.",
    "stages": "Up to 50. Those that do not wait for each other run at the same time.",
    "ponds": "Up to 20.",
    "schedule": "Without one, generations start only by hand.",
    "kept": "How many ended generations keep their ponds, from 0 to 100. The default is 3.",
}


@strawberry.type(description="A pipeline: stages, the data that they share, and when they run.")
class SyncSet:
    source: strawberry.Private[Entry]
    name: str = about("The name of its custom resource.")
    display_name: str = about(f"{_ABOUT['displayName']} The name itself, unless one is set.")
    description: str | None = about(_ABOUT["description"])
    stages: list[SyncSetStage] = about(f"{_ABOUT['stages']} A malformed one has none.")
    ponds: list[SyncSetPond] = about(_ABOUT["ponds"])
    schedule: SyncSetSchedule | None = about(_ABOUT["schedule"])
    kept_generations: int | None = about(_ABOUT["kept"])
    warnings: list[str] = about("What was accepted, but deserves a look.")
    digest: str | None = about("Stands for the spec as it is now. See `updateSyncSet`.")
    saved_at: datetime | None = about("When its owner saved it.")
    expires_at: datetime | None = about(
        "If it was saved with a Moorage token: when that expires, and it stops running."
    )

    @classmethod
    def of(cls, entry: Entry) -> Self:
        value, voucher = entry.value, entry.voucher
        return cls(
            source=entry,
            name=entry.name,
            display_name=entry.definition.display_name,
            description=entry.definition.description,
            stages=[*map(SyncSetStage.of, value.stages if value else ())],
            ponds=[*map(SyncSetPond.of, value.ponds if value else ())],
            schedule=SyncSetSchedule.of(value.schedule) if value and value.schedule else None,
            kept_generations=value.kept_generations if value else None,
            warnings=list(SYNC_SETS.warnings(value)) if value else [],
            digest=value.digest if value else None,
            saved_at=voucher.saved_at if voucher else None,
            expires_at=voucher.expires_at if voucher else None,
        )

    @computed
    def group(self) -> Group | None:
        """The group that its work is charged to. Null if that is gone."""
        return Group.of(self.source.group) if self.source.group else None

    @computed
    def owner(self, info: Info) -> User | None:
        """Who saved it last. It runs as that user."""
        owner = info.context.services.sync_sets.owner_of(self.source)
        return User.of(owner) if owner else None

    @computed
    def problem(self, info: Info) -> str | None:
        """Why it cannot run now, and what to do about that."""
        return info.context.services.sync_sets.hindrance(self.source)

    @computed
    async def generations(
        self, info: Info, first: int = 50, after: str | None = None
    ) -> GenerationConnection:
        """Its runs, newest first."""
        return await generation_page(info, Search(sync_set=self.name), first, after)

    @computed
    def next_run_at(self, info: Info) -> datetime | None:
        """The schedule's next tick. Null while it is paused, or has a problem."""
        return info.context.services.sync_sets.next_run(self.source)


@strawberry.input
class _SyncSetInput:
    display_name: str | None = optional(_ABOUT["displayName"])
    description: str | None = optional(_ABOUT["description"])
    ponds: list[SyncSetPondInput] | None = optional(_ABOUT["ponds"])
    schedule: SyncSetScheduleInput | None = optional(_ABOUT["schedule"])
    kept_generations: int | None = optional(_ABOUT["kept"])

    def as_fields(self) -> Fields:
        return given(self, without=("name",))


@strawberry.input(description="A new sync set.")
class SyncSetCreateInput(_SyncSetInput):
    name: str = about("At most 63 lower-case letters, digits and '-'. All groups share the names.")
    group: str = about("The name or id of one of the caller's groups. It cannot change.")
    stages: list[SyncSetStageInput] = about(_ABOUT["stages"])


@strawberry.input(description="What is left out stays, and null resets. A list is replaced whole.")
class SyncSetUpdateInput(_SyncSetInput):
    stages: list[SyncSetStageInput] | None = optional(_ABOUT["stages"])


@strawberry.type(description="What deleting a sync set returns.")
class DeletedSyncSet:
    name: str = about("Its name.")


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def sync_sets(self, info: Info, group: str | None = None) -> list[SyncSet]:
        """Those of the caller's groups, or of the one with this name or id, by name. An
        administrator sees all.
        """
        caller, sync_sets = info.context.caller, info.context.services.sync_sets
        if group is None:
            return [*map(SyncSet.of, await sync_sets.all_visible(caller))]
        wanted = caller.directory.find_group(group)
        entries = await sync_sets.of_groups(wanted) if wanted else []
        return [SyncSet.of(entry) for entry in entries if entry.is_visible_to(caller)]

    @root(Access.READ_OR_LAUNCH)
    async def sync_set(self, info: Info, name: str) -> SyncSet | None:
        """One sync set. Null if there is none that the caller may see."""
        found = await info.context.services.sync_sets.visible(info.context.caller, name)
        return SyncSet.of(found) if found else None


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def create_sync_set(self, info: Info, data: SyncSetCreateInput) -> SyncSet:
        """Saves it with the caller as its owner. A cycle, a missing grant, or a stage that could
        never start is refused. Saved with a Moorage token, it runs only as long as that lasts.
        """
        editor = info.context.services.sync_set_editor
        return SyncSet.of(await editor.create(info.context.caller, data.name, data.as_fields()))

    @root(Access.LAUNCH)
    async def update_sync_set(
        self, info: Info, name: str, data: SyncSetUpdateInput, digest: str | None = None
    ) -> SyncSet:
        """Any member of its group may, and becomes its owner. Generations that have begun are not
        changed. With `digest`, it is a CONFLICT if the spec is no longer the one that was read. A
        sync set that was made or changed outside Moorage needs that.
        """
        editor, fields = info.context.services.sync_set_editor, data.as_fields()
        return SyncSet.of(await editor.update(info.context.caller, name, lambda _: fields, digest))

    @root(Access.LAUNCH)
    async def delete_sync_set(self, info: Info, name: str) -> DeletedSyncSet:
        """Cancels its generations, and deletes them with their local ponds. For its group's
        members, and for administrators.
        """
        await info.context.services.sync_set_editor.delete(info.context.caller, name)
        return DeletedSyncSet(name=name)
