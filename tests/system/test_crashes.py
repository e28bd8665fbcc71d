"""Limits hold and nothing runs twice, whenever the server dies."""

import asyncio

import pytest

from graphql_api.backends.resources import PODS
from tests.support.api import persistently
from tests.support.judge import Judge
from tests.support.waiting import until
from tests.support.world import GPU, tree_text


class Crowd:
    """Fifty short jobs from four people in two teams, with each kind of limit in their way."""

    async def gather(self, world):
        self.world = world
        self.nodes, self.teams = await asyncio.gather(
            asyncio.gather(world.node("p100", 4), world.node("p100", 8)),
            asyncio.gather(world.team(quotaGpu=3), world.team(projectQuotaGpu=5)),
        )
        self.people = [(team, team.member) for team in self.teams]
        self.people += [(team, await world.person(team)) for team in self.teams]
        leaves = [
            {"name": team.name, "max": {GPU: most}, "namespaces": [team.namespace]}
            for team, most in zip(self.teams, (4, 8), strict=True)
        ]
        await world.admin.apply(tree_text({"name": "root", "max": {GPU: 8}, "children": leaves}))
        self.judge = Judge(world.kube, *(team.namespace for team in self.teams))
        return self

    def launch_all(self):
        return asyncio.gather(*map(self._launch, range(50)))

    async def _launch(self, number):
        team, person = self.people[number % len(self.people)]
        job = team.job(command="sleep 0.5", idempotencyKey=f"job-{number}")
        return (await persistently(lambda: person.api.launch(**job)))["id"]

    async def assert_each_ran_once_within_the_limits(self, ids):
        judge, admin = self.judge, self.world.admin
        await until(lambda: judge.succeeded, set(ids), seconds=120)
        assert len(judge.uids) == 50
        assert {len(uids) for uids in judge.uids.values()} == {1}
        assert 0 < judge.peaks["all"] <= 8
        assert judge.peaks[self.teams[0].namespace] <= 4
        assert judge.peaks[self.teams[1].namespace] <= 5
        assert all(judge.peaks[p.id] <= 3 for team, p in self.people if team is self.teams[0])
        assert judge.peaks[self.nodes[0]] <= 4
        await until(admin.tree, lambda tree: tree["root"]["used"][GPU] == "0")
        stored = [w for team in self.teams for w in await admin.workloads(group=team.name)]
        assert sorted((w["id"], w["phase"], w["attempts"]) for w in stored) == [
            (id_, "SUCCEEDED", 1) for id_ in sorted(ids)
        ]


@pytest.fixture
async def crowd(world):
    crowd = await Crowd().gather(world)
    async with crowd.judge:
        yield crowd


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.settings(through_proxies=True)
class TestFiftyLaunchesAtOnce:
    async def test_undisturbed(self, crowd):
        await crowd.assert_each_ran_once_within_the_limits(await crowd.launch_all())

    @pytest.mark.parametrize(
        "when",
        [
            pytest.param("before", id="between commit and create"),
            pytest.param("after", id="between create and record"),
        ],
    )
    async def test_with_kill_9(self, world, crowd, kube_proxy, when):
        with kube_proxy.trap("POST", "/pods$", when, skip=2) as trap:
            launches = crowd.launch_all()
            await trap.sprung.wait()
            await world.server.kill()
        await world.server.start()
        await crowd.assert_each_ran_once_within_the_limits(await launches)


async def test_a_pod_that_vanished_while_the_server_was_down_is_not_made_again(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    workload = await team.running()
    await world.server.kill()
    await world.delete_pod(await world.pod(workload))
    await until(lambda: world.pods(workload), [])
    await world.server.start()

    again = await team.api.until(workload, phase="RUNNING", attempts=2)
    assert again["pods"][0]["name"] != workload["pods"][0]["name"]


async def test_a_live_pod_of_a_closed_attempt_is_deleted(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    workload = await team.running()
    pod = await world.pod(workload)
    await team.api.cancel(workload)
    await team.api.until(workload, phase="CANCELLED")
    await until(lambda: world.pods(workload), [])

    metadata = {key: pod["metadata"][key] for key in ("name", "namespace", "labels")}
    await world.kube.create(PODS, {**PODS.header, "metadata": metadata, "spec": pod["spec"]})
    await until(lambda: world.pods(workload), [])
    assert (await team.api.workload(workload))["phase"] == "CANCELLED"


async def test_a_pod_that_the_database_does_not_know_is_reported_counted_and_kept(world):
    _, team = await asyncio.gather(world.node("k80"), world.team(projectQuotaGpu=1))
    labels = {"workload": "job-forgotten", "attempt": "1", "group": team.id}
    labels = {f"moorage.dev/{name}": value for name, value in labels.items()}
    pod = await world.foreign_pod("hub", {"limits": {GPU: 1}}, labels)

    await until(world.admin.findings, lambda text: pod["metadata"]["name"] in text)
    assert (await team.launch())["decision"]["obstacles"][0]["kind"] == "GROUP_QUOTA"
    assert "deletionTimestamp" not in (await world.pod({"id": "job-forgotten"}))["metadata"]


@pytest.mark.settings(keep_pod_seconds=0)
async def test_ended_pods_are_removed_once_they_have_been_kept_long_enough(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    workload = await team.api.until(await team.launch(command="echo done"), phase="SUCCEEDED")
    await until(lambda: world.pods(workload), [])
    assert await team.api.workload(workload, "{ logs }") == {"logs": "done\n"}
