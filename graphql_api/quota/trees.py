"""Which quota tree is in force."""

from collections.abc import Iterator

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.errors import BadInput, Unavailable
from graphql_api.base.names import shortened
from graphql_api.base.signals import Signal
from graphql_api.definitions.kind import Definition, Kind
from graphql_api.definitions.store import Store
from graphql_api.quota.tree import NODE_SHAPE, QuotaTree, decode_tree

_NAMESPACE = "kube-system"

QUOTA_TREES = Kind(
    resource=Resource("scheduling.sigs.k8s.io/v1beta1", "ElasticQuotaTree", "elasticquotatrees"),
    noun="quota tree",
    spec={"root": NODE_SHAPE},
    decode=decode_tree,
    warnings=lambda tree: tree.warnings,
    is_singleton=True,
)


def check_leaf(tree: QuotaTree | None, field: str, queue: str) -> None:
    if tree and not tree.is_leaf(queue):
        leaves = ", ".join(node.id for node in tree.nodes.values() if node.is_leaf)
        raise BadInput(
            field, f'"{queue}" is not a leaf of the tree; use one of {shortened(leaves, 400)}'
        )


class Trees:
    """The oldest tree counts. While it is malformed, its last good version stays in force."""

    def __init__(self, kube: Kube) -> None:
        self.store = Store(QUOTA_TREES, kube, _NAMESPACE)
        self.current: QuotaTree | None = None
        self.changed = Signal()
        self.store.mirror.listen(self._choose)

    @property
    def is_unknown(self) -> bool:
        """There is a tree, but no good version of it has been seen. That is not "no limits"."""
        return self.current is None and bool(self.store.mirror.items)

    @property
    def name_in_force(self) -> str | None:
        return next((tree.name for tree in self._oldest_first()), None)

    def require_known(self) -> None:
        if self.is_unknown:
            raise Unavailable(
                "The quota tree", "it is malformed, and an administrator must mend it"
            )

    def warnings(self) -> Iterator[str]:
        """About what is stored, and then about the tree in force."""
        stored = self._oldest_first()
        if stored and stored[0].problem:
            consequence = "its last good version applies" if self.current else "nothing can start"
            yield f"the stored tree is malformed, so {consequence}: {stored[0].problem}"
        for ignored in stored[1:]:
            yield f'the tree "{ignored.name}" is ignored, since "{stored[0].name}" is older'
        yield from self.current.warnings if self.current else ()

    def findings(self) -> Iterator[str]:
        return (f"In the quota tree, {warning}." for warning in self.warnings())

    def check_queue(self, field: str, queue: str) -> None:
        check_leaf(self.current, field, queue)

    def _choose(self, *_change: object) -> None:
        stored = self._oldest_first()
        self.current = (stored[0].value or self.current) if stored else None
        self.changed.fire()

    def _oldest_first(self) -> list[Definition[QuotaTree]]:
        return sorted(self.store.all(), key=lambda t: t.manifest["metadata"]["creationTimestamp"])
