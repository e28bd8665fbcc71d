"""Stages run where their ponds are."""

import asyncio
from datetime import datetime, timedelta

import pytest

from graphql_api.backends.resources import CLAIMS, MANAGED, NODES
from graphql_api.pipelines.data_pond import DATA_PONDS, GENERATION, POND
from tests.support.api import connect, disconnect, obstacles, persistently, refused
from tests.support.generations import Pipeline
from tests.support.sync_sets import create_set, stage
from tests.support.waiting import until
from tests.support.world import GPU, unique

RAW = {"name": "raw", "size": "10Gi"}


async def workload_of(pipeline, generation, index=0):
    seen = await until(lambda: pipeline.read(generation), lambda g: g["stages"][index]["workloads"])
    return seen["stages"][index]["workloads"][-1]


def nodes_of(workload):
    return [pod["node"] for pod in workload["pods"]]


async def ponds_of(api, generation):
    query = "query($id: ID!) { dataPonds(generation: $id) { name size nodes writtenBy problem } }"
    return await api.field(query, id=generation["id"])


async def claims_of(world, team):
    found, _ = await world.kube.list(CLAIMS, team.namespace, labelSelector=POND)
    return {c["metadata"]["name"]: c for c in found if "deletionTimestamp" not in c["metadata"]}


async def mount_of(world, workload, path="/ponds/raw"):
    """Its volume, and whether it is read-only."""
    spec = (await world.pods(workload))[0]["spec"]
    [mount] = [m for m in spec["containers"][0]["volumeMounts"] if m["mountPath"] == path]
    [volume] = [each for each in spec["volumes"] if each["name"] == mount["name"]]
    return volume, mount.get("readOnly", False)


async def lose(world, node):
    await world.remove_node(node)
    await until(lambda: world.admin.devices(node=node), [])


async def new_dataset(world, team, **fields):
    fields = fields or {"type": "nfs", "nfsServer": "files.example.com", "nfsPath": "/raw"}
    created = await world.admin.create(
        "Dataset", name=unique("data"), groups=connect(team), **fields
    )
    return created["id"]


async def test_required_waits_for_its_node_and_preferred_moves_on(world):
    team, home, emptier = await asyncio.gather(
        world.team(), world.node("k80", 2), world.node("k80", 4)
    )
    dataset = await new_dataset(world, team)

    async def reader(node, replicas=1, **pond):
        work = stage(team, "read", reads=["raw"], command="sleep 600", replicas=replicas)
        ponds = [{**RAW, "dataset": dataset, "nodes": [node], **pond}]
        pipeline = await Pipeline.of(team, work, ponds=ponds)
        return await workload_of(pipeline, await pipeline.start())

    async def moves_on(waiting, seconds):
        moved = await persistently(lambda: team.api.until(waiting, phase="RUNNING"))
        made_at = (await world.pod(moved))["metadata"]["creationTimestamp"]
        waited = datetime.fromisoformat(made_at) - datetime.fromisoformat(moved["createdAt"])
        assert waited > timedelta(seconds=seconds - 1)  # Kubernetes drops fractions.
        assert nodes_of(moved) == [emptier]

    # Whichever way packing leans, one of these goes against it.
    placed = [await reader(node) for node in (home, emptier, home)]
    placed = [await team.api.until(each, phase="RUNNING") for each in placed]
    assert [nodes_of(each) for each in placed] == [[home], [emptier], [home]]
    volume, is_read_only = await mount_of(world, placed[0])
    assert (volume["nfs"]["path"], is_read_only) == ("/raw", True)

    required, preferred = await reader(home), await reader(home, longestWaitSeconds=2)
    full = ("DATA_LOCALITY", 'the pond "raw"', GPU, "1", "2", "2")
    for each in (required, preferred):
        assert obstacles(await until(lambda w=each: team.api.workload(w), _is_judged)) == [full]
    await moves_on(preferred, 2)
    assert await world.pods(required) == []

    await asyncio.gather(*(team.api.cancel(each) for each in (placed[0], placed[2])))
    assert nodes_of(await team.api.until(required, phase="RUNNING")) == [home]
    await team.api.until(await team.api.cancel(required), phase="CANCELLED")

    await lose(world, home)
    required, preferred = await reader(home), await reader(home, longestWaitSeconds=4)
    await world.server.kill()
    await world.server.start()
    await moves_on(preferred, 4)
    required = await team.api.workload(required)
    assert obstacles(required) == [("DATA_LOCALITY", 'the pond "raw"', GPU, "1", "0", "0")]
    assert f"{home} is not in the cluster" in required["decision"]["summary"]
    assert nodes_of(await team.running(command="sleep 600")) == [emptier]


