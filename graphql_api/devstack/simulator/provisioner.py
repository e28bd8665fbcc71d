"""A volume provisioner whose volumes hold nothing. It plays an external CSI provisioner's part."""

import asyncio

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import CLAIMS, NODES, VOLUMES, Resource
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected
from graphql_api.devstack.simulator.work_queue import NEVER, WorkQueue

DRIVER = "simulated.moorage.dev"
DEFAULT_CLASS = "simulated"
# Its volumes are on the node of the first pod that mounts them.
LOCAL_CLASS = "simulated-local"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"

STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses")
_CSI_DRIVERS = Resource("storage.k8s.io/v1", "CSIDriver", "csidrivers")
# The controller manager sets this on a claim once it finds that no existing volume will do.
_WANTED_FROM = "volume.kubernetes.io/storage-provisioner"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_HOST_NAME = "kubernetes.io/hostname"


class Provisioner:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._claims = Mirror(kube, CLAIMS, dict)
        self._volumes = Mirror(kube, VOLUMES, dict)

    async def run(self) -> None:
        installing = WorkQueue(self._install)
        provisioning = WorkQueue(self._provision)
        reclaiming = WorkQueue(self._reclaim)
        installing.add(Key(None, DEFAULT_CLASS))
        self._claims.listen(provisioning.add)
        self._volumes.listen(reclaiming.add)
        async with asyncio.TaskGroup() as tasks:
            for loop in (installing, provisioning, reclaiming, self._claims, self._volumes):
                tasks.create_task(loop.run())

    async def _install(self, key: Key) -> float:
        driver = {"metadata": {"name": DRIVER}, "spec": {"attachRequired": False}}
        await self._ensure(_CSI_DRIVERS, driver)
        is_default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class = {
            "metadata": {"name": key.name, "annotations": is_default},
            "provisioner": DRIVER,
            "reclaimPolicy": "Delete",
            "volumeBindingMode": "Immediate",
        }
        local = {"metadata": {"name": LOCAL_CLASS}, "volumeBindingMode": "WaitForFirstConsumer"}
        for each in (storage_class, storage_class | local):
            await self._ensure(STORAGE_CLASSES, each)
        return NEVER

    async def _provision(self, key: Key) -> float:
        claim = self._claims.items.get(key)
        if claim and _awaits_volume(claim):
            path = STORAGE_CLASSES.path(None, claim["spec"]["storageClassName"])
            storage_class = await self._kube.request("GET", path)
            volume = _volume_for(claim, storage_class)
            if name := dig(claim, "metadata", "annotations", _SELECTED_NODE):
                if (node := await self._kube.get(NODES, None, name)) is None:
                    return NEVER
                volume["spec"]["nodeAffinity"] = _only_on(node)
            await self._ensure(VOLUMES, volume)
        return NEVER

    async def _reclaim(self, key: Key) -> float:
        volume = self._volumes.items.get(key)
        if volume and _awaits_deletion(volume):
            await self._kube.delete(VOLUMES, *key, volume["metadata"]["uid"])
        return NEVER

    async def _ensure(self, resource: Resource, manifest: Document) -> None:
        try:
            await self._kube.create(resource, resource.header | manifest)
        except Rejected as refusal:
            if refusal.status != 409:
                raise


def _awaits_volume(claim: Document) -> bool:
    return (
        dig(claim, "metadata", "annotations", _WANTED_FROM) == DRIVER
        and "volumeName" not in claim["spec"]
        and "selector" not in claim["spec"]
        and "deletionTimestamp" not in claim["metadata"]
    )


def _awaits_deletion(volume: Document) -> bool:
    return (
        dig(volume, "metadata", "annotations", PROVISIONED_BY) == DRIVER
        and dig(volume, "status", "phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and "deletionTimestamp" not in volume["metadata"]
    )


def _only_on(node: Document) -> Document:
    test = {"key": _HOST_NAME, "operator": "In", "values": [node["metadata"]["labels"][_HOST_NAME]]}
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [test]}]}}


def _volume_for(claim: Document, storage_class: Document) -> Document:
    owner = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
    name, spec = f"pvc-{owner['uid']}", claim["spec"]
    annotations = {
        PROVISIONED_BY: DRIVER,
        "volume.kubernetes.io/provisioner-deletion-secret-name": "",
        "volume.kubernetes.io/provisioner-deletion-secret-namespace": "",
    }
    return {
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "claimRef": {**CLAIMS.header, **owner},
            "csi": {"driver": DRIVER, "volumeHandle": name},
        },
    }
