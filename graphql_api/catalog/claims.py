"""The claims in the catalogue's namespace, which hold datasets, groups' volumes and homes."""

from dataclasses import dataclass
from datetime import datetime

from graphql_api.backends.resources import CLAIMS, MANAGED
from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import format_quantity, parse_quantity


@dataclass(frozen=True)
class Storage:
    """Without a class, the cluster's default is used."""

    storage_class: str | None
    default_gib: float

    def claim(self, name: str, size: int) -> Document:
        requests = {"storage": format_quantity("storage", size)}
        spec: Document = {"accessModes": ["ReadWriteMany"], "resources": {"requests": requests}}
        if self.storage_class:
            spec["storageClassName"] = self.storage_class
        return {**CLAIMS.header, "metadata": {"name": name, "labels": MANAGED}, "spec": spec}


@dataclass(frozen=True)
class Claim:
    # Its name, namespace, uid and labels, as a manifest.
    identity: Document
    size: int
    # The PersistentVolume, once it is bound.
    volume: str | None
    # Whether a provisioner has been asked for a volume.
    is_provisioning: bool
    has_class: bool
    serves_many_nodes: bool
    is_deleted: bool
    created_at: datetime

    @property
    def description(self) -> str:
        name, size = self.identity["metadata"]["name"], format_quantity("storage", self.size)
        return f"the claim {name} ({size}) and all files on it"


def decode_claim(claim: Document) -> Claim:
    metadata = claim["metadata"]
    is_bound = dig(claim, "status", "phase") == "Bound"
    modes = dig(claim, "status" if is_bound else "spec", "accessModes") or ()
    created_at = parse_time(metadata["creationTimestamp"])
    assert created_at
    return Claim(
        identity={"metadata": {k: metadata.get(k) for k in ("name", "namespace", "uid", "labels")}},
        size=parse_quantity("storage", dig(claim, "spec", "resources", "requests", "storage")),
        volume=dig(claim, "spec", "volumeName") if is_bound else None,
        is_provisioning=bool(
            dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner")
        ),
        has_class=bool(dig(claim, "spec", "storageClassName")),
        serves_many_nodes=any(mode.endswith("Many") for mode in modes),
        is_deleted="deletionTimestamp" in metadata,
        created_at=created_at,
    )
