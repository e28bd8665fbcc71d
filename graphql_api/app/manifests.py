"""Puts together what reads and writes the site as a text of manifests."""

from graphql_api.app.management import Management
from graphql_api.definitions.apply import Applier
from graphql_api.definitions.editor import Editor
from graphql_api.identity.groups import Groups


class Manifests:
    def __init__(self, management: Management, editor: Editor, groups: Groups) -> None:
        self.applier = Applier(
            stores=(*management.catalog.stores, management.trees.store),
            editor=editor,
            changes=management.changes,
            kube=management.stores.kube,
            namespaces=management.namespaces,
        )
