"""Each failure that a node can report ends in a clear reason, and gives its quota back."""

import asyncio
from functools import partial

import pytest

from graphql_api.backends.resources import NODES, PODS, Resource
from graphql_api.devstack.simulator.faults import Fault
from tests.support.waiting import until
from tests.support.world import GPU, tree_text

# No homes: a new claim can take longer to bind than these short deadlines allow.
pytestmark = pytest.mark.settings(
    homes=False,
    start_seconds=4,
    unschedulable_seconds=1,
    lost_node_seconds=2,
    retries=1,
    backoff_seconds=1,
)


@pytest.fixture
async def team(world):
    team = await world.team()
    await world.leaf(team, max={GPU: 2})
    return team


async def assert_nothing_is_held(world, team, workload):
    async def live_pods():
        pods = await world.pods(workload)
        return [pod for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]

    await until(live_pods, [])
    await until(team.api.tree, lambda tree: tree[workload["queue"]]["used"][GPU] == "0")


def test_every_fault_of_the_simulator_is_tried_here():
    tried = {"ImagePullBackOff", "FailedMount", "Rejected", "Evicted", "OOMKilled"}
    assert set(Fault) == tried | {"SlowTermination", "Silent"}


async def test_the_faults_that_take_long_to_show(world):
    """They wait side by side, each with a team, a leaf and nodes of its own."""
    cannot_start = a_pod_that_cannot_start_shows_why_and_fails_after_its_retries
    cases = {
        "image": partial(cannot_start, fault=Fault.IMAGE_PULL_BACK_OFF),
        "mount": partial(cannot_start, fault=Fault.FAILED_MOUNT),
        "silent": work_on_a_silent_node_moves_on_and_its_pod_is_never_forced,
    }
    teams = {name: await world.team({"nodeSelector": {"pool": name}}) for name in cases}
    leaves = [team.leaf(name, most=2) for name, team in teams.items()]
    await world.admin.apply(tree_text({"name": "root", "children": leaves}))
    async with asyncio.TaskGroup() as together:
        for name, case in cases.items():
            together.create_task(case(world, teams[name], {"pool": name}))


async def a_pod_that_cannot_start_shows_why_and_fails_after_its_retries(world, team, pool, fault):
    await world.fault(await world.node("k80", labels=pool), fault)
    workload = await team.launch()

    await team.api.until(workload, phase="STARTING", reason=fault)
    failed = await team.api.until(workload, phase="FAILED")
    assert (failed["reason"], failed["attempts"], failed["startedAt"]) == (fault, 2, None)
    assert "did not start within 4 s" in failed["message"]
    await assert_nothing_is_held(world, team, workload)


async def work_on_a_silent_node_moves_on_and_its_pod_is_never_forced(world, team, pool):
    silent, other = await asyncio.gather(*(world.node("k80", n, labels=pool) for n in (1, 4)))
    workload = await team.running()
    stranded = (await world.pod(workload))["metadata"]["name"]
    await world.fault(silent, Fault.SILENT)

    unknown = await team.api.until(workload, seconds=90, reason="NodeNotReady")
    assert unknown["pods"][0]["phase"] == "UNKNOWN"
    moved = await team.api.until(workload, phase="RUNNING", attempts=2)
    assert moved["pods"][0]["node"] == other

    pod = await until(
        lambda: world.kube.get(PODS, team.namespace, stranded),
        lambda pod: "deletionTimestamp" in pod["metadata"],
    )
    assert pod["metadata"]["deletionGracePeriodSeconds"] == 30
    await until(team.api.tree, lambda tree: tree[workload["queue"]]["used"][GPU] == "1")

    await world.fault(silent, None)
    await until(lambda: world.kube.get(PODS, team.namespace, stranded), None)


@pytest.mark.parametrize(
    ("fault", "reason"), [(Fault.REJECTED, "UnexpectedAdmissionError"), (Fault.EVICTED, "Evicted")]
)
async def test_work_that_a_node_throws_out_backs_off_and_avoids_that_node(
    world, team, fault, reason
):
    tight, roomy = await asyncio.gather(world.node("k80", 1), world.node("k80", 4))
    await world.fault(tight, fault)
    workload = await team.launch()

    def is_backing_off(seen):
        return [each["kind"] for each in seen["decision"]["obstacles"]] == ["BACKOFF"]

    waiting = await until(lambda: team.api.workload(workload), is_backing_off)
    assert (waiting["phase"], waiting["reason"], waiting["pods"]) == ("QUEUED", reason, [])
    running = await team.api.until(workload, phase="RUNNING", attempts=2)
    assert running["pods"][0]["node"] == roomy

    await world.fault(roomy, Fault.EVICTED)
    await team.api.until(workload, phase="FAILED", reason="Evicted")
    await assert_nothing_is_held(world, team, workload)


