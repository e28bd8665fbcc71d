"""Stages run in turn, as their owner, and each slice once, whatever happens to the server."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import pytest

from graphql_api.backends.resources import CLAIMS, PODS
from graphql_api.backends.sql import Database
from graphql_api.pipelines.generation_tables import timelines
from graphql_api.pipelines.kind import SYNC_SETS
from tests.support.api import Api, connect, disconnect, past_limit, refused
from tests.support.generations import Pipeline, in_turn, progress_of
from tests.support.judge import Judge
from tests.support.replicas import leader_among
from tests.support.sync_sets import stage
from tests.support.waiting import until
from tests.support.world import GPU, unique

EXAMPLE = (Path(__file__).parents[2] / "examples/pipeline.yaml").read_text()
DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")
DONE = ("SUCCEEDED", 1)


class StageJudge(Judge):
    """Also notes each stage's pods, and any that came while an earlier stage had a live one."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.order, self.overlaps, self._pods = [], set(), {}

    def _count(self, event, pod):
        super()._count(event, pod)
        variables = {v["name"]: v.get("value") for v in pod["spec"]["containers"][0]["env"]}
        if name := variables.get("MOORAGE_STAGE"):
            if pod["metadata"]["uid"] not in self._pods:
                self.order.append(name)
                self.overlaps |= {(s, name) for s in self._pods.values() if s not in (name, None)}
            has_ended = event == "DELETED" or pod["status"]["phase"] in ("Succeeded", "Failed")
            self._pods[pod["metadata"]["uid"]] = None if has_ended else name


def step(team, name, command="exit 0", **fields):
    return stage(team, name, command=command, **fields)


def workload_of(generation, index):
    return generation["stages"][index]["workloads"][-1]


async def test_the_example_runs_and_old_ponds_go(world):
    _, team = await asyncio.gather(world.node("p100"), world.team())
    name, small = unique("nightly"), await world.size(team, gpuLimit=0)
    own = {"vision": team.name, "p100": team.size, "cpu-small": small, "pytorch": team.image}
    text = EXAMPLE.replace("nightly-model", name)
    for theirs, ours in own.items():
        text = text.replace(f": {theirs}\n", f": {ours}\n")
    owner = await world.person(team)
    await world.admin.update("User", owner.id, isAdmin=True)
    await owner.api.apply(text)
    pipeline = Pipeline(name, team.api)
    await pipeline.update(schedule=None)  # Or it might tick.

    done = await pipeline.until(await pipeline.start(*DAY), phase="SUCCEEDED")
    assert progress_of(done) == [DONE] * 3
    fields = "{ kind stage generation { id } logs }"
    assert await team.api.workload(workload_of(done, 0), fields) == {
        "kind": "STAGE",
        "stage": "extract",
        "generation": {"id": done["id"]},
        "logs": f"extracting from {DAY[0]} to {DAY[1]}\n",
    }
    logs = [(await team.api.workload(workload_of(done, n), fields))["logs"] for n in (1, 2)]
    assert logs == ["training as rank 0 of 3\n", f"evaluating the model of {done['id']}\n"]

    async def ponds():
        query = "query($id: ID!) { generation(id: $id) { ponds { name writtenBy } } }"
        found = (await team.api.field(query, id=done["id"]))["ponds"]
        return {each["name"]: each["writtenBy"] for each in found}

    async def claims():
        found, _ = await world.kube.list(CLAIMS, team.namespace)
        alive = (each["metadata"] for each in found if "deletionTimestamp" not in each["metadata"])
        return [each["name"] for each in alive if done["id"] in str(each)]

    assert await ponds() == {"features": "extract", "model": "train"}
    assert len(await claims()) == 2
    await pipeline.update(keptGenerations=0)
    await until(claims, [])
    await until(ponds, {})


async def test_stages_of_4_3_and_4_gpus_take_turns_and_keep_their_place(world):
    *_, team = await asyncio.gather(world.node("p100"), world.node("p100"), world.team())
    await world.leaf(team, max={GPU: 4})
    stages = (
        step(team, name, "sleep 0.2", replicas=n) for name, n in zip("abc", (4, 3, 4), strict=True)
    )
    pipeline = await Pipeline.of(team, *stages)
    async with StageJudge(world.kube, team.namespace) as judge:
        blocker = await team.running()
        run = await pipeline.until(await pipeline.start(), "ACTIVE")
        assert progress_of(run) == [("ACTIVE", 1), ("PENDING", 0), ("PENDING", 0)]
        younger = [await team.launch(replicas=4, command="sleep 0.5") for _ in range(2)]
        last = await team.launch(replicas=4)
        await team.api.cancel(blocker)
        done = await pipeline.until(run, phase="SUCCEEDED")
        await team.api.until(last, phase="RUNNING")

    assert "".join(judge.order) == "aaaabbbcccc"
    assert (judge.peaks["all"], judge.overlaps) == (4, set())
    assert progress_of(done) == [DONE] * 3
    # One job at most gets in between two stages, so the endless one did not.
    assert {each["id"] for each in younger} <= judge.succeeded


