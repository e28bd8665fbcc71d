"""Changes to one node of a tree's manifest, and which leaves a change has moved. No I/O."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, NotFound
from graphql_api.quota.tree import QuotaTree

# From the stored root, and the tree that it makes, to the new root.
Edit = Callable[[Document, QuotaTree], Document]


def adding(parent_id: str, node: Mapping[str, Any]) -> Edit:
    def edit(root: Document, tree: QuotaTree) -> Document:
        root = deepcopy(root)
        _attach(_find(root, tree, parent_id), _changed({}, node))
        return root

    return edit


def updating(node_id: str, fields: Mapping[str, Any], parent_id: str | None) -> Edit:
    def edit(root: Document, tree: QuotaTree) -> Document:
        root = deepcopy(root)
        node = _find(root, tree, node_id)
        if parent_id and parent_id != tree.nodes[node_id].parent_id:
            parent = _find(root, tree, parent_id)
            if any(each.id == node_id for each in tree.path_from(parent_id)):
                raise BadInput("parentId", "is the node itself, or below it")
            _detach(root, tree, node_id)
            _attach(parent, node)
        _changed(node, fields)
        return root

    return edit


def removing(node_id: str) -> Edit:
    def edit(root: Document, tree: QuotaTree) -> Document:
        root = deepcopy(root)
        if _find(root, tree, node_id) is root:
            raise BadInput("id", "is the root; use deleteQuotaTree")
        if not tree.is_leaf(node_id):
            raise BadInput("id", "has children; move or delete those first")
        _detach(root, tree, node_id)
        return root

    return edit


def moved_leaves(
    old: QuotaTree | None, new: QuotaTree, renamed: Mapping[str, str] | None = None
) -> dict[str, str]:
    """From old id to new. A leaf is known again by its name, or else by its namespaces."""
    leaves = [node for node in new.nodes.values() if node.is_leaf]
    by_name = {node.name: node.id for node in leaves}
    by_namespaces = {frozenset(node.namespaces): node.id for node in leaves if node.namespaces}
    moves = {}
    for node in old.nodes.values() if old else ():
        if node.is_leaf and not new.is_leaf(node.id):
            named = by_name.get((renamed or {}).get(node.id, node.name))
            if found := named or by_namespaces.get(frozenset(node.namespaces)):
                moves[node.id] = found
    return moves


def _find(root: Document, tree: QuotaTree, node_id: str) -> Document:
    if node_id not in tree.nodes:
        raise NotFound("quota node", node_id)
    found = root
    for step in reversed(list(tree.path_from(node_id))[:-1]):
        found = next(child for child in found["children"] if child["name"] == step.name)
    return found


def _attach(parent: Document, node: Document) -> None:
    parent["children"] = [*(parent.get("children") or ()), node]


def _detach(root: Document, tree: QuotaTree, node_id: str) -> None:
    node = tree.nodes[node_id]
    assert node.parent_id
    parent = _find(root, tree, node.parent_id)
    parent["children"] = [child for child in parent["children"] if child["name"] != node.name]


def _changed(node: Document, fields: Mapping[str, Any]) -> Document:
    for name, value in fields.items():
        if value is None:
            node.pop(name, None)
        else:
            node[name] = value
    return node
