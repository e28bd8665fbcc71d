"""Decides which waiting workloads start, where, and who must make way. No I/O, and no clock."""

from collections.abc import Callable, Hashable, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from graphql_api.quota.accounts import Scope
from graphql_api.workloads import verdicts
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.backfill import Backfill, Passing
from graphql_api.workloads.decision import Decision, Placement, Promise, Verdict, Victim
from graphql_api.workloads.fellows import Fellows
from graphql_api.workloads.fitting import Fit, cannot_share, charges_of, fit, never_fits, over_quota
from graphql_api.workloads.forecast import Start, Timeline
from graphql_api.workloads.holds import Holds
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.lines import ALWAYS, NODES, Gate, Line, Wait, gate_behind
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.reclaim import Plan, reclaim
from graphql_api.workloads.roster import release
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site
from graphql_api.workloads.steps import Steps, at_once

# How many of those that have been passed go before all queues, in each round.
_MOST_DUE = 3


@dataclass(frozen=True)
class Outcome:
    """What has to be stored about one workload."""

    applicant: Applicant
    decision: Decision
    # The room that is kept for it until its victims have gone.
    held: tuple[Placement, ...] = ()
    # The victims that are not stopping yet.
    evicts: tuple[Victim, ...] = ()
    promise: Promise | None = None


@dataclass
class Result:
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # Those that smaller work has passed, and must not pass again.
    due: dict[str, Applicant] = field(default_factory=dict)
    is_cut_short: bool = False


def refusal(applicant: Applicant, site: Site, *, is_new: bool = False) -> Decision | None:
    """A refusal if it could not start even on an idle cluster with every kind of node.

    Only new work is refused for want of sharing: a driver that restarts must not empty the queue.
    """
    if cause := applicant.lost_right or applicant.unaccountable:
        return Decision(Verdict.REFUSE, f"It cannot start: {cause}.")
    obstacles = never_fits(applicant, site.tariff) or (is_new and cannot_share(applicant, site))
    return verdicts.never_starts(obstacles) if obstacles else None


