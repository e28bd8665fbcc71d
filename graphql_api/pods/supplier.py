"""Gives a namespace what a workload's pods will need there."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.mirror import Key
from graphql_api.backends.resources import (
    CLAIMS,
    MANAGED,
    NAMESPACES,
    NETWORK_POLICIES,
    SECRETS,
    SERVICES,
    VOLUMES,
    owned_by,
)
from graphql_api.base.batches import shared
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.names import digest
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.secret_editor import sync_copy
from graphql_api.catalog.secrets import COPIED_TO, copy_name
from graphql_api.devices.sources.dra import DEVICE_CLASSES
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.pods import labels
from graphql_api.pods.device_claims import open_device_class
from graphql_api.pods.ensure import ensure, own
from graphql_api.pods.manifest import Supplies
from graphql_api.pods.notebooks import Notebooks
from graphql_api.pods.template import Template
from graphql_api.workloads.model import Attempt, Workload
from graphql_api.workloads.spec import WorkloadSpec

_LOOKS = 20
_SECONDS_BETWEEN_LOOKS = 0.05
# How long a look serves work that was launched before it. It outlasts a burst of creates, during
# which a look is slow and would hold them all up.
_TRUST_FOR_EARLIER = timedelta(seconds=10)
# How long what it saw of the volumes serves later launches too.
_TRUST_FOR_LATER = timedelta(seconds=1)


class _Needs(NamedTuple):
    namespace: str
    group_id: str
    pull_secrets: frozenset[str]
    secrets: frozenset[str]
    # Each with its volume, since a claim can be made anew under its name.
    claims: frozenset[tuple[str, str | None]]
    device_classes: frozenset[str]


class _Look(NamedTuple):
    began: datetime
    # When the last one began that looked at the volumes too.
    whole: datetime
    supplies: Supplies


class Supplier:
    def __init__(self, kube: Kube, catalog: Catalog, notebooks: Notebooks) -> None:
        self._kube = kube
        self._catalog = catalog
        self._notebooks = notebooks
        self._suppliers = WeakValueDictionary[_Needs, Callable[[], Awaitable[Supplies]]]()
        self._looks: dict[_Needs, _Look] = {}

    async def supply(self, workload: Workload, attempt: Attempt) -> Supplies:
        """Attempts that need the same share one look, if it began after they were launched."""
        templates = [Template.decode(pod_set.template) for pod_set in workload.spec.pod_sets]
        needs = self._needs(workload.spec, attempt, templates)
        if (supplier := self._suppliers.get(needs)) is None:
            supplier = self._suppliers[needs] = shared(partial(self._look, needs))
        # A retry may be due to something that the last look has missed.
        since = workload.created_at if attempt.number == 1 else attempt.admitted_at
        supplies = self._recent(needs, since) or await supplier()
        for token in filter(None, (template.notebook_token for template in templates)):
            await self._expose(workload, token)
        return supplies

    def _needs(self, spec: WorkloadSpec, attempt: Attempt, templates: list[Template]) -> _Needs:
        is_elsewhere = spec.namespace != self._catalog.namespace
        attached = (each for t in templates for each in t.attachments if is_elsewhere)
        claims = (each.claim for each in attached if each.claim and each.is_granted(attempt.roles))
        return _Needs(
            spec.namespace,
            spec.group.id,
            pull_secrets=frozenset(t.pull_secret for t in templates if t.pull_secret),
            secrets=frozenset(each.secret for t in templates for each in t.secret_variables),
            claims=frozenset((name, self._volume_of(name)) for name in claims),
            device_classes=frozenset(p.placement.spot.device_class for p in attempt.pods) - {""},
        )

    def _volume_of(self, claim_name: str) -> str | None:
        claim = self._catalog.claims.get(self._catalog.namespace, claim_name)
        return claim.volume if claim else None

    def _recent(self, needs: _Needs, since: datetime) -> Supplies | None:
        look = self._looks.get(needs)
        is_recent = look and look.began > max(since, utc_now() - _TRUST_FOR_EARLIER)
        return look.supplies if look and is_recent else None

    async def _look(self, needs: _Needs) -> Supplies:
        """A policy or a secret may have changed just before the launch. Volumes are slower."""
        began, namespace = utc_now(), needs.namespace
        oldest = began - _TRUST_FOR_EARLIER
        self._looks = {k: each for k, each in self._looks.items() if each.began > oldest}
        policy, last = _network_policy(namespace, needs.group_id), self._looks.get(needs)
        if (
            last
            and last.whole > began - _TRUST_FOR_LATER
            and await self._kube.get(NETWORK_POLICIES, *Key.of(policy))
        ):
            whole, supplies = last.whole, replace(last.supplies, secrets=await self._secrets(needs))
        else:
            await ensure(self._kube, NAMESPACES, namespace_manifest(namespace))
            await ensure(self._kube, NETWORK_POLICIES, policy)
            whole, supplies = began, await self._provide(needs)
        self._looks[needs] = _Look(began, whole, supplies)
        return supplies

    async def _provide(self, needs: _Needs) -> Supplies:
        secrets = await self._secrets(needs)
        claims = {name: await self._claim_in(needs.namespace, name) for name, _ in needs.claims}
        classes = {name: await self._device_class(name) for name in needs.device_classes}
        return Supplies(secrets, claims, classes)

    async def _secrets(self, needs: _Needs) -> dict[str, str]:
        secrets = {}
        for name in needs.pull_secrets | needs.secrets:
            # Without its secret, a pull may still work, as it would under a kubelet.
            if copy := await self._secret_in(needs.namespace, name):
                secrets[name] = copy
            elif name in needs.secrets:
                raise Rejected(KUBERNETES, 404, "a secret of the group has been deleted")
        return secrets

    async def _device_class(self, name: str) -> str:
        found = await self._kube.get(DEVICE_CLASSES, None, name)
        found = found or await ensure(self._kube, DEVICE_CLASSES, open_device_class())
        return str(found["metadata"]["name"])

    async def _expose(self, workload: Workload, token: str) -> None:
        service = own(await ensure(self._kube, SERVICES, self._notebooks.service(workload)))
        for resource, manifest in self._notebooks.dependants(workload, token, service):
            own(await ensure(self._kube, resource, manifest))

    async def _secret_in(self, namespace: str, name: str) -> str | None:
        original = await self._kube.get(SECRETS, self._catalog.namespace, name)
        if original is None or namespace == self._catalog.namespace:
            return name if original else None
        if COPIED_TO + namespace not in (original["metadata"].get("annotations") or ()):
            note = {"metadata": {"annotations": {COPIED_TO + namespace: "true"}}}
            noted = await self._kube.patch(SECRETS, self._catalog.namespace, name, note)
            self._catalog.secrets.absorb(noted)
        content: Document = {key: original[key] for key in ("type", "data") if key in original}
        wanted = {**SECRETS.header, "metadata": _metadata(copy_name(name), namespace), **content}
        await sync_copy(self._kube, original, own(await ensure(self._kube, SECRETS, wanted)))
        return copy_name(name)

    async def _volume_behind(self, claim_name: str) -> Document:
        place = (self._catalog.namespace, claim_name)
        claim = self._catalog.claims.get(*place) or await self._catalog.claims.refresh(*place)
        if claim and claim.volume is None:
            raise Unavailable(f"The claim {claim_name}", "it has no volume yet")
        volume = claim and claim.volume and await self._kube.get(VOLUMES, None, claim.volume)
        if not volume:
            raise Rejected(KUBERNETES, 404, f"the claim {claim_name}, or its volume, is gone")
        return volume

    async def _claim_in(self, namespace: str, claim_name: str) -> str:
        """A claim on a second PersistentVolume that points at the same storage."""
        volume = await self._volume_behind(claim_name)
        name = f"moorage-{digest(namespace, volume['metadata']['uid'])}"
        mirror = await ensure(self._kube, VOLUMES, _mirror_volume(volume, name, namespace))
        if dig(mirror, "status", "phase") == "Released":
            # Its claim was deleted, and a released volume never binds again.
            await self._kube.delete(VOLUMES, None, name, own(mirror)["metadata"]["uid"])
            await ensure(self._kube, VOLUMES, _mirror_volume(volume, name, namespace))
        if dig(mirror, "status", "phase") != "Bound":
            await self._until_available(name)
        own(await ensure(self._kube, CLAIMS, _mirror_claim(volume, name, namespace)))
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


def _metadata(name: str, namespace: str | None, volume: Document | None = None) -> Document:
    metadata: Document = {"name": name, "labels": MANAGED}
    if namespace:
        metadata["namespace"] = namespace
    if volume:
        # Kubernetes then removes the mirror when the real volume goes.
        metadata["ownerReferences"] = owned_by(VOLUMES, volume)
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
