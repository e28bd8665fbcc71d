"""What `apply` writes through, and `export` reads from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.base.documents import Document
from graphql_api.catalog.catalog import Catalog
from graphql_api.changes.runner import Changes
from graphql_api.definitions.editor import DEFINITION_NAME, Editor
from graphql_api.definitions.kind import Definition, Kind
from graphql_api.definitions.store import Store
from graphql_api.identity.directory import Directory
from graphql_api.identity.groups import Groups
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.users import Users
from graphql_api.quota.editor import TreeEditor
from graphql_api.quota.trees import Trees


@dataclass(frozen=True, kw_only=True)
class Site:
    # In the order in which they are written.
    stores: Sequence[Store[Any]]
    catalog: Catalog
    trees: Trees
    directory: Directory
    namespaces: Namespaces
    editor: Editor
    tree_editor: TreeEditor
    groups: Groups
    users: Users
    changes: Changes
    kube: Kube

    def store_of(self, kind: Kind[Any]) -> Store[Any]:
        return next(store for store in self.stores if store.kind is kind)

    def stored(self, kind: Kind[Any], name: str) -> Document:
        """The manifest, or an empty one."""
        found = self.store_of(kind).get(name)
        return found.manifest if found else {}


def is_sound(definition: Definition[Any] | None) -> bool:
    """Whether a text could describe it."""
    return bool(definition and definition.value and DEFINITION_NAME.allows(definition.name))
