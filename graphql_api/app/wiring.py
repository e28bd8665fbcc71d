"""The one place where the parts are put together."""

import contextlib
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from graphql_api.app.health import Health
from graphql_api.app.loops import Loop, every, running
from graphql_api.app.services import Services
from graphql_api.app.settings import PlacementMode, Settings
from graphql_api.backends.coordination import Leadership
from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.migrate import migrate
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import NODES
from graphql_api.backends.sql import Database
from graphql_api.base.errors import Unavailable
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.datasets import Storage
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.codec import PlanCodec
from graphql_api.changes.journal import Journal
from graphql_api.changes.object_steps import OBJECT_STEPS
from graphql_api.changes.runner import Changes
from graphql_api.definitions.apply import Applier
from graphql_api.definitions.editor import Editor
from graphql_api.definitions.role_keeper import RoleKeeper
from graphql_api.devices.node_labels import decode_node
from graphql_api.identity.access_tokens import AccessTokens
from graphql_api.identity.account_steps import ACCOUNT_STEPS
from graphql_api.identity.api_tokens import ApiTokens
from graphql_api.identity.authentication import Authentication
from graphql_api.identity.directory import Directory
from graphql_api.identity.groups import Groups
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.role_steps import ROLE_STEPS
from graphql_api.identity.sync import DirectorySync
from graphql_api.identity.users import Users
from graphql_api.pods.census import PodCensus
from graphql_api.pods.driver import PodDriver
from graphql_api.pods.jobs import JobResolver
from graphql_api.pods.supplier import Supplier
from graphql_api.pods.sweeper import Sweeper
from graphql_api.quota.trees import Trees
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.follower import Follower
from graphql_api.workloads.overview import Overview
from graphql_api.workloads.service import Workloads
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.transitions import Patience


@dataclass(frozen=True)
class _Stores:
    database: Database
    kube: Kube
    keycloak: Keycloak


@contextlib.asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    """Connect, migrate, and run the loops. The mirrors load in the background."""
    async with contextlib.AsyncExitStack() as cleanup:
        stores = await _connect(settings, cleanup)
        await migrate(stores.database)
        management = _Management(settings, stores)
        launching = _Launching(settings, stores, management)
        await management.catch_up.start_from_now()
        cleanup.push_async_callback(_resign, launching.leadership)
        await cleanup.enter_async_context(running(management.loops() | launching.loops()))
        cleanup.push_async_callback(management.changes.drain)
        yield _services(management, launching)


async def _connect(settings: Settings, cleanup: contextlib.AsyncExitStack) -> _Stores:
    database = Database(settings.database_url.get_secret_value())
    cleanup.push_async_callback(database.close)
    kube = await Kube.connect(settings.kubeconfig, settings.request_seconds)
    cleanup.push_async_callback(kube.aclose)
    keycloak = Keycloak(
        url=settings.keycloak_url,
        realm=settings.keycloak_realm,
        client_id=settings.keycloak_client_id,
        client_secret=settings.keycloak_client_secret.get_secret_value(),
        timeout=settings.request_seconds,
    )
    cleanup.push_async_callback(keycloak.close)
    return _Stores(database, kube, keycloak)


async def _resign(leadership: Leadership) -> None:
    with contextlib.suppress(Unavailable):
        await leadership.resign()


class _Management:
    """People, definitions, and the changes to them."""

    def __init__(self, settings: Settings, stores: _Stores) -> None:
        kube, keycloak = stores.kube, stores.keycloak
        self.stores = stores
        self.namespaces = Namespaces(settings.catalog_namespace, settings.own_namespace)
        self.directory = Directory(settings.everyone_group)
        self.sync = DirectorySync(self.directory, keycloak, settings.full_read_seconds)
        self.access_tokens = AccessTokens(
            keycloak, issuer=settings.issuer, audience=settings.audience
        )
        self.catalog = Catalog(
            kube,
            namespace=settings.catalog_namespace,
            role_prefix=settings.role_prefix,
            storage=Storage(settings.storage_class, settings.default_dataset_gib),
        )
        self.trees = Trees(kube)
        self.definitions = (*self.catalog.stores, self.trees.store)
        self.mirrors: Sequence[Mirror[Any]] = (*self.catalog.mirrors, self.trees.store.mirror)
        # A write that timed out must have landed or died before another replica judges it.
        self.journal = Journal(stores.database, lease_seconds=settings.request_seconds + 2)
        rereaders = (self._reread_realm, self.catalog.reread, self.trees.store.reread)
        self.catch_up = CatchUp(self.journal, rereaders)
        self.changes = Changes(
            journal=self.journal,
            codec=PlanCodec((*OBJECT_STEPS, *ROLE_STEPS, *ACCOUNT_STEPS)),
            catch_up=self.catch_up,
            kube=kube,
            keycloak=keycloak,
        )
        self.role_keeper = RoleKeeper(self.catalog.stores, self.directory, self.changes)

    def loops(self) -> dict[str, Loop]:
        return {
            **{f"the watch of {mirror.freshness.name}": mirror.run for mirror in self.mirrors},
            "the realm's events": self.sync.follow,
            "the realm's full read": every(1, self.sync.read_all_when_due),
            "the realm's keys": every(60, self.access_tokens.fetch_keys),
            "the recovery of changes": every(0.5, self.changes.recover),
            "the renewal of changes": every(1, self.changes.renew),
            "the creation of roles": every(0.25, self.role_keeper.reconcile),
        }

    async def _reread_realm(self, _subjects: Collection[str]) -> None:
        if self.directory.freshness.fresh:
            await self.sync.poll()


