"""The real API server calls the real webhook."""

import asyncio
import json
import os
import ssl
from pathlib import Path
from subprocess import PIPE, STDOUT

import httpx
import pytest

from graphql_api.backends.resources import DAEMON_SETS, NAMESPACES, PODS
from graphql_api.base.documents import dig, nest
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.foreign.guard.reviews import MAKERS
from graphql_api.foreign.kinds import JOB, KINDS, RAY_CLUSTER, RAY_JOB
from graphql_api.foreign.marks import GATE, GPU_CLASSES, GUARDED, HELD
from graphql_api.identity.namespaces import namespace_manifest
from tests.builders import K80, P100
from tests.support.forked import run_forked
from tests.support.guard import CUSTOM_KINDS, define
from tests.support.waiting import until
from tests.support.work import container, controlled_by, work
from tests.support.world import GPU, TREES, tree_text, unique

JOBS = JOB.resource
DEPLOYMENTS, STATEFUL_SETS, CRON_JOBS = MAKERS


@pytest.fixture(scope="module", autouse=True)
async def definitions(kube):
    await define(kube, *CUSTOM_KINDS)


@pytest.fixture
def submit(stack):
    """Gives a manifest to the real kubectl, and returns what became of it."""

    async def submit(manifest, *arguments):
        program, as_admin = Path(stack.env["LOCAL_BIN"], "kubectl"), stack.env["KUBECONFIG"]
        process = await asyncio.create_subprocess_exec(
            *(program, *arguments, "-f", "-", "-o", "json", "--kubeconfig", as_admin),
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
        )
        output, _ = await process.communicate(json.dumps(manifest).encode())
        assert process.returncode == 0, output.decode()
        return json.loads(output)

    return submit


def held_as(manifest):
    return dig(manifest, "metadata", "labels", HELD)


async def pods_in(kube, namespace):
    return (await kube.list(PODS, namespace))[0]


async def test_the_label_follows_the_tree_and_a_malformed_one_removes_nothing(world, guard):
    kube = world.kube
    early, late, dropped = unique("early"), unique("late"), unique("dropped")

    def tree_of(*namespaces):
        return {"name": "root", "children": [{"name": "team", "namespaces": namespaces}]}

    async def guarded():
        found, _ = await kube.list(NAMESPACES, labelSelector=f"{GUARDED}=true")
        return {each["metadata"]["name"] for each in found}

    async def store(root):
        await kube.patch(TREES, "kube-system", "elasticquotatree", {"spec": {"root": root}})

    await kube.create(NAMESPACES, namespace_manifest(early))
    await guard.tree(tree_of(dropped))
    await store(tree_of(early, late, "hub", "moorage-system", "kube-public"))
    await until(guarded, {early})
    created = await kube.create(NAMESPACES, namespace_manifest(late))
    assert created["metadata"]["labels"][GUARDED] == "true"

    # A server that starts on a malformed tree, and has never seen a good version of it.
    await world.server.stop()
    await kube.request("DELETE", TREES.path("kube-system", "elasticquotatree"))
    await kube.create(TREES, json.loads(tree_text(tree_of(early, early))))
    await world.server.start()
    await until(lambda: world.server.metric("moorage_leader"), 1)
    assert "nothing can start" in await world.admin.findings()
    await asyncio.sleep(0.3)  # Three rounds, in which nothing may happen.
    assert await guarded() == {early, late}
    await kube.request("DELETE", TREES.path("kube-system", "elasticquotatree"))
    await until(guarded, set())


async def test_what_a_user_creates_is_held_whatever_owner_it_claims(world, guard):
    namespace = await guard.namespace(max={GPU: 0})
    user = await guard.user(namespace)
    job = await user.create(JOBS, work(JOBS, namespace, {GPU: 1}))
    assert (job["spec"]["suspend"], held_as(job)) == (True, "Job")

    async def check(kind, metadata):
        manifest = work(kind.resource, namespace, {K80: 1}, metadata=metadata)
        held = await user.create(kind.resource, manifest, dry_run=True)
        assert held_as(held) == kind.name
        assert dig(held, *kind.suspend or ("spec", "schedulingGates")) in (True, [{"name": GATE}])
        assert f'"{GPU}": ' in json.dumps(held)

    mirror = {"annotations": {"kubernetes.io/config.mirror": "x"}}
    claims = (None, controlled_by(job), controlled_by(work(DAEMON_SETS)))
    await asyncio.gather(*(check(kind, claim) for kind in KINDS for claim in claims))
    with pytest.raises(Rejected, match="cannot queue this Pod: nodeName would"):
        await user.create(PODS, work(PODS, namespace, metadata=mirror, nodeName="any"))

    await user.create(DEPLOYMENTS, work(DEPLOYMENTS, namespace, {K80: 1}))
    [pod] = await until(lambda: pods_in(user, namespace))
    assert (held_as(pod), pod["spec"]["schedulingGates"]) == ("Pod", [{"name": GATE}])
    assert pod["metadata"]["annotations"][GPU_CLASSES] == K80

    outside = await world.kube.create(PODS, work(PODS, "hub"), dry_run=True)
    assert (held_as(outside), outside["spec"].get("schedulingGates")) == (None, None)


