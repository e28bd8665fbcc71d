"""One test's own nodes, teams and catalogue on the shared stack."""

import asyncio
import contextlib
import json
from dataclasses import dataclass

from graphql_api.backends.resources import NODES, PODS
from graphql_api.base.documents import dig
from graphql_api.base.errors import Rejected
from graphql_api.base.names import new_id
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.catalog.uai_classes import UAI_CLASSES
from graphql_api.catalog.uai_volumes import UAI_VOLUMES
from graphql_api.devices.classes import RESOURCE_CLASSES
from graphql_api.devices.sources.described import EXTENDED_RESOURCES
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, DEVICE_CLASSES, SLICES
from graphql_api.devstack.simulator.faults import FAULT_ANNOTATION
from graphql_api.devstack.simulator.manifests import gpu_device_class, gpu_slices, simulated_node
from graphql_api.devstack.simulator.nodes import is_registered, machine_labels
from graphql_api.quota.trees import QUOTA_TREES
from tests.support.api import Api, connect
from tests.support.leftovers import Leftovers
from tests.support.waiting import until

GPU = "nvidia.com/gpu"
TREES = QUOTA_TREES.resource
CLASSES, DESCRIPTIONS = RESOURCE_CLASSES.resource, EXTENDED_RESOURCES.resource
UNFINISHED = ["QUEUED", "STARTING", "RUNNING", "STOPPING"]
_CANCEL = "mutation($where: WorkloadWhereInput!) { cancelWorkloads(where: $where) { id } }"
CARDS = {
    "k80": ("Tesla-K80", 11441),
    "p100": ("Tesla-P100-PCIE-16GB", 16280),
    "v100": ("Tesla-V100-SXM2-16GB", 16384),
    "a100": ("NVIDIA-A100-SXM4-40GB", 40960),
}


@dataclass
class Person:
    id: str
    name: str
    api: Api


@dataclass
class Team:
    """A group, one member, and an instance type and an image of its own."""

    id: str
    name: str
    namespace: str
    member: Person
    size: str
    image: str

    @property
    def api(self):
        return self.member.api

    def job(self, **data):
        return {"group": self.name, "instanceType": self.size, "image": self.image, **data}

    async def launch(self, **data):
        return await self.api.launch(**self.job(**data))

    async def running(self, **data):
        return await self.api.until(await self.launch(**data), phase="RUNNING")

    async def sweep(self, count, **data):
        return await self.api.launch_many(count, **self.job(**data))

    def leaf(self, name, least=None, most=None, **rest):
        """A node for a tree. `least` and `most` are GPUs."""
        limits = {key: {GPU: n} for key, n in (("min", least), ("max", most)) if n is not None}
        return {"name": name, "namespaces": [self.namespace], **limits, **rest}


def unique(prefix):
    return f"{prefix}-{new_id(6)}"


def tree_text(root):
    metadata = {"name": "elasticquotatree", "namespace": "kube-system"}
    return json.dumps({**TREES.header, "metadata": metadata, "spec": {"root": root}})


def root_of(gpus, *children):
    return {"name": "root", "min": {GPU: gpus}, "max": {GPU: gpus}, "children": children}


def _takes_pods(node):
    return is_registered(node) and not node["spec"].get("taints")


