"""Puts together all that takes a workload from submission to its last pod."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from graphql_api.app.loops import Loop, every, watches
from graphql_api.app.management import Management
from graphql_api.app.retention import Retention
from graphql_api.app.settings import Settings
from graphql_api.backends.coordination import Leadership
from graphql_api.backends.mirror import Mirror
from graphql_api.catalog.volumes import Homes
from graphql_api.pods.census import PodCensus
from graphql_api.pods.demand import GpuOptions
from graphql_api.pods.driver import PodDriver
from graphql_api.pods.gang_outfitter import GangOutfitter
from graphql_api.pods.launcher import Launcher
from graphql_api.pods.notebooks import Notebooks
from graphql_api.pods.pod_groups import PodGroups
from graphql_api.pods.supplier import Supplier
from graphql_api.pods.sweeper import Sweeper
from graphql_api.quota.namespace_quotas import NamespaceQuotas
from graphql_api.workloads.admission import Admission
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.driver import Drivers
from graphql_api.workloads.follower import Follower
from graphql_api.workloads.mounts import Mounts
from graphql_api.workloads.news import Patience
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.overview import Overview
from graphql_api.workloads.rehoming import Rehoming
from graphql_api.workloads.service import Workloads
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.submission import Submission
from graphql_api.workloads.tree_status import TreeStatus
from graphql_api.workloads.waiting_room import WaitingRoom


class Launching:
    def __init__(self, settings: Settings, management: Management) -> None:
        stores = management.stores
        kube, directory, trees = stores.kube, management.directory, management.trees
        self.stored = stored = WorkloadStore(stores.database)
        self.leadership = leadership = Leadership(stores.database, settings.lease_seconds)
        inventory, nodes = management.inventory, management.inventory.nodes
        namespace_quotas = NamespaceQuotas(kube)
        self.census = census = PodCensus(kube)
        self.board = board = Board(stored, stores.database.version)
        cluster = (nodes.freshness, census.pods.freshness)
        self.notebooks = Notebooks(
            url_pattern=settings.notebook_url,
            ingress_class=settings.ingress_class,
            ingress_namespace=settings.ingress_namespace,
        )
        supplier = Supplier(kube, management.catalog, self.notebooks)
        self.pod_driver = PodDriver(
            kube=kube,
            census=census,
            supplier=supplier,
            inventory=inventory,
            board=board,
            gangs=GangOutfitter(kube, _pod_groups(settings)),
        )
        self.drivers = drivers = Drivers(self.pod_driver)
        self.bookkeeper = bookkeeper = Bookkeeper(
            board=board,
            census=census,
            inventory=inventory,
            trees=trees,
            directory=directory,
            namespace_quotas=namespace_quotas,
        )
        self.sites = sites = Sites(
            board=board,
            bookkeeper=bookkeeper,
            inventory=inventory,
            namespace_quotas=namespace_quotas,
            closed_nodes=census.closed_nodes,
            pins_nodes=settings.pins_nodes,
        )
        decided_by = (
            *inventory.mirrors,
            census.pods,
            census.claims,
            namespace_quotas.mirror,
            trees.store.mirror,
        )
        self._room = room = WaitingRoom(
            board=board, bookkeeper=bookkeeper, sites=sites, directory=directory, trees=trees
        )
        self.outlook = Outlook(
            board=board,
            bookkeeper=bookkeeper,
            room=room,
            sites=sites,
            directory=directory,
            namespaces=management.namespaces,
            tree_editor=management.tree_editor,
        )
        self.admission = Admission(
            board=board,
            bookkeeper=bookkeeper,
            room=room,
            trees=trees,
            sites=sites,
            leadership=leadership,
            catch_up=management.catch_up,
            sources=(directory.freshness, *(mirror.freshness for mirror in decided_by)),
        )
        self.follower = Follower(
            board=board,
            drivers=drivers,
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
        self.retention = Retention(
            keep=timedelta(days=settings.retention_days),
            stored=stored,
            journal=management.journal,
            census=census,
            leadership=leadership,
        )
        self.mirrors: Sequence[Mirror[Any]] = (
            census.pods,
            census.claims,
            namespace_quotas.mirror,
            census.warnings,
            self.sweeper.services,
        )
        self.workloads = Workloads(
            database=stores.database, stored=stored, board=board, drivers=drivers
        )
        self.submission = Submission(
            database=stores.database,
            stored=stored,
            board=board,
            admission=self.admission,
            outlook=self.outlook,
            most_waiting=settings.max_waiting_per_user,
        )
        self.gpu_options = GpuOptions(settings.gpu_tolerations, settings.gpu_runtime_class)
        self.launcher = Launcher(
            submission=self.submission,
            catalog=management.catalog,
            namespaces=management.namespaces,
            homes=Homes(management.catalog, directory, kube) if settings.homes else None,
            notebook_seconds=settings.notebook_seconds,
            classes=inventory.classes,
            gpu_options=self.gpu_options,
        )
        self.mounts = Mounts(board, directory)
        self.overview = Overview(board=board, bookkeeper=bookkeeper, trees=trees, sites=sites)
        self._tree_status = TreeStatus(kube, self.overview, leadership)
        self._rehoming = Rehoming(
            board=board,
            trees=trees,
            directory=directory,
            leadership=leadership,
            catch_up=management.catch_up,
        )
        census.on_footprint_change(bookkeeper.pod_changed)
        census.on_own_pod_change(self.follower.look_at)

    def loops(self) -> dict[str, Loop]:
        return {
            **watches(self.mirrors),
            "the copy of workloads": every(0.2, self.board.sync),
            "leadership": self.leadership.run,
            "admission": self.admission.run,
            "the tidying of the queues": every(30, self._room.tidy),
            "the following of workloads": self.follower.run,
            "the sweeping of pods": every(1, self.sweeper.sweep),
            "the tree's status": every(2, self._tree_status.write),
            "the queues of running work": every(0.5, self._rehoming.reconcile),
            "pruning": every(self.retention.seconds_between, self.retention.prune),
        }


def _pod_groups(settings: Settings) -> PodGroups | None:
    kind = settings.pod_groups
    return PodGroups(kind, settings.pod_group_scheduler) if kind else None


def _patience(settings: Settings) -> Patience:
    unschedulable = timedelta(seconds=settings.unschedulable_seconds)
    return Patience(
        start=timedelta(seconds=settings.start_seconds),
        unschedulable=unschedulable if settings.pins_nodes else None,
        lost_node=timedelta(seconds=settings.lost_node_seconds),
        retries=settings.retries,
        first_backoff=timedelta(seconds=settings.backoff_seconds),
    )