async def test_kubernetes_own_components_are_exempt_only_for_what_runs_on_no_quota(guard, submit):
    namespace = await guard.namespace()

    async def held(requester, resource, owner=None, **fields):
        fields |= {"metadata": controlled_by(work(owner))} if owner else {}
        flags = ("--dry-run=server", "--validate=false", "--as-group=system:masters")
        manifest = work(resource, namespace, **fields)
        return held_as(await submit(manifest, "create", f"--as={requester}", *flags))

    # That is every controller's name where they have no accounts of their own.
    manager, kubelet = "system:kube-controller-manager", "system:node:n1"
    mirror = {"annotations": {"kubernetes.io/config.mirror": "x"}}
    assert await held(manager, PODS, JOBS) is None
    assert await held(manager, PODS, DAEMON_SETS) is None
    assert await held(manager, PODS, STATEFUL_SETS) == "Pod"
    assert await held(manager, JOBS, CRON_JOBS, suspend=True) == "Job"
    assert await held(kubelet, PODS, metadata=mirror, nodeName="n1") is None
    assert await held(kubelet, PODS) == "Pod"


async def test_work_that_names_a_class_runs_on_it_and_can_be_applied_again(world, guard, submit):
    k80, _, namespace = await asyncio.gather(
        world.node("k80"), world.node("p100", 2), guard.namespace(max={GPU: 6})
    )
    manifests = [work(resource, namespace, {K80: 1}) for resource in (PODS, JOBS, DEPLOYMENTS)]
    listed = {"apiVersion": "v1", "kind": "List", "items": manifests}
    await submit(listed, "apply")

    async def placed():
        pods = await pods_in(world.kube, namespace)
        return {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in pods}

    before = await until(placed, lambda nodes: list(nodes.values()) == [k80] * 3)
    pod, job, deployment = (await submit(listed, "apply"))["items"]
    assert (pod["spec"].get("schedulingGates"), job["spec"]["suspend"]) == (None, False)
    assert deployment["spec"]["template"]["spec"]["containers"][0]["resources"] == {
        "limits": {GPU: "1"}
    }
    assert await placed() == before


async def test_a_class_can_be_applied_again_and_changed_on_the_servers_side(guard):
    namespace = await guard.namespace(max={GPU: 0})
    user = await guard.user(namespace)

    async def applied(resource, manifest):
        return await user.request(
            "PATCH",
            resource.path(namespace, manifest["metadata"]["name"]),
            body=manifest,
            query={"fieldManager": "kubectl"},
            content_type="application/apply-patch+yaml",
        )

    for resource in (PODS, JOBS, *MAKERS):
        manifest = work(resource, namespace, {K80: 1})
        first = await applied(resource, manifest)
        assert (await applied(resource, manifest))["spec"] == first["spec"]

    manifest = work(DEPLOYMENTS, namespace, {K80: 1}, replicas=0)
    await applied(DEPLOYMENTS, manifest)
    manifest["spec"]["template"]["spec"]["containers"] = [container({P100: 2})]
    template = (await applied(DEPLOYMENTS, manifest))["spec"]["template"]
    assert template["metadata"]["annotations"] == {GPU_CLASSES: P100}
    assert template["spec"]["containers"][0]["resources"] == {"limits": {GPU: "2"}}
    with pytest.raises(Rejected, match=f"did you mean {K80}"):
        await applied(JOBS, work(JOBS, namespace, {"nvidia.k80": 1}))


