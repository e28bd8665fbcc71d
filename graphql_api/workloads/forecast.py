"""When waiting work could start, if all that runs went on until its deadline. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from heapq import merge

from graphql_api.devices.shortage import room_for, shortage
from graphql_api.identity.model import GPU_POOL
from graphql_api.quota.accounts import Level, Scope
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.area import allowed_nodes
from graphql_api.workloads.decision import Obstacle
from graphql_api.workloads.fitting import Fit, fit, fits_when_idle, over_quota
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.reclaim import reclaim
from graphql_api.workloads.roster import TURN_TO_END, Running, release
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet
from graphql_api.workloads.steps import Steps

# When work that has no deadline ends.
SOME_DAY = datetime.max.replace(tzinfo=UTC)

_FEW = 10


@dataclass(frozen=True)
class Start:
    at: datetime
    fit: Fit
    # The work that has to make way first.
    after: tuple[Running, ...]


@dataclass
class Timeline:
    """It releases work from the ledger, so use it inside a trial."""

    ledger: Ledger
    site: Site
    shares: Shares
    now: datetime
    # Work that is not on the site's roster yet.
    newcomers: list[Running] = field(default_factory=list)

    def advance(self, applicant: Applicant, until: datetime = SOME_DAY) -> Start | None:
        """Lets what is in its way end, earliest first. None if that does not suffice by `until`."""
        released: list[Running] = []
        at, own_leaf = self.now, Scope(Level.TREE, applicant.leaf or "")
        while (found := fit(self.ledger, applicant, self.site, explain=False)).charges is None:
            before = len(released)
            for running in self._in_the_way(found, applicant, until):
                frees_own = own_leaf in self.ledger.entry(running.keys[0])
                release(self.ledger, running)
                released.append(running)
                at = max(at, self._end_of(running))
                # Back within its guarantee, it need not wait for borrowers to end.
                if frees_own and (start := self.reclaiming(applicant)):
                    return Start(at, start.fit, (*released, *start.after))
            if len(released) == before:
                return None
        return Start(at, found, tuple(released))

    def book(self, applicant: Applicant, start: Start) -> None:
        assert start.fit.charges is not None
        self.ledger.put(applicant.id, start.fit.charges)
        self.newcomers.append(applicant.as_running(start.at))

    def reclaiming(self, applicant: Applicant) -> Start | None:
        """Lets its victims go, if it needs some and may have them."""
        if not self.shares.standing(applicant).within:
            return None
        if fit(self.ledger, applicant, self.site, explain=False).charges is not None:
            return None
        if (plan := reclaim(self.ledger, applicant, self.site, self.shares)) is None:
            return None
        for victim in plan.evicted:
            release(self.ledger, victim)
        return Start(self.now, plan.fit, plan.evicted)

    def as_it_will_start(self, applicant: Applicant) -> tuple[Applicant, datetime]:
        """With the time before which it cannot: it may have to wait out its preference."""
        earliest = applicant.status.not_before or self.now
        if (until := applicant.patient_until) is None:
            return applicant, earliest
        with self.ledger.trial():
            if self.reclaiming(applicant) or self.advance(applicant, until):
                return applicant, earliest
        return applicant.after_its_wait(), max(earliest, until)

    def waits_for_other_queues(self, applicant: Applicant) -> bool:
        """Whether it could not start even if all the work of its own leaf had ended."""
        scope = Scope(Level.TREE, applicant.leaf or "")
        with self.ledger.trial():
            for running in self._by_end(SOME_DAY, scope):
                release(self.ledger, running)
            found = self.reclaiming(applicant)
            return (
                not found and fit(self.ledger, applicant, self.site, explain=False).charges is None
            )

    def _in_the_way(self, found: Fit, applicant: Applicant, until: datetime) -> Iterator[Running]:
        """It stops once the obstacle may have gone. The caller releases each before the next."""
        if found.homeless:
            yield from self._on_nodes(applicant, found.homeless, until)
        elif holders := next(
            filter(None, (self._holders(o, until) for o in found.obstacles)), None
        ):
            yield from holders
        elif not over_quota(self.ledger, applicant, self.site.tariff):
            # The cards that are free are beyond its class quota, so it needs others to become so.
            pods = found.stuck_at or applicant.spec.pod_sets[0]
            yield from self._on_nodes(applicant, pods, until)

    def _holders(self, obstacle: Obstacle, until: datetime) -> list[Running]:
        """The first to end of those who use that quota, as many as make up what is lacking."""
        scope, name, lacking = obstacle.account, obstacle.resource or "", obstacle.shortfall
        assert scope
        name = GPU_POOL if "/" in name and scope.level in (Level.USER, Level.GROUP) else name
        found = []
        for running in self._by_end(until, scope):
            if lacking <= 0:
                break
            held = sum(self.ledger.entry(key).get(scope, {}).get(name, 0) for key in running.keys)
            if held:
                found.append(running)
                lacking -= held
        return found

    def _on_nodes(self, applicant: Applicant, pods: PodSet, until: datetime) -> Iterator[Running]:
        fleet, pod_sets = self.site.hardware.fleet, applicant.spec.pod_sets
        roles = [
            (each, suitable)
            for each in (pods, *(other for other in pod_sets if other is not pods))
            if (suitable := allowed_nodes(applicant, each, self.site, self.ledger)) is not None
        ]
        if not roles:
            return

        @cache
        def role_on(name: str) -> PodSet | None:
            """Where those pods cannot run, another role could go, out of their way."""
            if node := fleet.node(name):
                for each, suitable in roles:
                    suits = suitable[fleet.node_numbers[name]]
                    if suits and not shortage(fleet, node, {}, each.demand, 1):
                        return each
            return None

        def room(name: str) -> int:
            node, role = fleet.nodes[fleet.node_numbers[name]], role_on(name) or pods
            return room_for(fleet, node, self.ledger.used_on(name), role.demand, role.count)

        @cache
        def room_at_first(name: str) -> int:
            """What its other roles may have taken does not count."""
            return 0 if len(pod_sets) > 1 and role_on(name) is pods else room(name)

        for running in self._by_end(until):
            scopes = {scope for key in running.keys for scope in self.ledger.entry(key)}
            if where := [s.id for s in scopes if s.level is Level.NODE and role_on(s.id)]:
                before = sum(map(room_at_first, where))
                yield running
                if sum(map(room, where)) > before:
                    return

    def _by_end(self, until: datetime, scope: Scope | None = None) -> Iterator[Running]:
        """All that ends by then, or what of it is charged to `scope`."""
        roster, ledger = self.site.roster, self.ledger
        # Sorting a few is quicker than looking for them among all.
        is_few = scope and len(ledger.keys_in(scope)) * _FEW < len(roster.by_end)
        known = sorted(roster.within(ledger, scope), key=TURN_TO_END) if scope and is_few else None
        newcomers = sorted(self.newcomers, key=TURN_TO_END)
        for each in merge(roster.by_end if known is None else known, newcomers, key=TURN_TO_END):
            if self._end_of(each) > until:
                return
            if not scope or any(scope in ledger.entry(key) for key in each.keys):
                yield each

    def _end_of(self, running: Running) -> datetime:
        return running.ends_by(self.now) or SOME_DAY


def estimates(
    ledger: Ledger, in_order: Sequence[Applicant], site: Site, now: datetime
) -> Steps[dict[str, datetime]]:
    """For one queue, if each starts in its turn and the other queues start nothing.

    There is none beyond the moment at which an override changes the queue's limits.
    """
    timeline, found, latest = Timeline(ledger, site, Shares(ledger, site), now), {}, now
    # Work that waits for its data's nodes holds up only those who come after it there.
    latest_on: dict[str | None, datetime] = {}
    with ledger.trial():
        for running in site.roster.stopping.values():
            release(ledger, running)
        for waiting in in_order:
            yield
            applicant, earliest = timeline.as_it_will_start(waiting)
            if applicant.unaccountable or not fits_when_idle(applicant, site):
                continue
            with ledger.trial() as attempt:
                start = timeline.reclaiming(applicant) or timeline.advance(applicant)
                if start is None or (start.at == SOME_DAY and applicant.locality):
                    continue
                if start.at == SOME_DAY:
                    break  # Room is kept for it, so nothing is known of those behind it.
                attempt.keep()
            nodes = {each.spot.node for each in start.fit.placements} - {None}
            at = max(latest, start.at, *(latest_on.get(node, now) for node in nodes))
            if applicant.locality:
                latest_on |= dict.fromkeys(nodes, at)
            else:
                latest = max(latest, start.at)
            found[applicant.id] = max(at, earliest)
            timeline.book(applicant, replace(start, at=found[applicant.id]))
    tree = site.tariff.tree
    horizon = tree.next_change_over(in_order[0].leaf) if tree and found else None
    return {id_: at for id_, at in found.items() if horizon is None or at < horizon}
