"""Adds a group's sync sets to what is deleted with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphql_api.catalog.volumes import GroupBelongings
from graphql_api.changes.model import Step
from graphql_api.identity.model import Group
from graphql_api.pipelines.editor import SyncSetEditor


@dataclass(frozen=True)
class BelongingsWithSyncSets(GroupBelongings):
    editor: SyncSetEditor

    async def dispose(self, group: Group) -> Sequence[Step]:
        return [*await self.editor.removal_with(group), *await super().dispose(group)]

    def data_deleted_with(self, group: Group) -> list[str]:
        own = sorted(self.editor.sync_sets.that_name(group.name))
        named = (f'the sync set "{name}", with its local ponds' for name in own)
        return [*super().data_deleted_with(group), *named]
