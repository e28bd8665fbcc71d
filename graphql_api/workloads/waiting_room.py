"""The queues in memory, kept in step with the board, the directory and the tree."""

from collections.abc import Hashable

from graphql_api.identity.directory import Directory
from graphql_api.quota.trees import Trees
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.rights import applicant_for, are_current, rights_key
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.sites import Sites


class WaitingRoom:
    """Changes only mark workloads as outdated, and `queues` brings those up to date."""

    def __init__(
        self,
        *,
        board: Board,
        bookkeeper: Bookkeeper,
        sites: Sites,
        directory: Directory,
        trees: Trees,
    ) -> None:
        # Those whose stored decision or queue is missing or out of date.
        self.untold: set[str] = set()
        self._board = board
        self._bookkeeper = bookkeeper
        self._sites = sites
        self._directory = directory
        self._trees = trees
        self._queues: Queues | None = None
        self._outdated: set[str] = set()
        self._are_rights_in_doubt = False
        board.listen(self._workload_changed)
        directory.changed.listen(self._directory_changed)
        trees.changed.listen(self.start_over)

    def applicant(self, blank: Applicant) -> Applicant:
        return applicant_for(blank, self._directory, self._trees.current)

    def queues(self) -> Queues:
        site, ledger = self._sites.current(), self._bookkeeper.ledger()
        if self._queues and self._are_rights_in_doubt:
            # Most changes to the directory concern nobody who waits, and starting over is slow.
            waiting = self._queues.applicants.values()
            if not are_current(waiting, self._directory, self._trees.current):
                self.start_over()
        self._are_rights_in_doubt = False
        if self._queues is None:
            self._queues, self._outdated = Queues((), site), set(self._board.workloads)
            self.untold.clear()
        rights: dict[Hashable, Applicant] = {}
        while self._outdated:
            self._read(self._outdated.pop(), self._queues, rights)
        self._queues.begin(Shares(ledger, site), ledger.take_changed_scopes())
        return self._queues

    def is_empty(self) -> bool:
        """While nothing waits, news of pods need not be taken into the ledger one by one."""
        has_been_empty = self._queues and not self._queues.applicants and not self._outdated
        return bool(has_been_empty) or not self.queues().applicants

    async def tidy(self) -> None:
        """Where nothing waits and nobody asks, the marks would otherwise pile up for ever."""
        if self._queues:
            self.queues()
        else:
            self._bookkeeper.ledger().take_changed_scopes()

    def start_over(self) -> None:
        self._queues = None

    def read_again(self, workload_id: str) -> None:
        if self._queues:
            self._outdated.add(workload_id)

    def _directory_changed(self) -> None:
        self._are_rights_in_doubt = True

    def _workload_changed(self, workload: Workload) -> None:
        if self._queues and (
            workload.status.phase is Phase.QUEUED or workload.id in self._queues.applicants
        ):
            self._outdated.add(workload.id)

    def _read(self, workload_id: str, queues: Queues, rights: dict[Hashable, Applicant]) -> None:
        """`rights` are those that have just been worked out, since a sweep's are all the same."""
        workload, old = self._board.workloads.get(workload_id), queues.applicants.get(workload_id)
        self.untold.discard(workload_id)
        if workload is None or workload.status.phase is not Phase.QUEUED:
            return queues.remove(workload_id)
        if (like := rights.get(key := rights_key(workload.spec))) is None:
            like = rights[key] = self.applicant(Applicant(spec=workload.spec))
        new = like.for_workload(workload)
        if workload.status.decision is None or workload.status.queue != new.leaf:
            self.untold.add(workload_id)
        if old and old.shape == new.shape:
            return queues.replace(new)
        queues.remove(workload_id)
        return queues.add(new)
