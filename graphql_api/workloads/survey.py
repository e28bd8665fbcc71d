"""A round over all that waits, which is not acted on but kept to answer questions. No I/O."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from graphql_api.workloads.admit import Outcome, Round
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.forecast import estimates
from graphql_api.workloads.ledger import Charges, Ledger
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site
from graphql_api.workloads.steps import Steps

# Further back in a queue, an estimate would be mostly chance.
ESTIMATED_POSITIONS = 100


class Survey:
    """Call `take` first. Each series of steps needs the ledger to itself, and restores it."""

    def __init__(self, ledger: Ledger, site: Site, now: datetime) -> None:
        self._ledger, self._site = ledger, site
        self._queues = Queues((), site)
        self._round = Round(ledger, self._queues, site, now)
        self._by_leaf: dict[str | None, list[Applicant]] = defaultdict(list)
        self._outcomes: dict[str, Outcome] = {}
        # What the round has entered in the ledger.
        self._booked: dict[Hashable, Charges] = {}
        # By leaf, for those that `estimate` has been asked about.
        self.starts: dict[str | None, dict[str, datetime]] = {}

    def take(self, waiting: Iterable[Applicant]) -> Steps[None]:
        for applicant in waiting:
            self._queues.add(applicant)
            self._by_leaf[applicant.leaf].append(applicant)
            yield
        self._queues.begin(Shares(self._ledger, self._site))
        yield from self._queues.rank_ahead()
        with self._ledger.trial() as trial:
            self._outcomes = (yield from self._round.steps()).outcomes
            self._booked = {key: self._ledger.entry(key) for key in trial.before}

    def of_all(self, waiting: Iterable[Applicant]) -> Steps[dict[str, Decision]]:
        """Takes it, and gives each decision with its position, in the order of `waiting`."""
        applicants = []
        for applicant in waiting:
            applicants.append(applicant)
            yield
        yield from self.take(applicants)
        decisions = {}
        with self._after_the_round():
            for applicant in applicants:
                decision = self.decision(applicant.id)
                assert decision
                decisions[applicant.id] = self._positioned(applicant, decision)
                yield
        return decisions

    def decision(self, workload_id: str) -> Decision | None:
        """Without a position. It does not read the ledger, so it can be asked at any time."""
        if outcome := self._outcomes.get(workload_id):
            return outcome.decision
        applicant = self._queues.applicants.get(workload_id)
        wait = self._queues.line_of(applicant).wait if applicant else None
        return wait.decision if wait else None

    def preview(
        self, newcomer: Applicant, now: datetime
    ) -> Steps[tuple[Decision, datetime | None]]:
        """What it would be told if it were launched after the round, and when it would start."""
        newcomer = newcomer.submitted_at(now)
        with self._after_the_round():
            self._queues.add(newcomer)
            try:
                decision = self._positioned(newcomer, self._round.sequel(now).judge(newcomer))
            finally:
                self._queues.remove(newcomer.id)
                self._queues.use_changed(newcomer.leaf)
        if decision.position is None or decision.position > ESTIMATED_POSITIONS:
            return decision, None
        ahead = yield from self._front(newcomer.leaf, decision.position - 1)
        starts = yield from estimates(self._ledger, [*ahead, newcomer], self._site, now)
        return decision, starts.get(newcomer.id)

    def estimate(self, leaf: str | None, now: datetime) -> Steps[dict[str, datetime]]:
        if leaf not in self.starts:
            front = yield from self._front(leaf, ESTIMATED_POSITIONS)
            self.starts[leaf] = yield from estimates(self._ledger, front, self._site, now)
        return self.starts[leaf]

    def _front(self, leaf: str | None, most: int) -> Steps[list[Applicant]]:
        """As it was before the round."""
        queue = Queues((), self._site)
        for applicant in self._by_leaf.get(leaf, ()):
            queue.add(applicant)
            yield
        queue.begin(Shares(self._ledger, self._site))
        return queue.front(leaf, most)

    def _positioned(self, applicant: Applicant, decision: Decision) -> Decision:
        return replace(decision, position=self._queues.positions(applicant.leaf).get(applicant.id))

    @contextlib.contextmanager
    def _after_the_round(self) -> Iterator[None]:
        with self._ledger.trial():
            for key, charges in self._booked.items():
                self._ledger.put(key, charges)
            yield
