"""Which quota tree is in force."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Unavailable
from graphql_api.base.names import shortened
from graphql_api.base.signals import Signal
from graphql_api.definitions.kind import Definition, Kind
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.store import Store
from graphql_api.quota.tree import QuotaTree, decode_tree
from graphql_api.quota.written import NODE_SHAPE

_NAMESPACE = "kube-system"

QUOTA_TREES = Kind(
    resource=Resource("scheduling.sigs.k8s.io/v1beta1", "ElasticQuotaTree", "elasticquotatrees"),
    noun="quota tree",
    spec={"root": NODE_SHAPE},
    decode=decode_tree,
    warnings=lambda tree: tree.at(utc_now()).warnings,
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
        self.store = Store(replace(QUOTA_TREES, decode=self._decode), kube, _NAMESPACE)
        # With the overrides that are in force.
        self.current: QuotaTree | None = None
        self.changed = Signal()
        self._good: QuotaTree | None = None
        # With the uid of its object: it never stands in for another tree.
        self._last_good: tuple[str, QuotaTree] | None = None
        self._decoded: tuple[object, QuotaTree] | None = None
        self._next_change: datetime | None = None
        self.store.mirror.listen(self._choose)

    @property
    def is_unknown(self) -> bool:
        """There is a tree, but no good version of it has been seen. That is not "no limits"."""
        return self.current is None and bool(self.store.mirror.items)

    @property
    def name_in_force(self) -> str | None:
        return next((tree.name for tree in self._oldest_first()), None)

    @property
    def sound_manifest(self) -> Document | None:
        stored = self._oldest_first()
        if not (stored and stored[0].value):
            return None
        return {"uid": stored[0].manifest["metadata"]["uid"], "spec": stored[0].manifest["spec"]}

    def fall_back_on(self, sound_manifest: Document) -> None:
        # What an earlier release took for sound may be so no longer.
        with contextlib.suppress(BadInput):
            self._last_good = (sound_manifest["uid"], decode_tree(Reader(sound_manifest)))
            self._choose()

    def is_among(self, subjects: Iterable[str]) -> bool:
        return any(each.startswith(self.store.subject("")) for each in subjects)

    async def follow_overrides(self) -> None:
        if self._next_change and self._next_change <= utc_now():
            self._enforce(self._good)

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

    def _decode(self, manifest: Reader) -> QuotaTree:
        """Each new status comes back through the watch, with the same spec."""
        spec = manifest.at("spec").value
        if self._decoded is None or self._decoded[0] != spec:
            self._decoded = (spec, decode_tree(manifest))
        return self._decoded[1]

    def _choose(self, *_change: object) -> None:
        oldest = next(iter(self._oldest_first()), None)
        uid = oldest.manifest["metadata"]["uid"] if oldest else ""
        if oldest and oldest.value:
            self._last_good = (uid, oldest.value)
        good = self._last_good[1] if self._last_good and self._last_good[0] == uid else None
        if good is not self._good or good is None:
            self._enforce(good)

    def _enforce(self, good: QuotaTree | None) -> None:
        now = utc_now()
        self._good, self.current = good, good and good.at(now)
        self._next_change = good.next_change(now) if good else None
        self.changed.fire()

    def _oldest_first(self) -> list[Definition[QuotaTree]]:
        return sorted(self.store.all(), key=lambda t: t.manifest["metadata"]["creationTimestamp"])
