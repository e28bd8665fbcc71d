"""Makes a UAI's pod of the plain one that every workload gets. No I/O."""

import math
from collections.abc import Sequence
from datetime import datetime

from graphql_api.base.documents import Document, dig, merged, nest
from graphql_api.base.names import digest, literal
from graphql_api.base.quantities import LARGEST_INT
from graphql_api.catalog.uai_classes import SSH_PORT
from graphql_api.catalog.uai_volumes import UaiVolume
from graphql_api.devices.constraints import REQUIRED_TERMS
from graphql_api.pods import labels
from graphql_api.pods.files import SCRATCH_HOME
from graphql_api.pods.manifest import USERS_GID
from graphql_api.pods.template import HOME
from graphql_api.uai.marks import BROKER, labels_of
from graphql_api.uai.model import Uai
from graphql_api.uai.objects import HOST_KEY, TOKEN
from graphql_api.uai.options import UaiOptions
from graphql_api.uai.snapshot import KEY_FOLDER

_LISTENS = {"tcpSocket": {"port": SSH_PORT}}
_PROBES = {
    "startupProbe": {**_LISTENS, "periodSeconds": 1, "failureThreshold": 600},
    "readinessProbe": {**_LISTENS, "periodSeconds": 3},
    "livenessProbe": {**_LISTENS, "periodSeconds": 20, "timeoutSeconds": 10},
}
# A shell script that is process 1 ignores SIGTERM, and would put off every timeout.
_STOP_SECONDS = 5
# The server's own order comes first, since it can give the reason.
_BACKSTOP_SECONDS = 2


def uai_pod(
    uai: Uai, plain: Document, authorized_keys: Sequence[str], options: UaiOptions
) -> Document:
    """`uai` has only the replica that the pod is for."""
    snapshot, [main] = uai.snapshot, plain["spec"]["containers"]
    # Unless it is used, it must not make a folder in a class's volume at /home.
    needs_home = "initContainers" in plain["spec"] or f":{HOME}:" in (snapshot.passwd or "")
    plain_mounts = [m for m in main["volumeMounts"] if needs_home or m["name"] != SCRATCH_HOME]
    volumes, mounts = _files(uai, plain["spec"]["volumes"], plain_mounts)
    ports = [{"name": f"port{n}", "containerPort": n} for n in (SSH_PORT, *snapshot.ports)]
    container = {**main, **_PROBES, "ports": ports, "volumeMounts": mounts}
    variables = _variables(uai, authorized_keys, options)
    container["env"] = [
        *(each for each in main["env"] if each["name"] not in variables),
        *({"name": name, "value": literal(value)} for name, value in variables.items()),
    ]
    if snapshot.is_broker:
        token = {"secretKeyRef": {"name": uai.id, "key": TOKEN}}
        container["env"].append({"name": "MOORAGE_BROKER_TOKEN", "valueFrom": token})
        container["command"] = ["moorage", "broker"]
    else:
        container["securityContext"] = {"capabilities": {"add": ["AUDIT_WRITE", "SYS_CHROOT"]}}
    linkers = [{**each, "volumeMounts": mounts} for each in plain["spec"].get("initContainers", ())]
    groups = [USERS_GID] if uai.workload.spec.pod_sets[0].demand.claims else None
    patch = {
        "metadata": {
            # With its group's label, that group's NetworkPolicy would let the other members in.
            "labels": {
                **labels_of(uai),
                **(BROKER if snapshot.is_broker else {}),
                labels.GROUP: None,
            },
            "annotations": {"k8s.v1.cni.cncf.io/networks": snapshot.compute_network},
        },
        "spec": {
            "initContainers": linkers or None,
            "containers": [container],
            "volumes": volumes,
            "restartPolicy": "OnFailure",
            "activeDeadlineSeconds": _seconds_left(uai),
            "terminationGracePeriodSeconds": _STOP_SECONDS,
            "affinity": _affinity(uai, plain),
            "priorityClassName": snapshot.priority_class,
            "serviceAccountName": snapshot.service_account,
            "automountServiceAccountToken": snapshot.service_account is not None,
            # An fsGroup would widen the modes of secrets' files, which sshd and SSSD then refuse.
            "securityContext": {
                "fsGroup": None,
                "fsGroupChangePolicy": None,
                "supplementalGroups": groups,
            },
        },
    }
    pod: Document = merged(plain, patch)
    return pod


