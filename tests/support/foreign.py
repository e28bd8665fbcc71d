"""Jobs as people write them for kubectl, and what becomes of them."""

import contextlib

from graphql_api.backends.resources import NAMESPACES, PODS
from graphql_api.base.documents import dig
from graphql_api.base.errors import Rejected
from graphql_api.foreign import marks
from graphql_api.foreign.claims import BY_TEMPLATE
from graphql_api.foreign.guard.reviews import MAKERS
from graphql_api.foreign.kinds import KINDS
from tests.support.guard import ACCOUNTS
from tests.support.waiting import until
from tests.support.world import GPU, unique

BY_NAME = {kind.name: kind for kind in KINDS}
_RESOURCES = {each.kind: each for each in (*MAKERS, *(kind.resource for kind in KINDS))}


def template(gpus=1, command="sleep infinity", limits=(), **spec):
    """Its amounts are limits alone, as most people write them."""
    resources = {"limits": ({GPU: gpus} if gpus else {}) | dict(limits)}
    container = {
        "name": "main",
        "image": "example.com/train",
        "command": ["sh", "-c", command],
        "resources": resources,
    }
    return {"metadata": {}, "spec": {"containers": [container], "restartPolicy": "Never", **spec}}


def claiming(claim_template):
    pods = template(0, resourceClaims=[{"name": "gpu", BY_TEMPLATE: claim_template}])
    pods["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    return pods


def manifest(kind, spec, namespace="lab", **metadata):
    metadata = {"name": unique(kind.lower()), "namespace": namespace, **metadata}
    return {**BY_NAME[kind].resource.header, "metadata": metadata, "spec": spec}


def job(namespace="lab", pods=None, metadata=(), **spec):
    spec = {"suspend": True, "template": pods or template(), **spec}
    return manifest("Job", spec, namespace, **dict(metadata))


def held_pod(namespace="lab", pods=None):
    """As the webhook leaves it."""
    spec = (pods or template())["spec"] | {"schedulingGates": [{"name": marks.GATE}]}
    return manifest("Pod", spec, namespace, labels={marks.HELD: "Pod"})


def ray_cluster_spec(workers=2, **group):
    return {
        "headGroupSpec": {"template": template(0, limits={"cpu": 1})},
        "workerGroupSpecs": [
            {"groupName": "gpu", "replicas": workers, "template": template(), **group}
        ],
    }


def ray_job(namespace="lab", workers=2, **spec):
    spec = {"rayClusterSpec": ray_cluster_spec(workers), **spec}
    return manifest(
        "RayJob", {"suspend": True, "shutdownAfterJobFinishes": True, **spec}, namespace
    )


class Kubectl:
    """It deletes what it has created when the test is over."""

    def __init__(self, world):
        self._world = world
        self._kube = world.kube
        self._made = []

    async def namespace(self, name=None):
        name = name or unique("lab")
        with contextlib.suppress(Rejected):  # An earlier test has made it.
            await self._kube.create(NAMESPACES, {**NAMESPACES.header, "metadata": {"name": name}})
        await until(lambda: self._kube.get(ACCOUNTS, name, "default"))
        return name

    async def create(self, wanted, user=None):
        self._made.append(
            made := await (user or self._kube).create(_RESOURCES[wanted["kind"]], wanted)
        )
        return made

    async def get(self, made):
        return await self._kube.get(*_place(made))

    async def patch(self, made, user=None, **fields):
        subresource = "status" if "status" in fields else ""
        return await (user or self._kube).patch(*_place(made), fields, subresource=subresource)

    async def delete(self, made, user=None):
        await (user or self._kube).delete(*_place(made), made["metadata"]["uid"])

    async def is_held(self, made):
        now, suspend = await self.get(made), BY_NAME[made["kind"]].suspend
        return bool(dig(now, *suspend) if suspend else now["spec"].get("schedulingGates"))

    async def released(self, made):
        await until(lambda: self.is_held(made), False)
        return await self.get(made)

    async def running(self, namespace):
        pods, _ = await self._kube.list(PODS, namespace, fieldSelector="status.phase=Running")
        return pods

    async def workloads(self, made):
        """Newest first."""
        query = "{ workloads(first: 200) { edges { node { id displayName } } } }"
        rows = (edge["node"] for edge in (await self._world.admin.field(query))["edges"])
        name = f"{made['kind']}/{made['metadata']['name']}"
        return [await self._world.admin.workload(r) for r in rows if r["displayName"] == name]

    async def until(self, made, **wanted):
        """Its latest workload, once that has been decided on and has these values."""

        def is_wanted(found):
            return found and found[0]["decision"] and found[0].items() >= wanted.items()

        return (await until(lambda: self.workloads(made), is_wanted))[0]

    async def used(self, leaf, resource=GPU):
        return (await self._world.admin.tree("used"))[leaf]["used"].get(resource, "0")

    async def clear(self):
        for made in self._made:
            await self.delete(made)


def _place(made):
    return _RESOURCES[made["kind"]], made["metadata"]["namespace"], made["metadata"]["name"]


def leaf(name, namespace, least, most):
    return {"name": name, "namespaces": [namespace], "min": {GPU: least}, "max": {GPU: most}}