async def test_a_failed_generation_is_resumed_with_the_rights_and_the_spec_of_that_time(world):
    _, team, outsider = await asyncio.gather(world.node("k80"), world.team(), world.person())
    first = step(team, "a")
    pipeline = await Pipeline.of(team, first, step(team, "b", "exit 3", retries=1), step(team, "c"))
    run = await pipeline.until(await pipeline.start(*DAY), phase="FAILED")
    assert progress_of(run) == [DONE, ("FAILED", 2), ("PENDING", 0)]
    assert run["message"] == 'Stage "b": It exited with 3.'
    with refused("CONFLICT", f"{run['id']} was started for it"):
        await pipeline.start("2026-03-01T01:00:00+01:00", DAY[1])
    assert await Pipeline(pipeline.name, outsider.api).read(run) is None
    assert await Pipeline(pipeline.name, outsider.api).generations() == []

    await pipeline.update(stages=in_turn(first, step(team, "b"), step(team, "c", "sleep 999")))
    await world.admin.update("Image", team.image, groups=disconnect(team))
    await pipeline.resume(run)
    run = await pipeline.until(run, phase="FAILED", reason="Forbidden")
    assert f'not granted the image "{team.image}"' in run["message"]
    await world.admin.update("Image", team.image, groups=connect(team))
    await pipeline.resume(run)
    run = await pipeline.until(run, "SUCCEEDED", "SUCCEEDED", "ACTIVE")
    await team.api.until(workload_of(run, 2), phase="RUNNING")

    assert (await pipeline.cancel(run))["phase"] == "STOPPING"
    run = await pipeline.until(run, phase="CANCELLED")
    assert progress_of(run) == [DONE, ("SUCCEEDED", 3), ("CANCELLED", 1)]
    query = "query($id: String) { audit(where: {subject: $id}) { nodes { action } } }"
    audited = (await world.admin.field(query, id=run["id"]))["nodes"]
    assert [each["action"] for each in audited] == ["cancel", "resume", "resume", "start"]

    other = await pipeline.until(await pipeline.start(), "SUCCEEDED", "SUCCEEDED", "ACTIVE")
    page = await pipeline.page(first=1)
    rest = await pipeline.page(first=1, after=page["pageInfo"]["endCursor"])
    assert [(p["edges"][0]["node"]["id"], p["pageInfo"]["hasNextPage"]) for p in (page, rest)] == [
        (other["id"], True),
        (run["id"], False),
    ]
    assert (await pipeline.page(phase_in=["CANCELLED"]))["totalCount"] == 1
    await asyncio.gather(*(pipeline.start() for _ in range(19)))
    with past_limit("unfinished generations"):
        await pipeline.resume(run)
    await team.api.delete_sync_set(pipeline.name)
    await team.api.until(workload_of(other, 2), phase="CANCELLED")
    assert await pipeline.generations() == []


async def test_an_edit_by_kubectl_stops_a_generation_at_its_next_stage(world):
    _, team = await asyncio.gather(world.node("k80", 1), world.team())
    pipeline = await Pipeline.of(team, step(team, "a"), step(team, "b"))
    blocker = await team.running()
    run = await pipeline.until(await pipeline.start(), "ACTIVE")
    edit = {"spec": {"stages": [step(team, "b", "echo borrowed")]}}
    await world.kube.patch(SYNC_SETS.resource, "hub", pipeline.name, edit)
    await team.api.cancel(blocker)

    run = await pipeline.until(run, phase="FAILED", reason="Refused")
    assert progress_of(run) == [DONE, ("FAILED", 0)]
    assert "changed since its owner saved it" in run["message"]
    for call in (pipeline.start, lambda: pipeline.resume(run)):
        with refused("CONFLICT", "changed since its owner saved it"):
            await call()


async def test_a_generation_outlives_its_owner_and_a_move_of_its_group(world):
    team = await world.team()
    owner, ponds = await world.person(team), [{"name": "data", "size": "1Gi"}]
    stages = (step(team, "a", writes=["data"]), step(team, "b", reads=["data"]))
    pipeline = await Pipeline.of(team, *stages, ponds=ponds, api=owner.api)
    run = await pipeline.until(await pipeline.start(), "ACTIVE")
    await world.admin.delete("User", owner.id)
    await until(lambda: pipeline.read(run), lambda seen: seen["finishedAt"])
    with refused("FORBIDDEN", "disabled or deleted"):
        await pipeline.resume(run)

    await pipeline.update()
    await world.admin.update("Group", team.id, namespace=unique("elsewhere"))
    await pipeline.resume(run)
    run = await pipeline.until(run, phase="FAILED", reason="Refused")
    assert f'are in the namespace "{team.namespace}"' in run["message"]
    await world.admin.update("Group", team.id, namespace=team.namespace)
    await asyncio.gather(pipeline.resume(run), world.node("k80"))
    done = await pipeline.until(run, phase="SUCCEEDED")
    ran_as = await team.api.workload(workload_of(done, 1), "{ owner { id } }")
    assert (progress_of(done), ran_as["owner"]["id"]) == ([("SUCCEEDED", 2), DONE], team.member.id)


