"""Keeps the room that victims are leaving for those who claimed it."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from graphql_api.base.quantities import Resources
from graphql_api.quota.accounts import Scope
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.fitting import Fit, fit, over_quota
from graphql_api.workloads.ledger import Charges, Ledger, added_up
from graphql_api.workloads.roster import Running, release
from graphql_api.workloads.site import Site

_KEY = "what is held for claimants"


class Holds:
    """Others must fit both now and once all that is stopping has gone, so only what the holds
    need beyond that is booked. Use it inside a trial.
    """

    def __init__(self, ledger: Ledger, site: Site) -> None:
        self.by_claimant: dict[str, Charges] = {}
        self.stopping = dict(site.roster.stopping)
        self._site = site
        self._ledger = ledger
        # What the holds need, less what the stopping work gives back. Added up at the first hold.
        self._balance: dict[Scope, Counter[str]] | None = None
        self._booked: set[Scope] = set()

    def set(
        self, claimant_id: str, charges: Charges | None, victims: Iterable[Running] = ()
    ) -> None:
        old = self.by_claimant.pop(claimant_id, {})
        leaving = {each.id: each for each in victims if each.id not in self.stopping}
        self.stopping |= leaving
        if charges is not None:
            self.by_claimant[claimant_id] = charges
        if self._balance is None:
            if charges is None:
                return
            self._balance, leaving = defaultdict(Counter), self.stopping
        freed = [old, *(self._ledger.entry(key) for each in leaving.values() for key in each.keys)]
        for scope, amounts in (charges or {}).items():
            self._balance[scope].update(amounts)
        for scope, amounts in added_up(freed).items():
            self._balance[scope].subtract(amounts)
        for scope in {scope for each in (charges or {}, *freed) for scope in each}:
            self._book(scope, +self._balance[scope])

    def take_over(self, earlier: "Holds") -> None:
        """In place of those that it has booked."""
        earlier._unbook()
        self.stopping = dict(earlier.stopping)
        for claimant_id, charges in earlier.by_claimant.items():
            self.set(claimant_id, charges)

    def renew(self, claimants: Sequence[Applicant]) -> dict[str, Fit]:
        """The places of those who need no more victims. Settling once does for them all."""
        found = {}
        with self.settled() if claimants else contextlib.nullcontext():
            for each in claimants:
                self._ledger.put(each.id, {})
                if (place := self.fit_there(each)).charges is not None:
                    found[each.id] = place
                self._ledger.put(each.id, place.charges or self.by_claimant[each.id])
        for claimant_id, place in found.items():
            self.set(claimant_id, place.charges)
        return found

    def fit_now(self, applicant: Applicant) -> Fit:
        found, tariff = self.fit_there(applicant, explain=True), self._site.tariff
        if found.charges is None or not (
            self.by_claimant and tariff.tree and tariff.tree.lending_less
        ):
            return found
        # What a leaf keeps to itself shrinks as it is used, so no one booking covers both times.
        for view in (self.ignored, self.settled):
            with view():
                if over := over_quota(self._ledger, applicant, tariff):
                    return Fit(obstacles=over)
        return found

    @contextlib.contextmanager
    def ignored(self) -> Iterator[None]:
        with self._ledger.trial():
            self._unbook()
            yield

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """The ledger once all that is stopping has gone, and the claimants have started."""
        with self._ledger.trial():
            for running in self.stopping.values():
                release(self._ledger, running)
            self._unbook()
            for claimant_id, charges in self.by_claimant.items():
                self._ledger.put(claimant_id, charges)
            yield

    def fit_there(self, applicant: Applicant, *, explain: bool = False) -> Fit:
        """A claimant goes where its room was held, if it can."""
        if held := {each.spot.node for each in applicant.status.held}:
            others = [
                each.name for each in self._site.hardware.fleet.nodes if each.name not in held
            ]
            there = fit(self._ledger, applicant, self._site, avoid=others, explain=False)
            if there.charges is not None:
                return there
        return fit(self._ledger, applicant, self._site, explain=explain)

    def _book(self, scope: Scope, amounts: Resources) -> None:
        if amounts or scope in self._booked:
            self._booked.add(scope)
            self._ledger.put((_KEY, scope), {scope: amounts} if amounts else {})

    def _unbook(self) -> None:
        for scope in self._booked:
            self._ledger.put((_KEY, scope), {})
