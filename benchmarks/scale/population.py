"""A site that grows team by team. Each team brings as much of everything as the last."""

import uuid
from collections.abc import Iterator

from benchmarks.admin_pages.population import NAMESPACE, definition
from benchmarks.harness.cluster import flat_tree
from graphql_api.backends.resources import NAMESPACES, PODS, SECRETS, Resource
from graphql_api.base.documents import Document
from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.identity.model import ADMINS, DISPLAY_NAME, QUEUE
from graphql_api.install.realm import EVERYONE

TEAMS_A_QUEUE, GPUS_A_NODE = 10, 8
# Both callers belong to these two. The history of the first grows with the site.
BUSY, QUIET = 0, 1
BUSY_TEAMS_IMAGES = range(10, 20)
# The two callers.
ADMIN, USER = "admin", "user"
PASSWORD = "for-the-benchmark"

_CARDS = (("Tesla-T4", 15360), ("NVIDIA-A100-SXM4-80GB", 81920))


def team(number: int) -> str:
    return f"team-{number:04}"


def member(number: int) -> str:
    return f"user-{number:04}"


def department(team_number: int) -> str:
    """A leaf of the tree, and its namespace."""
    return f"department-{team_number // TEAMS_A_QUEUE:03}"


def queue(team_number: int) -> str:
    return f"root-{department(team_number)}"


def node(number: int) -> str:
    return f"node-{number:04}"


def instance_type(team_number: int) -> str:
    return f"size-{team_number // 2:04}"


def sync_set(number: int) -> str:
    return f"recurrence-{number:04}"


def image(number: int) -> str:
    return f"image-{number:04}"


def dataset(number: int) -> str:
    return f"data-{number:04}"


def secret(team_number: int) -> str:
    return f"gitsync-secret-key-{team_number // TEAMS_A_QUEUE:04}"


def id_of(name: str) -> str:
    """Chosen here, so that the history can be written while Keycloak is still importing."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def groups(teams: range) -> list[Document]:
    """Importing them also creates their roles."""
    return [*map(_group, teams)]


def users(teams: range) -> list[Document]:
    return [*map(_user, teams)]


def nodes(teams: range) -> list[Document]:
    """Ready, with no simulated kubelet behind them."""
    return [*map(node_manifest, teams)]


def objects(teams: range) -> Iterator[tuple[Resource, Document]]:
    for each in _definitions(teams):
        yield primehub_resource(each["kind"]), each
    for number in teams[::TEAMS_A_QUEUE]:
        yield NAMESPACES, {"metadata": {"name": department(number)}}
        metadata = {"name": secret(number), "namespace": NAMESPACE}
        yield SECRETS, {"metadata": metadata, "stringData": {"ssh": "not a real key"}}
    for number in teams:
        yield PODS, _pod(number)


def quota_tree(teams: int) -> Document:
    return flat_tree(
        [*map(department, range(0, teams, TEAMS_A_QUEUE))], TEAMS_A_QUEUE * GPUS_A_NODE
    )


def global_roles(teams: range) -> list[str]:
    """A fifth of the images are everyone's, so that a user's list of them grows with the site."""
    return [f"img:{image(number)}" for number in teams[::5]]


def _roles_of(number: int) -> list[str]:
    return [f"it:{instance_type(number)}", f"img:{image(number)}", f"ds:{dataset(number)}"]


def _group(number: int) -> Document:
    name = team(number)
    attributes = {
        DISPLAY_NAME: name.upper(),
        ADMINS: member(number),
        QUEUE: queue(number),
        "quota-cpu": str(1 + number % 8),
        "project-quota-gpu": str(8 + number % 3),
    }
    return {
        "id": id_of(name),
        "name": name,
        "path": f"/{name}",
        "attributes": {key: [value] for key, value in attributes.items()},
        "realmRoles": sorted({*_roles_of(number), *_roles_of(number ^ 1)}),
    }


def _user(number: int) -> Document:
    name = member(number)
    return {
        "id": id_of(name),
        "username": name,
        "enabled": True,
        "email": f"{name}@example.org",
        "groups": [f"/{each}" for each in (EVERYONE, team(number), team(number ^ 1))],
        "credentials": [{"type": "password", "value": PASSWORD}] if number == BUSY else [],
    }


def _definitions(teams: range) -> Iterator[Document]:
    for number in teams:
        if number % 2 == 0:
            size = {"limits.cpu": 1 + number % 16, "limits.memory": f"{2 + number % 30}G"}
            yield definition("InstanceType", instance_type(number), size)
        owner = team(number) if number % 4 == 3 else ""
        owner = team(BUSY) if number in BUSY_TEAMS_IMAGES else owner
        url = f"registry.example.com/base/notebook:v{number}"
        yield definition("Image", image(number), {"type": "both", "url": url, "groupName": owner})
        nfs = {"server": "nfs.example.com", "path": f"/exports/{number}"}
        yield definition("Dataset", dataset(number), {"type": "nfs", "nfs": nfs})


def node_manifest(number: int, name: str | None = None) -> Document:
    product, mib = _CARDS[number % len(_CARDS)]
    manifest = simulated_node(
        name or node(number), gpu_product=product, gpus=GPUS_A_NODE, gpu_memory_mib=mib
    )
    capacity = {**manifest["status"]["capacity"], "pods": "110"}
    conditions = [{"type": "Ready", "status": "True"}]
    status = {"capacity": capacity, "allocatable": capacity, "conditions": conditions}
    return {**manifest, "status": status}


def _pod(number: int) -> Document:
    """Somebody else's, which holds one GPU of its node."""
    resources = {"limits": {NVIDIA_GPU: "1"}}
    container = {"name": "main", "image": "example.com/base:1", "resources": resources}
    return {
        "metadata": {"name": f"pod-{number:04}", "namespace": NAMESPACE},
        "spec": {"nodeName": node(number), "containers": [container]},
    }
