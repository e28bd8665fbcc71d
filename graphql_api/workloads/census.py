"""What `workloads` needs to know of the pods and claims that the cluster has."""

from dataclasses import dataclass
from typing import Protocol

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.base.documents import Document
from graphql_api.base.quantities import Resources
from graphql_api.devices.sources.dra import DeviceClaim
from graphql_api.workloads.holding import Hold


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What a live pod takes up. `user` and `group` are ids or names, as its labels have them."""

    requests: Resources
    limits: Resources
    node: str | None
    is_terminating: bool = False
    # It waits in a queue of Moorage's, and holds nothing yet.
    is_gated: bool = False
    user: str | None = None
    group: str | None = None
    kind: str | None = None
    instance_type: str | None = None
    is_shielded: bool = False
    # The cards that HAMi has given it.
    holds: tuple[Hold, ...] = ()
    # Those of its anti-affinity terms that could be about Moorage's pods.
    repels: tuple[Document, ...] = ()


class Census(Protocol):
    """The cluster's pods and claims on devices, whoever made them."""

    claims: Mirror[DeviceClaim]

    def footprint(self, key: Key) -> Footprint | None: ...
