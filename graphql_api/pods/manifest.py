"""Builds the manifest of one pod. No I/O."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document
from graphql_api.base.names import digest
from graphql_api.base.quantities import format_resources
from graphql_api.devices.model import Card
from graphql_api.pods import labels
from graphql_api.pods.affinity import node_affinity
from graphql_api.pods.template import Attachment, Template
from graphql_api.workloads.model import Attempt, PodRecord, Workload
from graphql_api.workloads.spec import PodSet

_RESERVED_PREFIXES = ("NVIDIA_", "MOORAGE_")
_DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
# The default of 64 MiB is too small for PyTorch's data loaders.
_SHARED_MEMORY = {"name": "shm", "emptyDir": {"medium": "Memory"}}


@dataclass(frozen=True)
class Supplies:
    """What the catalogue's secrets and volumes are called in the pod's own namespace."""

    secrets: Mapping[str, str] = field(default_factory=dict)
    claims_by_volume: Mapping[str, str] = field(default_factory=dict)


def is_reserved_variable(name: str) -> bool:
    return name.startswith(_RESERVED_PREFIXES)


def pod_manifest(
    workload: Workload, attempt: Attempt, pod: PodRecord, supplies: Supplies, fleet: Iterable[Card]
) -> Document:
    pod_set = workload.spec.pod_set(pod.placement.pod_set)
    template = Template.decode(pod_set.template)
    attachments = [each for each in template.attachments if each.is_granted(attempt.roles)]
    volumes, mounts = _volumes(attachments, attempt, supplies)
    pull_secret = supplies.secrets.get(template.pull_secret or "")
    variables = _variables(workload, pod_set, pod, template, attachments)
    container = {
        "name": "main",
        "image": template.image,
        "command": ["/bin/sh", "-c", _literal(template.command)] if template.command else None,
        "env": [{"name": name, "value": _literal(value)} for name, value in variables.items()],
        "resources": {
            "requests": format_resources(pod_set.demand.requests),
            "limits": format_resources(pod_set.limits),
        },
        "volumeMounts": mounts,
    }
    spec = {
        "containers": [_without_blanks(container)],
        "volumes": volumes,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": workload.spec.deadline_seconds,
        "affinity": node_affinity(pod.placement.spot, fleet),
        "nodeSelector": dict(pod_set.demand.node_selector),
        "tolerations": list(pod_set.demand.tolerations),
        "imagePullSecrets": [{"name": pull_secret}] if pull_secret else None,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
    }
    metadata = _metadata(workload, attempt, pod)
    return {**PODS.header, "metadata": metadata, "spec": _without_blanks(spec)}


def _metadata(workload: Workload, attempt: Attempt, pod: PodRecord) -> Document:
    spec, card = workload.spec, pod.placement.spot.card
    # Names can be any text, so labels hold ids, and the names go in annotations.
    notes = {
        "moorage.dev/owner-name": spec.owner.name,
        "moorage.dev/group-name": spec.group.name,
        "moorage.dev/queue": attempt.queue,
        "moorage.dev/gpu-model": card and card.model,
    }
    return {
        "name": pod.name,
        "namespace": spec.namespace,
        "labels": {
            **labels.MANAGED,
            labels.WORKLOAD: workload.id,
            labels.ATTEMPT: str(attempt.number),
            labels.OWNER: labels.of_id(spec.owner.id),
            labels.GROUP: labels.of_id(spec.group.id),
        },
        "annotations": {**_DO_NOT_EVICT, **_without_blanks(notes)},
    }


def _variables(
    workload: Workload,
    pod_set: PodSet,
    pod: PodRecord,
    template: Template,
    attachments: list[Attachment],
) -> dict[str, str]:
    given = {name: value for each in attachments for name, value in each.variables.items()}
    given |= template.variables
    variables = {name: value for name, value in given.items() if not is_reserved_variable(name)}
    variables["MOORAGE_WORKLOAD"] = workload.id
    variables["MOORAGE_REPLICA"] = str(pod.placement.index)
    variables["MOORAGE_REPLICAS"] = str(pod_set.count)
    gpus = pod_set.demand.gpus
    if gpus is None or not gpus.resource.startswith("nvidia.com/"):
        # CUDA images set this to "all", which would show the pod every card of its node.
        variables["NVIDIA_VISIBLE_DEVICES"] = "none"
    return variables


def _volumes(
    attachments: list[Attachment], attempt: Attempt, supplies: Supplies
) -> tuple[list[Document], list[Document]]:
    """One volume for each backing store: a kubelet hangs on a claim that is listed twice."""
    volumes: dict[str, Document] = {"shm": _SHARED_MEMORY}
    mounts: dict[str, Document] = {"/dev/shm": {"name": "shm"}}
    for each in attachments:
        if source := _source(each, supplies):
            name = f"dataset-{digest(json.dumps(source, sort_keys=True))}"
            volumes[name] = {"name": name, **source}
            mounts[each.mount_path] = {
                "name": name,
                "readOnly": each.write_role not in attempt.roles,
            }
    return list(volumes.values()), [{**mount, "mountPath": path} for path, mount in mounts.items()]


def _source(attachment: Attachment, supplies: Supplies) -> Document | None:
    if attachment.shared_volume is None:
        return attachment.source
    claim = supplies.claims_by_volume[attachment.shared_volume]
    return {"persistentVolumeClaim": {"claimName": claim}}


def _literal(text: str) -> str:
    """The kubelet expands $(VAR), and turns $$ into $."""
    return text.replace("$", "$$")


def _without_blanks(document: Mapping[str, object]) -> Document:
    return {key: value for key, value in document.items() if value not in (None, [], {})}
