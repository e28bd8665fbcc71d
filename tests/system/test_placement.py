"""Moorage picks the GPUs and the node, and the real scheduler agrees."""

import asyncio

import pytest

from graphql_api.backends.resources import NODES
from tests.support.api import refused
from tests.support.waiting import until
from tests.support.world import GPU

K80, P100, A100 = "nvidia.tesla.k80", "nvidia.tesla.p100", "nvidia.a100"


def nodes_of(workload):
    return [pod["node"] for pod in workload["pods"]]


async def test_there_is_a_class_for_each_model_and_each_size_of_memory(world):
    await asyncio.gather(world.node("k80", 8), world.node("p100", 2), world.node("a100", 1))
    team = await world.team()
    await team.running(gpuClasses=[P100])

    assert await team.api.classes() == {
        K80: (8, 8),
        P100: (1, 2),
        A100: (1, 1),
        "gpu.min-memory.11gi": (10, 11),
        "gpu.min-memory.15gi": (2, 3),
        "gpu.min-memory.40gi": (1, 1),
    }


async def test_classes_are_tried_in_their_order(world):
    k80, a100, _ = await asyncio.gather(*(world.node(card, 1) for card in ("k80", "a100", "p100")))
    team = await world.team({"gpuClasses": [A100, K80]})

    assert nodes_of(await team.running()) == [a100]
    assert nodes_of(await team.running()) == [k80]
    waiting = await team.launch()
    assert [tuple(each.values()) for each in waiting["decision"]["obstacles"]] == [
        ("CAPACITY", A100, GPU, "1", "1", "1"),
        ("CAPACITY", K80, GPU, "1", "1", "1"),
    ]
    with refused("BAD_USER_INPUT", f"^gpuClasses: .* does not allow {P100}"):
        await team.launch(gpuClasses=[P100])


async def test_the_pod_insists_on_the_type_and_the_node_by_affinity(world):
    _, a100 = await asyncio.gather(world.node("k80"), world.node("a100"))
    team = await world.team({"gpuClasses": ["gpu.min-memory.12gi"]})
    pod = await world.pod(await team.running())

    required = pod["spec"]["affinity"]["nodeAffinity"]
    [term] = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    assert term["matchFields"] == [{"key": "metadata.name", "operator": "In", "values": [a100]}]
    assert term["matchExpressions"][0]["values"] == ["NVIDIA-A100-SXM4-40GB"]
    assert "PodScheduled" in [condition["type"] for condition in pod["status"]["conditions"]]


async def test_a_card_counts_against_its_class_however_it_was_asked_for(world):
    k80, team = await asyncio.gather(world.node("k80", 2), world.team())
    await world.leaf(team, max={K80: 1})

    assert nodes_of(await team.running()) == [k80]
    p100 = await world.node("p100", 4)
    assert nodes_of(await team.running()) == [p100]
    [obstacle] = (await team.launch(gpuClasses=[K80]))["decision"]["obstacles"]
    assert tuple(obstacle.values()) == ("TREE_QUOTA", "root-team", K80, "1", "1", "1")


async def test_work_that_no_node_can_hold_blocks_nobody_and_starts_when_one_comes(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    waiting = await team.launch(gpuClasses=[A100])
    assert waiting["decision"]["verdict"] == "WAIT"
    assert f"no node with {A100} is ready" in waiting["decision"]["summary"]

    await team.running()
    a100 = await world.node("a100")
    assert nodes_of(await team.api.until(waiting, phase="RUNNING")) == [a100]


async def test_replicas_start_together_or_not_at_all(world):
    nodes = await asyncio.gather(world.node("k80", 2), world.node("k80", 2))
    team = await world.team()
    first = await team.running(replicas=3, command='echo "$MOORAGE_REPLICA"; sleep 600')
    assert set(nodes_of(first)) == set(nodes)
    devices = [id_ for each in first["decision"]["placements"] for id_ in each["deviceIds"]]
    assert len(set(devices)) == 3
    last_pod = first["pods"][2]["name"]
    await until(lambda: team.api.workload(first, f'{{ logs(pod: "{last_pod}") }}'), {"logs": "2\n"})

    second = await team.launch(replicas=2)
    assert (second["phase"], await world.pods(second)) == ("QUEUED", [])
    [obstacle] = second["decision"]["obstacles"]
    assert tuple(obstacle.values()) == ("CAPACITY", "cluster", GPU, "2", "3", "4")

    await team.api.cancel(first)
    assert len((await team.api.until(second, phase="RUNNING"))["pods"]) == 2


async def test_selectors_taints_and_cordons_are_honoured(world):
    labels = {"disk": "fast"}
    _, cordoned, tainted = await asyncio.gather(
        world.node("k80"), world.node("k80", labels=labels), world.node("k80", labels=labels)
    )
    taint = {"key": "team", "value": "red", "effect": "NoSchedule"}
    await world.kube.patch(NODES, None, tainted, {"spec": {"taints": [taint]}})
    await world.kube.patch(NODES, None, cordoned, {"spec": {"unschedulable": True}})
    team = await world.team({"nodeSelector": labels})

    assert (await team.launch())["phase"] == "QUEUED"
    tolerations = {"set": [{**taint, "operator": "Equal"}]}
    tolerant = await world.size(team, nodeSelector=labels, tolerations=tolerations)
    assert nodes_of(await team.running(instanceType=tolerant)) == [tainted]


async def test_priority_orders_only_the_callers_own_work(world):
    _, team = await asyncio.gather(world.node("k80", 1), world.team())
    rival = await world.person(team)
    running = await team.running()
    theirs = await rival.api.launch(**team.job())
    low, high = await team.launch(), await team.launch(priority=9)

    async def positions():
        return [(await team.api.workload(w))["decision"]["position"] for w in (theirs, high, low)]

    await until(positions, [1, 2, 3])
    await team.api.cancel(running)
    await team.api.until(theirs, phase="RUNNING")
    await rival.api.cancel(theirs)
    await team.api.until(high, phase="RUNNING")


async def test_a_preview_says_what_a_launch_would_do_and_changes_nothing(world):
    node, team = await asyncio.gather(world.node("k80", 1), world.team(projectQuotaGpu=2))
    await until(team.api.classes, lambda classes: classes.get(K80) == (1, 1))

    admit = await team.api.preview(**team.job())
    assert (admit["verdict"], admit["placements"][0]["node"]) == ("ADMIT", node)
    assert (await team.api.preview(**team.job(replicas=2)))["verdict"] == "WAIT"
    assert (await team.api.preview(**team.job(replicas=3)))["verdict"] == "REFUSE"
    assert await team.api.workloads() == []
    assert (await team.launch())["decision"] == admit


@pytest.mark.settings(placement="type-only")
async def test_in_type_only_mode_quota_alone_decides_and_the_scheduler_picks_the_node(world):
    await asyncio.gather(world.node("k80"), world.node("p100", 1))
    team = await world.team({"gpuClasses": [P100]}, projectQuotaGpu=2)
    first = await team.running()
    assert first["decision"]["placements"][0]["node"] is None
    assert nodes_of(first)[0].startswith("p100")

    # An autoscaler needs to see a pending pod before it adds a node.
    second = await team.api.until(await team.launch(), phase="STARTING", reason="Unschedulable")
    assert (await team.launch())["phase"] == "QUEUED"
    added = await world.node("p100")
    assert nodes_of(await team.api.until(second, phase="RUNNING", attempts=1)) == [added]
