"""The guard, for the tests that ask for the fixture `guard`. All others run without it."""

import asyncio
import contextlib
import json
from pathlib import Path

import pytest

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NAMESPACES, PODS, Resource
from graphql_api.base.documents import dig
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.devstack.cluster_setup import apply, path_of
from graphql_api.devstack.guard import LocalGuard
from graphql_api.foreign.guard.reviews import MAKERS
from graphql_api.foreign.kinds import JOB, KINDS, POD
from graphql_api.foreign.marks import GUARDED, HELD, RELEASED
from graphql_api.identity.namespaces import namespace_manifest
from tests.support.waiting import until
from tests.support.work import work
from tests.support.world import tree_text, unique

ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
CUSTOM_KINDS = [kind for kind in KINDS if kind not in (POD, JOB)]
_RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="session")
def local_guard(stack):
    return LocalGuard(stack.site, Path(stack.env["KUBECONFIG"]))


@pytest.fixture(scope="module")
async def installed_guard(local_guard, kube):
    await local_guard.install()
    yield local_guard
    for manifest in reversed(local_guard.manifests):
        await kube.request("DELETE", path_of(manifest))
    await until(lambda: _unlabel_namespaces(kube), [])


@pytest.fixture
async def guard(installed_guard, world, stack, tmp_path):
    """With it, `world` has a server that guards. `tree` or `covers` waits for that to apply."""
    guard = Guard(world, Path(stack.env["KUBECONFIG"]), tmp_path)
    yield guard
    await guard.clear()


def guard_settings(local_guard):
    return {name.removeprefix("MOORAGE_").lower(): v for name, v in local_guard.env.items()}


async def define(kube, *kinds):
    """Installs a definition that takes any spec, and leaves it for the rest of the run.

    The API server delays each create by 2 s in a definition's first 5 s, so do this early.
    """
    await apply(kube, [minimal_definition(kind.resource) for kind in kinds])
    for kind in kinds:
        await until(lambda kind=kind: _works(kube.list(kind.resource)))


class Guard:
    def __init__(self, world, admin_kubeconfig, folder):
        self._world = world
        self._kube = world.kube
        self._admin_kubeconfig = admin_kubeconfig
        self._folder = folder
        self._namespaces = set()
        self._clients = []

    async def namespace(self, **limits):
        """A new, guarded one. It is in `root-team`, the only leaf of a new tree."""
        name = unique("guarded")
        leaf = {"name": "team", "namespaces": [name], **limits}
        await self.tree({"name": "root", "children": [leaf]})
        return name

    async def tree(self, root):
        """Applies it, and waits until its namespaces exist and are guarded."""
        await self._world.admin.apply(tree_text(root))
        names = list(_namespaces_under(root))
        await apply(self._kube, map(namespace_manifest, names))
        await self.covers(*names)

    async def covers(self, *namespaces):
        """Waits until the API server applies the guard there. The work in them is cleared."""
        self._namespaces.update(namespaces)
        for name in namespaces:
            await until(lambda name=name: self._holds_pods(name))
            await until(lambda name=name: self._takes_forged_pods(name), False)

    async def user(self, namespace):
        """Kubernetes, as somebody who has the role `edit` there, also for the custom kinds."""
        return await self.account(namespace, unique("user"), editing=namespace)

    async def account(self, namespace, name, *, editing):
        """Kubernetes, as that service account, with the rights of `user` in `editing`."""
        account = {**ACCOUNTS.header, "metadata": {"namespace": namespace, "name": name}}
        await apply(self._kube, [namespace_manifest(namespace), account])
        await apply(self._kube, _rights(account, editing))
        path = f"{ACCOUNTS.path(namespace, name)}/token"
        token = (await self._kube.request("POST", path, body={}))["status"]["token"]
        kubeconfig = json.loads(self._admin_kubeconfig.read_text())
        kubeconfig["users"][0]["user"] = {"token": token}
        (file := self._folder / unique("kubeconfig")).write_text(json.dumps(kubeconfig))
        self._clients.append(client := await Kube.connect(file, timeout=30))
        await until(lambda: _works(client.list(JOB.resource, editing)))
        return client

    async def clear(self):
        """Owners go first, or they would replace the pods that `World` removes."""
        options = {"propagationPolicy": "Background"}
        for resource in (*MAKERS, *(kind.resource for kind in (*CUSTOM_KINDS, JOB))):
            paths = map(resource.path, self._namespaces)
            deletes = (self._kube.request("DELETE", path, body=options) for path in paths)
            await asyncio.gather(*map(_works, deletes))
        for client in self._clients:
            await client.aclose()

    async def _holds_pods(self, namespace):
        with contextlib.suppress(Rejected, Unavailable):
            pod = await self._kube.create(PODS, work(PODS, namespace), dry_run=True)
            return dig(pod, "metadata", "labels", HELD)

    async def _takes_forged_pods(self, namespace):
        forged = work(PODS, namespace, metadata={"annotations": {RELEASED: "1"}})
        return await _works(self._kube.create(PODS, forged, dry_run=True))


async def _works(request):
    try:
        await request
    except Rejected:
        return False
    return True


async def _unlabel_namespaces(kube):
    labelled, _ = await kube.list(NAMESPACES, labelSelector=GUARDED)
    for each in labelled:
        patch = {"metadata": {"labels": {GUARDED: None}}}
        await _works(kube.patch(NAMESPACES, None, each["metadata"]["name"], patch))
    return labelled


def _namespaces_under(node):
    yield from node.get("namespaces", ())
    for child in node.get("children", ()):
        yield from _namespaces_under(child)


def _rights(account, namespace):
    def manifest(kind, name, **fields):
        metadata = {"namespace": namespace, "name": name}
        return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, **fields}

    groups = sorted({kind.resource.api_version.partition("/")[0] for kind in CUSTOM_KINDS})
    plurals = [kind.resource.plural for kind in CUSTOM_KINDS]
    rule = {"apiGroups": groups, "resources": plurals, "verbs": ["*"]}
    yield manifest("Role", "edit-custom-jobs", rules=[rule])
    for kind, role in (("Role", "edit-custom-jobs"), ("ClusterRole", "edit")):
        yield manifest(
            "RoleBinding",
            unique(role),
            roleRef={"apiGroup": _RBAC, "kind": kind, "name": role},
            subjects=[{"kind": ACCOUNTS.kind, **account["metadata"]}],
        )


def minimal_definition(resource):
    group, version = resource.api_version.split("/")
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
        "subresources": {"status": {}},
    }
    if resource.kind == "PyTorchJob":
        served["subresources"]["scale"] = {
            "specReplicasPath": ".spec.pytorchReplicaSpecs.Worker.replicas",
            "statusReplicasPath": ".status.replicaStatuses.Worker.active",
        }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [served],
        },
    }
