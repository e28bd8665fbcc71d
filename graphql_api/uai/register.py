"""Finds UAIs: the unfinished ones in memory, and the others in SQL."""

from collections.abc import Iterable

from graphql_api.base.names import DNS_LABEL
from graphql_api.uai.model import Uai, uai_id
from graphql_api.workloads.board import Board
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Workload
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.submission import LARGEST_SWEEP


class Register:
    def __init__(self, board: Board, stored: WorkloadStore) -> None:
        # By id, each with those of its replicas that are unfinished. It may lag behind SQL.
        self.unfinished: dict[str, Uai] = {}
        self._board = board
        self._stored = stored
        board.listen(self._workload_changed)

    async def current(self) -> list[Uai]:
        """The unfinished ones, oldest first."""
        await self._board.sync()
        return sorted(self.unfinished.values(), key=lambda uai: uai.workload.serial)

    async def made_from(self, uai_class: str) -> list[str]:
        """The names of the lasting UAIs of that class, and of the brokers that create from it."""
        return [
            uai.name
            for uai in await self.current()
            if uai_class in (uai.snapshot.uai_class, uai.snapshot.creation_class) and not uai.end
        ]

    async def get(self, id_: str) -> Uai | None:
        return next(iter(await self.get_all([id_])), None)

    async def get_all(self, ids: Iterable[str]) -> list[Uai]:
        """Those that exist, with one look at SQL for all the unfinished ones."""
        await self._board.sync()
        found = [self.unfinished.get(id_) or await self._finished(id_) for id_ in ids]
        return [uai for uai in found if uai]

    async def _finished(self, id_: str) -> Uai | None:
        if not DNS_LABEL.allows(id_):
            return None
        # Each is a sweep, if only of one.
        wanted = Filter(kind=WorkloadKind.UAI, sweep=id_)
        replicas = await self._stored.page(wanted, limit=LARGEST_SWEEP)
        return next(iter(Uai.of(replicas)), None)

    def _workload_changed(self, workload: Workload) -> None:
        if workload.spec.kind is not WorkloadKind.UAI:
            return
        old = self.unfinished.pop(uai_id(workload), None)
        others = [each for each in old.replicas if each.id != workload.id] if old else []
        for uai in Uai.of(others if workload.is_final else [*others, workload]):
            self.unfinished[uai.id] = uai
