"""Which node labels describe the devices behind which resource."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import ConfigDict

from graphql_api.devices.model import GPU


@dataclass(frozen=True, kw_only=True)
class LabelRule:
    """Of the rules for a resource, the first that finds a model counts.

    In a label's name, `{resource}` stands for the resource.
    """

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    # Its group `model` is the model where no label is. Its group `profile` is a MIG slice's size.
    resource: re.Pattern[str]
    kind: str = GPU
    model: str = ""
    # For a label that names a machine: the model for each value, up to its first dot.
    models: Mapping[str, str] = field(default_factory=dict)
    # In MiB, unless the value has a unit.
    memory: str = ""
    count: str = ""
    # How many pods take turns on each card.
    replicas: str = ""
    profile: str = ""
    # The label of each further property.
    properties: Mapping[str, str] = field(default_factory=dict)
    # The resource counts places on one device, and not devices.
    slots: bool = False


_WHOLE = re.compile(r"nvidia\.com/gpu(\.shared)?")
_SLICES = re.compile(r"nvidia\.com/mig-(?P<profile>.+)")
_AMD = re.compile(r"amd\.com/gpu")
_DISCOVERED = {
    "family": "nvidia.com/gpu.family",
    "computeMajor": "nvidia.com/gpu.compute.major",
    "computeMinor": "nvidia.com/gpu.compute.minor",
    "driverVersion": "nvidia.com/cuda.driver-version.full",
    "sharing": "nvidia.com/gpu.sharing-strategy",
}
_AWS_MACHINES = {
    **dict.fromkeys(("p3", "p3dn"), "V100"),
    **dict.fromkeys(("p4d", "p4de"), "A100"),
    "p2": "K80",
    "p5": "H100",
    "g4dn": "T4",
    "g5": "A10G",
    "g6": "L4",
    "g6e": "L40S",
}

BUILT_IN_RULES = (
    LabelRule(
        resource=_WHOLE,
        model="nvidia.com/gpu.product",
        memory="nvidia.com/gpu.memory",
        count="nvidia.com/gpu.count",
        replicas="nvidia.com/gpu.replicas",
        properties=_DISCOVERED,
    ),
    LabelRule(
        resource=_WHOLE,
        model="cloud.google.com/gke-accelerator",
        profile="cloud.google.com/gke-gpu-partition-size",
        replicas="cloud.google.com/gke-max-shared-clients-per-gpu",
        properties={"sharing": "cloud.google.com/gke-gpu-sharing-strategy"},
    ),
    *(
        LabelRule(
            resource=_WHOLE,
            model=f"{prefix}/instance-gpu-name",
            memory=f"{prefix}/instance-gpu-memory",
        )
        for prefix in ("karpenter.k8s.aws", "eks.amazonaws.com")
    ),
    LabelRule(resource=_WHOLE, model="karpenter.azure.com/sku-gpu-name"),
    LabelRule(
        resource=_WHOLE,
        model="aliyun.accelerator/nvidia_name",
        memory="aliyun.accelerator/nvidia_mem",
    ),
    LabelRule(resource=_WHOLE, model="accelerator"),
    LabelRule(resource=_WHOLE, model="node.kubernetes.io/instance-type", models=_AWS_MACHINES),
    *(
        LabelRule(
            resource=_SLICES,
            model=model,
            memory="{resource}.memory",
            replicas="{resource}.replicas",
            properties=_DISCOVERED,
        )
        for model in ("{resource}.product", "nvidia.com/gpu.product")
    ),
    *(
        LabelRule(
            resource=_AMD,
            model=f"{prefix}/gpu.product-name",
            memory=f"{prefix}/gpu.vram",
            properties={"family": f"{prefix}/gpu.family", "deviceId": f"{prefix}/gpu.device-id"},
        )
        for prefix in ("amd.com", "beta.amd.com")
    ),
    LabelRule(resource=re.compile(r"amd\.com/(?P<model>.px_nps[0-9])")),
    LabelRule(resource=re.compile(r"gpu\.intel\.com/(i915|xe)"), model="gpu.intel.com/product"),
    LabelRule(resource=re.compile(r"rdma/(?P<model>.+)"), kind="infiniband", slots=True),
    LabelRule(resource=re.compile(r"xilinx\.com/fpga-(?P<model>.+)"), kind="fpga"),
    LabelRule(resource=re.compile(r"fpga\.intel\.com/(?P<model>(region|af)-.+)"), kind="fpga"),
)
