"""Manifests of simulated nodes."""

from collections.abc import Mapping, Sequence

from graphql_api.backends.resources import NODES, owned_by
from graphql_api.base.documents import Document
from graphql_api.base.names import digest
from graphql_api.base.quantities import CPU, MEMORY, NVIDIA_GPU
from graphql_api.devices.sources.dra import DEVICE_CLASSES, NVIDIA_DRIVER, SLICES

SIMULATED_LABEL = "moorage.dev/simulated"
GPU_COUNT_LABEL = "nvidia.com/gpu.count"
DEFAULT_CPU = 32
DEFAULT_MEMORY_GIB = 128


def simulated_node(
    name: str,
    *,
    cpu: int = DEFAULT_CPU,
    memory_gib: int = DEFAULT_MEMORY_GIB,
    gpu_product: str | None = None,
    gpus: int = 0,
    gpu_memory_mib: int | None = None,
    labels: Mapping[str, str] | None = None,
) -> Document:
    """A Node, labelled as NVIDIA's GPU feature discovery would. The simulator adds the rest."""
    capacity = {CPU: str(cpu), MEMORY: f"{memory_gib}Gi"}
    discovered = {SIMULATED_LABEL: "true"}
    if gpus:
        capacity[NVIDIA_GPU] = discovered[GPU_COUNT_LABEL] = str(gpus)
    if gpu_product:
        discovered["nvidia.com/gpu.product"] = gpu_product.replace(" ", "-")
    if gpu_memory_mib:
        discovered["nvidia.com/gpu.memory"] = str(gpu_memory_mib)
    return {
        **NODES.header,
        "metadata": {"name": name, "labels": {**discovered, **(labels or {})}},
        "status": {"capacity": capacity},
    }


def gpu_slices(
    node: Document, cards: Sequence[tuple[str, int]], *, shareable: bool = False
) -> list[Document]:
    """What NVIDIA's DRA driver would publish for a stored Node. A card is a model and MiB."""
    name = node["metadata"]["name"]
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {
                "type": {"string": "gpu"},
                "uuid": {"string": f"GPU-{digest(name, str(index))}"},
                "productName": {"string": product},
            },
            "capacity": {MEMORY: {"value": f"{mib}Mi"}},
            "allowMultipleAllocations": shareable,
        }
        for index, (product, mib) in enumerate(cards)
    ]
    # The scheduler of 1.34 checks every share against its slice's first device too.
    groups = [[each] for each in devices] if shareable else [devices]
    pool = {"name": name, "generation": 1, "resourceSliceCount": len(groups)}
    return [
        {
            **SLICES.header,
            "metadata": {"name": f"{name}-{index}", "ownerReferences": owned_by(NODES, node)},
            "spec": {"driver": NVIDIA_DRIVER, "nodeName": name, "pool": pool, "devices": group},
        }
        for index, group in enumerate(groups)
    ]


def gpu_device_class() -> Document:
    """The one that NVIDIA's DRA driver installs."""
    expression = f'device.driver == "{NVIDIA_DRIVER}"'
    return {
        **DEVICE_CLASSES.header,
        "metadata": {"name": NVIDIA_DRIVER},
        "spec": {"selectors": [{"cel": {"expression": expression}}]},
    }
