"""Times every request in turn, round after round, so that other load falls on all alike."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks.admin_pages.pages import Page
from benchmarks.admin_pages.wire import Connection, encode
from benchmarks.scale.lists import ListField
from benchmarks.scale.samples import PAGED_WITHIN_OBJECTS, SORTING_AFRESH, WITHIN_OBJECTS
from benchmarks.scale.variants import variants
from benchmarks.scale.yardstick import Yardstick
from graphql_api.base.documents import Document
from graphql_api.client.api import GRAPHQL_PATH

ROUNDS = 11
# A request that is much slower than a page is left out of the later rounds.
_MOST_SECONDS_EACH, _LEAST_ROUNDS = 0.4, 3


class Case(NamedTuple):
    list: str
    caller: str
    variant: str


@dataclass
class Trial:
    request: bytes
    is_paged: bool
    rows: int
    seconds: list[float] = field(default_factory=list)

    @property
    def ms(self) -> float:
        return median(self.seconds) * 1000


class Timer:
    def __init__(self, lists: list[ListField], port: int, tokens: Mapping[str, str]) -> None:
        """`tokens` go by the name of their caller."""
        self._port = port
        self.yardstick = Yardstick()
        with contextlib.closing(Connection(port)) as connection:
            self.trials = {
                case: trial
                for caller, token in tokens.items()
                for case, trial in _Caller(caller, token, connection).trials(lists)
            }

    def time_a_round(self) -> None:
        with contextlib.closing(Connection(self._port)) as connection:
            for trial in self.trials.values():
                if len(trial.seconds) < _LEAST_ROUNDS or sum(trial.seconds) < _MOST_SECONDS_EACH:
                    answer, seconds = connection.exchange(trial.request)
                    assert b'"errors"' not in answer, answer[:500]
                    trial.seconds.append(seconds)
                    self.yardstick.sample()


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
            data = self._data(first)
            is_varied = listed.rows_in(data) and not has_twin
            others = variants(listed, data, self._data) if is_varied else ()
            for page in (first, *filterfalse(self._is_forbidden, others)):
                rows = len(listed.rows_in(self._data(page)))
                trial = Trial(self._encode(page), listed.is_paged, rows)
                yield Case(listed.name, self.name, page.name), trial
        for page in (*WITHIN_OBJECTS, *PAGED_WITHIN_OBJECTS):
            assert self._data(page)[page.name], page.name
            trial = Trial(self._encode(page), page in PAGED_WITHIN_OBJECTS, 1)
            yield Case(page.name, self.name, "its lists"), trial
        rows = len(self._data(SORTING_AFRESH)[SORTING_AFRESH.name])
        trial = Trial(self._encode(SORTING_AFRESH), True, rows)
        yield Case(SORTING_AFRESH.name, self.name, "sorting afresh"), trial

    def _is_forbidden(self, page: Page) -> bool:
        errors = self._answer(page).get("errors", ())
        return any(each["extensions"]["code"] in ("FORBIDDEN", "NOT_AUTH") for each in errors)

    def _data(self, page: Page) -> Document:
        answer = self._answer(page)
        assert "errors" not in answer, f"{page}: {answer['errors']}"
        data: Document = answer["data"]
        return data

    def _answer(self, page: Page) -> Document:
        answer: Document = orjson.loads(self.connection.exchange(self._encode(page))[0])
        return answer

    def _encode(self, page: Page) -> bytes:
        return encode(page, GRAPHQL_PATH, self.token)