class World:
    def __init__(self, admin, kube, realm, server, leftovers=None):
        self.admin = admin
        self.kube = kube
        self.realm = realm
        self.server = server
        self._leftovers = leftovers or Leftovers()
        self._nodes = []

    async def node(self, card=None, gpus=4, *, offers=(), annotations=(), **options):
        """A node that takes pods, and that Moorage knows of."""
        name = unique(card or "cpu")
        if card:
            product, mib = CARDS[card]
            options |= {"gpu_product": product, "gpus": gpus, "gpu_memory_mib": mib}
        self._nodes.append(name)
        # The controller that untaints it backs off if others write to it at the same moment.
        labels = {**machine_labels(name), **options.pop("labels", {})}
        manifest = simulated_node(name, labels=labels, **options)
        manifest["status"]["capacity"] |= dict(offers)
        manifest["metadata"]["annotations"] = {
            "node.alpha.kubernetes.io/ttl": "0",
            **dict(annotations),
        }
        await self.kube.create(NODES, manifest)
        await until(lambda: self.kube.get(NODES, None, name), _takes_pods)
        return name

    async def dra_node(self, *cards, shareable=False, **options):
        """Its cards, each a model and MiB, are offered as NVIDIA's DRA driver does it."""
        name = await self.node(**options)
        node = await self.kube.get(NODES, None, name)
        with contextlib.suppress(Rejected):  # Another node has brought it.
            await self.kube.create(DEVICE_CLASSES, gpu_device_class())
        for each in gpu_slices(node, cards, shareable=shareable):
            await self.kube.create(SLICES, each)
        await until(lambda: self.admin.devices(node=name), lambda found: len(found) == len(cards))
        return name

    async def allocated(self, workload):
        """What the scheduler has given to the claim of its pod."""
        pod = await self.pod(workload)
        [named] = pod["spec"]["resourceClaims"]
        place = (pod["metadata"]["namespace"], named["resourceClaimName"])
        claim = await self.kube.get(DEVICE_CLAIMS, *place)
        return claim["status"]["allocation"]["devices"]["results"]

    async def person(self, *teams, name=None):
        return await self._signed_in(await self._user(name, teams))

    async def team(self, size=None, **fields):
        """Its pods ask for 1 CPU, 1 GiB and 1 GPU, unless `size` says otherwise."""
        name, user = unique("team"), await self._user()
        fields = {"namespace": name, **fields}
        group, member = await asyncio.gather(
            self.admin.create(
                "Group", name=name, users={"connect": [{"id": user["id"]}]}, **fields
            ),
            self._signed_in(user),
        )
        self._leftovers.accounts.append(("groups", group["id"]))
        team = Team(group["id"], name, fields["namespace"] or "hub", member, name, name)
        await asyncio.gather(
            self.size(team, name=name, **(size or {})),
            self._define("Image", team, name=name, url="example.com/cpu:1"),
        )
        return team

    async def _user(self, name=None, teams=()):
        data = {"username": name or unique("user"), "groups": connect(*teams)}
        user = await self.admin.create("User", "id username", **data)
        self._leftovers.accounts.append(("users", user["id"]))
        return user

    async def _signed_in(self, user):
        password = {"type": "password", "value": new_id(), "temporary": False}
        await self.realm.call("PUT", f"users/{user['id']}/reset-password", password)
        token = await self.realm.sign_in(user["username"], password["value"])
        return Person(user["id"], user["username"], self.admin.with_token(token))

    async def _define(self, kind, team, **fields):
        created = await self.admin.create(kind, **fields, groups=connect(team))
        self._leftovers.definitions.append((kind, created["id"]))
        return created["id"]

    async def teams(self, count, size=None, **fields):
        return await asyncio.gather(*(self.team(size, **fields) for _ in range(count)))

    async def size(self, team, **fields):
        defaults = {"name": unique("size"), "cpuLimit": 1, "memoryLimit": 1, "gpuLimit": 1}
        return await self._define("InstanceType", team, **defaults | fields)

    async def leaf(self, team, **limits):
        """A tree with one leaf, `root-team`, that holds the team's namespace."""
        leaf = {"name": "team", "namespaces": [team.namespace], **limits}
        await self.admin.apply(tree_text({"name": "root", "children": [leaf]}))

    async def resource(self, kind, name):
        return await self.kube.get(primehub_resource(kind), "hub", name)

    async def pods(self, workload):
        selector = f"moorage.dev/workload={workload['id']}"
        return (await self.kube.list(PODS, labelSelector=selector))[0]

    async def pod(self, workload):
        [pod] = await self.pods(workload)
        return pod

    async def foreign_pod(self, namespace, resources, labels=None, **spec):
        """A pod that somebody else made."""
        container = {"name": "main", "image": "example.com/other", "resources": resources}
        metadata = {"name": unique("other"), "namespace": namespace, "labels": labels or {}}
        manifest = {
            **PODS.header,
            "metadata": metadata,
            "spec": {"containers": [container], **spec},
        }
        return await self.kube.create(PODS, manifest)

    async def delete_pod(self, pod):
        metadata = pod["metadata"]
        await self.kube.delete(PODS, metadata["namespace"], metadata["name"], metadata["uid"])

    async def fault(self, node, fault):
        await self.kube.patch(
            NODES, None, node, {"metadata": {"annotations": {FAULT_ANNOTATION: fault}}}
        )

    async def remove_node(self, node):
        """It may be gone already."""
        query = {"fieldSelector": f"metadata.name={node}"}
        await self.kube.request("DELETE", NODES.path(), query=query)

    async def clear(self):
        """Leave no sync set, workload, pod, node, device, class, login template or tree behind."""
        listed = await self.admin.field("{ syncSets { name } }")
        await asyncio.gather(*(self.admin.delete_sync_set(each["name"]) for each in listed))
        await self.admin.execute(_CANCEL, where={"phase_in": UNFINISHED})
        for node in self._nodes:
            await self.remove_node(node)
        await until(self._remove_pods, [])
        kinds = (SLICES, DEVICE_CLASSES, CLASSES, DESCRIPTIONS)
        await asyncio.gather(*(self.kube.request("DELETE", kind.path(None)) for kind in kinds))
        await self._remove_uai_classes()
        for tree in (await self.kube.list(TREES))[0]:
            await self.kube.request("DELETE", TREES.path("kube-system", tree["metadata"]["name"]))
        await until(lambda: self.admin.field("{ quotaTree { warnings } }"), None)

    async def _remove_uai_classes(self):
        """One may be global or the default, and the sweep deletes the images that they use."""
        listed = await self.admin.execute("{ uaiClasses { id } uaiVolumes { id } }")
        if any(listed.values()):
            for kind in (UAI_CLASSES, UAI_VOLUMES):
                await self.kube.request("DELETE", kind.resource.path("hub"))
            await until(lambda: self.admin.field("{ uaiClasses { id } }"), [])
            for each in listed["uaiClasses"]:
                await self.realm.call("DELETE", f"roles/uai:{each['id']}")

    async def _remove_pods(self):
        for pod in (await self.kube.list(PODS))[0]:
            namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
            if dig(pod, "spec", "nodeName") in (None, *self._nodes):
                options = {"gracePeriodSeconds": 0}
                query = {"fieldSelector": f"metadata.name={name}"}
                await self.kube.request("DELETE", PODS.path(namespace), body=options, query=query)
        return await self.admin.workloads(phase_in=UNFINISHED)
