"""Records the new queue of running work whose leaf was moved or renamed."""

from dataclasses import replace

from graphql_api.backends.coordination import Leadership
from graphql_api.changes.catch_up import CatchUp
from graphql_api.identity.directory import Directory
from graphql_api.quota.trees import Trees
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Workload
from graphql_api.workloads.rights import leaf_of


class Rehoming:
    """The ledger follows at once, by itself. This is for those who read or filter by `queue`."""

    def __init__(
        self,
        *,
        board: Board,
        trees: Trees,
        directory: Directory,
        leadership: Leadership,
        catch_up: CatchUp,
    ) -> None:
        self._board = board
        self._trees = trees
        self._directory = directory
        self._leadership = leadership
        self._catch_up = catch_up
        self._is_due = True
        for signal in (trees.changed, directory.changed, leadership.changed):
            signal.listen(self._make_due)

    async def reconcile(self) -> None:
        epoch = self._leadership.epoch
        if epoch is None or not (self._is_due and self._directory.freshness.fresh):
            return
        await self._board.sync()
        if self._trees.is_among(await self._catch_up.unsettled()):
            return  # Groups may not have followed their leaves yet.
        changes = [
            (old, replace(old, status=replace(old.status, queue=leaf)))
            for old in self._board.workloads.values()
            if (leaf := self._new_leaf(old))
        ]
        # It stays due until a look finds none, since a row that has changed is not written.
        self._is_due = bool(changes)
        if changes:
            async with self._leadership.fenced(epoch) as connection:
                await store.save(connection, changes)

    def _new_leaf(self, workload: Workload) -> str | None:
        tree, spec = self._trees.current, workload.spec
        if not (tree and workload.open_attempt) or tree.is_leaf(workload.status.queue):
            return None
        if spec.owner.is_namespace:
            return tree.leaves_by_namespace.get(spec.namespace)
        group = self._directory.groups.get(spec.group.id)
        return leaf_of(tree, group, spec.charged_namespace) if group else None

    def _make_due(self) -> None:
        self._is_due = True
