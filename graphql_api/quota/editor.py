"""Writes the quota tree, and takes groups along with a leaf that moves."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphql_api.base.documents import Document, check_json, merged, with_value
from graphql_api.base.errors import Conflict, NotFound, Unavailable
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.model import Actor, Change, Plan, Step
from graphql_api.changes.runner import Changes
from graphql_api.definitions.editor import Editor, blank_manifest
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.reader import Reader
from graphql_api.identity import model
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_steps import SetGroupAttributes
from graphql_api.identity.subjects import group_subject
from graphql_api.quota.edits import Edit, moved_leaves
from graphql_api.quota.tree import QuotaTree, decode_tree
from graphql_api.quota.trees import Trees

_USUAL_NAME = "elasticquotatree"
_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Draft:
    old: Definition[QuotaTree] | None
    manifest: Document
    tree: QuotaTree
    # From each leaf's old id to its new one.
    moves: Mapping[str, str]


@dataclass(frozen=True)
class TreeChange:
    """Either a whole `root`, or an `edit` of the stored one."""

    root: object = None
    edit: Edit | None = None
    # The new name of each node that the edit renames, by its id.
    renamed: Mapping[str, str] | None = None


class TreeEditor:
    def __init__(
        self,
        *,
        trees: Trees,
        editor: Editor,
        changes: Changes,
        catch_up: CatchUp,
        directory: Directory,
    ) -> None:
        self._trees = trees
        self._editor = editor
        self._changes = changes
        self._catch_up = catch_up
        self._directory = directory

    async def draft(self, change: TreeChange) -> Draft:
        store, name = self._trees.store, self._trees.name_in_force or _USUAL_NAME
        old, root = await store.read_now(name), change.root
        if change.edit:
            if old is None:
                raise NotFound(store.kind.noun, name)
            if old.value is None:
                raise Conflict(f"The stored tree is malformed, so set it whole: {old.problem}")
            root = change.edit(old.manifest["spec"]["root"], old.value)
        check_json("root", root)
        stored = old.manifest if old else blank_manifest(store, name)
        # Kubernetes drops nulls.
        manifest = with_value(stored, ("spec", "root"), merged(None, root))
        tree = decode_tree(Reader(manifest))
        return Draft(old, manifest, tree, moved_leaves(self._trees.current, tree, change.renamed))

    async def write(self, actor: Actor, change: TreeChange) -> None:
        store = self._trees.store
        await self._directory.freshness.require()
        first = await self.draft(change)

        async def plan() -> Plan:
            draft = await self.draft(change)  # Again, now that it is locked.
            put = await self._editor.plan_put(
                store, draft.old, draft.manifest, fields={}, coming={}
            )
            return replace(put, finish=(*put.finish, *self.following(draft.moves)))

        subjects = (store.subject(first.manifest["metadata"]["name"]), *self.followers(first.moves))
        edit = Change(actor, "update" if first.old else "create", subjects)
        await self._changes.run(edit, plan, shown_in=self._directory.freshness)

    async def delete(self, actor: Actor) -> None:
        if (name := self._trees.name_in_force) is None:
            raise NotFound(self._trees.store.kind.noun, _USUAL_NAME)
        await self._editor.delete(actor, self._trees.store, name)

    async def settled(self) -> None:
        """Wait out an edit that is under way, since groups move a moment after their leaf."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._trees.is_among(await self._catch_up.unsettled()):
            if time.monotonic() > deadline:
                raise Unavailable("The quota tree", "a change to it is unfinished")
            await asyncio.sleep(_POLL_SECONDS)

    def followers(self, moves: Mapping[str, str]) -> list[str]:
        """The subjects of the groups whose queue is a leaf that moves."""
        return [group_subject(g.id) for g in self._directory.groups.values() if g.queue in moves]

    def following(self, moves: Mapping[str, str]) -> list[Step]:
        return [
            SetGroupAttributes(group.id, {model.QUEUE: [moves[group.queue]]})
            for group in self._directory.groups.values()
            if group.queue and group.queue in moves
        ]
