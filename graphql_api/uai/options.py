"""What a site decides for all of its UAIs."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class UaiOptions:
    own_namespace: str
    # Where a broker's pod reaches the API.
    api_url: str
    instance_type: str | None = None
    # For a user who has no numbers in the directory.
    uid: int = 1000
    gid: int = 100
    grace_seconds: int = 20
    # As Multus' annotation names it.
    compute_network: str | None = None
    service_port: int = 22
    # Of a public UAI's Service. "{name}" stands for the UAI's name.
    service_annotations: Mapping[str, str] = field(default_factory=dict)
    # If set, a public UAI gets a node port at this address, in place of a load balancer.
    node_address: str | None = None
