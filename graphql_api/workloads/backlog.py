"""What the waiting work asks for, by leaf, kept current one workload at a time."""

from collections import Counter, defaultdict

from graphql_api.base.quantities import Resources
from graphql_api.workloads.model import Phase, Workload


class Backlog:
    def __init__(self) -> None:
        self.by_leaf: dict[str, Counter[str]] = defaultdict(Counter)
        self._counted: dict[str, tuple[str, Resources]] = {}

    def note(self, workload: Workload) -> None:
        """Call it with each new version."""
        if old := self._counted.pop(workload.id, None):
            leaf, requests = old
            self.by_leaf[leaf] -= Counter(requests)
            if not self.by_leaf[leaf]:
                del self.by_leaf[leaf]
        if workload.status.phase is Phase.QUEUED and (queue := workload.status.queue):
            requests = workload.spec.requests
            self._counted[workload.id] = (queue, requests)
            self.by_leaf[queue].update(requests)
