"""A filled stack with its server, which is frozen except in its turn."""

import contextlib
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness import programs
from benchmarks.harness.cluster import until
from benchmarks.scale import population
from benchmarks.scale.history import WORKLOADS_A_TEAM
from benchmarks.scale.pipelines import GENERATIONS_A_TEAM
from benchmarks.scale.seed import add_teams
from graphql_api.client.api import Client, http_client
from graphql_api.devstack.admin import issuer_of, sign_in
from graphql_api.devstack.stack import Database, Stack
from graphql_api.install.realm import CLI_CLIENT

# Two cores cannot keep 2,000 nodes' leases, and nothing here needs them kept.
_STOPPED = ("simulator", "controller-manager", "scheduler")
_CENSUS = """{
  groups { id } instanceTypes { problem } images { problem } datasets { problem }
  workloads(first: 0) { totalCount } extendedResources(first: 0) { totalCount }
  generations(first: 0) { totalCount } syncSets { problem }
  resourceClasses { name free } health { findings }
}"""


@dataclass(frozen=True)
class Site:
    stack: Stack
    admin: Client
    user_token: str
    # The first that was started.
    server: psutil.Process
    processes: list[psutil.Process]
    # Until the server was ready, and its own CPU time until then.
    start_seconds: float
    start_cpu_seconds: float

    @property
    def port(self) -> int:
        return int(self.stack.env["MOORAGE_PORT"])

    @property
    def database_url(self) -> str:
        return self.stack.env["MOORAGE_DATABASE_URL"]

    async def restart(self) -> None:
        with programs.thawed(self.processes):
            await self.stack.site.supervisor.stop("moorage")
            self.processes.append(await programs.serve(self.stack))

    @property
    def tokens(self) -> dict[str, str]:
        """By the name of their caller."""
        return {population.ADMIN: self.admin.token, population.USER: self.user_token}

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """It begins once the programs have made up for their time frozen, in which watches end."""

        async def is_healthy() -> bool:
            health = await self.admin.field("{ health { ok findings } }")
            return health["ok"] and not health["findings"]

        with programs.thawed(self.processes):
            await programs.until_quiet()
            await until(is_healthy)
            yield


@contextlib.asynccontextmanager
async def frozen_site(steps: Sequence[range], database: Database) -> AsyncIterator[Site]:
    """It is filled with the teams of each step, before its server starts."""
    others = set(psutil.Process().children())
    async with contextlib.AsyncExitStack() as cleanup:
        state = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        stack = await cleanup.enter_async_context(Stack(state, database=database))
        for name in _STOPPED:
            await stack.site.supervisor.stop(name)
        for teams in steps:
            await add_teams(stack.env, teams)
        await programs.until_quiet()
        began = time.monotonic()
        server = await programs.serve(stack)
        seconds, cpu_seconds = time.monotonic() - began, programs.cpu_seconds(server)
        print(f"  Moorage was ready after {seconds:.1f} s.", flush=True)
        admin = await cleanup.enter_async_context(programs.signed_in(stack))
        await _check_all_is_there(admin, steps[-1].stop)
        user_token = await _user_token(stack.env)
        await programs.until_quiet()
        own = [each for each in psutil.Process().children() if each not in others]
        with programs.frozen(own):
            yield Site(stack, admin, user_token, server, own, seconds, cpu_seconds)


async def _user_token(env: Mapping[str, str]) -> str:
    login = population.member(population.BUSY), population.PASSWORD
    async with http_client() as http:
        return await sign_in(http, issuer_of(env), CLI_CLIENT, *login)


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
