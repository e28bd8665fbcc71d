"""Editing the quota tree, whole or one node at a time."""

from datetime import datetime
from typing import Any, Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.decisions import Decision
from graphql_api.api.fields import (
    Quantity,
    Resources,
    about,
    computed,
    given,
    optional,
    root,
    set_in,
)
from graphql_api.api.quota_tree import QuotaTree, current_tree
from graphql_api.api.workloads import Workload
from graphql_api.base.clock import utc_now
from graphql_api.base.quantities import format_quantity
from graphql_api.quota import edits
from graphql_api.quota.editor import TreeChange
from graphql_api.workloads import outlook
from graphql_api.workloads.decision import Verdict


@strawberry.input(description="Raises a node's limits between two times.")
class QuotaOverrideInput:
    from_: datetime | None = optional("The default is at once.", name="from")
    until: datetime = about("When it expires by itself.")
    min: Resources | None = optional("Guarantees that take the place of lower ones.")
    max: Resources | None = optional("Ceilings that take the place of lower ones.")
    reason: str | None = optional("What it is for.")

    def stored(self) -> dict[str, Any]:
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in set_in(self).items()
        }


@strawberry.input
class _NodeInput:
    min: Resources | None = optional("Its guarantee. It is replaced whole.")
    max: Resources | None = optional("Its ceiling. It is replaced whole.")
    namespaces: list[str] | None = optional("Those that are charged to it. Only a leaf has any.")
    attributes: JSON | None = optional("Texts by name, such as kube-queue/queue-policy.")
    overrides: list[QuotaOverrideInput] | None = optional("They are replaced whole.")

    def fields(self) -> dict[str, Any]:
        fields = given(self, without=["parent_id"])
        if self.overrides:
            fields["overrides"] = [each.stored() for each in self.overrides]
        return fields


@strawberry.input(description="A new node of the quota tree.")
class QuotaNodeCreateInput(_NodeInput):
    name: str = about("Unique in the whole tree.")
    parent_id: strawberry.ID = about("The node to put it under.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class QuotaNodeUpdateInput(_NodeInput):
    name: str | None = optional("Renames it, which changes its id and those below it.")
    parent_id: strawberry.ID | None = optional("Moves it, with all below it.")


@strawberry.type(description="What would become of one waiting workload.")
class Prospect:
    workload: Workload = about("The workload, as it is now.")
    decision: Decision = about("What it would be told.")


@strawberry.type(description="A node that holds more than its max. Nothing is stopped for that.")
class Overdraft:
    node_id: strawberry.ID = about("The node.")
    resource: str = about("What it holds too much of.")
    used: Quantity = about("How much it holds.")
    limit: Quantity = about("Its max.")

    @classmethod
    def of(cls, each: outlook.Overdraft) -> Self:
        used, limit = (Quantity(format_quantity(each.resource, n)) for n in (each.used, each.limit))
        return cls(
            node_id=strawberry.ID(each.node_id), resource=each.resource, used=used, limit=limit
        )


@strawberry.type(description="What an edit of the tree does, or in a dry run would do.")
class QuotaTreeEdit:
    expected: strawberry.Private[outlook.Consequences]
    tree: QuotaTree | None = about("The tree in force afterwards; after a dry run, the old one.")
    warnings: list[str] = about("What is odd about the new tree.")
    overdrawn: list[Overdraft] = about("The nodes that hold more than their new max.")
    groups_without_leaf: list[str] = about("The names of the groups that cannot launch.")

    @computed
    def starts(self) -> list[Prospect]:
        """Waiting work that starts."""
        return self._told(Verdict.ADMIT)

    @computed
    def waits(self) -> list[Prospect]:
        """Work that goes on waiting, or first has to reclaim."""
        return self._told(Verdict.WAIT)

    @computed
    def fails(self) -> list[Prospect]:
        """Waiting work that can never fit any more."""
        return self._told(Verdict.REFUSE)

    def _told(self, verdict: Verdict) -> list[Prospect]:
        return [
            Prospect(workload=Workload.of(workload), decision=Decision.of(decision))
            for workload, decision in self.expected.decisions
            if decision.verdict is verdict
        ]


async def _edit(info: Info, change: TreeChange, *, dry_run: bool) -> QuotaTreeEdit:
    services = info.context.services
    draft = await services.tree_editor.draft(change)
    expected = await services.outlook.under(draft.tree, draft.moves)
    if not dry_run:
        await services.tree_editor.write(info.context.caller.actor, change)
    return QuotaTreeEdit(
        expected=expected,
        tree=await current_tree(info),
        warnings=list(draft.tree.at(utc_now()).warnings),
        overdrawn=[*map(Overdraft.of, expected.overdrafts)],
        groups_without_leaf=expected.stranded,
    )


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def set_quota_tree(self, info: Info, tree: JSON, dry_run: bool = False) -> QuotaTreeEdit:
        """Creates or replaces the whole tree. `tree` is its root node, as in a manifest. Groups
        follow a leaf that keeps its name or its namespaces.
        """
        return await _edit(info, TreeChange(root=tree), dry_run=dry_run)

    @root(Access.ADMIN)
    async def create_quota_node(
        self, info: Info, data: QuotaNodeCreateInput, dry_run: bool = False
    ) -> QuotaTreeEdit:
        """Adds a node to the tree."""
        change = TreeChange(edit=edits.adding(data.parent_id, data.fields()))
        return await _edit(info, change, dry_run=dry_run)

    @root(Access.ADMIN)
    async def update_quota_node(
        self, info: Info, id: strawberry.ID, data: QuotaNodeUpdateInput, dry_run: bool = False
    ) -> QuotaTreeEdit:
        """Groups and running work follow a leaf that is moved or renamed."""
        edit = edits.updating(id, data.fields(), data.parent_id or None)
        change = TreeChange(edit=edit, renamed={id: data.name} if data.name else None)
        return await _edit(info, change, dry_run=dry_run)

    @root(Access.ADMIN)
    async def delete_quota_node(
        self, info: Info, id: strawberry.ID, dry_run: bool = False
    ) -> QuotaTreeEdit:
        """Removes a leaf. Its running work goes on, and is charged to its parent."""
        return await _edit(info, TreeChange(edit=edits.removing(id)), dry_run=dry_run)

    @root(Access.ADMIN)
    async def delete_quota_tree(self, info: Info) -> QuotaTree | None:
        """Returns the tree as it was. Then only users' and groups' quotas apply."""
        before = await current_tree(info)
        await info.context.services.tree_editor.delete(info.context.caller.actor)
        return before
