"""Lets work pass what waits ahead of it only if that delays nobody. No I/O."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import Policy
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Promise
from graphql_api.workloads.fitting import Fit, fit, fits_when_idle
from graphql_api.workloads.forecast import SOME_DAY, Start, Timeline
from graphql_api.workloads.lines import NODES, Line
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.roster import release

# Room is kept for this many in a workload's own queue, and as many in the others.
_MOST_GUARDED = 3


@dataclass(frozen=True)
class Passing:
    """Either the one that it would delay, or how it can start all the same."""

    fit: Fit
    delayed: Applicant | None = None
    # When the one that it would delay is to start, if that is known.
    start: datetime | None = None
    promise: Promise | None = None


class Backfill:
    def __init__(self, queues: Queues, timeline: Timeline) -> None:
        self._queues = queues
        self._timeline = timeline
        self._ledger, self._site = timeline.ledger, timeline.site

    def blocker(self, line: Line) -> Applicant | None:
        """Under Block nothing passes the head, unless no present node could hold that."""
        if self._queues.policy(line.first.leaf) is not Policy.BLOCK:
            return None
        ahead = (each for each in self._queues.ahead_of(line) if not each.first.unaccountable)
        return next((each.first for each in ahead if self._is_placeable(each)), None)

    def passing(self, line: Line, found: Fit, *, may_move: bool) -> Passing:
        applicant, promise = line.first, None
        heads = [(head, start) for head in self._guarded(line) if (start := self._start_of(head))]
        delayed = [(head, start) for head, start in heads if self._is_delayed(head, start, found)]
        if may_move and any(not self._ends_by(applicant, start.at) for _, start in delayed):
            kept = {each.spot.node or "" for _, start in heads for each in start.fit.placements}
            elsewhere = fit(self._ledger, applicant, self._site, avoid=kept, explain=False)
            if elsewhere.charges is not None:
                return self.passing(line, elsewhere, may_move=False)
        for head, start in delayed:
            if not self._ends_by(applicant, start.at):
                return Passing(found, head.first, None if start.at == SOME_DAY else start.at)
            if promise is None or start.at < promise.ends_by:
                promise = Promise(head.first.id, start.at)
        return Passing(found, promise=promise)

    def passed_over(self, admitted: Applicant) -> Iterator[Applicant]:
        """Large work that this one has overtaken, and whose owner holds less than it asks."""
        for _best, lines in self._queues.rivals(self._shared_scopes(admitted)):
            wait = next(iter(lines)).wait
            short = wait.decision.obstacles[0] if wait and wait.is_contending else None
            if not (short and short.resource and short.requested):
                continue
            if 0 < admitted.requests.get(short.resource, 0) < short.requested:
                older = (line.first for line in lines if line.first.serial < admitted.serial)
                starved = (
                    each
                    for each in sorted(older, key=lambda each: each.serial)
                    if not (each.status.is_due or self._ranks_below(each, admitted))
                    if self._timeline.shares.held_by(each).get(short.resource, 0) < short.requested
                    if self._is_placeable(self._queues.line_of(each))
                )
                yield from islice(starved, 1)

    def _guarded(self, line: Line) -> list[Line]:
        queues, applicant = self._queues, line.first
        scopes = self._shared_scopes(applicant)
        own = self._contenders(queues.ahead_of(line), scopes)
        due = sorted(queues.due, key=lambda each: each.first.serial)
        others = [
            each
            for each in (*due, *self._better_rivals(line, scopes))
            if each.first.leaf != applicant.leaf
        ]
        # A borrower keeps nothing from work that is within its own guarantee.
        if others and self._timeline.shares.standing(applicant).is_owed:
            others = [each for each in others if each.was_owed]
        return own + self._contenders(others, scopes)

    def _better_rivals(self, line: Line, scopes: Collection[Scope]) -> list[Line]:
        queues = self._queues
        bests = [best for best, _lines in queues.rivals(scopes) if best is not line]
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
        if not head.notes.is_forecast:
            with self._ledger.trial():
                start = self._timeline.advance(head.first)
            head.notes.is_forecast, head.notes.start = True, start and self._on_its_nodes(start)
        return head.notes.start

    def _on_its_nodes(self, start: Start) -> Start:
        """What ends elsewhere need not be released again for each that wants to pass."""
        if start.at == SOME_DAY:
            return start
        nodes = {Scope(Level.NODE, each.spot.node or "") for each in start.fit.placements}
        there = (
            r for r in start.after if any(nodes & self._ledger.entry(k).keys() for k in r.keys)
        )
        return replace(start, after=tuple(there))

    def _is_delayed(self, head: Line, start: Start, passer: Fit) -> bool:
        """Whether it would have to wait longer if the passer ran for ever."""
        assert passer.charges is not None
        with self._ledger.trial():
            for running in start.after:
                release(self._ledger, running)
            self._ledger.put("the passer", passer.charges)
            # Without a deadline to go by, waiting for anything further is a delay.
            until = self._timeline.now if start.at == SOME_DAY else start.at
            return self._timeline.advance(head.first, until) is None

    def _ends_by(self, applicant: Applicant, moment: datetime) -> bool:
        seconds = applicant.deadline_seconds
        if seconds is None or moment == SOME_DAY:
            return False
        return self._timeline.now + timedelta(seconds=seconds) < moment
