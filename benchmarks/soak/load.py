"""All who use the site at once, and the checks of what they were told."""

import asyncio
import random
from collections.abc import Coroutine, Iterator
from functools import partial
from typing import Any

from benchmarks.harness import cluster
from benchmarks.soak.foreign import run_job
from benchmarks.soak.launches import Launches
from benchmarks.soak.pipelines import Pipeline
from benchmarks.soak.reads import read
from benchmarks.soak.site import Site
from benchmarks.soak.tally import Tally
from benchmarks.soak.witness import Witness
from benchmarks.soak.writes import DisplayName, GrantedImage
from graphql_api.backends.kube import Kube
from graphql_api.base.quantities import NVIDIA_GPU


class Load:
    def __init__(self, site: Site, kube: Kube) -> None:
        self.site, self.tally, self.witness = site, Tally(), Witness(site.limits)
        self._kube, self._dice = kube, random.Random(1)
        self._launches = Launches(self.tally, self._dice)
        self._pipelines = [
            Pipeline(team, self.tally, is_scheduled=number == 0)
            for number, team in enumerate(site.teams[:3])
        ]
        self._registers = [
            kind(site, team, self.tally)
            for kind in (DisplayName, GrantedImage)
            for team in site.teams
        ]

    async def run(self) -> None:
        """Until the tally says that it is over, and all that has begun has ended."""
        for pipeline in self._pipelines:
            await pipeline.save()
        async with asyncio.TaskGroup() as tasks:
            for actor in self._actors():
                tasks.create_task(actor)
        for pipeline in self._pipelines:
            await pipeline.wind_down()

    def _actors(self) -> Iterator[Coroutine[Any, Any, None]]:
        tally, dice = self.tally, self._dice
        for team in self.site.teams:
            yield tally.repeat("reads", partial(read, self.site, tally, dice), 0.2)
            yield tally.repeat("foreign jobs", partial(run_job, self._kube, team, tally, dice), 2)
            for _ in team.members:
                yield tally.repeat("launches", partial(self._launches.launch, team), 1)
        for register in self._registers:
            yield tally.repeat("writes", register.rewrite, 4)
        for pipeline in self._pipelines:
            if not pipeline.is_scheduled:
                yield tally.repeat("generations", pipeline.generate, 1)

    async def check_that_all_is_returned(self) -> None:
        admin = self.site.admin
        await cluster.until_all_work_has_ended(admin)
        for node in (await admin.field("{ quotaTree { nodes { id used } } }"))["nodes"]:
            if node["used"].get(NVIDIA_GPU, "0") != "0":
                self.tally.fault(f"With nothing running, {node['id']} uses {node['used']}.")

    async def check_what_was_acknowledged(self, seconds: int) -> None:
        await self._launches.check(self.site.admin, self.witness)
        for register in self._registers:
            await register.check()
        for pipeline in self._pipelines:
            await pipeline.check(self.witness, minutes=seconds // 60)
