"""Jobs that arrive suspended, and pods that are gated, wait in the same queues as all else."""

import asyncio
from types import SimpleNamespace

import pytest

from graphql_api.backends.resources import NODES, Resource
from graphql_api.devices.sources.dra import CLAIM_TEMPLATES, NVIDIA_DRIVER
from graphql_api.foreign import marks
from tests.builders import K80
from tests.devices.hardware import K80_CARD
from tests.support.api import obstacles, refused
from tests.support.foreign import claiming, held_pod, job, leaf, template
from tests.support.waiting import until
from tests.support.world import GPU, root_of, unique

LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")


@pytest.fixture
async def site(world, kubectl):
    """Four GPUs. The leaves a and b are each guaranteed two, and may borrow the rest."""
    node, a, b = await asyncio.gather(world.node("p100"), kubectl.namespace(), kubectl.namespace())
    await world.admin.set_tree(root_of(4, leaf("a", a, 2, 4), leaf("b", b, 2, 4)))
    return SimpleNamespace(node=node, a=a, b=b)


async def test_a_job_is_released_with_its_type_of_gpu_and_counts_once(world, kubectl, site):
    first = await kubectl.create(job(site.a, parallelism=3))
    workload = await kubectl.until(first, phase="RUNNING")
    assert (workload["kind"], workload["queue"]) == ("FOREIGN", "root-a")
    pods = await until(lambda: kubectl.running(site.a), lambda found: len(found) == 3)
    assert pods[0]["spec"]["nodeSelector"]["nvidia.com/gpu.product"] == "Tesla-P100-PCIE-16GB"
    assert "affinity" not in pods[0]["spec"]
    assert await kubectl.used("root-a") == "3"
    assert (await world.admin.classes())["nvidia.tesla.p100"] == (1, 4)

    second = await kubectl.create(job(site.a, template(2, "echo done")))
    waiting = await kubectl.until(second, phase="QUEUED")
    assert ("TREE_QUOTA", "root-a", GPU, "2", "3", "4") in obstacles(waiting)
    assert await kubectl.is_held(second)

    await kubectl.delete(first)
    await kubectl.until(first, phase="CANCELLED", reason="Deleted")
    done = await kubectl.until(second, phase="SUCCEEDED")
    assert await world.admin.workload(done, "{ logs }") == {"logs": "done\n"}
    await until(lambda: kubectl.used("root-a"), "0")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_reclaimed_job_is_suspended_and_resumes_on_other_cards(world, kubectl, site):
    borrower = await kubectl.create(job(site.a, parallelism=4))
    await kubectl.until(borrower, phase="RUNNING")
    owner = await kubectl.create(job(site.b, template(2)))
    claimant = await kubectl.until(owner, phase="RUNNING")
    victim = await kubectl.until(borrower, phase="QUEUED", preemptions=1)
    assert victim["reclaimedBy"]["workloadId"] == claimant["id"]
    assert await kubectl.is_held(borrower)
    assert await kubectl.running(site.a) == []

    await world.kube.patch(NODES, None, site.node, {"spec": {"unschedulable": True}})
    k80 = await world.node("k80")
    await kubectl.delete(owner)
    await kubectl.until(borrower, id=victim["id"], phase="RUNNING", attempts=2)
    pods = await until(lambda: kubectl.running(site.a), lambda found: len(found) == 4)
    assert {pod["spec"]["nodeName"] for pod in pods} == {k80}


async def test_it_takes_turns_with_launched_work(world, kubectl):
    _, team, other = await asyncio.gather(world.node("p100", 2), world.team(), kubectl.namespace())
    await world.admin.set_tree(root_of(2, team.leaf("team", 1, 2), leaf("other", other, 1, 2)))
    pods = [await kubectl.create(held_pod(other)) for _ in range(2)]
    for pod in pods:
        await kubectl.until(pod, phase="RUNNING")
    await team.running()
    victim = await kubectl.until(pods[1], phase="FAILED", reason="Reclaimed")
    assert team.name in victim["message"]
    await until(lambda: kubectl.get(pods[1]), None)
    assert [await kubectl.used(each) for each in ("root-team", "root-other")] == ["1", "1"]
    assert await team.api.workload(victim) is None


async def test_a_gated_pod_holds_nothing_and_ends_with_its_exit_code(world, kubectl, site):
    blocker = await kubectl.create(held_pod(site.a, template(4)))
    await kubectl.until(blocker, phase="RUNNING")
    pod = await kubectl.create(held_pod(site.a, template(1, "echo hello; exit 3")))
    await kubectl.until(pod, phase="QUEUED")
    assert await kubectl.used("root-a") == "4"
    await kubectl.delete(blocker)
    failed = await kubectl.until(pod, phase="FAILED", exitCode=3)
    assert await world.admin.workload(failed, "{ logs }") == {"logs": "hello\n"}
    await kubectl.until(blocker, phase="CANCELLED", reason="Deleted")


