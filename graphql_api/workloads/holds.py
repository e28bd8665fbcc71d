"""Keeps the room that victims are leaving for those who claimed it."""

import contextlib
from collections.abc import Iterable, Iterator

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

    def set(
        self, claimant_id: str, charges: Charges | None, victims: Iterable[Running] = ()
    ) -> None:
        self.stopping |= {each.id: each for each in victims}
        if charges is not None:
            self.by_claimant[claimant_id] = charges
        elif self.by_claimant.pop(claimant_id, None) is None:
            return
        keys = (key for each in self.stopping.values() for key in each.keys)
        leaving = added_up(map(self._ledger.entry, keys))
        beyond = {
            scope: {
                r: n - left
                for r, n in amounts.items()
                if n > (left := leaving.get(scope, {}).get(r, 0))
            }
            for scope, amounts in added_up(self.by_claimant.values()).items()
        }
        self._ledger.put(_KEY, {scope: amounts for scope, amounts in beyond.items() if amounts})

    def take_over(self, earlier: "Holds") -> None:
        """Its booking must still be in the ledger."""
        self.by_claimant, self.stopping = dict(earlier.by_claimant), dict(earlier.stopping)

    def fit_now(self, applicant: Applicant) -> Fit:
        found, tariff = self._fit(applicant, explain=True), self._site.tariff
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

    def fit_once_settled(self, applicant: Applicant) -> Fit:
        with self.settled():
            return self._fit(applicant, explain=False)

    @contextlib.contextmanager
    def ignored(self) -> Iterator[None]:
        with self._ledger.trial():
            self._ledger.put(_KEY, {})
            yield

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """The ledger once all that is stopping has gone, and the claimants have started."""
        with self._ledger.trial():
            for running in self.stopping.values():
                release(self._ledger, running)
            self._ledger.put(_KEY, {})
            for claimant_id, charges in self.by_claimant.items():
                self._ledger.put(claimant_id, charges)
            yield

    def _fit(self, applicant: Applicant, *, explain: bool) -> Fit:
        """A claimant goes where its room was held, if it can."""
        if held := {each.spot.node for each in applicant.status.held}:
            others = [
                each.name for each in self._site.hardware.fleet.nodes if each.name not in held
            ]
            there = fit(self._ledger, applicant, self._site, avoid=others, explain=False)
            if there.charges is not None:
                return there
        return fit(self._ledger, applicant, self._site, explain=explain)
