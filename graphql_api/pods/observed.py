"""The little that Moorage keeps of each pod in the cluster."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig
from graphql_api.base.names import ID_ALPHABET, shortened
from graphql_api.devices.sources.hami import hami_holds
from graphql_api.pods import labels
from graphql_api.pods.anti_affinity import repelling_terms
from graphql_api.pods.footprint import effective
from graphql_api.quota.written import PREEMPTIBLE
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.driver import PREEMPTED, Sighting
from graphql_api.workloads.model import ENDED_POD_PHASES, PodPhase

# The reasons of a container that is waiting for nothing in particular.
ROUTINE_REASONS = (None, "ContainerCreating", "PodInitializing")

_OWN_NAME = re.compile(rf"(?P<workload>[a-z]+-[{ID_ALPHABET}]{{12}})-(?P<attempt>[0-9]+)-.+-[0-9]+")
# Most of a cluster's pods are theirs, and need no more than their footprint.
_NEVER_QUEUED = ("ReplicaSet", "StatefulSet", "DaemonSet", "Node")
_LONGEST_MESSAGE = 1000
_DEADLINE_EXCEEDED = "DeadlineExceeded"
# What the kubelet and containerd say of a container that they lost, as in a reboot.
_LOST_REASONS = (None, "ContainerStatusUnknown", "Unknown")
# The exit codes of SIGKILL and SIGTERM.
_SIGNALLED = (137, 143)


class Origin(NamedTuple):
    workload_id: str
    attempt: int


@dataclass(frozen=True)
class ObservedPod:
    uid: str
    # None once it has ended.
    footprint: Footprint | None
    # For a pod that has Moorage's labels.
    origin: Origin | None = None
    # For one that may be queued work of others: its controller's uid, or its own if it was held.
    job: str | None = None
    # For either of those.
    sighting: Sighting | None = None


def decode_pod(pod: Document) -> ObservedPod:
    marks = pod["metadata"].get("labels") or {}
    footprint = None
    if _phase(pod) not in ENDED_POD_PHASES:
        # The scheduler keeps a node for the pod that it has made room for there.
        node = pod["spec"].get("nodeName") or dig(pod, "status", "nominatedNodeName")
        footprint = Footprint(
            requests=effective(pod, "requests"),
            limits=effective(pod, "limits"),
            node=node,
            holds=tuple(hami_holds(node, pod["metadata"].get("annotations") or {})) if node else (),
            is_shielded=marks.get(PREEMPTIBLE) == "false",
            repels=repelling_terms(pod),
            is_gated={"name": labels.GATE} in pod["spec"].get("schedulingGates", ()),
            is_terminating="deletionTimestamp" in pod["metadata"],
            user=marks.get(labels.OWNER) or _unescaped(marks.get("primehub.io/user")),
            group=marks.get(labels.GROUP) or _unescaped(marks.get("primehub.io/group")),
            **_usage(pod),
        )
    uid = pod["metadata"]["uid"]
    origin = origin_of(pod["metadata"]["name"], marks)
    job = uid if marks.get(labels.HELD) == "Pod" else _controller(pod)
    return ObservedPod(uid, footprint, origin, job, sighting_of(pod) if origin or job else None)


def _controller(pod: Document) -> str | None:
    owners = pod["metadata"].get("ownerReferences") or ()
    found = (o["uid"] for o in owners if o.get("controller") and o["kind"] not in _NEVER_QUEUED)
    return next(found, None)


def _phase(pod: Document) -> PodPhase:
    return PodPhase((dig(pod, "status", "phase") or "Pending").upper())


def origin_of(name: str, marks: Mapping[str, str]) -> Origin | None:
    """The name comes first, since anybody who can edit a pod can take its labels off."""
    if named := _OWN_NAME.fullmatch(name):
        return Origin(named["workload"], int(named["attempt"]))
    if labels.WORKLOAD in marks and marks.get(labels.ATTEMPT, "").isdecimal():
        return Origin(marks[labels.WORKLOAD], int(marks[labels.ATTEMPT]))
    return None


def _usage(pod: Document) -> Document:
    """What PrimeHub notes on its own pods."""
    if not (text := dig(pod, "metadata", "annotations", "primehub.io/usage")):
        return {}
    try:
        usage = json.loads(text)
    except ValueError:
        return {}
    return {"kind": dig(usage, "component"), "instance_type": dig(usage, "instance_type")}


def _unescaped(label: str | None) -> str | None:
    """PrimeHub's JupyterHub writes each byte outside a-z and 0-9 as '-' and its hex code."""
    if label is None or not label.startswith("escaped-"):
        return label
    escaped = label.removeprefix("escaped-").encode()
    raw = re.sub(rb"-([0-9a-fA-F]{2})", lambda code: bytes([int(code[1], 16)]), escaped)
    return raw.decode(errors="replace")