async def test_a_job_that_changes_is_charged_anew(world, kubectl, site):
    made = await kubectl.create(job(site.a, parallelism=5))
    refused = await kubectl.until(made, phase="FAILED", reason="NeverFits")
    assert ("TREE_QUOTA", "root-a", GPU, "5", "0", "4") in obstacles(refused)

    await kubectl.patch(made, spec={"parallelism": 3})
    running = await kubectl.until(made, phase="RUNNING")
    await kubectl.patch(made, spec={"parallelism": 1})
    await until(lambda: kubectl.used("root-a"), "1")
    await kubectl.until(made, id=running["id"], phase="RUNNING")

    # With no guard to refuse it.
    await kubectl.patch(made, spec={"parallelism": 5})
    await world.admin.until(running, phase="CANCELLED", reason="Changed")
    await kubectl.until(made, phase="FAILED", reason="NeverFits")
    assert await kubectl.is_held(made)

    await world.node("p100")
    await world.admin.set_tree(root_of(8, leaf("a", site.a, 2, 8), leaf("b", site.b, 2, 4)))
    await kubectl.until(made, phase="RUNNING")
    await until(lambda: kubectl.used("root-a"), "5")


async def test_a_cancelled_job_stays_held_and_the_rest_survive_a_crash(world, kubectl, site):
    cancelled, kept, deleted, suspended = made = [
        await kubectl.create(job(site.a)) for _ in range(4)
    ]
    before = [await kubectl.until(each, phase="RUNNING") for each in made]
    await world.admin.cancel(before[0])
    await kubectl.until(cancelled, phase="CANCELLED")

    await world.server.kill()
    await kubectl.delete(deleted)
    await kubectl.patch(suspended, spec={"suspend": True})
    late = await kubectl.create(job(site.b))
    await world.server.start()

    await kubectl.until(late, phase="RUNNING")
    await kubectl.until(deleted, phase="CANCELLED", reason="Deleted")
    await world.admin.until(before[3], phase="CANCELLED", reason="Changed")
    await kubectl.until(suspended, phase="RUNNING")
    await kubectl.until(kept, id=before[1]["id"], phase="RUNNING", attempts=1)
    await until(lambda: kubectl.used("root-a"), "2")
    assert len(await kubectl.workloads(cancelled)) == 1
    assert await kubectl.is_held(cancelled)


async def test_a_template_is_charged_the_namespaces_defaults(world, kubectl, site):
    spec = {"limits": [{"type": "Container", "default": {"cpu": "1500m"}}]}
    metadata = {"name": "defaults", "namespace": site.a}
    await world.kube.create(
        LIMIT_RANGES, {**LIMIT_RANGES.header, "metadata": metadata, "spec": spec}
    )
    await kubectl.until(await kubectl.create(job(site.a, template(4))), phase="RUNNING")
    await kubectl.until(await kubectl.create(job(site.a, parallelism=2)), phase="QUEUED")
    assert (await world.admin.tree())["root-a"]["pending"]["cpu"] == "3"


async def test_all_pods_of_a_job_get_the_class_that_it_names(world, kubectl, site):
    k80 = await world.node("k80", 2)
    pods = template() | {"metadata": {"annotations": {marks.GPU_CLASSES: K80}}}
    await kubectl.until(await kubectl.create(job(site.a, pods, parallelism=2)), phase="RUNNING")
    found = await until(lambda: kubectl.running(site.a), lambda found: len(found) == 2)
    assert {pod["spec"]["nodeName"] for pod in found} == {k80}
    waiting = await kubectl.until(await kubectl.create(job(site.b, pods)), phase="QUEUED")
    assert obstacles(waiting) == [("CAPACITY", K80, GPU, "1", "2", "2")]


async def test_other_jobs_are_left_alone(world, kubectl, site):
    elsewhere = await kubectl.create(job(await kubectl.namespace()))
    running = await kubectl.create(job(site.a, suspend=False))
    await kubectl.until(await kubectl.create(job(site.a)), phase="RUNNING")
    await until(lambda: kubectl.used("root-a"), "2")
    assert await kubectl.workloads(elsewhere) == await kubectl.workloads(running) == []
    assert await kubectl.is_held(elsewhere)