def _is_judged(workload):
    return workload["decision"]


async def test_a_local_pond_stays_where_a_gang_wrote_it_until_it_is_removed(world):
    team, other, _, home = await asyncio.gather(
        world.team(), world.team(), world.node("k80", 1), world.node("k80", 2)
    )
    pipeline = await Pipeline.of(
        team,
        stage(team, "write", writes=["raw"], command="exit 0", replicas=2),
        stage(team, "read", reads=["raw"], command="sleep 600"),
        ponds=[{**RAW, "longestWaitSeconds": 0}],
    )
    generation = await pipeline.start()
    reader = await team.api.until(await workload_of(pipeline, generation, 1), phase="RUNNING")
    writer = await workload_of(pipeline, generation)
    assert (nodes_of(writer), nodes_of(reader)) == ([home, home], [home])
    [(name, claim)] = (await claims_of(world, team)).items()
    assert claim["spec"]["resources"]["requests"] == {"storage": "10Gi"}
    for workload, is_read_only in ((writer, False), (reader, True)):
        volume, read_only = await mount_of(world, workload)
        assert (volume["persistentVolumeClaim"]["claimName"], read_only) == (name, is_read_only)
    variables = (await world.pod(reader))["spec"]["containers"][0]["env"]
    assert {"name": "MOORAGE_POND_RAW", "value": "/ponds/raw"} in variables

    written = {**RAW, "nodes": [home], "writtenBy": "write", "problem": None}
    assert await ponds_of(team.api, generation) == [written]
    assert await ponds_of(other.api, generation) == []
    [record], _ = await world.kube.list(
        DATA_PONDS, "hub", labelSelector=f"{GENERATION}={generation['id']}"
    )
    assert record["spec"]["nodes"] == [home]

    lookalike = {"name": "mine", "namespace": team.namespace}
    lookalike["labels"] = {**MANAGED, GENERATION: generation["id"], POND: "raw"}
    spec = {key: claim["spec"][key] for key in ("accessModes", "resources", "storageClassName")}
    await world.kube.create(CLAIMS, {**CLAIMS.header, "metadata": lookalike, "spec": spec})
    await team.api.delete_sync_set(pipeline.name)
    await until(lambda: claims_of(world, team), lambda found: name not in found)
    assert (await team.api.workload(reader))["phase"] == "CANCELLED"
    assert [*await claims_of(world, team)] == ["mine"]
    await until(lambda: ponds_of(team.api, generation), [])


async def test_a_writer_whose_node_is_lost_waits_and_starts_afresh_when_resumed(world):
    team, *nodes = await asyncio.gather(world.team(), world.node("k80"), world.node("k80"))
    work = stage(team, "write", writes=["raw"], command="sleep 600")
    pipeline = await Pipeline.of(team, work, ponds=[RAW])
    generation = await pipeline.start()
    writer = await team.api.until(await workload_of(pipeline, generation), phase="RUNNING")
    [lost] = nodes_of(writer)
    await world.kube.patch(NODES, None, lost, {"spec": {"unschedulable": True}})
    await world.delete_pod(await world.pod(writer))
    await until(
        lambda: team.api.workload(writer),
        lambda seen: f"{lost} is cordoned" in seen["decision"]["summary"],
    )
    await lose(world, lost)
    await pipeline.cancel(generation)
    await pipeline.until(generation, phase="CANCELLED")
    await pipeline.resume(generation)
    await pipeline.until(generation, "ACTIVE")
    again = await team.api.until(await workload_of(pipeline, generation), phase="RUNNING")
    assert {lost, *nodes_of(again)} == set(nodes)
    assert len(await claims_of(world, team)) == 2


