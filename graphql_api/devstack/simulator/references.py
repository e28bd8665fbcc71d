"""The secrets, config maps and claims that a pod needs before it can start."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from graphql_api.backends.resources import CLAIMS, SECRETS, Resource
from graphql_api.base.documents import Document, dig
from graphql_api.devices.sources.dra import DEVICE_CLAIMS

CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")

_SOURCE_FIELDS = {
    "secret": SECRETS,
    "secretRef": SECRETS,
    "secretKeyRef": SECRETS,
    "configMap": CONFIG_MAPS,
    "configMapRef": CONFIG_MAPS,
    "configMapKeyRef": CONFIG_MAPS,
}


class Unresolved(Exception):
    """Something that the pod needs is missing. The message is worded as a kubelet's."""


class Reference(NamedTuple):
    resource: Resource
    name: str


Found = Mapping[Reference, Document | None]


def references_of(pod: Document) -> set[Reference]:
    spec = pod["spec"]
    holders = [holder for volume in spec.get("volumes", []) for holder in _holders_in(volume)]
    for container in spec.get("initContainers", []) + spec["containers"]:
        holders += container.get("envFrom", [])
        holders += [variable.get("valueFrom", {}) for variable in container.get("env", [])]
    claims = [_claim_of(pod, volume) for volume in spec.get("volumes", [])]
    return {
        *(reference for holder in holders for reference, _ in _sources_in(holder)),
        *(claim for claim in claims if claim),
        *(Reference(DEVICE_CLAIMS, name) for name in _device_claims(pod).values() if name),
    }


def data_of(holder: Document, found: Found) -> dict[str, str]:
    """The data that a volume, an `envFrom` or a `valueFrom` selects."""
    selected: dict[str, str] = {}
    for reference, source in _sources_in(holder):
        kind, manifest = reference.resource.kind, found.get(reference)
        if manifest is None:
            if source.get("optional"):
                continue
            raise Unresolved(f'{kind.lower()} "{reference.name}" not found')
        data = manifest.get("data", {})
        if reference.resource == SECRETS:
            data = {key: base64.b64decode(data[key]).decode(errors="replace") for key in data}
        keys = [item["key"] for item in (source, *source.get("items", [])) if "key" in item]
        for key in keys:
            if key not in data | manifest.get("binaryData", {}) and not source.get("optional"):
                where = f"{manifest['metadata']['namespace']}/{reference.name}"
                raise Unresolved(f"couldn't find key {key} in {kind} {where}")
        selected |= {key: data[key] for key in keys or data if key in data}
    return selected


def mounted_files(pod: Document, container: Document, found: Found) -> dict[str, str]:
    """The texts that secrets and config maps put into a container, by their paths."""
    volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
    files = {}
    for mount in container.get("volumeMounts", []):
        part = mount.get("subPath", "")
        for path, text in _files_in(volumes[mount["name"]], found):
            if path.is_relative_to(part):
                files[str(mount["mountPath"] / path.relative_to(part))] = text
    return files


def _files_in(volume: Document, found: Found) -> Iterator[tuple[PurePosixPath, str]]:
    for holder in _holders_in(volume):
        items = [item for _, source in _sources_in(holder) for item in source.get("items", [])]
        paths = {item["key"]: item["path"] for item in items}
        for key, text in data_of(holder, found).items():
            yield PurePosixPath(paths.get(key, key)), text


def mount_problem(pod: Document, found: Found) -> str | None:
    for volume in pod["spec"].get("volumes", []):
        try:
            for holder in _holders_in(volume):
                data_of(holder, found)
        except Unresolved as problem:
            return f'MountVolume.SetUp failed for volume "{volume["name"]}" : {problem}'
        claim = _claim_of(pod, volume)
        if claim and dig(found.get(claim), "status", "phase") != "Bound":
            missing = f'persistentvolumeclaims "{claim.name}" not found'
            return (
                f"Unable to attach or mount volumes: unmounted volumes=[{volume['name']}]: "
                f"error processing PVC {pod['metadata']['namespace']}/{claim.name}: "
                f"{'PVC is not bound' if found.get(claim) else missing}"
            )
    return None


def device_problem(pod: Document, found: Found) -> str | None:
    """Only the scheduler allocates a claim and reserves it, so a pod that skips it is stuck."""
    for own_name, name in _device_claims(pod).items():
        if name is None:
            return f"ResourceClaim not created yet for {own_name}"
        if (claim := found.get(Reference(DEVICE_CLAIMS, name))) is None:
            return f'fetch ResourceClaim {name}: "{name}" not found'
        users = dig(claim, "status", "reservedFor") or ()
        if all(user["uid"] != pod["metadata"]["uid"] for user in users):
            return f"pod {pod['metadata']['name']} is not allowed to use ResourceClaim {name}"
    return None


def _device_claims(pod: Document) -> dict[str, str | None]:
    """By the pod's name for each. One from a template has its own name only once it is made."""
    named = (
        *pod["spec"].get("resourceClaims", ()),
        *pod["status"].get("resourceClaimStatuses", ()),
    )
    return {each["name"]: each.get("resourceClaimName") for each in named}


def _holders_in(volume: Document) -> list[Document]:
    return dig(volume, "projected", "sources") or [volume]


def _sources_in(holder: Document) -> Iterator[tuple[Reference, Document]]:
    for field, resource in _SOURCE_FIELDS.items():
        if source := holder.get(field):
            yield Reference(resource, source.get("secretName") or source["name"]), source


def _claim_of(pod: Document, volume: Document) -> Reference | None:
    if "ephemeral" in volume:
        return Reference(CLAIMS, f"{pod['metadata']['name']}-{volume['name']}")
    name = dig(volume, "persistentVolumeClaim", "claimName")
    return Reference(CLAIMS, name) if name else None
