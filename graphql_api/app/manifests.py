"""Puts together what reads and writes the site as a text of manifests."""

from graphql_api.app.management import Management
from graphql_api.identity.groups import Groups
from graphql_api.manifests.apply import Applier
from graphql_api.manifests.cray.config import CrayConfig
from graphql_api.manifests.export import Exporter
from graphql_api.manifests.site import Site
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.manifests import SyncSetManifests


class Manifests:
    def __init__(self, management: Management, groups: Groups, sync_sets: SyncSetManifests) -> None:
        site = Site(
            stores=(
                management.trees.store,
                *management.inventory.stores,
                *management.catalog.stores,
            ),
            catalog=management.catalog,
            trees=management.trees,
            directory=management.directory,
            namespaces=management.namespaces,
            editor=management.editor,
            tree_editor=management.tree_editor,
            groups=groups,
            users=management.users,
            changes=management.changes,
            kube=management.stores.kube,
        )
        self.applier = Applier(site, {SYNC_SETS.resource: sync_sets.target})
        self.exporter = Exporter(site, sync_sets.exported)
        self.cray = CrayConfig(site, self.applier)
