"""Builds the manifest of one pod. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document
from graphql_api.base.names import literal
from graphql_api.base.quantities import CPU, MEMORY, format_resources
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Via
from graphql_api.pods import gang, labels, notebooks
from graphql_api.pods.affinity import node_affinity
from graphql_api.pods.devices import CLAIM, device_notes, with_devices
from graphql_api.pods.files import Files, lay_out
from graphql_api.pods.observed import Origin
from graphql_api.pods.template import HOME, Attachment, Template
from graphql_api.workloads.model import Attempt, PodRecord, Workload
from graphql_api.workloads.spec import PodSet

_RESERVED_PREFIXES = ("NVIDIA_", "MOORAGE_")
# CUDA images set this to "all", which would show a container every card of its node.
_NO_GPU = {"NVIDIA_VISIBLE_DEVICES": "none"}
_DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
# The group "users" of Jupyter's images, so that they can write to a new home without root.
USERS_GID = 100
_BLANKS: tuple[object, ...] = (None, [], {})


@dataclass(frozen=True)
class Supplies:
    """What the catalogue's secrets and claims are called in the pod's own namespace."""

    secrets: Mapping[str, str] = field(default_factory=dict)
    claims: Mapping[str, str] = field(default_factory=dict)
    # The DeviceClass to name in place of each that a spot has.
    device_classes: Mapping[str, str] = field(default_factory=dict)


def is_reserved_variable(name: str) -> bool:
    return name.startswith(_RESERVED_PREFIXES)


def pod_manifest(
    workload: Workload, attempt: Attempt, pod: PodRecord, supplies: Supplies, fleet: Fleet
) -> Document:
    pod_set = workload.spec.pod_set(pod.placement.pod_set)
    template = Template.decode(pod_set.template)
    attachments = [each for each in template.attachments if each.is_granted(attempt.roles)]
    files = lay_out(attachments, attempt.roles, supplies.claims)
    pull_secret = supplies.secrets.get(template.pull_secret or "")
    variables = _variables(workload, pod_set, pod, template, attachments)
    address = {}
    if gang.is_gang(workload.spec):
        origin = Origin(workload.id, attempt.number)
        address = {"hostname": pod.name, "subdomain": gang.gang_name(origin)}
        variables = {
            **gang.rendezvous_variables(workload.spec, origin, pod.placement, variables),
            **variables,
            **gang.role_variables(workload.spec, origin, pod.placement),
        }
    gpus, spot = pod_set.demand.gpus, pod.placement.spot
    has_claim, has_shell = spot.via is Via.DRA, template.has_shell or template.command
    resources = {
        "requests": format_resources(with_devices(pod_set.demand.requests, gpus, spot)),
        "limits": format_resources(with_devices(pod_set.limits, gpus, spot)),
        "claims": [{"name": CLAIM}] if has_claim else None,
    }
    container = {
        "name": "main",
        "image": template.image,
        "command": _shell(template.command) if template.command else None,
        "workingDir": HOME if template.command else None,
        "env": _env(variables, _secret_references(workload, template, supplies)),
        "ports": [{"containerPort": notebooks.PORT}] if template.notebook_token else None,
        "resources": _without_blanks(resources),
        "volumeMounts": files.mounts,
    }
    spec = {
        **address,
        # An image that is run without a command may have no shell to make links with.
        "initContainers": _linker(template, pod_set, files) if has_shell else None,
        "containers": [_without_blanks(container)],
        "volumes": files.volumes,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": workload.spec.longest_deadline_seconds
        or workload.spec.deadline_seconds,
        "affinity": node_affinity(gpus, spot, fleet),
        "resourceClaims": [{"name": CLAIM, "resourceClaimName": pod.name}] if has_claim else None,
        "runtimeClassName": template.runtime_class,
        "nodeSelector": dict(pod_set.demand.node_selector),
        "tolerations": list(pod_set.demand.tolerations),
        "imagePullSecrets": [{"name": pull_secret}] if pull_secret else None,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "seccompProfile": {"type": "RuntimeDefault"},
            "fsGroup": USERS_GID,
            "fsGroupChangePolicy": "OnRootMismatch",
        },
    }
    metadata = _metadata(workload, attempt, pod)
    metadata["annotations"] |= device_notes(gpus, spot, fleet)
    return {**PODS.header, "metadata": metadata, "spec": _without_blanks(spec)}


def _linker(template: Template, pod_set: PodSet, files: Files) -> list[Document]:
    """An init container: a postStart hook would race with the command that needs the links."""
    if files.link_script is None:
        return []
    amounts = {"requests": pod_set.demand.requests, "limits": pod_set.limits}
    return [
        {
            "name": "links",
            "image": template.image,
            "command": _shell(files.link_script),
            "env": _env(_NO_GPU, {}),
            # No more than the main container's, so the pod asks for the same.
            "resources": {
                side: format_resources({name: each[name] for name in (CPU, MEMORY) if name in each})
                for side, each in amounts.items()
            },
            "volumeMounts": files.mounts,
        }
    ]


def _metadata(workload: Workload, attempt: Attempt, pod: PodRecord) -> Document:
    spec = workload.spec
    # Names can be any text, so labels hold ids, and the names go in annotations.
    notes = {
        "moorage.dev/owner-name": spec.owner.name,
        "moorage.dev/group-name": spec.group.name,
        "moorage.dev/queue": attempt.queue,
    }
    return {
        "name": pod.name,
        "namespace": spec.namespace,
        "labels": labels.of_pod(spec, workload.id, attempt.number),
        "annotations": {**_DO_NOT_EVICT, **_without_blanks(notes)},
    }


def _variables(
    workload: Workload,
    pod_set: PodSet,
    pod: PodRecord,
    template: Template,
    attachments: list[Attachment],
) -> dict[str, str]:
    given = dict(template.default_variables)
    given |= {name: value for each in attachments for name, value in each.variables.items()}
    given |= template.variables
    variables = {name: value for name, value in given.items() if not is_reserved_variable(name)}
    variables |= template.own_variables
    variables["MOORAGE_WORKLOAD"] = workload.id
    variables["MOORAGE_REPLICA"] = str(pod.placement.index)
    variables["MOORAGE_REPLICAS"] = str(pod_set.count)
    if share := pod.placement.spot.share:
        variables["MOORAGE_GPU_MEMORY"] = str(share)
    gpus = pod_set.demand.gpus
    if gpus is None or not gpus.resource.startswith("nvidia.com/"):
        variables |= _NO_GPU
    return variables


def _secret_references(workload: Workload, template: Template, supplies: Supplies) -> Document:
    references = {
        each.name: {"name": supplies.secrets[each.secret], "key": each.key}
        for each in template.secret_variables
    }
    if template.notebook_token:
        references[notebooks.TOKEN_VARIABLE] = {
            "name": workload.id,
            "key": notebooks.TOKEN_VARIABLE,
        }
    return references


def _env(variables: Mapping[str, str], references: Document) -> list[Document]:
    plain = ({"name": n, "value": literal(v)} for n, v in variables.items() if n not in references)
    return [*plain, *({"name": n, "valueFrom": {"secretKeyRef": r}} for n, r in references.items())]


def _shell(script: str) -> list[str]:
    return ["/bin/sh", "-c", literal(script)]


def _without_blanks(document: Mapping[str, object]) -> Document:
    return {key: value for key, value in document.items() if value or value not in _BLANKS}
