"""From a foreign job to a workload's spec: what its pods will ask for, once they exist. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import MIB, Resources, is_gpu, total
from graphql_api.devices.constraints import REQUIRED_TERMS, check_constraints
from graphql_api.devices.model import Demand, Gpus
from graphql_api.devices.sources.hami import SHARE_IN_MIB
from graphql_api.foreign.claims import Claims, claimed_gpus
from graphql_api.foreign.job import ForeignJob, Role
from graphql_api.pods.footprint import effective
from graphql_api.workloads.spec import Party, PodSet, WorkloadKind, WorkloadSpec

# HAMi's scheduler deals in these, and no node lists them.
_OF_A_CARD = (SHARE_IN_MIB, "nvidia.com/gpumem-percentage", "nvidia.com/gpucores")
# Of one pod. Admission lists the cards one by one.
_MOST_GPUS = 1024


@dataclass(frozen=True)
class Defaults:
    """What bears on a pod, and is not in its template."""

    # The namespace's LimitRanges for containers, and the cluster's RuntimeClasses by name.
    ranges: tuple[Document, ...] = ()
    runtimes: Mapping[str, Document] = field(default_factory=dict)
    claims: Claims = lambda _field, _name: {}


def spec_of(job: ForeignJob, defaults: Defaults) -> WorkloadSpec:
    """Raises ValueError with a sentence for the user."""
    party = Party.of_namespace(job.namespace)
    return WorkloadSpec(
        kind=WorkloadKind.FOREIGN,
        owner=party,
        group=party,
        namespace=job.namespace,
        pod_sets=tuple(_pod_set(job, role, defaults) for role in job.roles),
        deadline_seconds=job.deadline_seconds,
        evictable=not job.is_shielded,
        runs_once=job.kind.suspend is None,
        priority=job.priority,
        display_name=f"{job.kind.name}/{job.name}",
        request={
            "kind": job.kind.name,
            "name": job.name,
            "uid": job.uid,
            "fingerprint": job.fingerprint,
        },
    )


def outgrows(job: ForeignJob, spec: WorkloadSpec, places: Mapping[str, int]) -> bool:
    """Whether it needs more now than it was admitted for. `places` still hold quota, by role."""
    if job.fingerprint == spec.request["fingerprint"]:
        # Its size is not worked out again, since the namespace's defaults bear on that.
        return any(role.needed > places.get(role.name, 0) for role in job.roles)
    try:
        now = spec_of(job, Defaults()).pod_sets
    except ValueError:
        return True
    return not now or any(
        each.count > places.get(each.name, 0)
        or not fits_within(each.demand.requests, spec.pod_set(each.name).demand.requests)
        for each in now
    )


def fits_within(requests: Resources, reserved: Resources) -> bool:
    return all(amount <= reserved.get(name, 0) for name, amount in requests.items())


def _pod_set(job: ForeignJob, role: Role, defaults: Defaults) -> PodSet:
    is_template = job.kind.suspend is not None
    try:
        spec = _as_admitted(role.pod_spec, defaults) if is_template else role.pod_spec
        requests, limits = (
            total([effective({"spec": spec}, side), role.extra]) for side in ("requests", "limits")
        )
        check_constraints(spec)
        claimed = claimed_gpus(spec.get("resourceClaims", ()), defaults.claims)
        requests, limits = total([requests, claimed]), total([limits, claimed])
        gpus = _gpus(requests, role.gpu_classes, claimed)
    except ValueError as error:
        raise ValueError(f"in its {role.name} pods, {error}") from None
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"the template of its {role.name} pods is malformed") from None
    tolerations = tuple(spec.get("tolerations", ()))
    if gpus and is_template:
        # Clouds taint their GPU nodes, and give this to each pod that asks for a GPU.
        tolerations += ({"key": gpus.resource, "operator": "Exists", "effect": "NoSchedule"},)
    demand = Demand(
        {name: amount for name, amount in requests.items() if name not in _OF_A_CARD},
        gpus,
        spec.get("nodeSelector", {}),
        tolerations,
        node_terms=tuple(dig(spec, "affinity", *REQUIRED_TERMS) or ()),
    )
    return PodSet(role.name, max(role.needed, 1), demand, limits, {})


def _gpus(requests: Resources, classes: tuple[str, ...], claimed: Resources) -> Gpus | None:
    devices = [name for name, amount in requests.items() if amount and "/" in name]
    resource = next(filter(is_gpu, devices), None) or (devices[0] if classes and devices else None)
    if resource is None:
        return None
    if requests[resource] > _MOST_GPUS:
        raise ValueError(f"{resource} must be at most {_MOST_GPUS}")
    if resource in claimed:
        return Gpus(resource, requests[resource], is_written=True, by_claim=True)
    share = requests.get(SHARE_IN_MIB, 0) // requests[resource] * MIB
    return Gpus(resource, requests[resource], classes, share or None, is_written=True)


def _as_admitted(spec: Document, defaults: Defaults) -> Document:
    spec = spec | {
        "initContainers": [_filled_in(each, defaults.ranges) for each in spec["initContainers"]],
        "containers": [_filled_in(each, defaults.ranges) for each in spec["containers"]],
    }
    if pod_limits := dig(spec, "resources", "limits"):
        asked = effective({"spec": spec | {"resources": {}, "overhead": {}}}, "requests")
        unasked = {name: limit for name, limit in pod_limits.items() if name not in asked}
        requests = unasked | (spec["resources"].get("requests") or {})
        spec["resources"] = {"limits": pod_limits, "requests": requests}
    if runtime := defaults.runtimes.get(spec.get("runtimeClassName", "")):
        scheduling = runtime.get("scheduling") or {}
        spec["overhead"] = dig(runtime, "overhead", "podFixed")
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | scheduling.get("nodeSelector", {})
        spec["tolerations"] = [*spec.get("tolerations", ()), *scheduling.get("tolerations", ())]
    return spec


def _filled_in(container: Document, ranges: Iterable[Document]) -> Document:
    limits = dig(container, "resources", "limits") or {}
    requests = limits | (dig(container, "resources", "requests") or {})
    for each in ranges:
        limits = each.get("default", {}) | limits
        requests = each.get("defaultRequest", {}) | requests
    return container | {"resources": {"requests": requests, "limits": limits}}
