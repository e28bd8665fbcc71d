"""Keeps the guard's label on the namespaces of the quota tree, and on no others."""

from collections.abc import Iterator

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import NAMESPACES
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected
from graphql_api.foreign.marks import GUARDED
from graphql_api.identity.namespaces import Namespaces
from graphql_api.quota.tree import QuotaTree
from graphql_api.quota.trees import Trees


def to_guard(tree: QuotaTree | None, spared: Namespaces) -> set[str]:
    return set(filter(spared.may_be_guarded, tree.leaves_by_namespace if tree else ()))


def is_guarded(namespace: Document) -> bool:
    return bool(dig(namespace, "metadata", "labels", GUARDED) == "true")


class GuardedNamespaces:
    def __init__(
        self, *, kube: Kube, trees: Trees, spared: Namespaces, leadership: Leadership
    ) -> None:
        self.mirror = Mirror(kube, NAMESPACES, is_guarded)
        self._kube = kube
        self._trees = trees
        self._spared = spared
        self._leadership = leadership
        self._refusals: dict[str, str] = {}

    @property
    def wanted(self) -> set[str]:
        return to_guard(self._trees.current, self._spared)

    def findings(self) -> Iterator[str]:
        for name, refusal in self._refusals.items():
            yield f"The label {GUARDED} of the namespace {name} cannot be changed: {refusal}"

    async def reconcile(self) -> None:
        refusals = {}
        for name, value in self._changes().items():
            patch = {"metadata": {"labels": {GUARDED: value}}}
            try:
                self.mirror.absorb(await self._kube.patch(NAMESPACES, None, name, patch))
            except Rejected as refusal:
                if refusal.status != 404:
                    refusals[name] = refusal.problem
        self._refusals = refusals

    def _changes(self) -> dict[str, str | None]:
        trees = self._trees
        if not (self._leadership.epoch and trees.store.mirror.freshness.fresh):
            return {}
        # A malformed tree may have been meant to list any namespace.
        may_remove = trees.name_in_force is None or trees.sound_manifest is not None
        wanted = self.wanted
        return {
            name: None if has_label else "true"
            for (_, name), has_label in self.mirror.items.items()
            if has_label != (name in wanted) and (may_remove or not has_label)
        }