def _variables(uai: Uai, authorized_keys: Sequence[str], options: UaiOptions) -> dict[str, str]:
    """UAS_NAME is left out: with it, Cray's images look for their port in a service link."""
    snapshot, timeout = uai.snapshot, uai.snapshot.timeout
    variables: dict[str, object] = {
        "UAS_PASSWD": snapshot.passwd,
        "UAS_PUBKEY": "\n".join(authorized_keys) or None,
        "UAI_SOFT_TIMEOUT": timeout.soft,
        "UAI_HARD_TIMEOUT": timeout.hard,
        "UAI_HARD_TIMEOUT_WARNING": timeout.warning,
        "UAI_REPLICAS": snapshot.replicas,
        "UAI_CREATION_CLASS": snapshot.creation_class,
        "MOORAGE_UAI": uai.id,
        "MOORAGE_UAI_HARD_AT": _unix_time(uai.hard_at),
        "MOORAGE_UAI_GRACE": options.grace_seconds,
    }
    if snapshot.is_public:
        variables["MOORAGE_UAI_SOFT_AT"] = _unix_time(uai.soft_at)
        variables["MOORAGE_UAI_WARNING_AT"] = _unix_time(uai.warning_at)
    if snapshot.is_broker:
        variables["MOORAGE_BROKER_API_URL"] = options.api_url
        variables["MOORAGE_BROKER_CLASS"] = snapshot.creation_class
        variables["MOORAGE_BROKER_HOST"] = "0.0.0.0"
    return {name: str(value) for name, value in variables.items() if value is not None}


def _unix_time(moment: datetime | None) -> int | None:
    return math.ceil(moment.timestamp()) if moment else None


def _seconds_left(uai: Uai) -> int | None:
    """The kubelet then enforces the hard timeout while the server is away."""
    if not (uai.hard_at and (attempt := uai.workload.attempt)):
        return None
    left = math.ceil((uai.hard_at - attempt.admitted_at).total_seconds())
    return min(max(left, 0) + _BACKSTOP_SECONDS, LARGEST_INT)


def _affinity(uai: Uai, plain: Document) -> Document:
    """Terms are alternatives, so each of them must hold the UAI's own."""
    [own] = uai.workload.spec.pod_sets[0].demand.node_terms
    terms = [
        {**term, "matchExpressions": [*term.get("matchExpressions", ()), *own["matchExpressions"]]}
        for term in dig(plain, "spec", "affinity", *REQUIRED_TERMS) or [{}]
    ]
    return nest(REQUIRED_TERMS, terms)


def _files(
    uai: Uai, plain_volumes: list[Document], plain_mounts: list[Document]
) -> tuple[list[Document], list[Document]]:
    """A class's volume takes the place of the scratch space that a plain pod has at its path."""
    volumes = {each["name"]: each for each in plain_volumes}
    mounts = {each["mountPath"]: each for each in plain_mounts}
    names_by_claim: dict[str | None, str] = {}
    for each in (*uai.snapshot.volumes, _key_volume(uai)):
        name = each.volume_name
        if name in volumes:
            name = f"{name[:50].rstrip('-')}-{digest(each.place)}"
        # A kubelet hangs on a claim that is listed twice.
        if claim := dig(each.source, "persistentVolumeClaim", "claimName"):
            name = names_by_claim.setdefault(claim, name)
        volumes.setdefault(name, {"name": name, **each.source})
        mounts[each.place] = {"name": name, "mountPath": each.place, "readOnly": each.read_only}
    mounted = {each["name"] for each in mounts.values()}
    in_order = [mounts[path] for path in sorted(mounts)]
    return [each for name, each in volumes.items() if name in mounted], in_order


def _key_volume(uai: Uai) -> UaiVolume:
    """A broker does not run as root, and nobody else is in its pod."""
    secret = {
        "secretName": uai.id,
        "items": [{"key": HOST_KEY, "path": HOST_KEY}],
        "defaultMode": 0o444 if uai.snapshot.is_broker else 0o400,
    }
    return UaiVolume(
        volume_name="host-key", mount_path=KEY_FOLDER, source={"secret": secret}, read_only=True
    )
