"""Sends each request to both servers in turn, so that other load falls on both alike."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import median

from benchmarks.admin_pages.wire import Connection

_WARM_UP = 10


@dataclass(frozen=True)
class Trial:
    name: str
    to_moorage: bytes
    to_bare: bytes
    answer: bytes


@dataclass(frozen=True)
class Timing:
    name: str
    answer_bytes: int
    moorage_ms: float
    bare_ms: float
    # Of the two fastest times. Waiting for a busy processor cannot flatter this one.
    ratio_at_best: float

    @property
    def ratio(self) -> float:
        return self.moorage_ms / self.bare_ms


def compare(
    trials: Sequence[Trial], moorage_port: int, bare_port: int, rounds: int
) -> list[Timing]:
    """The median times. Every answer, of either server, must be the trial's, byte for byte."""
    seconds: dict[bytes, list[float]] = {}
    with closing(Connection(moorage_port)) as moorage, closing(Connection(bare_port)) as bare:
        for number in range(_WARM_UP + rounds):
            for trial in trials:
                sides = [(moorage, trial.to_moorage), (bare, trial.to_bare)]
                for connection, request in sides if number % 2 else reversed(sides):
                    answer, taken = connection.exchange(request)
                    assert answer == trial.answer, f"{trial.name}: {answer[:300]!r}"
                    seconds.setdefault(request, []).append(taken)

    return [_timing(each, seconds[each.to_moorage], seconds[each.to_bare]) for each in trials]


def _timing(trial: Trial, moorage: list[float], bare: list[float]) -> Timing:
    moorage, bare = moorage[_WARM_UP:], bare[_WARM_UP:]
    return Timing(
        name=trial.name,
        answer_bytes=len(trial.answer),
        moorage_ms=median(moorage) * 1000,
        bare_ms=median(bare) * 1000,
        ratio_at_best=min(moorage) / min(bare),
    )
