"""Four teams that ask for more GPUs than their limits allow, on nodes that have more still."""

import json
from dataclasses import dataclass

from benchmarks.harness import cluster
from benchmarks.soak.witness import CLUSTER
from graphql_api.backends.kube import Kube
from graphql_api.base.documents import Document
from graphql_api.base.names import new_id
from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.client.api import Client, http_client
from graphql_api.devstack.admin import create, new_token, sign_in
from graphql_api.install.realm import CLI_CLIENT

INSTANCE_TYPE, IMAGE = "one-gpu", "base"

_TEAMS = ("amber", "birch", "cedar", "delta")
# In GPUs. The nodes have more than the tree allows, so that only Moorage keeps that limit.
_NODES, _ROOT, _LEAF_MIN, _LEAF_MAX, _GROUP, _USER = 24, 16, 4, 8, 6, 4


@dataclass(frozen=True)
class Team:
    """Its name is also that of its namespace and of its leaf."""

    id: str
    name: str
    members: tuple[Client, ...]


@dataclass(frozen=True)
class Site:
    # With a token of Moorage's own, which outlasts the run.
    admin: Client
    teams: tuple[Team, ...]
    limits: dict[str, int]


async def set_up(admin: Client, kube: Kube, issuer: str) -> Site:
    await cluster.add_gpus(kube, _NODES)
    limits, teams = {CLUSTER: _ROOT}, []
    for name in _TEAMS:
        users = [await create(admin, "User", {"username": f"{name}-{n}"}) for n in range(2)]
        quotas = {"quotaGpu": _USER, "projectQuotaGpu": _GROUP}
        fields = {"name": name, "namespace": name, "users": {"connect": users}, **quotas}
        group = await create(admin, "Group", fields)
        members = [
            await _as_user(admin, issuer, f"{name}-{n}", user["id"]) for n, user in enumerate(users)
        ]
        teams.append(Team(group["id"], name, tuple(members)))
        limits |= {name: _LEAF_MAX, group["id"]: _GROUP} | {each["id"]: _USER for each in users}
    grants = {"groups": {"connect": [{"id": team.id} for team in teams]}}
    size = {"cpuLimit": 1, "memoryLimit": 1, "gpuLimit": 1}
    await create(admin, "InstanceType", {"name": INSTANCE_TYPE, **size, **grants})
    await create(admin, "Image", {"name": IMAGE, "url": "example.com/base:1", **grants})
    await admin.execute(cluster.APPLY, text=json.dumps(_tree()))
    token = await new_token(admin, "soak", ["READ", "LAUNCH", "ADMIN"])
    return Site(admin.with_token(token), tuple(teams), limits)


async def _as_user(admin: Client, issuer: str, name: str, id_: str) -> Client:
    password = new_id()
    await admin.execute(
        "mutation($id: String, $new: String) { resetPassword(id: $id, password: $new) { id } }",
        id=id_,
        new=password,
    )
    async with http_client() as http:
        user = admin.with_token(await sign_in(http, issuer, CLI_CLIENT, name, password))
    return user.with_token(await new_token(user, "soak", ["READ", "LAUNCH"]))


def _tree() -> Document:
    def node(name: str, least: int, most: int, **rest: object) -> Document:
        return {"name": name, "min": {NVIDIA_GPU: least}, "max": {NVIDIA_GPU: most}, **rest}

    leaves = [node(name, _LEAF_MIN, _LEAF_MAX, namespaces=[name]) for name in _TEAMS]
    return cluster.tree_of(node("root", _ROOT, _ROOT, children=leaves))
