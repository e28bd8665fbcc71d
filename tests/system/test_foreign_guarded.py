"""What people submit with kubectl, from the webhook to its pods."""

import asyncio

import pytest

from graphql_api.backends.resources import PODS
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.foreign.guard.reviews import MAKERS
from graphql_api.foreign.kinds import RAY_CLUSTER
from graphql_api.foreign.views.objects import QUEUE_UNITS
from graphql_api.install.cluster import usual_operators
from tests.builders import K80
from tests.support.api import obstacles
from tests.support.foreign import job, leaf, manifest, ray_job, template
from tests.support.guard import CUSTOM_KINDS, define
from tests.support.waiting import until
from tests.support.work import controlled_by, work
from tests.support.world import GPU, root_of, unique

DEPLOYMENTS, *_ = MAKERS


async def test_acks_example_of_four_deployments(world, guard, kubectl, published):
    await asyncio.gather(world.node(cpu=56), guard.tree(published["borrow-reclaim-tree"]))
    namespaces = [f"namespace{n}" for n in (1, 2, 3, 4)]

    async def settled(pods):
        phases = [w["phase"] for w in await world.admin.workloads() if not w["finishedAt"]]
        counts = [len(await kubectl.running(each)) for each in namespaces]
        is_still = phases.count("RUNNING") == sum(counts) == pods - phases.count("QUEUED")
        return counts if is_still else phases

    steps = ([4, 0, 0, 0], [4, 4, 0, 0], [3, 3, 2, 0], [2, 2, 2, 2])
    for number, (namespace, counts) in enumerate(zip(namespaces, steps, strict=True), 1):
        await kubectl.create(work(DEPLOYMENTS, namespace, {"cpu": 5}, replicas=5))
        await until(lambda number=number: settled(5 * number), counts)
    ended = await world.admin.workloads(phase_in=["FAILED"])
    victims = [w["namespace"] for w in ended if w["namespace"] in namespaces and w["preemptions"]]
    assert sorted(victims) == ["namespace1"] * 2 + ["namespace2"] * 2


async def test_a_ray_job_waits_until_all_of_it_fits_and_is_charged_once(
    world, guard, kubectl, published
):
    await define(world.kube, *CUSTOM_KINDS)
    await asyncio.gather(world.node("p100", 8), guard.tree(published["example-tree"]))
    video = "root-algorithm-video"
    first = await kubectl.create(job("video", template(2)))
    await kubectl.until(first, phase="RUNNING")
    ray = await kubectl.create(ray_job("video", workers=3))
    waiting = await kubectl.until(ray, phase="QUEUED", queue=video)
    assert obstacles(waiting) == [("TREE_QUOTA", video, GPU, "3", "2", "4")]
    assert await kubectl.is_held(ray)

    async def queues_of_its_units():
        units, _ = await world.kube.list(QUEUE_UNITS, "video")
        return [u["spec"]["queue"] for u in units if u["spec"]["consumerRef"]["kind"] == "RayJob"]

    await until(queues_of_its_units, [video])
    await kubectl.delete(first)
    cluster_spec = (await kubectl.released(ray))["spec"]["rayClusterSpec"]

    # What KubeRay would do next.
    [account] = [name for name in usual_operators() if "kuberay" in name][:1]
    operator = await guard.account(*account.split(":")[2:], editing="video")
    cluster = manifest("RayCluster", cluster_spec, "video", **controlled_by(ray))
    cluster = await operator.create(RAY_CLUSTER.resource, cluster)
    head, workers = cluster_spec["headGroupSpec"], cluster_spec["workerGroupSpecs"][0]
    for group in (head, workers, workers, workers):
        pod = manifest("Pod", group["template"]["spec"], "video", **controlled_by(cluster))
        await operator.create(PODS, pod)
    await kubectl.until(ray, phase="RUNNING")
    await until(lambda: kubectl.running("video"), lambda pods: len(pods) == 4)
    assert (await kubectl.used(video), await kubectl.used(video, "cpu")) == ("3", "1500m")
    assert await kubectl.workloads(cluster) == []

    await kubectl.patch(ray, status={"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"})
    await kubectl.until(ray, phase="SUCCEEDED")
    await until(
        lambda: kubectl.used(video, "cpu"), "1"
    )  # Its cluster lingers, without a submitter.
    await kubectl.delete(cluster)
    await until(lambda: kubectl.used(video), "0")


async def test_each_kind_is_held_released_and_taken_back(world, guard, kubectl):
    await define(world.kube, *CUSTOM_KINDS)
    _, namespace = await asyncio.gather(world.node("k80", 8), guard.namespace(max={GPU: 8}))

    async def goes_through(kind):
        made = await kubectl.create(work(kind.resource, namespace, {GPU: 1}))
        assert "Tesla-K80" in str((await kubectl.released(made))["spec"])
        return made, await kubectl.until(made, phase="STARTING")

    started = await asyncio.gather(*map(goes_through, CUSTOM_KINDS))
    assert await kubectl.used("root-team") == str(len(CUSTOM_KINDS))
    for made, workload in started:
        await world.admin.cancel(workload)
        await kubectl.until(made, phase="CANCELLED")
        assert await kubectl.is_held(made)


async def test_an_unsuspended_job_is_held_and_nothing_slips_by_while_the_server_is_down(
    world, guard, kubectl
):
    _, namespace = await asyncio.gather(world.node("p100", 8), guard.namespace(max={GPU: 4}))
    user = await guard.user(namespace)
    first, second = [
        await kubectl.create(job(namespace, template(2), suspend=False, parallelism=2), user)
        for _ in range(2)
    ]
    assert first["spec"]["suspend"] is second["spec"]["suspend"] is True
    await kubectl.until(first, phase="RUNNING")
    waiting = await kubectl.until(second, phase="QUEUED")
    assert obstacles(waiting) == [("TREE_QUOTA", "root-team", GPU, "4", "4", "4")]
    pods = await until(lambda: kubectl.running(namespace), lambda found: len(found) == 2)

    await world.server.kill()
    for wanted in (job(namespace, suspend=False), work(PODS, namespace, {GPU: 1})):
        with pytest.raises(Unavailable, match=r"hold\.moorage\.dev"):
            await kubectl.create(wanted, user)
    for made, spec in ((second, {"suspend": False}), (first, {"parallelism": 3})):
        with pytest.raises(Rejected):
            await kubectl.patch(made, user, spec=spec)
    assert await kubectl.running(namespace) == pods
    await kubectl.delete(first, user)
    await until(lambda: world.kube.list(PODS, namespace), lambda found: not found[0])
    assert await kubectl.is_held(second)

    await world.server.start()
    await kubectl.until(second, phase="RUNNING")
    await until(lambda: kubectl.used("root-team"), "4")


async def test_a_pod_and_a_job_that_ask_for_a_class_by_name_get_its_cards(world, guard, kubectl):
    namespace = unique("lab")
    _, k80, _ = await asyncio.gather(
        world.node("p100", 1), world.node("k80"), guard.tree(root_of(5, leaf("a", namespace, 5, 5)))
    )
    await kubectl.create(work(PODS, namespace, {K80: 1}))
    await kubectl.create(job(namespace, template(0, limits={K80: 1}), suspend=False))
    pods = await until(lambda: kubectl.running(namespace), lambda found: len(found) == 2)
    assert [pod["spec"]["nodeName"] for pod in pods] == [k80, k80]
    await until(world.admin.classes, lambda classes: classes[K80] == (2, 4))