class Round:
    """Looks at the lines that are awake, and takes out of `queues` what starts or is refused."""

    def __init__(
        self,
        ledger: Ledger,
        queues: Queues,
        site: Site,
        now: datetime,
        locked: Set[str] = frozenset(),
    ) -> None:
        """Work that depends on a `locked` subject is left for later."""
        self._ledger, self._queues, self._site, self._now = ledger, queues, site, now
        self._locked = locked
        self._shares = Shares(ledger, site)
        self._timeline = Timeline(ledger, site, self._shares, now)
        self._holds = Holds(ledger, site)
        self._backfill = Backfill(queues, self._timeline, self._holds)
        self._fellows = Fellows(queues, self._shares, now)
        self._result = Result()
        self._admitted: dict[Hashable, Applicant] = {}
        self._node_answers: dict[Hashable, Fit] = {}
        self._hopeless_claims: set[Hashable] = set()
        self._renewed: dict[str, Fit] = {}

    def run(self, must_stop: Callable[[], bool] = lambda: False) -> Result:
        """It books what it admits, so call it inside a trial. After a stop, the next goes on."""
        return at_once(self.steps(must_stop))

    def steps(self, must_stop: Callable[[], bool] = lambda: False) -> Steps[Result]:
        queues, tariff = self._queues, self._site.tariff
        queues.end_waits(self._now)
        claimants = sorted(queues.holding, key=lambda line: line.first.serial)
        for each in (line.first for line in claimants):
            self._holds.set(each.id, charges_of(each, each.status.held, tariff))
            self._timeline.newcomers.append(each.as_running(self._now))
        for claimant in filter(self._awaits_its_victims, claimants):
            queues.pass_over(claimant)
        claimants = [line for line in claimants if not self._awaits_its_victims(line)]
        self._renewed = self._holds.renew(
            [line.first for line in claimants if self._locked.isdisjoint(line.first.subjects)]
        )
        for claimant in claimants:
            self._serve(claimant)
            yield
        for due in sorted(queues.due, key=lambda line: line.first.serial)[:_MOST_DUE]:
            # Looking at it wakes all behind it, so a round in parts must not do so in each.
            if queues.is_open(due) and due not in queues.holding and not queues.ahead_of(due):
                self._serve(due)
        while line := queues.next():
            self._serve(line)
            yield
            if must_stop():
                self._result.is_cut_short = queues.next() is not None
                break
        for applicant in self._admitted.values():
            self._result.due |= {each.id: each for each in self._backfill.passed_over(applicant)}
        return self._result

    def sequel(self, now: datetime) -> "Round":
        """One that goes on from this, as if its admissions and evictions had been stored."""
        sequel = Round(self._ledger, self._queues, self._site, now)
        sequel._holds.take_over(self._holds)
        sequel._timeline.newcomers += self._timeline.newcomers
        return sequel

    def judge(self, newcomer: Applicant) -> Decision:
        """Of one that has joined the queues after all the others were looked at."""
        line = self._queues.line_of(newcomer)
        if line.first is newcomer:
            self._serve(line)
        outcome = self._result.outcomes.get(newcomer.id) or line.wait
        assert outcome
        return outcome.decision

    def _awaits_its_victims(self, claimant: Line) -> bool:
        """Whether they are still stopping, and nothing has become free since it was looked at."""
        wait = claimant.wait
        if not wait or wait.is_provisional or claimant.notes.held_after != self._ledger.releases:
            return False
        return all(each.id in self._holds.stopping for each in wait.decision.victims)

    def _serve(self, line: Line) -> None:
        applicant = line.first
        if not self._locked.isdisjoint(applicant.subjects):
            unsettled = Decision(Verdict.WAIT, "It is waiting for a change to its rights to end.")
            return self._queues.park(
                line, Wait(unsettled, Gate(ALWAYS, applicant.shape), is_provisional=True)
            )
        self._holds.set(applicant.id, None)
        result = self._without_looking(line) or self._try(line)
        if isinstance(result, Wait):
            self._queues.park(line, result)
            if applicant.status.held:
                self._result.outcomes[applicant.id] = Outcome(applicant, result.decision)
            return None
        self._result.outcomes[applicant.id] = result
        self._queues.remove(applicant.id)
        if result.held:
            # It keeps its place, in a line of its own.
            claimant = replace(applicant, status=replace(applicant.status, held=result.held))
            self._queues.add(claimant)
            wait = Wait(result.decision, Gate(ALWAYS, applicant.id))
            self._queues.park(own := self._queues.line_of(claimant), wait)
            own.notes.held_after = self._ledger.releases
        return self._queues.use_changed(applicant.leaf)

    def _without_looking(self, line: Line) -> Outcome | Wait | None:
        applicant = line.first
        if applicant.unaccountable:
            # It was accepted, so this is a slip that an administrator can still mend.
            decision = Decision(Verdict.WAIT, f"It is waiting: {applicant.unaccountable}.")
            return Wait(decision, Gate(ALWAYS, "a mended tree or group"))
        if not line.notes.may_fit and (refused := refusal(applicant, self._site)):
            return Outcome(applicant, refused)
        line.notes.may_fit = True
        if (until := applicant.status.not_before) and until > self._now:
            return Wait(
                verdicts.waits([verdicts.backing_off(applicant, until)]), Gate(ALWAYS, until)
            )
        return None

    def _try(self, line: Line) -> Outcome | Wait:
        applicant, backfill = line.first, self._backfill
        is_claimant = bool(applicant.status.held)
        found = self._fit(applicant)
        if not is_claimant and (head := backfill.blocker(line)):
            return self._behind(line, Passing(found, head), blocks=True)
        if found.charges is None:
            return self._claim(line, found) or self._blocked(line, found)
        passing = Passing(found) if is_claimant else backfill.passing(line, found)
        if passing.delayed:
            wait = self._behind(line, passing)
            self._fellows.would_delay(line, wait, passing.delayed, passing.start)
            return wait
        self._timeline.book(applicant, Start(self._now, passing.fit, ()))
        self._admitted[applicant.shape] = applicant
        self._hopeless_claims.clear()
        return Outcome(applicant, verdicts.starts(passing.fit.placements), promise=passing.promise)

    def _fit(self, applicant: Applicant) -> Fit:
        """Most lines ask the nodes the same, and get the same answer until something is booked."""
        site, spec = self._site, applicant.spec
        if site.tariff.counted or spec.namespace in site.namespace_quotas:
            return self._holds.fit_now(applicant)
        question = (
            (applicant.needs, *(each.demand.claims for each in spec.pod_sets)),
            frozenset(site.closed_nodes(spec)),
            (len(self._timeline.newcomers), *self._holds.by_claimant),
        )
        if known := self._node_answers.get(question):
            over = over_quota(self._ledger, applicant, site.tariff)
            return Fit(obstacles=over) if over else known
        if (found := self._holds.fit_now(applicant)).homeless:
            self._node_answers[question] = found
        return found

    def _claim(self, line: Line, found: Fit) -> Outcome | Wait | None:
        applicant, holds = line.first, self._holds
        is_claimant = bool(applicant.status.held)
        if (plan := self._plan(applicant, found)) is None:
            return None
        if not (plan.victims or is_claimant or holds.by_claimant):
            return None  # Work is ending by itself, and what it frees goes by the queues' order.
        if not is_claimant and (heads := self._backfill.heads(line)):
            with self._ledger.trial():
                for victim in plan.evicted:
                    release(self._ledger, victim)
                passing = self._backfill.passing_there(applicant, plan.fit, heads)
            if passing.delayed:
                return self._behind(line, passing)
        holds.set(applicant.id, plan.fit.charges, plan.evicted)
        self._timeline.newcomers.append(applicant.as_running(self._now))
        told = (
            applicant.status.decision.victims if is_claimant and applicant.status.decision else ()
        )
        victims = (*(each for each in told if each.id in holds.stopping), *plan.victims)
        obstacles = (verdicts.reclaiming(applicant, victims, found.obstacles[0]), *found.obstacles)
        decision = verdicts.waits(obstacles, victims)
        return Outcome(applicant, decision, plan.fit.placements, plan.victims)

    def _plan(self, applicant: Applicant, found: Fit) -> Plan | None:
        """How it can start once what is stopping has gone. A hold outlasts the right to claim."""
        if not (applicant.status.held or self._shares.standing(applicant).within):
            return None
        if renewed := self._renewed.pop(applicant.id, None):
            return Plan(renewed)
        if (likeness := self._likeness(applicant, found)) in self._hopeless_claims:
            return None
        with self._holds.settled():
            if (later := self._holds.fit_there(applicant)).charges is not None:
                return Plan(later)
            plan = reclaim(self._ledger, applicant, self._site, self._shares)
        if plan is None:
            self._hopeless_claims.add(likeness)
        return plan

    def _likeness(self, applicant: Applicant, found: Fit) -> Hashable:
        """Claims that are alike in all this fail alike, so many leaves cost no more than one."""
        site, spec, tree = self._site, applicant.spec, self._site.tariff.tree
        has_own_limits = site.tariff.counted or spec.namespace in site.namespace_quotas
        if has_own_limits or applicant.status.held or not tree or tree.lending_less:
            return applicant.shape
        return (
            tree.nodes[applicant.leaf or ""].parent_id,
            (applicant.needs, *(each.demand.claims for each in spec.pod_sets)),
            frozenset(site.closed_nodes(spec)),
            tuple(each.account for each in found.obstacles),
            self._shares.standing(applicant),
            bool(applicant.status.reclaims),
        )

    def _blocked(self, line: Line, found: Fit) -> Wait:
        applicant = line.first
        if self._holds.by_claimant:
            with self._holds.ignored():
                bare = fit(self._ledger, applicant, self._site)
            if bare.charges is not None:
                obstacle = verdicts.held_for_others(applicant, found.obstacles[0])
                gate = self._gate(applicant, ALWAYS)
                wait = Wait(verdicts.waits([obstacle]), gate, is_shared=True)
                self._fellows.find_it_held(line, wait, found.obstacles[0])
                return wait
            found = bare
        gate = self._gate(applicant, found.obstacles[0].account or NODES)
        wait = Wait(verdicts.waits(found.obstacles), gate, is_contending=True, is_shared=True)
        self._fellows.lack_the_same(line, wait)
        return wait

    def _gate(self, applicant: Applicant, scope: Scope) -> Gate:
        return Gate(scope, (applicant.needs, self._shares.standing(applicant).is_owed))

    def _behind(self, line: Line, passing: Passing, *, blocks: bool = False) -> Wait:
        applicant, head = line.first, passing.delayed
        assert head
        wait = self._queues.line_of(head).wait
        short = wait.decision.obstacles[0] if wait and wait.decision.obstacles else None
        order = verdicts.behind(head, short, passing.start, blocks=blocks)
        decision = verdicts.waits([*passing.fit.obstacles, order])
        return Wait(decision, gate_behind(head, applicant), is_shared=applicant.leaf != head.leaf)