async def test_running_out_of_memory_is_final(world, team):
    await world.fault(await world.node("k80"), Fault.OOM_KILLED)
    workload = await team.launch()
    await team.api.until(workload, phase="FAILED", reason="OOMKilled", exitCode=137, attempts=1)
    await assert_nothing_is_held(world, team, workload)


async def test_passing_the_deadline_is_final(world, team):
    await world.node("k80")
    workload = await team.launch(activeDeadlineSeconds=1)
    await team.api.until(workload, phase="FAILED", reason="DeadlineExceeded", attempts=1)
    await assert_nothing_is_held(world, team, workload)


async def test_a_pod_that_is_slow_to_end_holds_its_quota_until_it_has(world, team):
    node = await world.node("k80")
    slow = await team.running(replicas=2, command="echo last words; sleep 600")
    await world.fault(node, Fault.SLOW_TERMINATION)
    waiting = await team.launch()

    await team.api.cancel(slow)
    pods = await until(
        lambda: world.pods(slow),
        lambda pods: all("deletionTimestamp" in p["metadata"] for p in pods),
    )
    assert [pod["metadata"]["deletionGracePeriodSeconds"] for pod in pods] == [30, 30]
    assert (await team.api.workload(slow))["phase"] == "STOPPING"
    assert (await team.api.preview(**team.job()))["obstacles"][0]["used"] == "2"

    for pod in pods:  # A shorter grace period spares this test the full one.
        path = PODS.path(team.namespace, pod["metadata"]["name"])
        await world.kube.request("DELETE", path, body={"gracePeriodSeconds": 1})
    await team.api.until(slow, phase="CANCELLED")
    await team.api.until(waiting, phase="RUNNING")
    assert await team.api.workload(slow, "{ logs }") == {"logs": "last words\n"}


async def test_a_deleted_pod_withdraws_its_whole_gang_which_then_runs_again(world, team):
    await world.node("k80")
    workload = await team.running(replicas=2)
    first = await world.pods(workload)
    await world.delete_pod(first[0])

    await team.api.until(workload, phase="RUNNING", attempts=2)
    uids = {pod["metadata"]["uid"] for pod in await world.pods(workload)}
    assert len(uids) == 2
    assert uids.isdisjoint(pod["metadata"]["uid"] for pod in first)


async def test_one_replica_that_fails_stops_the_others(world, team):
    await world.node("k80")
    workload = await team.running(replicas=2)
    doomed = {"metadata": {"annotations": {"moorage.dev/fault": Fault.OOM_KILLED}}}
    await world.kube.patch(PODS, team.namespace, workload["pods"][1]["name"], doomed)

    await team.api.until(workload, phase="FAILED", reason="OOMKilled", attempts=1)
    await assert_nothing_is_held(world, team, workload)


async def test_a_create_that_kubernetes_refuses_fails_with_its_words(world, team):
    await world.node("k80")
    ranges = Resource("v1", "LimitRange", "limitranges")
    metadata = {"name": "small", "namespace": team.namespace}
    spec = {"limits": [{"type": "Container", "max": {"cpu": "500m"}}]}
    await world.kube.create(ranges, {**ranges.header, "metadata": metadata, "spec": spec})

    workload = await team.launch(replicas=2)
    failed = await team.api.until(workload, phase="FAILED", reason="CreateRefused", attempts=2)
    assert "maximum cpu usage per Container is 500m" in failed["message"]
    await assert_nothing_is_held(world, team, workload)


@pytest.mark.settings(through_proxies=True, start_seconds=60)
async def test_a_scheduler_that_disagrees_ends_the_attempt(world, team, kube_proxy):
    chosen, other = await asyncio.gather(world.node("k80", 1), world.node("k80", 4))
    with kube_proxy.trap("POST", "/pods$", "before") as trap:
        launch = asyncio.create_task(team.launch())
        await trap.sprung.wait()
        await world.kube.patch(NODES, None, chosen, {"spec": {"unschedulable": True}})

    running = await team.api.until(await launch, phase="RUNNING", attempts=2)
    assert running["pods"][0]["node"] == other
