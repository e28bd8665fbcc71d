"""Puts together people, definitions, and the changes to them."""

from collections.abc import Sequence
from typing import Any

from graphql_api.app.loops import Loop, every, watches
from graphql_api.app.settings import Settings
from graphql_api.app.stores import Stores
from graphql_api.backends.mirror import Mirror
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.claims import Storage
from graphql_api.catalog.git_sync import GitSync
from graphql_api.catalog.secret_editor import SyncCopies
from graphql_api.catalog.uai_relations import UaiRelations
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.codec import PlanCodec
from graphql_api.changes.journal import Journal
from graphql_api.changes.model import Step
from graphql_api.changes.object_steps import OBJECT_STEPS
from graphql_api.changes.runner import Changes
from graphql_api.changes.text_index import TextIndex
from graphql_api.definitions.editor import Editor
from graphql_api.definitions.role_keeper import RoleKeeper
from graphql_api.definitions.store import Store
from graphql_api.devices.inventory import Inventory
from graphql_api.identity.access_tokens import AccessTokens
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_steps import GROUP_STEPS
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.role_steps import ROLE_STEPS
from graphql_api.identity.ssh.authority import Authority
from graphql_api.identity.ssh.logins import Logins
from graphql_api.identity.ssh.server_keys import ServerKeys
from graphql_api.identity.ssh.user_keys import DeleteSshKeys, SshKeys
from graphql_api.identity.sync import DirectorySync
from graphql_api.identity.system import UpdateRealm
from graphql_api.identity.user_steps import USER_STEPS
from graphql_api.identity.users import Users
from graphql_api.pipelines.generation_store import ForgetGenerations
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.sync_sets import SyncSets
from graphql_api.pipelines.vouchers import Disown, Vouch, Vouchers
from graphql_api.quota.editor import TreeEditor
from graphql_api.quota.last_good import LastGoodTree
from graphql_api.quota.trees import Trees

STEPS: tuple[type[Step], ...] = (
    *OBJECT_STEPS,
    *ROLE_STEPS,
    *GROUP_STEPS,
    *USER_STEPS,
    DeleteSshKeys,
    UpdateRealm,
    SyncCopies,
    Vouch,
    Disown,
    ForgetGenerations,
)


class Management:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        kube, keycloak = stores.kube, stores.keycloak
        self.stores = stores
        self.namespaces = Namespaces(settings.catalog_namespace, settings.own_namespace)
        self.directory = Directory(settings.everyone_group)
        self.sync = DirectorySync(self.directory, keycloak, settings.full_read_seconds)
        self.access_tokens = AccessTokens(
            keycloak,
            issuer=settings.issuer,
            audience=settings.audience,
            own_clients=settings.clients,
        )
        self.ssh_keys = SshKeys(stores.database)
        self.server_keys = ServerKeys(stores.database)
        self.authority = Authority(self.server_keys)
        self.logins = Logins(stores.database)
        self.catalog = Catalog(
            kube,
            namespace=settings.catalog_namespace,
            role_prefix=settings.role_prefix,
            storage=Storage(settings.storage_class, settings.default_dataset_gib),
        )
        self.uai_relations = UaiRelations(self.catalog, self.namespaces)
        self.trees = Trees(kube)
        self.last_good_tree = LastGoodTree(self.trees, stores.database)
        self.inventory = Inventory(kube, settings.catalog_namespace, settings.device_labels)
        self.git_sync = GitSync(self.catalog, kube, settings.git_sync_image)
        self.sync_sets = SyncSets(
            Store(SYNC_SETS, kube, settings.catalog_namespace),
            Vouchers(stores.database),
            self.directory,
            self.catalog,
            lambda: self.catch_up.unsettled(),
        )
        self.mirrors: Sequence[Mirror[Any]] = (
            *self.catalog.mirrors,
            *self.inventory.mirrors,
            self.trees.store.mirror,
            self.git_sync.mirror,
            self.sync_sets.store.mirror,
        )
        # A write that timed out must have landed or died before another replica judges it.
        self.journal = Journal(stores.database, lease_seconds=settings.request_seconds + 2)
        rereaders = (
            self.catalog.reread,
            self.trees.store.reread,
            self.inventory.reread,
            self.sync_sets.store.reread,
        )
        self.catch_up = CatchUp(
            self.journal, rereaders, stores.database.version, self.sync.read_back
        )
        self.changes = Changes(
            journal=self.journal,
            codec=PlanCodec(STEPS),
            catch_up=self.catch_up,
            kube=kube,
            keycloak=keycloak,
            database=stores.database,
        )
        self.users = Users(directory=self.directory, changes=self.changes, keycloak=keycloak)
        self.editor = Editor(
            changes=self.changes,
            kube=kube,
            keycloak=keycloak,
            directory=self.directory,
            relations=self.uai_relations,
        )
        self.tree_editor = TreeEditor(
            trees=self.trees,
            editor=self.editor,
            changes=self.changes,
            catch_up=self.catch_up,
            directory=self.directory,
        )
        self.role_keeper = RoleKeeper(self.catalog.stores, self.directory, self.changes)

    def reading_loops(self) -> dict[str, Loop]:
        return {**watches(self.mirrors), "the realm's events": self.sync.follow}

    def loops(self) -> dict[str, Loop]:
        return {
            **self.reading_loops(),
            "the realm's full read": every(1, self.sync.read_all_when_due),
            "the realm's keys": every(60, self.access_tokens.fetch_keys),
            "the recovery of changes": every(0.5, self.changes.recover),
            "the renewal of changes": every(1, self.changes.renew),
            "the indexing of changes": every(5, TextIndex(self.stores.database).catch_up),
            "the creation of roles": every(0.25, self.role_keeper.reconcile),
            "the tree's overrides": every(0.25, self.trees.follow_overrides),
            "the last good tree": every(0.25, self.last_good_tree.reconcile),
            "the pruning of logins": every(600, self.logins.prune),
            "the git datasets": every(0.5, self.git_sync.reconcile),
        }
