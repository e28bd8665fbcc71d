"""A workload as admission sees it: its spec, with the rights and limits that apply now."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Self

from graphql_api.base.quantities import Resources
from graphql_api.base.records import replace
from graphql_api.devices.model import Spot
from graphql_api.quota.accounts import Account, Level, Scope, tree_accounts
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Charges
from graphql_api.workloads.locality import Locality
from graphql_api.workloads.model import Status, Workload
from graphql_api.workloads.roster import Running
from graphql_api.workloads.spec import WorkloadSpec

# Work that has not been submitted.
NEWCOMER = "this workload"
_LAST = 2**62
_LATEST = datetime.max.replace(tzinfo=UTC)
_ASKED = attrgetter("requests", "gpus", "node_selector", "tolerations", "node_terms")


@lru_cache(maxsize=4096)
def _interned(text: str) -> str:
    """One object for equal texts, which then compare at once. `sys.intern` leaks in Python 3.12."""
    return text


@dataclass(frozen=True, kw_only=True)
class Applicant:
    id: str = NEWCOMER
    serial: int = _LAST
    created_at: datetime = _LATEST
    spec: WorkloadSpec
    status: Status = field(default_factory=Status)
    leaf: str | None = None
    accounts: tuple[Account, ...] = ()
    roles: tuple[str, ...] = ()
    # Why its owner may no longer run it.
    lost_right: str | None = None
    # Why no limits can be worked out for it.
    unaccountable: str | None = None
    # Until then it goes to no other nodes than those that it prefers.
    patient_until: datetime | None = None

    @classmethod
    def of(cls, workload: Workload) -> Self:
        return cls(spec=workload.spec).for_workload(workload)

    def for_workload(self, workload: Workload) -> Self:
        """With the same rights and limits."""
        seniority = workload.spec.seniority
        return replace(
            self,
            id=workload.id,
            serial=seniority.serial if seniority else workload.serial,
            created_at=seniority.since if seniority else workload.created_at,
            spec=workload.spec,
            status=workload.status,
            patient_until=_patient_until(workload.spec, workload.status, workload.created_at),
        )

    def submitted_at(self, moment: datetime) -> Self:
        """For a newcomer."""
        until = _patient_until(self.spec, self.status, moment)
        return replace(self, patient_until=until) if until else self

    def after_its_wait(self) -> Self:
        return replace(self, patient_until=None)

    @cached_property
    def locality(self) -> Locality | None:
        return self.spec.locality

    @property
    def owner_id(self) -> str:
        return self.spec.owner.id

    @property
    def deadline_seconds(self) -> int | None:
        return self.status.deadline_seconds or self.spec.deadline_seconds

    @cached_property
    def requests(self) -> Resources:
        return self.spec.requests

    @cached_property
    def limits(self) -> Resources:
        return self.spec.limits

    @cached_property
    def subjects(self) -> frozenset[str]:
        return frozenset(self.spec.subjects)

    @cached_property
    def scopes(self) -> frozenset[Scope]:
        return frozenset(each.scope for each in self.accounts)

    @cached_property
    def devices(self) -> int:
        return sum(
            each.demand.gpus.count * each.count for each in self.spec.pod_sets if each.demand.gpus
        )

    @cached_property
    def needs(self) -> str:
        """The same for work that asks the same of quotas and nodes, whoever owns it."""
        sets = [(p.count, p.limits, _ASKED(p.demand), p.locality) for p in self.spec.pod_sets]
        return _interned(repr((sets, self.status.failed_nodes, self.patient_until)))

    @cached_property
    def shape(self) -> Hashable:
        """The same for work that admission cannot tell apart."""
        spec, status = self.spec, self.status
        return (
            (self.needs, *(each.demand.claims for each in spec.pod_sets)),
            (self.owner_id, spec.group.id, spec.namespace, self.leaf, self.subjects),
            (spec.priority, spec.evictable, spec.interactive, self.deadline_seconds),
            (self.lost_right, status.not_before, status.is_due, bool(status.reclaims)),
            self.id if status.held else None,
        )

    def ends_before(self, moment: datetime, start: datetime) -> bool:
        seconds = self.deadline_seconds
        return seconds is not None and start + timedelta(seconds=seconds) < moment

    @property
    def ancestors(self) -> tuple[str, ...]:
        """Of its leaf, nearest first."""
        return tuple(each.scope.id for each in self.accounts if each.scope.level is Level.TREE)[1:]

    def under(self, tree: QuotaTree) -> Self:
        """With the limits that its tree has at another time."""
        people = (each for each in self.accounts if each.scope.level in (Level.USER, Level.GROUP))
        return replace(self, accounts=(*people, *accounts_in_tree(tree, self.leaf, self.spec)))

    def whole_charges(self, tariff: Tariff) -> Charges:
        """What all its pods together are charged, whichever cards they get."""
        if not (self._priced and self._priced[0][0] is tariff):
            one = Holding.of(self.spec, self.spec.pod_sets[0], self.leaf, Spot())
            whole = replace(one, requests=self.requests, limits=self.limits, namespace=None)
            self._priced[:] = [(tariff, whole.charges(tariff))]
        return self._priced[0][1]

    def share_price(self, like: Self) -> None:
        """With one of the same shape, so that a sweep is priced once."""
        vars(self)["_priced"] = like._priced

    @cached_property
    def _priced(self) -> list[tuple[Tariff, Charges]]:
        """The last answer, since each look at its line asks again."""
        return []

    def as_running(self, since: datetime) -> Running:
        return Running(
            id=self.id,
            serial=self.serial,
            keys=(self.id,),
            admitted_at=since,
            deadline_seconds=self.deadline_seconds,
            evictable=self.spec.evictable,
        )


def _patient_until(spec: WorkloadSpec, status: Status, submitted_at: datetime) -> datetime | None:
    """It does not wait for nodes that have all failed it."""
    locality = spec.locality
    if not (locality and locality.preferred and locality.longest_wait_seconds):
        return None
    if set(locality.preferred.nodes).issubset(status.failed_nodes):
        return None
    return submitted_at + timedelta(seconds=locality.longest_wait_seconds)


def accounts_in_tree(
    tree: QuotaTree | None, leaf: str | None, spec: WorkloadSpec
) -> Iterable[Account]:
    if not (tree and leaf):
        return ()
    return tree_accounts(tree, leaf, evictable=spec.evictable, interactive=spec.interactive)
