"""Grows one site in two steps, and starts a server on it after each."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from graphql import build_schema as parse_schema

from benchmarks.harness import programs
from benchmarks.scale import population
from benchmarks.scale.history import WORKLOADS_A_TEAM
from benchmarks.scale.lists import ListField, list_fields
from benchmarks.scale.pipelines import GENERATIONS_A_TEAM
from benchmarks.scale.seed import add_teams
from benchmarks.scale.timing import Case, Trial, time_lists
from benchmarks.scale.yardstick import Yardstick
from graphql_api.api.schema import build_schema
from graphql_api.base.quantities import MIB
from graphql_api.client.api import Client, http_client
from graphql_api.devstack.admin import issuer_of, sign_in
from graphql_api.devstack.stack import Database, Stack
from graphql_api.install.realm import CLI_CLIENT

GROWTH = 10

# Two cores cannot keep 2,000 nodes' leases, and nothing here needs them kept.
_STOPPED = ("simulator", "controller-manager", "scheduler")
_CENSUS = """{
  groups { id } instanceTypes { problem } images { problem } datasets { problem }
  workloads(first: 0) { totalCount } extendedResources(first: 0) { totalCount }
  generations(first: 0) { totalCount } syncSets { problem }
  resourceClasses { name free } health { findings }
}"""


@dataclass(frozen=True)
class Figures:
    teams: int
    # Until it was ready, and its own CPU time until then.
    start_seconds: float
    start_cpu_seconds: float
    # Resident, after all lists have been read.
    memory_mib: float
    trials: dict[Case, Trial]
    yardstick_ms: float


def all_lists() -> list[ListField]:
    return [*list_fields(parse_schema(build_schema().as_str()))]


async def run(teams: int, database: Database, state: Path) -> tuple[Figures, Figures]:
    print("Starting Kubernetes and Keycloak.", flush=True)
    async with Stack(state, database=database) as stack:
        for name in _STOPPED:
            await stack.site.supervisor.stop(name)
        small = await _grow_and_measure(stack, range(teams // GROWTH))
        return small, await _grow_and_measure(stack, range(teams // GROWTH, teams))


async def _grow_and_measure(stack: Stack, teams: range) -> Figures:
    print(f"Growing the site to {teams.stop} groups.", flush=True)
    await add_teams(stack.env, teams)
    await programs.until_quiet()
    began = time.monotonic()
    server = await programs.serve(stack)
    seconds, cpu_seconds = time.monotonic() - began, programs.cpu_seconds(server)
    print(f"  Moorage was ready after {seconds:.1f} s.", flush=True)
    async with programs.signed_in(stack) as admin, http_client() as http:
        await _check_all_is_there(admin, teams.stop)
        login = population.member(population.BUSY), population.PASSWORD
        user_token = await sign_in(http, issuer_of(stack.env), CLI_CLIENT, *login)
    await programs.until_quiet()
    port, tokens = int(stack.env["MOORAGE_PORT"]), {"admin": admin.token, "user": user_token}
    yardstick = Yardstick()
    trials = await asyncio.to_thread(time_lists, all_lists(), port, tokens, yardstick)
    memory = server.memory_info().rss / MIB
    await stack.site.supervisor.stop("moorage")
    return Figures(teams.stop, seconds, cpu_seconds, memory, trials, yardstick.ms)


async def _check_all_is_there(admin: Client, teams: int) -> None:
    site = await admin.execute(_CENSUS)
    definitions = [*site["instanceTypes"], *site["images"], *site["datasets"]]
    free = {each["name"]: each["free"] for each in site["resourceClasses"]}
    assert not site["health"]["findings"], site["health"]["findings"][:5]
    assert len(site["groups"]) == teams
    assert len(definitions) == teams * 5 // 2
    assert site["workloads"]["totalCount"] == teams * WORKLOADS_A_TEAM
    assert site["generations"]["totalCount"] == teams * GENERATIONS_A_TEAM
    assert site["syncSets"] == [{"problem": None}] * teams
    assert site["extendedResources"]["totalCount"] == teams * population.GPUS_A_NODE
    assert free["nvidia.tesla.t4"] == teams // 2 * (population.GPUS_A_NODE - 1), free