@pytest.mark.settings(through_proxies=True)
async def test_neither_kill_9_nor_an_outage_skips_repeats_or_fails_a_stage(
    world, kube_proxy, keycloak_proxy
):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    pipeline = await Pipeline.of(
        team,
        step(team, "a", "sleep 0.5"),
        step(team, "b", writes=["data"]),
        step(team, "c", "sleep 0.5", replicas=2),
        ponds=[{"name": "data", "size": "1Gi"}],
    )

    async def kill_at(trap):
        await asyncio.wait_for(trap.sprung.wait(), 40)
        await world.server.kill()

    async def is_delayed_by(service):
        seen = await until(lambda: pipeline.read(run), lambda g: service in str(g["message"]))
        assert (seen["phase"], seen["reason"]) == ("RUNNING", "Unavailable")
        assert progress_of(seen)[0] == ("PENDING", 0)

    async with StageJudge(world.kube, team.namespace) as judge:
        with kube_proxy.cut_off():
            with keycloak_proxy.cut_off():
                await until(team.api.stale, lambda stale: "users and groups" in stale)
                run = await pipeline.start(*DAY)
                await is_delayed_by("Keycloak")
            await is_delayed_by("Kubernetes")
        await until(lambda: judge.order)
        await world.server.kill()  # Within the first stage, which ends meanwhile.
        await until(lambda: judge.succeeded)

        # Between two: the second has succeeded, and that is not on record yet.
        with kube_proxy.trap("PATCH", "/dataponds/", "after") as trap:
            await world.server.start()
            await kill_at(trap)
        # Within the third, when one of its two pods exists.
        with kube_proxy.trap("POST", "/pods$", "before", skip=1) as trap:
            await world.server.start()
            await kill_at(trap)
        await world.server.start()
        done = await pipeline.until(run, phase="SUCCEEDED")

    assert ("".join(judge.order), judge.overlaps) == ("abcc", set())
    assert progress_of(done) == [DONE] * 3


@pytest.mark.parametrize("database", ["postgres"])
@pytest.mark.settings(retention_days=1 / 86400)
async def test_a_slice_runs_once_across_replicas_the_schedule_and_pruning(
    world, http, more_replicas, settings
):
    others, _, team = await asyncio.gather(more_replicas(1), world.node("k80", 2), world.team())
    servers, year = [world.server, *others], datetime.now(UTC).year
    leader = await leader_among(servers)
    stages = (step(team, "a"), step(team, "b", replicas=2))
    schedule = {"cron": "@yearly", "timezone": "UTC", "catchUp": 3}
    pipeline = await Pipeline.of(team, *stages, schedule=schedule)
    [follower] = (
        Pipeline(pipeline.name, Api(http, each.url, team.api.token))
        for each in servers
        if each is not leader
    )
    years = [datetime(year - n, 1, 1, tzinfo=UTC) for n in (3, 2, 1, 0)]
    by_hand = [each.isoformat() for each in years[1:3]]

    async with StageJudge(world.kube, team.namespace) as judge:
        blocker = await team.running()
        starts = (each.start(*by_hand) for each in (follower, pipeline) * 3)
        answers = await asyncio.gather(*starts, return_exceptions=True)
        [run] = (each for each in answers if isinstance(each, dict))
        assert [getattr(each, "code", None) for each in answers].count("CONFLICT") == 5

        # The record of a stage that has succeeded is pruned before the generation goes on.
        first = workload_of(await follower.until(run, "SUCCEEDED", "ACTIVE"), 0)
        await world.delete_pod(await world.pod(first))
        await until(lambda: team.api.workload(first), None)
        await team.api.cancel(blocker)
        await until(lambda: follower.read(run), None)
        assert "".join(judge.order) == "abb"
        with refused("CONFLICT", run["id"]):
            await follower.start(*by_hand)

        # As if no server had run for ten years. Any save has the leader look.
        database = Database(settings["database_url"])
        await database.write(timelines.update().values(through=years[0].replace(year=year - 10)))
        await database.close()
        await follower.update(displayName="Yearly")
        await until(lambda: len(judge.succeeded), 6)
        await until(follower.generations, [])

    assert ("".join(judge.order), judge.overlaps) == ("abb" * 3, set())
    pods, _ = await world.kube.list(PODS, team.namespace)
    variables = (each for pod in pods for each in pod["spec"]["containers"][0]["env"])
    began = {each["value"][:4] for each in variables if each["name"] == "MOORAGE_SLICE_START"}
    assert began == {str(each.year) for each in years[:3]}
