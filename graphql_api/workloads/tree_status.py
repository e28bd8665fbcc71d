"""Shows each node's use in the tree's own status, for `kubectl`. Moorage never reads it back."""

from collections.abc import Iterable

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.kube import Kube
from graphql_api.base.documents import Document, patch_between
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.quantities import format_resources, total
from graphql_api.workloads.overview import NodeUse, Overview


class TreeStatus:
    def __init__(self, kube: Kube, overview: Overview, leadership: Leadership) -> None:
        self._kube = kube
        self._overview = overview
        self._leadership = leadership
        self._is_outdated = True
        overview.bookkeeper.changed.listen(self._outdate)
        overview.trees.store.mirror.listen(self._outdate)

    async def write(self) -> None:
        trees = self._overview.trees
        stored = trees.store.get(trees.name_in_force or "")
        if not (self._is_outdated and stored and self._leadership.epoch):
            return
        self._is_outdated = False
        shown = stored.manifest.get("status") or {}
        wanted = {"root": _nested(self._overview.tree_use()), "warnings": list(trees.warnings())}
        patch = patch_between(
            {key: shown[key] for key in wanted if key in shown},
            {key: value for key, value in wanted.items() if value},
        )
        if not patch:
            return
        place = (trees.store.kind.resource, trees.store.namespace, stored.name)
        try:
            await self._kube.patch(*place, {"status": patch}, subresource="status")
        except Unavailable:
            self._is_outdated = True
            raise
        except Rejected:
            pass  # It has gone, or its definition has no status.

    def _outdate(self, *_change: object) -> None:
        self._is_outdated = True


def _nested(uses: Iterable[NodeUse]) -> Document | None:
    """In ACK's shape, where `request` is what is used and what waits together."""
    nodes: dict[str, Document] = {}
    for use in uses:
        node = nodes[use.node.id] = {
            "name": use.node.name,
            "used": format_resources(use.used),
            "request": format_resources(total([use.used, use.pending])),
        }
        if use.node.namespaces:
            node["namespaces"] = list(use.node.namespaces)
        if use.node.parent_id:
            nodes[use.node.parent_id].setdefault("children", []).append(node)
    return next(iter(nodes.values()), None)
