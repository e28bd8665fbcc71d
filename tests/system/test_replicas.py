"""Several replicas on PostgreSQL: one admits, any answers, and any can take over."""

import asyncio
import contextlib
import signal
from datetime import datetime, timedelta
from itertools import count

import pytest

from tests.support.api import Api, persistently
from tests.support.judge import Judge
from tests.support.replicas import leader_among
from tests.support.streams import by_events
from tests.support.waiting import until
from tests.support.world import GPU, UNFINISHED, root_of

pytestmark = pytest.mark.parametrize("database", ["postgres"])

OUTLOOK = "{ position estimatedStart obstacles { used limit } }"
WAVE = 24


class Load:
    """Short jobs of two teams take their guarantees back from a third, which fills the cluster."""

    async def arrange(self, world, http, servers):
        self.world, self._http, self._servers, self._turns = world, http, servers, count()
        self.small_node, _, self.borrower, *self.teams = await asyncio.gather(
            world.node("p100", 4),
            world.node("p100", 8),
            world.team(),
            world.team(quotaGpu=3),
            world.team(projectQuotaGpu=5),
        )
        self.people = [(team, team.member) for team in self.teams]
        self.people += [(team, await world.person(team)) for team in self.teams]
        one, two = self.teams
        leaves = (one.leaf("one", 4, 4), two.leaf("two", 4, 8), self.borrower.leaf("borrower"))
        await world.admin.set_tree(root_of(8, *leaves))
        self.judge = Judge(world.kube, one.namespace, two.namespace, self.borrower.namespace)
        self.acknowledged = set()
        return self

    @contextlib.asynccontextmanager
    async def wave(self, name):
        """The body runs once reclaim is under way."""
        judge, admin = self.judge, self.world.admin
        await until(lambda: admin.workloads(phase_in=["RUNNING"]), lambda found: len(found) == 8)
        evicted = len(judge.deleted_alive)
        launches = asyncio.gather(*(self._launch(name, number) for number in range(WAVE)))
        await until(lambda: len(judge.deleted_alive) > evicted)
        yield
        await launches
        await until(lambda: judge.succeeded, self.acknowledged, seconds=120)

    async def _launch(self, wave, number):
        team, person = self.people[number % len(self.people)]
        job = team.job(command="sleep 0.5", idempotencyKey=f"{wave}-{number}")

        def at_the_next_replica():
            server = self._servers[next(self._turns) % len(self._servers)]
            return Api(self._http, server.url, person.api.token).launch(**job)

        await asyncio.sleep(number * 0.05)  # So that some are on their way when the leader goes.
        self.acknowledged.add((await persistently(at_the_next_replica))["id"])


async def test_the_leader_is_killed_and_later_paused_in_the_midst_of_reclaim(
    world, http, more_replicas
):
    servers = [world.server, *await more_replicas(2)]
    load = await Load().arrange(world, http, servers)
    async with load.judge as judge:
        borrowers = await load.borrower.sweep(8)
        leader = await leader_among(servers)
        async with load.wave("killed"):
            await leader.kill()
            await leader_among([each for each in servers if each is not leader])
            await leader.start()

        leader = await leader_among(servers)
        async with load.wave("paused"):
            leader.signal(signal.SIGSTOP)
            try:
                await leader_among([each for each in servers if each is not leader])
                done = len(judge.succeeded)
                await until(lambda: len(judge.succeeded) >= done + 3)
            finally:
                leader.signal(signal.SIGCONT)

        def unfinished():
            return world.admin.workloads(phase_in=UNFINISHED)

        await until(unfinished, lambda found: [w["phase"] for w in found] == ["RUNNING"] * 8)

    one, two = load.teams
    assert len(load.acknowledged) == 2 * WAVE
    assert judge.uids.keys() == load.acknowledged | {each["id"] for each in borrowers}
    assert judge.run_twice == set()
    assert judge.peaks["all"] == 8
    assert judge.peaks[one.namespace] <= 4
    assert judge.peaks[two.namespace] <= 5
    assert judge.peaks[load.small_node] <= 4
    assert all(judge.peaks[person.id] <= 3 for team, person in load.people if team is one)
    for team in (one, two, load.borrower):
        for stored in await world.admin.workloads(group=team.name):
            assert stored["phase"] == ("RUNNING" if team is load.borrower else "SUCCEEDED")
            assert len(judge.uids[stored["id"]]) <= stored["attempts"] == 1 + stored["preemptions"]
    assert (await world.admin.tree())["root"]["used"][GPU] == "8"


async def test_a_replica_that_does_not_admit_says_why_and_until_when_work_waits(
    world, http, more_replicas
):
    others, _, team = await asyncio.gather(
        more_replicas(1), world.node("k80"), world.team(jobMaxActiveDeadlineSeconds=9000)
    )
    servers = [world.server, *others]
    leader = await leader_among(servers)
    [other] = (server for server in servers if server is not leader)
    writer, reader = (Api(http, server.url, team.api.token) for server in (leader, other))
    await world.leaf(team, max={GPU: 1})
    running = await team.running(activeDeadlineSeconds=3600)
    ahead = await writer.launch(**team.job(activeDeadlineSeconds=600))
    waiting = await writer.launch(**team.job(activeDeadlineSeconds=60))

    def outlook(position, seconds):
        start = datetime.fromisoformat(running["startedAt"]) + timedelta(seconds=seconds)
        numbers = [{"used": "1", "limit": "1"}]
        return {"position": position, "estimatedStart": start.isoformat(), "obstacles": numbers}

    follow = f"subscription($id: ID!) {{ workload(id: $id) {{ decision {OUTLOOK} }} }}"
    async with by_events(reader, follow, id=waiting["id"]) as events:

        async def all_say(expected):
            assert await reader.workload(waiting, f"{{ decision {OUTLOOK} }}") == {
                "decision": expected
            }
            assert (await anext(events))["data"]["workload"]["decision"] == expected

        await all_say(outlook(2, 4200))
        assert await reader.preview(OUTLOOK, **team.job()) == outlook(3, 4260)
        await writer.cancel(ahead)
        await all_say(outlook(1, 3600))
        await writer.extend(running, 7200)
        await all_say(outlook(1, 7200))

    await world.admin.update("Group", team.id, projectQuotaGpu=1)
    job = await reader.read("PhJob", waiting["id"], "phase message")
    assert job["phase"] == "Pending"
    assert f"the quota of the group {team.name}" in job["message"]
    start = datetime.fromisoformat(outlook(1, 7200)["estimatedStart"])
    assert f"number 1 in its queue. Its estimated start is {start:%F %R} UTC." in job["message"]
