"""What kubectl is shown of the queues."""

import asyncio
import contextlib
import copy

import pytest

from graphql_api.backends.kube import JSON_PATCH
from graphql_api.backends.resources import EVENTS, Resource
from graphql_api.base.documents import dig
from graphql_api.devstack.toolchain import ensure_toolchain
from graphql_api.foreign.job import PRIORITY
from graphql_api.foreign.kinds import JOB
from graphql_api.foreign.views.objects import POSITION, QUEUE_NAMESPACE, QUEUE_UNITS, QUEUES
from graphql_api.foreign.views.wording import FRONT
from graphql_api.quota.written import POLICY
from tests.support.commands import run
from tests.support.foreign import Kubectl, job, leaf, template
from tests.support.waiting import until
from tests.support.world import GPU, root_of, tree_text

JOBS = JOB.resource
CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)


class Team:
    """A namespace, and a leaf of the same name."""

    def __init__(self, kube, kubectl, name):
        self.kube = kube
        self.kubectl = kubectl
        self.name = name
        self.queue = f"root-{self.name}"

    def leaf(self, least, most, **rest):
        return leaf(self.name, self.name, least, most) | rest

    async def submit(self, name, gpus=1, **annotations):
        metadata = {"name": name, "annotations": annotations}
        return await self.kubectl.create(job(self.name, template(gpus), metadata))

    async def units(self):
        found, _ = await self.kube.list(QUEUE_UNITS, self.name)
        return {each["spec"]["consumerRef"]["name"]: each for each in found}

    async def shown(self, name, phase, position=None):
        def is_so(unit):
            place = dig(unit, "metadata", "annotations", POSITION)
            return (dig(unit, "status", "phase"), place) == (phase, position)

        return (await until(self.units, lambda units: is_so(units.get(name))))[name]

    async def events(self, name):
        selector = f"source=moorage,involvedObject.name={name}"
        found, _ = await self.kube.list(EVENTS, self.name, fieldSelector=selector)
        found.sort(key=lambda each: int(each["metadata"]["resourceVersion"]))
        return [(each["reason"], each["message"]) for each in found]

    async def told(self, name, *reasons):
        events = await until(
            lambda: self.events(name), lambda found: sorted(r for r, _ in found) == sorted(reasons)
        )
        return dict(events)

    async def queue_view(self):
        return await self.kube.get(QUEUES, QUEUE_NAMESPACE, self.queue)


@pytest.fixture
async def teams(world):
    kubectl = Kubectl(world)
    _, *names = await asyncio.gather(world.node("k80", 2), kubectl.namespace(), kubectl.namespace())
    yield [Team(world.kube, kubectl, name) for name in names]
    await kubectl.clear()


@contextlib.asynccontextmanager
async def replaced(kube, resource, name, path, change):
    """With `change` made to one value of a cluster-wide object."""

    async def put(value):
        patch = [{"op": "replace", "path": "/" + "/".join(path), "value": value}]
        await kube.request("PATCH", resource.path(None, name), body=patch, content_type=JSON_PATCH)

    original = dig(await kube.get(resource, None, name), *path)
    await put(change(copy.deepcopy(original)))
    try:
        yield
    finally:
        await put(original)


def with_version(kube, **fields):
    name, path = "queueunits.scheduling.x-k8s.io", ("spec", "versions")
    return replaced(kube, DEFINITIONS, name, path, lambda versions: [versions[0] | fields])


async def found(world, words, is_wanted=True):
    await until(world.admin.findings, lambda findings: (words in findings) == is_wanted)


