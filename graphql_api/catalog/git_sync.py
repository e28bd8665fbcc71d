"""Keeps a checkout of each git dataset on the nodes labelled gitsync=all, by a DaemonSet."""

import json
import time
from collections.abc import Iterator

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import DAEMON_SETS, MANAGED, is_managed, owned_by
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected
from graphql_api.base.names import digest, literal
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.datasets import Dataset, DatasetType
from graphql_api.catalog.secrets import GIT_KEY

GIT_NODES = {"gitsync": "all"}

_RETRY_SECONDS = 30
_VERSION = "moorage.dev/spec-digest"


class GitSync:
    """A DaemonSet is owned by its dataset, so Kubernetes removes it with that."""

    def __init__(self, catalog: Catalog, kube: Kube, image: str) -> None:
        self.mirror = Mirror(kube, DAEMON_SETS, _metadata_only, namespace=catalog.namespace)
        self._catalog = catalog
        self._kube = kube
        self._image = image
        self._refusals: dict[str, str] = {}
        self._retry_at = 0.0

    async def reconcile(self) -> None:
        store, refusals = self._catalog.datasets, {}
        is_retry = time.monotonic() >= self._retry_at
        if not (self.mirror.freshness.fresh and store.mirror.freshness.fresh):
            return
        for definition in store.all():
            if definition.value and definition.value.type is DatasetType.GIT:
                if definition.name in self._refusals and not is_retry:
                    refusals[definition.name] = self._refusals[definition.name]
                    continue
                owner = owned_by(store.kind.resource, definition.manifest)
                try:
                    await self._ensure(self._manifest(definition.value, owner))
                except Rejected as refusal:
                    refusals[definition.name] = refusal.problem
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._refusals = refusals

    def findings(self) -> Iterator[str]:
        for name, problem in self._refusals.items():
            yield f'The git dataset "{name}" is not synchronised: {problem}'

    async def _ensure(self, wanted: Document) -> None:
        metadata = wanted["metadata"]
        place = (metadata["namespace"], metadata["name"])
        found = self.mirror.get(*place)
        if found is None:
            self.mirror.absorb(await self._kube.create(DAEMON_SETS, wanted))
        # One that PrimeHub's controller made stays as it is.
        elif is_managed(found) and _version(found) != _version(wanted):
            self.mirror.absorb(await self._kube.patch(DAEMON_SETS, *place, wanted))

    def _manifest(self, dataset: Dataset, owner: list[Document]) -> Document:
        selector = {"moorage.dev/git-dataset": digest(dataset.name)}
        template = {"metadata": {"labels": selector}, "spec": _pod(dataset, self._image)}
        spec = {"selector": {"matchLabels": selector}, "template": template}
        metadata = {
            "name": f"gitsync-{dataset.name}",
            "namespace": self._catalog.namespace,
            "labels": MANAGED,
            "annotations": {_VERSION: digest(json.dumps([spec, owner]))},
            "ownerReferences": owner,
        }
        return {**DAEMON_SETS.header, "metadata": metadata, "spec": spec}


def _pod(dataset: Dataset, image: str) -> Document:
    url, _, branch = dataset.url.partition("#")
    flags = [
        f"--repo={url.rstrip('/').removesuffix('.git')}.git",
        f"--ref={branch or 'master'}",
        "--root=/git",
        f"--link={dataset.name}",
        "--depth=1",
        "--period=600s",
    ]
    checkout = {"path": f"{dataset.git_host_root}/{dataset.name}", "type": "DirectoryOrCreate"}
    volumes: list[Document] = [{"name": "checkout", "hostPath": checkout}]
    mounts = [{"name": "checkout", "mountPath": "/git"}]
    if dataset.git_secret:
        # The secret holds a key and no known hosts, as PrimeHub's do.
        flags += [f"--ssh-key-file=/etc/git-secret/{GIT_KEY}", "--ssh-known-hosts=false"]
        volumes.append(
            {"name": "key", "secret": {"secretName": dataset.git_secret, "defaultMode": 0o400}}
        )
        mounts.append({"name": "key", "mountPath": "/etc/git-secret"})
    container = {
        "name": "git-sync",
        "image": image,
        "args": [*map(literal, flags)],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "none"}],
        "volumeMounts": mounts,
    }
    return {
        "containers": [container],
        "volumes": volumes,
        "nodeSelector": GIT_NODES,
        "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
        # The kubelet creates the node's folder as root's.
        "securityContext": {"runAsUser": 0, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }


def _metadata_only(daemon_set: Document) -> Document:
    return {"metadata": daemon_set["metadata"]}


def _version(manifest: Document) -> object:
    return dig(manifest, "metadata", "annotations", _VERSION)
