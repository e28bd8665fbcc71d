"""Has a small site and a large one take turns, so that a slow minute falls on both alike."""

import asyncio
import contextlib
from dataclasses import dataclass

from graphql import build_schema as parse_schema

from benchmarks.scale.lists import ListField, list_fields
from benchmarks.scale.site import Site, frozen_site
from benchmarks.scale.timing import ROUNDS, STARTS, Case, Timer, Trial
from graphql_api.api.schema import build_schema
from graphql_api.base.quantities import MIB
from graphql_api.devstack.stack import Database

GROWTH = 10


@dataclass(frozen=True)
class Figures:
    start_seconds: float
    start_cpu_seconds: float
    # Resident, after all lists have been read.
    memory_mib: float
    trials: dict[Case, Trial]
    # Beside the rounds without changes, those with, and those after a start.
    yardstick_ms: list[float]


def all_lists() -> list[ListField]:
    return [*list_fields(parse_schema(build_schema().as_str()))]


async def run(teams: int, database: Database) -> tuple[Figures, Figures]:
    """The small site's figures, and the large one's, which has grown out of the same start."""
    start, rest = range(teams // GROWTH), range(teams // GROWTH, teams)
    async with contextlib.AsyncExitStack() as cleanup:
        sites = []
        for name, steps in (("small", [start]), ("large", [start, rest])):
            print(f"Starting the {name} site, with {steps[-1].stop} groups.", flush=True)
            sites.append(await cleanup.enter_async_context(frozen_site(steps, database)))
        print("Timing the lists.", flush=True)
        timers = [await _timer_for(site) for site in sites]
        for time_a_round in (Timer.time_a_round, Timer.time_a_round_of_changes):
            for site, timer in [*zip(sites, timers, strict=True)] * ROUNDS:
                async with site.turn():
                    await asyncio.to_thread(time_a_round, timer)
        memories = [site.server.memory_info().rss / MIB for site in sites]
        print("Starting Moorage again, for the first pages.", flush=True)
        for site, timer in [*zip(sites, timers, strict=True)] * STARTS:
            await site.restart()
            async with site.turn():
                await asyncio.to_thread(timer.time_the_first_pages)
        small, large = map(_figures, sites, timers, memories)
        return small, large


async def _timer_for(site: Site) -> Timer:
    async with site.turn():
        return await asyncio.to_thread(Timer, all_lists(), site)


def _figures(site: Site, timer: Timer, memory_mib: float) -> Figures:
    yardsticks = timer.yardstick, timer.yardstick_beside_changes, timer.yardstick_beside_starts
    started = site.start_seconds, site.start_cpu_seconds
    return Figures(*started, memory_mib, timer.trials, [each.ms for each in yardsticks])