async def test_a_job_is_shown_as_it_waits_runs_and_is_reclaimed(world, teams, stack):
    video, text = teams
    await world.admin.apply(tree_text(root_of(2, video.leaf(0, 2), text.leaf(2, 2))))
    await video.submit("borrower", 2)
    await video.shown("borrower", "Running")
    made = await video.submit("next", **{PRIORITY: "7"})
    await asyncio.gather(video.submit("huge", 3), video.submit("odd", **{PRIORITY: "high"}))

    unit = await video.shown("next", "Enqueued", "1")
    why = f"it needs 1 {GPU}, and the max of {video.queue} is 2, with 2 in use"
    assert why in unit["status"]["message"]
    assert unit["metadata"]["ownerReferences"][0]["uid"] == made["metadata"]["uid"]
    assert (unit["spec"]["priority"], unit["spec"]["resource"][GPU]) == (7, "1")
    assert why in (await video.told("next", "Queued"))["Queued"]
    assert f"it needs 3 {GPU}" in (await video.told("huge", "NeverFits"))["NeverFits"]
    assert PRIORITY in (await video.told("odd", "CannotBeQueued"))["CannotBeQueued"]
    await video.shown("odd", "Failed")

    kubectl, env = (
        (await ensure_toolchain()).bin / "kubectl",
        {"KUBECONFIG": stack.env["KUBECONFIG"]},
    )
    binding = ("rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    await run(kubectl, "-n", video.name, "create", *binding, env=env)
    name = unit["metadata"]["name"]
    table = await run(kubectl, "-n", video.name, "--as=viewer", "get", "qu", name, env=env)
    assert table.splitlines()[1].split()[:4] == [name, video.queue, "Enqueued", "1"]
    assert why in table
    await run(kubectl, "-n", text.name, "--as=viewer", "get", "qu", env=env, status=1)

    await text.submit("owner", 2)
    await text.shown("owner", "Running")
    assert text.queue in (await video.told("borrower", "Released", "Reclaimed"))["Reclaimed"]
    await video.shown("borrower", "Enqueued", "2")
    await video.shown("next", "Enqueued", "1")

    # Kubernetes drops events after an hour, and what has no time of its own is still not repeated.
    of_odd = {"fieldSelector": "involvedObject.name=odd"}
    await world.kube.request("DELETE", EVENTS.path(video.name), query=of_odd)
    await world.server.stop()
    before = await video.units()
    await world.kube.request("DELETE", QUEUE_UNITS.path(video.name, name))
    await world.server.start()
    await video.shown("next", "Enqueued", "1")
    await video.submit("last")
    await video.told("last", "Queued")
    after = await video.units()
    assert [after[each] for each in ("huge", "odd")] == [before[each] for each in ("huge", "odd")]
    counts = [len(await video.events(each)) for each in ("borrower", "next", "huge", "odd")]
    assert counts == [2, 1, 1, 0]


async def test_queues_follow_the_tree_and_views_are_mended(world, teams):
    kube, (team, other) = world.kube, teams
    theirs = {**QUEUES.header, "metadata": {"namespace": QUEUE_NAMESPACE, "name": other.queue}}
    blocking = team.leaf(1, 1, attributes={POLICY: "Block"})
    await world.admin.apply(tree_text(root_of(2, blocking)))
    await until(team.queue_view)
    theirs = await kube.create(QUEUES, theirs)
    await world.admin.apply(tree_text(root_of(2, blocking, other.leaf(1, 1))))
    await found(world, f"{other.queue} cannot be written: the name is taken")

    for number in range(FRONT + 3):
        await team.submit(f"n{number:02}")
    await team.shown(f"n{FRONT + 2}", "Enqueued", f">{FRONT}")
    queue = await until(
        team.queue_view,
        lambda q: q["metadata"]["annotations"] == {"moorage.dev/waiting": str(FRONT + 2)},
    )
    units, front = await team.units(), queue["status"]["queueItemDetails"]["active"]
    assert (queue["spec"]["queuePolicy"], len(front)) == ("Block", FRONT)
    place = {"namespace": team.name, "name": units["n01"]["metadata"]["name"]}
    assert front[0] == {**place, "priority": 0, "position": 1}

    await kube.patch(QUEUE_UNITS, *place.values(), {"status": {"phase": "Dequeued"}})
    await kube.request("DELETE", QUEUES.path(QUEUE_NAMESPACE, team.queue))
    await team.shown("n01", "Enqueued", "1")
    await until(team.queue_view)
    assert (await kube.get(JOBS, team.name, "n01"))["spec"]["suspend"]

    await kube.request("DELETE", JOBS.path(team.name, "n01"), body={"propagationPolicy": "Orphan"})
    await team.shown("n02", "Enqueued", "1")
    await until(team.units, lambda now: "n01" not in now)

    await world.admin.apply(tree_text(root_of(2, team.leaf(1, 1))))
    await found(world, "the name is taken", is_wanted=False)
    await team.kubectl.clear()
    await world.admin.apply(tree_text(root_of(2, {"name": "rest"})))
    await until(team.queue_view, None)
    assert await other.queue_view() == theirs
    await kube.request("DELETE", QUEUES.path(QUEUE_NAMESPACE, other.queue))


async def test_other_definitions_and_missing_rights_stop_nothing(world, teams):
    kube, (team, _) = world.kube, teams
    await world.admin.apply(tree_text(root_of(2, team.leaf(2, 2))))

    def without_creating(rules):
        for rule in rules:
            if "queueunits" in rule["resources"]:
                rule["verbs"].remove("create")
        return rules

    async with replaced(kube, CLUSTER_ROLES, "moorage", ("rules",), without_creating):
        await team.submit("first")
        await team.told("first", "Released")
        await found(world, 'cannot create resource "queueunits"')
    await team.shown("first", "Running")

    async with with_version(kube, served=False):
        await found(world, "kubectl is shown no QueueUnits")
        assert await world.server.status("readyz") == 200

    # Like ACK's, it has a status subresource with required fields, and drops what it does not list.
    text, anything = (
        {"type": "string"},
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    fields = {
        "phase": text,
        "message": text,
        "lastUpdateTime": text,
        "attempts": {"type": "integer"},
    }
    properties = {
        "spec": {"type": "object", "properties": {"consumerRef": anything, "queue": text}},
        "status": {
            "type": "object",
            "properties": fields,
            "required": ["attempts", "lastUpdateTime", "phase"],
        },
    }
    schema = {"openAPIV3Schema": {"type": "object", "properties": properties}}
    async with with_version(kube, schema=schema, subresources={"status": {}}):
        await team.submit("second")
        assert (await team.shown("second", "Running"))["spec"].keys() == {"consumerRef", "queue"}
        await found(world, "QueueUnit", is_wanted=False)