class _Launching:
    """Workloads, from submission to the last pod."""

    def __init__(self, settings: Settings, stores: _Stores, management: _Management) -> None:
        kube, directory, trees = stores.kube, management.directory, management.trees
        stored = WorkloadStore(stores.database)
        self.leadership = leadership = Leadership(stores.database, settings.lease_seconds)
        self.nodes = nodes = Mirror(kube, NODES, decode_node)
        self.census = census = PodCensus(kube)
        self.board = board = Board(stored)
        self.mirrors: Sequence[Mirror[Any]] = (nodes, census.pods, census.warnings)
        cluster = (nodes.freshness, census.pods.freshness)
        supplier = Supplier(kube, settings.catalog_namespace)
        driver = PodDriver(kube=kube, census=census, supplier=supplier, nodes=nodes, board=board)
        bookkeeper = Bookkeeper(
            board=board, census=census, nodes=nodes, trees=trees, directory=directory
        )
        self.admission = Admission(
            board=board,
            bookkeeper=bookkeeper,
            directory=directory,
            trees=trees,
            nodes=nodes,
            leadership=leadership,
            sources=(*cluster, directory.freshness, trees.store.mirror.freshness),
            pins_nodes=settings.placement is PlacementMode.NODE,
        )
        self.follower = Follower(
            board=board,
            driver=driver,
            nodes=nodes,
            leadership=leadership,
            sources=cluster,
            patience=_patience(settings),
        )
        self.sweeper = Sweeper(
            kube=kube,
            census=census,
            board=board,
            stored=stored,
            leadership=leadership,
            keep_ended=timedelta(seconds=settings.keep_pod_seconds),
        )
        self.workloads = Workloads(
            database=stores.database,
            stored=stored,
            board=board,
            admission=self.admission,
            trees=trees,
            driver=driver,
        )
        self.overview = Overview(board=board, bookkeeper=bookkeeper, trees=trees, nodes=nodes)
        census.on_footprint_change(bookkeeper.pod_changed)
        census.on_own_pod_change(self.follower.look_at)

    def loops(self) -> dict[str, Loop]:
        return {
            **{f"the watch of {mirror.freshness.name}": mirror.run for mirror in self.mirrors},
            "the copy of workloads": every(0.2, self.board.sync),
            "leadership": self.leadership.run,
            "admission": self.admission.run,
            "the following of workloads": self.follower.run,
            "the sweeping of pods": every(1, self.sweeper.sweep),
        }


def _patience(settings: Settings) -> Patience:
    pins_nodes = settings.placement is PlacementMode.NODE
    return Patience(
        start=timedelta(seconds=settings.start_seconds),
        unschedulable=timedelta(seconds=settings.unschedulable_seconds) if pins_nodes else None,
        lost_node=timedelta(seconds=settings.lost_node_seconds),
        retries=settings.retries,
        first_backoff=timedelta(seconds=settings.backoff_seconds),
    )


def _services(management: _Management, launching: _Launching) -> Services:
    stores, directory, changes = management.stores, management.directory, management.changes
    namespaces, trees = management.namespaces, management.trees
    api_tokens = ApiTokens(stores.database)
    editor = Editor(
        changes=changes, kube=stores.kube, keycloak=stores.keycloak, directory=directory
    )
    watched = (mirror.freshness for mirror in (*management.mirrors, *launching.mirrors))
    return Services(
        catch_up=management.catch_up,
        authentication=Authentication(
            directory=directory,
            sync=management.sync,
            access_tokens=management.access_tokens,
            api_tokens=api_tokens,
        ),
        directory=directory,
        users=Users(directory=directory, changes=changes),
        groups=Groups(
            directory=directory,
            changes=changes,
            keycloak=stores.keycloak,
            namespaces=namespaces,
            check_queue=trees.check_queue,
        ),
        api_tokens=api_tokens,
        namespaces=namespaces,
        catalog=management.catalog,
        editor=editor,
        applier=Applier(
            stores=management.definitions,
            editor=editor,
            changes=changes,
            kube=stores.kube,
            namespaces=namespaces,
        ),
        trees=trees,
        jobs=JobResolver(management.catalog, namespaces),
        workloads=launching.workloads,
        overview=launching.overview,
        health=Health(
            mirrors=(directory.freshness, launching.board.freshness, *watched),
            reporters=(management.role_keeper.findings, trees.findings, launching.sweeper.findings),
            journal=management.journal,
        ),
    )