@pytest.mark.settings(retention_days=1 / 86400)
async def test_a_cancelled_job_is_remembered_for_as_long_as_it_exists(world, kubectl, site):
    cancelled = await kubectl.create(job(site.a, parallelism=5))
    await kubectl.until(cancelled, reason="NeverFits")
    await kubectl.patch(cancelled, spec={"parallelism": 2})
    running = await kubectl.until(cancelled, phase="RUNNING")
    await kubectl.patch(cancelled, spec={"parallelism": 1})
    await until(lambda: kubectl.used("root-a"), "1")
    await world.admin.cancel(running)
    await world.admin.until(running, phase="CANCELLED")

    later = await kubectl.create(job(site.b))
    pruned = await kubectl.until(later, phase="RUNNING")
    await kubectl.delete(later)
    await until(lambda: world.admin.workload(pruned), None)
    assert [each["phase"] for each in await kubectl.workloads(cancelled)] == ["CANCELLED", "FAILED"]
    assert await kubectl.is_held(cancelled)


async def test_a_job_that_cannot_be_sized_keeps_nobody_waiting(world, kubectl, site):
    spec = {"limits": [{"type": "Container", "default": {GPU: "2000"}}]}
    metadata = {"name": "defaults", "namespace": site.a}
    limit_range = await world.kube.create(
        LIMIT_RANGES, {**LIMIT_RANGES.header, "metadata": metadata, "spec": spec}
    )
    await kubectl.until(await kubectl.create(job(site.b)), phase="RUNNING")
    odd = await kubectl.create(job(site.a, template(0)))
    await kubectl.until(await kubectl.create(job(site.b)), phase="RUNNING")
    assert await kubectl.workloads(odd) == []
    await world.kube.delete(LIMIT_RANGES, site.a, "defaults", limit_range["metadata"]["uid"])
    await kubectl.until(odd, phase="RUNNING")


async def test_the_rest_of_the_api_knows_foreign_work(world, kubectl, site):
    admin, pods = world.admin, template(2, "echo hello; sleep infinity")
    # The deadline is more than GraphQL's Int can hold.
    made = await kubectl.create(job(site.a, pods, activeDeadlineSeconds=2**32))
    running = await kubectl.until(made, phase="RUNNING")
    waiting = await kubectl.until(await kubectl.create(job(site.a, template(4))), phase="QUEUED")
    shown = await admin.workload(running, "{ logs owner { id } group { id } url }")
    assert shown == {"logs": "hello\n", "owner": None, "group": None, "url": None}
    holders = [holder for device in await admin.devices() for holder in device["holders"]]
    assert [holder["workloadId"] for holder in holders] == [running["id"]] * 2
    query = "query($g: String) { usage(groupBy: [USER], where: {group: $g}) { user } }"
    assert await admin.field(query, g=site.a) == [{"user": site.a}]
    moved = await admin.set_tree(root_of(4, leaf("c", site.a, 1, 1)), dry_run=True)
    assert moved["fails"] == [{"workload": {"id": waiting["id"]}}]
    assert [(each["nodeId"], each["used"]) for each in moved["overdrawn"]] == [("root-c", "2")]
    with refused("BAD_USER_INPUT"):
        await admin.extend(running, 60)
    assert await admin.findings() == ""


async def test_gpus_that_come_by_claims_are_queued_for_counted_once_and_reclaimed(world, kubectl):
    _, a, b = await asyncio.gather(
        world.dra_node(*[K80_CARD] * 4), kubectl.namespace(), kubectl.namespace()
    )
    await world.admin.set_tree(root_of(4, leaf("a", a, 0, 3), leaf("b", b, 4, 4)))

    async def claiming_two(namespace):
        made = await kubectl.create(job(namespace, claiming(name := unique("two"))))
        request = {"name": "gpu", "exactly": {"deviceClassName": NVIDIA_DRIVER, "count": 2}}
        spec = {"spec": {"devices": {"requests": [request]}}}
        metadata = {"name": name, "namespace": namespace}
        await world.kube.create(
            CLAIM_TEMPLATES, {**CLAIM_TEMPLATES.header, "metadata": metadata, "spec": spec}
        )
        return made

    await kubectl.until(borrower := await claiming_two(a), phase="RUNNING")
    waiting = await kubectl.until(second := await claiming_two(a), phase="QUEUED")
    assert obstacles(waiting) == [("TREE_QUOTA", "root-a", GPU, "2", "2", "3")]
    assert (await world.admin.classes())[K80] == (2, 4)
    await kubectl.delete(second)

    for _ in range(2):
        await kubectl.until(await claiming_two(b), phase="RUNNING")
    await kubectl.until(borrower, phase="QUEUED", preemptions=1)
    assert [await kubectl.used(each) for each in ("root-a", "root-b")] == ["0", "4"]
