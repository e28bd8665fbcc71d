"""Gives a namespace what a workload's pods will need there."""

import asyncio

from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.resources import (
    CLAIMS,
    NAMESPACES,
    NETWORK_POLICIES,
    SECRETS,
    VOLUMES,
    Resource,
)
from graphql_api.base.documents import Document, dig, patch_between
from graphql_api.base.errors import Rejected
from graphql_api.base.names import as_label, digest
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.pods import labels
from graphql_api.pods.manifest import Supplies
from graphql_api.pods.template import Template
from graphql_api.workloads.model import Attempt
from graphql_api.workloads.spec import WorkloadSpec

_LOOKS = 20
_SECONDS_BETWEEN_LOOKS = 0.05


class Supplier:
    def __init__(self, kube: Kube, catalog_namespace: str) -> None:
        self._kube = kube
        self._catalog_namespace = catalog_namespace

    async def supply(self, spec: WorkloadSpec, attempt: Attempt) -> Supplies:
        namespace = spec.namespace
        await self._ensure(NAMESPACES, namespace_manifest(namespace))
        await self._ensure(NETWORK_POLICIES, _network_policy(namespace, spec.group.id))
        secrets, claims = {}, {}
        for template in (Template.decode(pod_set.template) for pod_set in spec.pod_sets):
            if (name := template.pull_secret) and (copy := await self._secret_in(namespace, name)):
                secrets[name] = copy
            for each in template.attachments:
                if each.shared_volume and each.is_granted(attempt.roles):
                    claims[each.shared_volume] = await self._claim_in(namespace, each.shared_volume)
        return Supplies(secrets, claims)

    async def _secret_in(self, namespace: str, name: str) -> str | None:
        """Without its secret, a pull may still work, as it would under a kubelet."""
        if namespace == self._catalog_namespace:
            return name
        original = await self._kube.get(SECRETS, self._catalog_namespace, name)
        if original is None:
            return None
        data = original.get("data") or {}
        metadata = _metadata(as_label(f"moorage-{name}"), namespace)
        wanted = {**SECRETS.header, "metadata": metadata, "type": original["type"], "data": data}
        copy = _own(await self._ensure(SECRETS, wanted))
        if patch := patch_between(copy.get("data") or {}, data):
            await self._kube.patch(SECRETS, namespace, metadata["name"], {"data": patch})
        return str(metadata["name"])

    async def _claim_in(self, namespace: str, volume_name: str) -> str:
        """A claim on a second PersistentVolume that points at the same storage."""
        volume = await self._kube.get(VOLUMES, None, volume_name)
        if volume is None:
            raise Rejected(KUBERNETES, 404, f"the volume {volume_name} of a dataset is gone")
        name = f"moorage-{digest(namespace, volume['metadata']['uid'])}"
        mirror = await self._ensure(VOLUMES, _mirror_volume(volume, name, namespace))
        if dig(mirror, "status", "phase") == "Released":
            # Its claim was deleted, and a released volume never binds again.
            await self._kube.delete(VOLUMES, None, name, _own(mirror)["metadata"]["uid"])
            await self._ensure(VOLUMES, _mirror_volume(volume, name, namespace))
        if dig(mirror, "status", "phase") != "Bound":
            await self._until_available(name)
        _own(await self._ensure(CLAIMS, _mirror_claim(volume, name, namespace)))
        return name

    async def _until_available(self, volume_name: str) -> None:
        """A claim that the controller sees before its volume is tried again only 15 s later."""
        for _ in range(_LOOKS):
            if (
                dig(await self._kube.get(VOLUMES, None, volume_name), "status", "phase")
                != "Pending"
            ):
                return
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def _ensure(self, resource: Resource, manifest: Document) -> Document:
        place = (resource, manifest["metadata"].get("namespace"), manifest["metadata"]["name"])
        if found := await self._kube.get(*place):
            return found
        try:
            return await self._kube.create(resource, manifest)
        except Rejected as refusal:
            if refusal.status == 409 and (found := await self._kube.get(*place)):
                return found
            raise


def _own(found: Document) -> Document:
    if dig(found, "metadata", "labels", labels.MANAGED_BY) != labels.MANAGED[labels.MANAGED_BY]:
        what = f"{found['kind']} {found['metadata']['name']}"
        raise Rejected(KUBERNETES, 409, f"the {what} is in the way, and Moorage did not make it")
    return found


def _metadata(name: str, namespace: str | None, volume: Document | None = None) -> Document:
    metadata: Document = {"name": name, "labels": labels.MANAGED}
    if namespace:
        metadata["namespace"] = namespace
    if volume:
        # Kubernetes then removes the mirror when the real volume goes.
        owner = {key: volume["metadata"][key] for key in ("name", "uid")}
        metadata["ownerReferences"] = [{**VOLUMES.header, **owner}]
    return metadata


def _network_policy(namespace: str, group_id: str) -> Document:
    members = {"matchLabels": {labels.GROUP: labels.of_id(group_id)}}
    return {
        **NETWORK_POLICIES.header,
        "metadata": _metadata(f"moorage-group-{labels.of_id(group_id)}", namespace),
        "spec": {
            "podSelector": members,
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [{"podSelector": members}]}],
        },
    }


def _mirror_volume(volume: Document, name: str, namespace: str) -> Document:
    """Retained, and without the provisioner's annotations, so its end never deletes the data."""
    spec = {
        **volume["spec"],
        "claimRef": {"namespace": namespace, "name": name},
        "persistentVolumeReclaimPolicy": "Retain",
        "storageClassName": "",
    }
    spec.pop("volumeAttributesClassName", None)
    return {**VOLUMES.header, "metadata": _metadata(name, None, volume), "spec": spec}


def _mirror_claim(volume: Document, name: str, namespace: str) -> Document:
    spec = {
        "volumeName": name,
        "storageClassName": "",
        "accessModes": volume["spec"]["accessModes"],
        "resources": {"requests": volume["spec"]["capacity"]},
    }
    return {**CLAIMS.header, "metadata": _metadata(name, namespace, volume), "spec": spec}
