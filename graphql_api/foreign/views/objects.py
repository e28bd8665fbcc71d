"""The Queue of a leaf, and the QueueUnit of a job. No I/O.

Their specs and statuses have only fields of ACK's definitions, which drop all others and demand
`attempts`. What Moorage adds is in annotations.
"""

from collections.abc import Iterable
from typing import NamedTuple

from graphql_api.backends.mirror import Key
from graphql_api.backends.resources import MANAGED, Resource, owned_by
from graphql_api.base.clock import format_time
from graphql_api.base.documents import Document
from graphql_api.base.names import DNS_NAME, as_label, digest
from graphql_api.base.quantities import format_resources
from graphql_api.foreign.units import Unit
from graphql_api.foreign.views.wording import Standing, state_of
from graphql_api.quota.tree import QuotaNode

QUEUES = Resource("scheduling.x-k8s.io/v1alpha1", "Queue", "queues")
QUEUE_UNITS = Resource("scheduling.x-k8s.io/v1alpha1", "QueueUnit", "queueunits")
QUEUE_NAMESPACE = "kube-queue"

OWN_PREFIX = "moorage.dev/"
WAITING = f"{OWN_PREFIX}waiting"
WORKLOAD = f"{OWN_PREFIX}workload"
POSITION = f"{OWN_PREFIX}position"
ESTIMATED_START = f"{OWN_PREFIX}estimated-start"

# What ACK gives every queue that it makes from a tree.
_QUEUE_PRIORITY = 1000
_LONGEST_STEM = 230


class Entry(NamedTuple):
    """In a line: a QueueUnit, or by its id a workload that was launched through the API."""

    namespace: str
    name: str
    priority: int


def queue_key(leaf_id: str) -> Key:
    """A node's name may have characters that an object's may not."""
    return Key(QUEUE_NAMESPACE, leaf_id if DNS_NAME.allows(leaf_id) else as_label(leaf_id))


def unit_key(unit: Unit) -> Key:
    """With the uid in it, a job that is made again under its name shares no view with the last."""
    job = unit.job
    stem = f"{job.kind.name.lower()}-{job.name}"[:_LONGEST_STEM].rstrip(".-")
    return Key(job.namespace, f"{stem}-{digest(job.uid)[:5]}")


def reference_to(unit: Unit) -> Document:
    job = unit.job
    return {
        **job.kind.resource.header,
        "namespace": job.namespace,
        "name": job.name,
        "uid": job.uid,
    }


def queue_view(leaf: QuotaNode, front: Iterable[Entry], waiting: int) -> Document:
    active = [{**entry._asdict(), "position": number} for number, entry in enumerate(front, 1)]
    return {
        **QUEUES.header,
        "metadata": _metadata(queue_key(leaf.id), {WAITING: str(waiting)}),
        "spec": {"queuePolicy": leaf.rules.policy.value, "priority": _QUEUE_PRIORITY},
        "status": {"queueItemDetails": {"active": active}},
    }


def unit_view(unit: Unit, standing: Standing | None, leaf_id: str | None) -> Document | None:
    """None while too little is known. `leaf_id` is that of its namespace."""
    if (state := state_of(unit, standing)) is None:
        return None
    workload, reference = unit.workload, reference_to(unit)
    spec: Document = {"consumerRef": reference}
    notes: dict[str, str | None] = {}
    if leaf_id := (workload and workload.status.queue) or leaf_id:
        spec["queue"] = queue_key(leaf_id).name
    if workload:
        spec["priority"] = workload.spec.priority
        spec["resource"] = format_resources(workload.spec.requests)
        notes[WORKLOAD] = workload.id
    if standing:
        start = standing.estimated_start
        notes[POSITION] = standing.position_text
        notes[ESTIMATED_START] = format_time(start.replace(second=0)) if start else None
    owners = owned_by(unit.job.kind.resource, {"metadata": reference})
    attempts = workload.attempt.number if workload and workload.attempt else 0
    return {
        **QUEUE_UNITS.header,
        "metadata": _metadata(unit_key(unit), notes) | {"ownerReferences": owners},
        "spec": spec,
        "status": {**state._asdict(), "attempts": attempts},
    }


def _metadata(key: Key, notes: dict[str, str | None]) -> Document:
    annotations = {name: text for name, text in notes.items() if text}
    return {**key._asdict(), "labels": MANAGED, "annotations": annotations}
