"""Puts together all that runs the generations of sync sets."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.app.launching import Launching
from graphql_api.app.loops import Loop, watches
from graphql_api.app.management import Management
from graphql_api.app.pipeline_loops import PipelineLoops
from graphql_api.app.settings import Settings
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.generations import Generations
from graphql_api.pipelines.pond_volumes import PondVolumes
from graphql_api.pipelines.ponds import Ponds
from graphql_api.pipelines.reaper import Reaper
from graphql_api.pipelines.runner import Runner
from graphql_api.pipelines.stager import Stager
from graphql_api.pipelines.ticker import Ticker


class Pipelines:
    def __init__(self, settings: Settings, management: Management, launching: Launching) -> None:
        database, leadership = management.stores.database, launching.leadership
        sync_sets = management.sync_sets
        self.ponds = ponds = _ponds(settings, management, launching)
        stored = GenerationStore(database)
        self.generations = Generations(
            database=database,
            stored=stored,
            sync_sets=sync_sets,
            board=launching.board,
            namespaces=management.namespaces,
        )
        runner = Runner(
            stored=stored,
            workloads=launching.stored,
            board=launching.board,
            stager=Stager(
                stored=stored,
                sync_sets=sync_sets,
                ponds=ponds,
                launcher=launching.launcher,
                admission=launching.admission,
            ),
            submission=launching.submission,
            leadership=leadership,
            catch_up=management.catch_up,
        )
        ticker = Ticker(
            database=database,
            sync_sets=sync_sets,
            directory=management.directory,
            namespaces=management.namespaces,
            leadership=leadership,
        )
        self.reaper = Reaper(
            database=database,
            stored=stored,
            sync_sets=sync_sets,
            ponds=ponds,
            leadership=leadership,
            in_hand=runner.in_hand,
            keep=timedelta(days=settings.retention_days),
        )
        self._loops = PipelineLoops(
            generations=self.generations,
            runner=runner,
            ticker=ticker,
            reaper=self.reaper,
            stored=stored,
            sync_sets=sync_sets,
            leadership=leadership,
            catch_up=management.catch_up,
            pruning_seconds=launching.retention.seconds_between,
        )
        launching.retention.spare(stored.active_workload_ids)

    def loops(self) -> dict[str, Loop]:
        return watches([self.ponds.mirror]) | self._loops.by_name()


def _ponds(settings: Settings, management: Management, launching: Launching) -> Ponds:
    kube, catalog = management.stores.kube, management.catalog
    volumes = PondVolumes(
        kube=kube,
        inventory=management.inventory,
        board=launching.board,
        storage=replace(catalog.storage, storage_class=settings.pond_storage_class),
        most_gib=settings.max_pond_gib_per_group,
    )
    return Ponds(kube=kube, catalog=catalog, namespaces=management.namespaces, volumes=volumes)