async def test_a_waiting_stage_loses_a_dataset_though_its_owners_other_group_has_it(world):
    team, other = await world.teams(2)
    dataset = await new_dataset(world, team)
    await world.admin.update("Dataset", dataset, groups=connect(other), launchGroupOnly=False)
    await world.admin.update("Group", other.id, users=connect(team.member))
    ponds = [{**RAW, "dataset": dataset}]
    reader = await Pipeline.of(team, stage(team, "read", reads=["raw"]), ponds=ponds)
    plain = await Pipeline.of(team, stage(team, "plain", command="sleep 600"))
    reading = await reader.start()
    await workload_of(reader, reading)
    waiting = await workload_of(plain, await plain.start())

    await world.admin.update("Dataset", dataset, groups=disconnect(team))
    await world.node("k80")
    failed = await reader.until(reading, phase="FAILED", reason="Forbidden")
    assert f'not granted the dataset "{dataset}"' in failed["message"]
    pod = await world.pod(await team.api.until(waiting, phase="RUNNING"))
    assert [each for each in pod["spec"]["volumes"] if "nfs" in each] == []


async def test_ponds_need_their_grants_and_stay_within_the_groups_disk(world):
    team, other = await world.teams(2)
    shared, variables = await new_dataset(world, team), await new_dataset(world, team, type="env")

    def saved(team, use="reads", **pond):
        return create_set(team, stage(team, "only", **{use: ["raw"]}), ponds=[RAW | pond])

    with refused("FORBIDDEN", f'may not write the dataset "{shared}"'):
        await saved(team, "writes", dataset=shared)
    with refused("FORBIDDEN", f'may not read the dataset "{shared}"'):
        await saved(other, dataset=shared)
    with refused("BAD_USER_INPUT", "is of the type env"):
        await saved(team, dataset=variables)
    with refused("BAD_USER_INPUT", "limit of 1024 GiB"):
        await saved(team, "writes", size="150Gi")  # Three good ones, three failed, and one more.

    work = stage(team, "write", writes=["raw"])
    large = await Pipeline.of(team, work, ponds=[RAW | {"size": "500Gi"}], keptGenerations=0)
    for _ in range(2):
        await workload_of(large, await large.start())
    too_much = await large.until(await large.start(), phase="FAILED")
    assert "The limit on local ponds is 1,024 GiB" in too_much["message"]
    await large.update(ponds=[RAW])
    await large.resume(too_much)
    await workload_of(large, too_much)
    assert [each["size"] for each in await ponds_of(team.api, too_much)] == ["10Gi"]


@pytest.mark.settings(through_proxies=True)
async def test_a_stage_waits_for_the_room_that_retention_is_making(world, kube_proxy):
    team = await world.team()
    work, ponds = stage(team, "write", writes=["raw"]), [RAW | {"size": "500Gi"}]
    pipeline = await Pipeline.of(team, work, ponds=ponds, keptGenerations=0)
    earlier = [await pipeline.until(await pipeline.start(), "ACTIVE") for _ in range(2)]
    with kube_proxy.trap("DELETE", "/dataponds/", "before") as trap:
        for each in earlier:
            await pipeline.cancel(each)
            await pipeline.until(each, phase="CANCELLED")
        await asyncio.wait_for(trap.sprung.wait(), 20)
        delayed = await pipeline.until(await pipeline.start(), reason="Unavailable")
        assert f"those of {earlier[0]['id']} have yet to be removed" in delayed["message"]
    await pipeline.until(delayed, "ACTIVE")
