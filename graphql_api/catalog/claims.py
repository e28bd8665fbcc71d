"""The claims in the catalogue's namespace, which hold the data of pv datasets."""

from dataclasses import dataclass
from datetime import datetime

from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import parse_quantity


@dataclass(frozen=True)
class Claim:
    size: int
    # The PersistentVolume, once it is bound.
    volume: str | None
    serves_many_nodes: bool
    is_deleted: bool
    created_at: datetime | None


def decode_claim(claim: Document) -> Claim:
    is_bound = dig(claim, "status", "phase") == "Bound"
    modes = dig(claim, "status" if is_bound else "spec", "accessModes") or ()
    return Claim(
        size=parse_quantity("storage", dig(claim, "spec", "resources", "requests", "storage")),
        volume=dig(claim, "spec", "volumeName") if is_bound else None,
        serves_many_nodes=any(mode.endswith("Many") for mode in modes),
        is_deleted="deletionTimestamp" in claim["metadata"],
        created_at=parse_time(claim["metadata"].get("creationTimestamp")),
    )
