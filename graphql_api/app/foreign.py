"""Puts together the queueing of the jobs that others create."""

from graphql_api.app.launching import Launching
from graphql_api.app.loops import Loop, watches
from graphql_api.app.management import Management
from graphql_api.foreign.driver import ForeignDriver
from graphql_api.foreign.intake import Intake
from graphql_api.foreign.seating import Seating
from graphql_api.foreign.units import Units
from graphql_api.foreign.views.publisher import Publisher
from graphql_api.foreign.watches import Watches
from graphql_api.workloads.spec import WorkloadKind


class Foreign:
    def __init__(self, management: Management, launching: Launching) -> None:
        kube, trees, pods = management.stores.kube, management.trees, launching.census.pods
        self._follower = launching.follower
        self.watches = jobs = Watches(kube, launching.census.claims)
        may_cover = management.namespaces.may_be_guarded
        self.units = units = Units(jobs, launching.board, trees, may_cover)
        seating = Seating(pods=pods, watches=jobs, units=units, book=launching.bookkeeper.seat)
        driver = ForeignDriver(
            kube=kube,
            watches=jobs,
            units=units,
            seating=seating,
            pods=pods,
            inventory=management.inventory,
        )
        launching.drivers.add(WorkloadKind.FOREIGN, driver)
        self._intake = Intake(
            watches=jobs,
            units=units,
            driver=driver,
            board=launching.board,
            stored=launching.stored,
            outlook=launching.outlook,
            trees=trees,
            leadership=launching.leadership,
        )
        self.views = Publisher(
            kube=kube,
            units=units,
            board=launching.board,
            trees=trees,
            outlook=launching.outlook,
            leadership=launching.leadership,
            job_copies=[mirror.freshness for mirror in jobs.by_kind.values()],
        )
        launching.retention.spare(self._intake.history)
        seating.listen(self._follower.look_at)
        units.listen(self._follow)
        for mirror in jobs.depended_on:
            mirror.freshness.changed.listen(self._follow_all)

    def loops(self) -> dict[str, Loop]:
        return {
            **{f"the watch of others' {m.freshness.name}": m.run for m in self.watches.mirrors},
            "the queueing of others' jobs": self._intake.run,
            **watches(self.views.mirrors),
            "the views of the queues": self.views.run,
        }

    def _follow(self, uid: str) -> None:
        if workload := self.units.unfinished.get(uid):
            self._follower.look_at(workload.id)

    def _follow_all(self) -> None:
        for uid in self.units.unfinished:
            self._follow(uid)
