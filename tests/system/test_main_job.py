"""An administrator defines and grants; a member launches; the real scheduler binds."""

import asyncio

import pytest

from tests.support.api import connect, refused
from tests.support.waiting import until
from tests.support.world import GPU, tree_text, unique


def limits(cpu, gib, gpus):
    return {"cpu": cpu, "memory": f"{gib}Gi", GPU: gpus}


@pytest.fixture(params=["own tree", "published tree"])
def tree(request):
    if request.param == "published tree":
        return (request.getfixturevalue("real_data") / "quota/example-tree.yaml").read_text()
    video = {"name": "video", "max": limits(14, 14, 4), "namespaces": ["video"]}
    algorithm = {"name": "algorithm", "max": limits(80, 50, 14), "children": [video]}
    return tree_text({"name": "root", "children": [algorithm]})


async def test_an_instance_type_is_a_resource_and_a_role(world):
    await world.admin.create("InstanceType", name="p100", cpuLimit=4, memoryLimit=26, gpuLimit=1)

    spec = (await world.resource("InstanceType", "p100"))["spec"]
    assert (spec["limits.cpu"], spec["limits.memory"], spec[f"limits.{GPU}"]) == (4, "26G", 1)
    assert await world.realm.has_role("it:p100")

    await world.admin.delete("InstanceType", "p100")

    assert await world.resource("InstanceType", "p100") is None
    assert not await world.realm.has_role("it:p100")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_four_p100_jobs_run_and_the_fifth_waits_for_one_to_end(world, tree):
    *p100_nodes, _ = await asyncio.gather(world.node("p100"), world.node("p100"), world.node("k80"))
    await world.admin.apply(tree)
    team = await world.team({"gpuClasses": ["nvidia.tesla.p100"]}, namespace="video")

    four = [await team.running() for _ in range(4)]
    for workload in four:
        assert (await world.pod(workload))["spec"]["nodeName"] in p100_nodes
        assert (workload["namespace"], workload["queue"]) == ("video", "root-algorithm-video")

    fifth = await team.launch()
    assert (fifth["phase"], fifth["pods"], await world.pods(fifth)) == ("QUEUED", [], [])
    assert fifth["decision"]["position"] == 1
    assert fifth["decision"]["obstacles"] == [
        {
            "kind": "TREE_QUOTA",
            "scope": "root-algorithm-video",
            "resource": GPU,
            "requested": "1",
            "used": "4",
            "limit": "4",
        }
    ]
    video = (await team.api.tree())["root-algorithm-video"]
    assert video["used"] == {"cpu": "4", "memory": "4Gi", GPU: "4"}
    assert video["pending"] == {"cpu": "1", "memory": "1Gi", GPU: "1"}

    await team.api.cancel(four[0])
    await team.api.until(fifth, phase="RUNNING")
    assert (await world.pod(fifth))["spec"]["nodeName"] in p100_nodes

    with refused("NEVER_FITS", "root-algorithm-video") as refusal:
        await team.launch(instanceType=await world.size(team, gpuLimit=5))
    [obstacle] = refusal.value.extensions["obstacles"]
    assert (obstacle["requested"], obstacle["limit"]) == ("5", "4")
    assert len(await team.api.workloads()) == 5


@pytest.mark.parametrize("kind", ["InstanceType", "Image"])
async def test_a_user_without_the_grant_is_refused_and_nothing_is_written(world, kind):
    await world.node("k80")
    team, other = await world.teams(2)
    field = kind[0].lower() + kind[1:]

    with refused("FORBIDDEN", f"^{field}: .* not granted"):
        await team.launch(**{field: other.name})
    with refused("FORBIDDEN", "^group: you are not a member"):
        await team.api.launch(**other.job())
    with refused("FORBIDDEN", "^group: you are not a member"):
        await world.admin.launch(**other.job())
    assert await world.admin.workloads(group=team.name) == []
    assert await world.admin.workloads(group=other.name) == []
    assert await world.admin.classes() == await team.api.classes()
    assert (await team.api.classes())["nvidia.tesla.k80"] == (4, 4)

    await world.admin.update(kind, other.name, groups=connect(team))
    assert (await team.running(**{field: other.name}))["pods"]


async def test_a_global_definition_is_open_to_every_group(world):
    await world.node("k80")
    team, name = await world.team(), unique("global")
    await world.admin.create("Image", name=name, url="example.com/all", **{"global": True})
    assert await world.realm.holders(f"img:{name}") == {"everyone"}

    await team.running(image=name)

    await world.admin.update("Image", name, **{"global": False})
    assert await world.realm.holders(f"img:{name}") == set()
    with refused("FORBIDDEN"):
        await team.launch(image=name)


async def test_a_job_reports_its_end_and_its_log_outlives_the_pod(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    done = await team.launch(command="echo one; echo two")
    failed = await team.launch(command="echo oops; exit 3")

    done = await team.api.until(done, phase="SUCCEEDED", exitCode=0, reason=None)
    await team.api.until(failed, phase="FAILED", exitCode=3, reason="Error", attempts=1)
    assert done["createdAt"] <= done["startedAt"] <= done["finishedAt"]

    await world.delete_pod(await world.pod(done))
    await until(lambda: world.pods(done), [])
    assert await team.api.workload(done, "{ all: logs end: logs(tail: 1) phase }") == {
        "all": "one\ntwo\n",
        "end": "two\n",
        "phase": "SUCCEEDED",
    }
    assert (await team.api.cancel(done))["phase"] == "SUCCEEDED"
    assert (await team.api.classes())["nvidia.tesla.k80"] == (4, 4)