async def test_the_listener_takes_only_reviews_and_its_port_is_not_shared(
    guard, local_guard, stack
):
    trust = ssl.create_default_context(cafile=local_guard.env["MOORAGE_GUARD_CERTIFICATE"])
    async with httpx.AsyncClient(base_url=local_guard.url, verify=trust, trust_env=False) as http:
        for body in (b"", b"[]", b'{"request": {"uid": "1", "object": null}}'):
            assert (await http.post("/hold", content=body)).status_code == 400
        assert (await http.post("/api/graphql", json={})).status_code == 404

    async def complaint(**changed):
        port = {"MOORAGE_PORT": str(stack.site.ports.choose("second guard"))}
        env = os.environ | stack.env | local_guard.env | port | changed
        process = await run_forked(("moorage", "serve"), env)
        assert (process.returncode, "Traceback" in process.stderr) == (1, False)
        return process.stderr

    assert "Error: MOORAGE_GUARD_PORT: 127.0.0.1:" in await complaint()
    assert "MOORAGE_GUARD_KEY: cannot be used: No such" in await complaint(MOORAGE_GUARD_KEY="none")


async def test_while_the_server_is_down_nothing_slips_past_and_all_else_goes_on(
    world, guard, own_kube
):
    await world.node()
    namespace = await guard.namespace(max={GPU: 0})
    user = await guard.user(namespace)
    operator = await guard.account("ray-system", "kuberay-operator", editing=namespace)
    finalizer = {"finalizers": ["example.com/mine"]}
    held = await user.create(PODS, work(PODS, namespace, {GPU: 1}, metadata=finalizer))
    await world.server.stop()

    async def passes(resource, *, by=user, **fields):
        try:
            await by.create(resource, work(resource, namespace, **fields), dry_run=True)
        except Unavailable as failure:
            return 'failed calling webhook "hold.moorage.dev"' not in failure.problem and failure
        return True

    async def check(kind):
        resource, suspended = kind.resource, nest(kind.suspend[1:], value=True)
        assert await passes(resource, limits={GPU: 1, "memory": "1Gi"}, **suspended) is True
        owned, early = controlled_by(held), {"initContainers": [container({K80: 1}, "first")]}
        for fields in ({"limits": {K80: 1}}, {"pod": early}, {"pod": {"nodeName": "any"}}):
            assert await passes(resource, **suspended, **fields) is False
        assert await passes(resource, **suspended, metadata=owned) is False
        assert await passes(resource) is False

    await asyncio.gather(*(check(kind) for kind in KINDS if kind.suspend))
    assert await passes(PODS) is False
    for resource in MAKERS:
        assert await passes(resource, limits={GPU: 1}) is True
        assert await passes(resource, limits={K80: 1}) is False
    submitter = {"spec": {"containers": [container({K80: 1})]}}
    for kind, spec in (
        (RAY_JOB, {"shutdownAfterJobFinishes": False}),
        (RAY_JOB, {"submitterPodTemplate": submitter}),
        (RAY_JOB, {"rayClusterSpec": {"enableInTreeAutoscaling": True}}),
        (RAY_CLUSTER, {"headGroupSpec": None}),
    ):
        assert await passes(kind.resource, suspend=True, **spec) is False

    of_ray = controlled_by(work(RAY_CLUSTER.resource))
    assert await passes(PODS, by=operator, metadata=of_ray) is True
    assert await passes(PODS, by=operator, metadata=controlled_by(held)) is False
    assert await passes(PODS, by=operator) is False
    assert await passes(PODS, metadata=of_ray) is False
    assert await passes(PODS, by=own_kube) is True

    job = await user.create(JOBS, work(JOBS, namespace, suspend=True))
    await own_kube.patch(JOBS, namespace, job["metadata"]["name"], {"spec": {"suspend": False}})
    daemons = await world.kube.create(DAEMON_SETS, work(DAEMON_SETS, namespace))

    async def owners_of_bound_pods():
        bound = (pod for pod in await pods_in(user, namespace) if pod["spec"].get("nodeName"))
        return {pod["metadata"]["ownerReferences"][0]["kind"] for pod in bound}

    await until(owners_of_bound_pods, {"Job", "DaemonSet"})
    for resource, each in ((JOBS, job), (DAEMON_SETS, daemons), (PODS, held)):
        await user.delete(resource, namespace, each["metadata"]["name"], each["metadata"]["uid"])
    await user.patch(PODS, namespace, held["metadata"]["name"], {"metadata": {"finalizers": None}})
    await until(lambda: pods_in(user, namespace), [])
