"""How the pods of one attempt find each other: their names, ranks and Service. No I/O."""

from collections.abc import Mapping
from itertools import takewhile

from graphql_api.backends.resources import MANAGED, SERVICES
from graphql_api.base.documents import Document
from graphql_api.pods import labels
from graphql_api.pods.observed import Origin
from graphql_api.workloads.decision import Placement
from graphql_api.workloads.model import pod_name
from graphql_api.workloads.spec import PodSet, WorkloadSpec

# PyTorch's own default.
MASTER_PORT = 29500
# Every pod lists every host, so the lists grow with the square of the gang.
MOST_LISTED_HOSTS = 256


def is_gang(spec: WorkloadSpec) -> bool:
    return len(spec.pod_sets) > 1 or spec.pod_sets[0].count > 1


def gang_name(origin: Origin) -> str:
    """Of its Service and its PodGroup. No pod of an earlier attempt can answer under it."""
    return f"{origin.workload_id}-{origin.attempt}"


def gang_metadata(spec: WorkloadSpec, origin: Origin) -> Document:
    marks = {**MANAGED, **labels.of_attempt(*origin)}
    return {"name": gang_name(origin), "namespace": spec.namespace, "labels": marks}


def headless_service(spec: WorkloadSpec, origin: Origin) -> Document:
    """Members look each other up while they start, so it does not wait for them to be ready."""
    return {
        **SERVICES.header,
        "metadata": gang_metadata(spec, origin),
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": labels.of_attempt(*origin),
            "ports": [{"name": "master", "port": MASTER_PORT}],
        },
    }


def rendezvous_variables(
    spec: WorkloadSpec, origin: Origin, place: Placement, given: Mapping[str, str]
) -> dict[str, str]:
    """Defaults for PyTorch. torchrun follows an address or a port that is `given` in their place.

    A rank is a pod's. torchrun sets `RANK` and `WORLD_SIZE` anew for each process that it starts.
    """
    earlier = takewhile(lambda each: each.name != place.pod_set, spec.pod_sets)
    rank, size = str(sum(each.count for each in earlier) + place.index), str(_size(spec))
    address = given.get("MASTER_ADDR", _host(origin, spec.pod_sets[0], 0))
    port = given.get("MASTER_PORT", str(MASTER_PORT))
    gpus = spec.pod_set(place.pod_set).demand.gpus
    return {
        "RANK": rank,
        "WORLD_SIZE": size,
        "MASTER_ADDR": address,
        "MASTER_PORT": port,
        "PET_NODE_RANK": rank,
        "PET_NNODES": size,
        "PET_MASTER_ADDR": address,
        "PET_MASTER_PORT": port,
        # Not "auto": without a GPU, that starts a process for each of the node's cores.
        "PET_NPROC_PER_NODE": str(gpus.count if gpus else 1),
    }


def role_variables(spec: WorkloadSpec, origin: Origin, place: Placement) -> dict[str, str]:
    variables = {"MOORAGE_ROLE": place.pod_set}
    for role in spec.pod_sets if _size(spec) <= MOST_LISTED_HOSTS else ():
        hosts = (_host(origin, role, index) for index in range(role.count))
        variables[f"MOORAGE_HOSTS_{role.name.upper().replace('-', '_')}"] = ",".join(hosts)
    return variables


def _host(origin: Origin, role: PodSet, index: int) -> str:
    """A pod's search path completes it, whatever the cluster's domain is."""
    return f"{pod_name(*origin, role.name, index)}.{gang_name(origin)}"


def _size(spec: WorkloadSpec) -> int:
    return sum(each.count for each in spec.pod_sets)