def sighting_of(pod: Document) -> Sighting:
    status, phase = pod.get("status") or {}, _phase(pod)
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    states = {container["name"]: container.get("state") or {} for container in containers}
    # A sidecar is stopped once the rest have ended, so its end explains nothing.
    inits = pod["spec"].get("initContainers") or ()
    sidecars = {each["name"] for each in inits if each.get("restartPolicy") == "Always"}
    ends = [
        state["terminated"]
        for name, state in states.items()
        if "terminated" in state and name not in sidecars
    ]
    end: Document = next((each for each in ends if each["exitCode"]), ends[-1] if ends else {})
    # A kubelet makes up an exit code for a container that it gave up on before it started.
    has_run = end.get("reason") != "ContainerStatusUnknown"
    scheduled = conditions.get("PodScheduled", {})
    unscheduled = scheduled if scheduled.get("status") == "False" else {}
    # That is no disagreement about the node, so only the start deadline applies.
    awaits_claim = "unbound immediate PersistentVolumeClaims" in unscheduled.get("message", "")
    disruption = _disruption(pod, phase, conditions.get("DisruptionTarget", {}), end)
    cause = (
        disruption
        or (status if status.get("reason") else end if phase is PodPhase.FAILED else None)
        or unscheduled
        or next((state["waiting"] for state in states.values() if "waiting" in state), {})
    )
    return Sighting(
        uid=pod["metadata"]["uid"],
        phase=phase,
        node=pod["spec"].get("nodeName"),
        reason=cause.get("reason"),
        message=shortened(cause.get("message", "").replace("\0", ""), _LONGEST_MESSAGE) or None,
        exit_code=end.get("exitCode") if phase in ENDED_POD_PHASES and has_run else None,
        disrupted=disruption is not None,
        is_deleted="deletionTimestamp" in pod["metadata"],
        unschedulable_since=None
        if awaits_claim
        else parse_time(unscheduled.get("lastTransitionTime")),
        address=status.get("podIP") if dig(conditions, "Ready", "status") == "True" else None,
    )


def _disruption(pod: Document, phase: PodPhase, target: Document, end: Document) -> Document | None:
    """A reason and a message, if the cluster is ending the pod or would not take it."""
    status = pod.get("status") or {}
    if status.get("reason") == _DEADLINE_EXCEEDED:
        return None
    # A kubelet gives the pod itself a reason only when it evicts or rejects it.
    if phase is PodPhase.FAILED and status.get("reason"):
        return status
    # A pod that has already ended is deleted with no grace period. That changes nothing, unless
    # it is the kubelet finishing a deletion for which it stopped the container.
    was_stopped = end.get("exitCode") in _SIGNALLED and end.get("reason") != "OOMKilled"
    is_interrupted = pod["metadata"].get("deletionGracePeriodSeconds") or (
        "deletionTimestamp" in pod["metadata"] and (phase not in ENDED_POD_PHASES or was_stopped)
    )
    # An eviction that is announced can still be called off.
    if target.get("status") == "True" and (is_interrupted or phase in ENDED_POD_PHASES):
        reason = PREEMPTED if target.get("reason") == "PreemptionByScheduler" else "Evicted"
        return {**target, "reason": reason}
    if is_interrupted:
        return {
            "reason": "PodDeleted",
            "message": f"The pod {pod['metadata']['name']} was deleted.",
        }
    if phase is PodPhase.FAILED and end.get("reason") in _LOST_REASONS:
        return {
            "reason": "PodLost",
            "message": "The pod failed without its container having ended.",
        }
    return None
