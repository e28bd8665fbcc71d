"""Lets work pass what waits ahead of it only if that delays nobody. No I/O."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import Policy
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Promise
from graphql_api.workloads.fitting import Fit, fit, fits_when_idle
from graphql_api.workloads.forecast import SOME_DAY, Start, Timeline
from graphql_api.workloads.holds import Holds
from graphql_api.workloads.lines import NODES, Line
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.roster import release

# Room is kept for this many in a workload's own queue, and as many in the others.
_MOST_GUARDED = 3


class Head(NamedTuple):
    """A blocked workload that room is kept for."""

    applicant: Applicant
    start: Start


@dataclass(frozen=True)
class Passing:
    """Either the one that it would delay, or how it can start all the same."""

    fit: Fit
    delayed: Applicant | None = None
    # When the one that it would delay is to start, if that is known.
    start: datetime | None = None
    promise: Promise | None = None


class Backfill:
    def __init__(self, queues: Queues, timeline: Timeline, holds: Holds) -> None:
        self._holds = holds
        self._checked: set[Line] = set()
        self._held_up: dict[Hashable, list[Passing]] = {}
        self._queues = queues
        self._timeline = timeline
        self._ledger, self._site = timeline.ledger, timeline.site

    def blocker(self, line: Line) -> Applicant | None:
        """Under Block nothing passes the head, unless no present node could hold that."""
        if self._queues.policy(line.first.leaf) is not Policy.BLOCK:
            return None
        ahead = (each for each in self._queues.ahead_of(line) if not each.first.unaccountable)
        return next((each.first for each in ahead if self._is_placeable(each)), None)

    def heads(self, line: Line) -> list[Head]:
        """Those that the line must not delay."""
        if not (guarded := self._guarded(line)):
            return []
        is_owed = self._timeline.shares.standing(line.first).is_owed
        with self._holds.settled():
            if is_owed:
                guarded = [each for each in guarded if self._may_hold_up_an_owner(each, line)]
            return [Head(each.first, start) for each in guarded if (start := self._start_of(each))]

    def passing(self, line: Line, found: Fit) -> Passing:
        """What has held up work like this in one queue does so in the next, with no forecast."""
        first = line.first
        kind = (first.needs, first.deadline_seconds, len(self._timeline.newcomers))
        for earlier in self._held_up.get(kind, ()):
            if self._is_guarded_from(earlier.delayed, line):
                return replace(earlier, fit=found)
        passing = self._passing(first, found, self.heads(line))
        if passing.delayed and passing.delayed.leaf != first.leaf:
            self._held_up.setdefault(kind, []).append(passing)
        return passing

    def _passing(self, applicant: Applicant, found: Fit, heads: list[Head]) -> Passing:
        """Where it has found room, or else away from the nodes that are kept for the heads."""
        passing = self.passing_there(applicant, found, heads)
        if passing.delayed:
            kept = {each.spot.node or "" for _, start in heads for each in start.fit.placements}
            elsewhere = fit(self._ledger, applicant, self._site, avoid=kept, explain=False)
            if elsewhere.charges is not None:
                return self.passing_there(applicant, elsewhere, heads)
        return passing

    def passing_there(self, applicant: Applicant, found: Fit, heads: list[Head]) -> Passing:
        promise = None
        for head, start in sorted(heads, key=lambda each: each.start.at):
            if not self._is_delayed(head, start, found):
                continue
            if start.at == SOME_DAY or not applicant.ends_before(start.at, self._timeline.now):
                return Passing(found, head, None if start.at == SOME_DAY else start.at)
            promise = promise or Promise(head.id, start.at)
        return Passing(found, promise=promise)

    def passed_over(self, admitted: Applicant) -> Iterator[Applicant]:
        """Large work that this one has overtaken, and whose owner holds less than it asks.

        Only the best behind each gate counts, or a whole sweep of large jobs would go first.
        """
        for line in self._queues.rivals(self._shared_scopes(admitted)):
            first, wait = line.first, line.wait
            short = wait.decision.obstacles[0] if wait and wait.is_contending else None
            if not (short and short.resource and short.requested) or first.status.is_due:
                continue
            held = self._timeline.shares.held_by(first).get(short.resource, 0)
            if (
                first.serial < admitted.serial
                and 0 < admitted.requests.get(short.resource, 0) < short.requested
                and held < short.requested
                and not self._ranks_below(first, admitted)
                and self._is_placeable(line)
            ):
                yield first

    def _is_guarded_from(self, head: Applicant | None, line: Line) -> bool:
        is_elsewhere = head and head.leaf != line.first.leaf
        return bool(is_elsewhere) and any(each.first is head for each in self._guarded(line))

    def _guarded(self, line: Line) -> list[Line]:
        queues, applicant = self._queues, line.first
        if queues.is_alone(line):
            return []
        scopes = self._shared_scopes(applicant)
        own = self._contenders(queues.ahead_of(line), scopes)
        due = sorted(queues.due, key=lambda each: each.first.serial)
        others = [
            each
            for each in (*due, *self._better_rivals(line, scopes))
            if each.first.leaf != applicant.leaf
        ]
        if others and self._timeline.shares.standing(applicant).is_owed:
            others = [each for each in others if each.was_owed]
        return own + self._contenders(others, scopes)

    def _may_hold_up_an_owner(self, head: Line, owner: Line) -> bool:
        """A guarantee never waits for borrowers to end, not even behind its own queue's head."""
        if head.was_owed or head.first.leaf != owner.first.leaf:
            return head.was_owed
        return not self._timeline.waits_for_other_queues(head.first)

    def _better_rivals(self, line: Line, scopes: Collection[Scope]) -> list[Line]:
        queues = self._queues
        bests = [best for best in queues.rivals(scopes) if best is not line]
        own = queues.standing_of(line) if bests else None
        better = (each for each in bests if own and queues.standing_of(each) < own)
        return sorted(better, key=queues.standing_of)

    def _contenders(self, lines: list[Line], scopes: Collection[Scope]) -> list[Line]:
        """The first behind each gate, of those that lack what this workload would take too."""
        firsts: dict[object, Line] = {}
        for line in lines:
            wait = line.wait
            if (
                wait
                and wait.is_contending
                and wait.gate.scope in scopes
                and wait.gate not in firsts
            ):
                if self._is_placeable(line):
                    firsts[wait.gate] = line
                if len(firsts) == _MOST_GUARDED:
                    break
        return list(firsts.values())

    def _shared_scopes(self, applicant: Applicant) -> dict[Scope, None]:
        namespace = applicant.spec.namespace
        in_namespace = (Scope(Level.NAMESPACE, namespace), Scope(Level.NAMESPACE_LIMITS, namespace))
        return dict.fromkeys((*(each.scope for each in applicant.accounts), *in_namespace, NODES))

    def _ranks_below(self, waiting: Applicant, admitted: Applicant) -> bool:
        """Whether it was passed for its lower priority, which is as it should be."""
        is_fair = self._queues.policy(waiting.leaf) is Policy.FAIR
        counts = waiting.owner_id == admitted.owner_id or not is_fair
        return (
            counts
            and waiting.leaf == admitted.leaf
            and waiting.spec.priority < admitted.spec.priority
        )

    def _is_placeable(self, line: Line) -> bool:
        if line.notes.is_placeable is None:
            line.notes.is_placeable = fits_when_idle(line.first, self._site)
        return line.notes.is_placeable

    def _start_of(self, head: Line) -> Start | None:
        notes, endings = head.notes, (self._ledger.releases, len(self._holds.stopping))
        # Work that ends early, on any node, may let it start sooner.
        if notes.forecast_after != endings or self._is_too_early(head):
            with self._ledger.trial():
                start = self._timeline.advance(head.first)
            notes.forecast_after, notes.start = endings, start and self._on_its_nodes(start)
            self._checked.add(head)
        return notes.start

    def _is_too_early(self, head: Line) -> bool:
        """A forecast from an earlier round may not hold, and then all would seem to delay it."""
        if head in self._checked or (start := head.notes.start) is None:
            return False
        self._checked.add(head)
        with self._ledger.trial():
            for running in start.after:
                release(self._ledger, running)
            return fit(self._ledger, head.first, self._site, explain=False).charges is None

    def _on_its_nodes(self, start: Start) -> Start:
        """What ends elsewhere need not be released again for each that wants to pass."""
        if start.at == SOME_DAY:
            return start
        nodes = {Scope(Level.NODE, each.spot.node or "") for each in start.fit.placements}
        there = (
            r for r in start.after if any(nodes & self._ledger.entry(k).keys() for k in r.keys)
        )
        return replace(start, after=tuple(there))

    def _is_delayed(self, head: Applicant, start: Start, passer: Fit) -> bool:
        """Whether it would have to wait longer if the passer ran for ever."""
        assert passer.charges is not None
        with self._holds.settled():
            for running in start.after:
                release(self._ledger, running)
            self._ledger.put("the passer", passer.charges)
            # Without a deadline to go by, waiting for anything further is a delay.
            until = self._timeline.now if start.at == SOME_DAY else start.at
            return self._timeline.advance(head, until) is None
