"""Takes surveys on a copy of the books, in stretches, so that the server goes on answering."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from graphql_api.base.clock import utc_now
from graphql_api.devices.fleet import Fleet
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.holding import Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.site import Hardware, Site
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.steps import Steps, paced
from graphql_api.workloads.survey import Survey
from graphql_api.workloads.waiting_room import WaitingRoom

T = TypeVar("T")

# A survey that takes longer than this goes on explaining after a change, for ten times as long.
_CHEAP_SECONDS = 0.05
_REUSE_FACTOR = 10
# Back-offs and deadlines run out though nothing changes.
_LONGEST_REUSE_SECONDS = 5


class Surveyor:
    """One piece of work at a time, however many ask, and one survey for all who wait for it."""

    def __init__(self, bookkeeper: Bookkeeper, room: WaitingRoom, sites: Sites) -> None:
        self._bookkeeper = bookkeeper
        self._room = room
        self._sites = sites
        self._turn = asyncio.Lock()
        # They last from one survey to the next, so that only what has changed is worked out again.
        self._ledger, self._hardware = Ledger(), Hardware(Fleet())
        self._survey: Survey | None = None
        self._changes = self._changes_surveyed = 0
        self._good_until = self._reusable_until = 0.0
        bookkeeper.changed.listen(self._count_change)

    async def recent(self) -> Survey:
        """For what needs no steps."""
        if self._survey and self._will_do(self._changes, may_lag=True):
            return self._survey
        changes = self._changes
        async with self._turn:
            return await self._survey_after(changes, may_lag=True)

    async def ask(self, question: Callable[[Survey], Steps[T]], *, may_lag: bool) -> T:
        changes = self._changes
        async with self._turn:
            return await paced(question(await self._survey_after(changes, may_lag=may_lag)))

    async def under(
        self, tariff: Tariff, ledger: Ledger, waiting: Iterable[Applicant]
    ) -> dict[str, Decision]:
        """With other limits, and a ledger that nobody else changes."""
        site = self._copy_of_site(tariff, self._sites.current().hardware.twin())
        async with self._turn:
            return await paced(Survey(ledger, site, utc_now()).of_all(waiting))

    def _will_do(self, changes: int, *, may_lag: bool) -> bool:
        if self._changes_surveyed >= changes:
            return time.monotonic() < self._good_until
        return may_lag and time.monotonic() < self._reusable_until

    async def _survey_after(self, changes: int, *, may_lag: bool) -> Survey:
        if self._survey and self._will_do(changes, may_lag=may_lag):
            return self._survey
        began, live = time.monotonic(), self._sites.current()
        if self._hardware.fleet is not live.hardware.fleet:
            self._hardware = live.hardware.twin(earlier=self._hardware)
        # All of one moment: nothing is awaited until each has been copied.
        waiting = list(self._room.queues().applicants.values())
        entries, changes = self._bookkeeper.ledger().entries(), self._changes
        survey = Survey(self._ledger, self._copy_of_site(live.tariff, self._hardware), utc_now())
        self._survey = None  # Its ledger is about to change.
        await paced(self._ledger.become(entries))
        self._ledger.take_changed_scopes()  # Its queues are new, and these would only pile up.
        await paced(survey.take(waiting))
        ended = time.monotonic()
        lag = (ended - began) * _REUSE_FACTOR if ended - began > _CHEAP_SECONDS else 0
        self._survey, self._changes_surveyed, self._reusable_until = survey, changes, began + lag
        self._good_until = max(self._reusable_until, ended + _LONGEST_REUSE_SECONDS)
        return survey

    def _copy_of_site(self, tariff: Tariff, hardware: Hardware) -> Site:
        live = self._sites.current()
        return replace(live, tariff=tariff, hardware=hardware, roster=live.roster.copy())

    def _count_change(self) -> None:
        self._changes += 1
