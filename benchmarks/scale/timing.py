"""Times every request in turn, round after round, so that other load falls on all alike."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count, filterfalse
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks.admin_pages.pages import Page
from benchmarks.admin_pages.wire import Connection, encode
from benchmarks.harness import programs
from benchmarks.scale.changes import CANCELLING, DEVICES, after_changes, first_name, first_pages
from benchmarks.scale.history import prune_a_few, prune_the_cancelled
from benchmarks.scale.lists import ListField
from benchmarks.scale.population import ADMIN
from benchmarks.scale.samples import PAGED_WITHIN_OBJECTS, WITHIN_OBJECTS
from benchmarks.scale.seed import add_node
from benchmarks.scale.site import Site
from benchmarks.scale.variants import variants
from benchmarks.scale.yardstick import Yardstick
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.client.api import GRAPHQL_PATH

ROUNDS, STARTS = 11, 5
# One with no target that is much slower than a page is left out of the later rounds.
_MOST_SECONDS_EACH, _LEAST_ROUNDS = 0.4, 3
_MOST_TRIES = 1000
# So that no page is timed with the check of a new token.
_SIGN_IN = Page("me", "{ me { id } }", {})


class Case(NamedTuple):
    list: str
    caller: str
    variant: str


@dataclass
class Trial:
    request: bytes
    has_target: bool
    rows: int
    seconds: list[float] = field(default_factory=list)

    @property
    def ms(self) -> float:
        return median(self.seconds) * 1000

    @property
    def has_had_its_time(self) -> bool:
        return len(self.seconds) >= _LEAST_ROUNDS and sum(self.seconds) >= _MOST_SECONDS_EACH


class Timer:
    def __init__(self, lists: list[ListField], site: Site) -> None:
        self._site = site
        self._names = map(first_name, count())
        self.yardstick, self.yardstick_beside_changes = Yardstick(), Yardstick()
        self.yardstick_beside_starts = Yardstick()
        with contextlib.closing(Connection(site.port)) as connection:
            callers = self._callers(connection).values()
            self.trials = dict(each for caller in callers for each in caller.trials(lists))

    def time_a_round(self) -> None:
        with contextlib.closing(Connection(self._site.port)) as connection:
            for trial in self.trials.values():
                if trial.has_target or not trial.has_had_its_time:
                    answer, seconds = connection.exchange(trial.request)
                    assert b'"errors"' not in answer, answer[:500]
                    trial.seconds.append(seconds)
                    self.yardstick.sample()

    def time_a_round_of_changes(self) -> None:
        """Call it after the other rounds, since its changes would show in their pages."""
        began = utc_now()
        with contextlib.closing(Connection(self._site.port)) as connection:
            callers = self._callers(connection)
            for each in after_changes():
                name, reader = next(self._names), callers[each.reader]
                reader.data(each.page)
                if each.mutation:
                    callers[ADMIN].data(each.change(name))
                else:
                    self._in_database(prune_a_few)
                case = Case(each.list, each.reader, each.variant)
                self._note(case, *reader.time(each.page, name if each.shows_name else ""))
                self.yardstick_beside_changes.sample()
            self._time_a_new_node(callers[ADMIN])
            # Or the small site's list would soon be several times as long.
            callers[ADMIN].data(CANCELLING)
            self._in_database(partial(prune_the_cancelled, since=began))

    def time_the_first_pages(self) -> None:
        """Call it when the server has started, and before anything asks for a list."""
        with contextlib.closing(Connection(self._site.port)) as connection:
            callers = self._callers(connection)
            for caller in callers.values():
                caller.data(_SIGN_IN)
            for reader, page in first_pages():
                case = Case(page.name, reader, "first after a start")
                self._note(case, *callers[reader].time(page, ""))
                self.yardstick_beside_starts.sample()

    def _time_a_new_node(self, reader: "_Caller") -> None:
        """The server is frozen meanwhile, or it might have done the work before the page."""
        name = next(self._names)
        with programs.frozen([self._site.server]):
            asyncio.run(add_node(self._site.stack.env, int(name[-1]), name))
        case = Case(DEVICES.name, reader.name, "after a new node")
        self._note(case, *reader.time_until(DEVICES, name))

    def _note(self, case: Case, rows: int, seconds: float) -> None:
        assert rows, f"{case} is empty"
        self.trials.setdefault(case, Trial(b"", True, rows)).seconds.append(seconds)

    def _callers(self, connection: Connection) -> dict[str, "_Caller"]:
        return {name: _Caller(name, token, connection) for name, token in self._site.tokens.items()}

    def _in_database(self, work: Callable[[Database], Awaitable[None]]) -> None:
        async def run() -> None:
            database = Database(self._site.database_url)
            try:
                await work(database)
            finally:
                await database.close()

        asyncio.run(run())


@dataclass(frozen=True)
class _Caller:
    name: str
    token: str
    connection: Connection

    def trials(self, lists: list[ListField]) -> Iterator[tuple[Case, Trial]]:
        names = {each.name for each in lists}
        for listed in lists:
            first = listed.request("first page" if listed.is_paged else "whole", {})
            if self._is_forbidden(first):
                continue
            # PrimeHub's two fields for a list share all but their shape.
            has_twin = f"{listed.name}Connection" in names
            data = self.data(first)
            is_varied = listed.rows_in(data) and not has_twin
            others = variants(listed, data, self.data) if is_varied else ()
            for page in (first, *filterfalse(self._is_forbidden, others)):
                rows = len(listed.rows_in(self.data(page)))
                trial = Trial(self._encode(page), listed.is_paged, rows)
                yield Case(listed.name, self.name, page.name), trial
        for page in (*WITHIN_OBJECTS, *PAGED_WITHIN_OBJECTS):
            assert self.data(page)[page.name], page.name
            trial = Trial(self._encode(page), page in PAGED_WITHIN_OBJECTS, 1)
            yield Case(page.name, self.name, "its lists"), trial

    def time(self, page: Page, shown: str) -> tuple[int, float]:
        """Its rows and its seconds. It must show that text."""
        answer, seconds = self.connection.exchange(self._encode(page))
        assert b'"errors"' not in answer, answer[:500]
        assert shown.encode() in answer, f"{page.name} lacks the change"
        return _rows_in(answer, page), seconds

    def time_until(self, page: Page, shown: str) -> tuple[int, float]:
        """The rows and seconds of the first answer that shows it, since a watch may lag."""
        for _ in range(_MOST_TRIES):
            answer, seconds = self.connection.exchange(self._encode(page))
            if shown.encode() in answer:
                return _rows_in(answer, page), seconds
        raise AssertionError(f"{page.name} lacks the change")

    def _is_forbidden(self, page: Page) -> bool:
        errors = self._answer(page).get("errors", ())
        return any(each["extensions"]["code"] in ("FORBIDDEN", "NOT_AUTH") for each in errors)

    def data(self, page: Page) -> Document:
        answer = self._answer(page)
        assert "errors" not in answer, f"{page}: {answer['errors']}"
        data: Document = answer["data"]
        return data

    def _answer(self, page: Page) -> Document:
        answer: Document = orjson.loads(self.connection.exchange(self._encode(page))[0])
        return answer

    def _encode(self, page: Page) -> bytes:
        return encode(page, GRAPHQL_PATH, self.token)


def _rows_in(answer: bytes, page: Page) -> int:
    return len(orjson.loads(answer)["data"][page.name]["edges"])
