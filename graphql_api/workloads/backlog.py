"""What the waiting work asks for, by leaf, kept current one workload at a time."""

from graphql_api.base.quantities import Resources, total
from graphql_api.workloads.model import Phase, Workload


class Backlog:
    def __init__(self) -> None:
        self.by_leaf: dict[str, Resources] = {}
        self._counted: dict[str, tuple[str, Resources]] = {}

    def note(self, workload: Workload) -> None:
        """Call it with each new version."""
        if old := self._counted.pop(workload.id, None):
            leaf, requests = old
            asked = self.by_leaf.pop(leaf, {})
            if left := {name: n for name in asked if (n := asked[name] - requests.get(name, 0))}:
                self.by_leaf[leaf] = left
        if workload.status.phase is Phase.QUEUED and (queue := workload.status.queue):
            requests = workload.spec.requests
            self._counted[workload.id] = (queue, requests)
            self.by_leaf[queue] = total((self.by_leaf.get(queue, {}), requests))
