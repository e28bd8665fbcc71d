"""From an instance type and a request to what each pod needs of a node."""

from dataclasses import dataclass

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_NAME
from graphql_api.catalog.instance_types import InstanceType
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.model import Demand, Gpus

_MOST_CLASSES = 32


@dataclass(frozen=True)
class GpuOptions:
    """What the site gives every pod that has GPUs."""

    tolerations: tuple[Document, ...] = ()
    runtime_class: str | None = None


def demand_of(
    size: InstanceType,
    size_name: str,
    asked: tuple[str, ...],
    classes: Store[ResourceClass],
    options: GpuOptions,
) -> Demand:
    """`asked` narrows the resource classes that its GPUs may be of."""
    requests = {**size.limits, **size.requests}
    if not size.gpus:
        if asked:
            raise BadInput("gpuClasses", f'the instance type "{size_name}" has no GPU')
        return Demand(requests, None, size.node_selector, size.tolerations)
    names = _classes(size, size_name, asked)
    for declared in filter(None, map(classes.get, names)):
        if declared.problem and len(names) == 1:
            problem = f'the resource class "{declared.name}" is malformed: {declared.problem}'
            raise BadInput("gpuClasses", problem)
    # Clouds taint their GPU nodes with the resource's name, to keep other pods off.
    usual = {"key": size.gpu_resource, "operator": "Exists", "effect": "NoSchedule"}
    return Demand(
        {**requests, size.gpu_resource: size.gpus},
        Gpus(size.gpu_resource, size.gpus, names, size.gpu_memory),
        size.node_selector,
        (*size.tolerations, usual, *options.tolerations),
    )


def _classes(size: InstanceType, size_name: str, asked: tuple[str, ...]) -> tuple[str, ...]:
    if len(asked) > _MOST_CLASSES:
        raise BadInput("gpuClasses", f"name at most {_MOST_CLASSES}")
    for name in asked:
        if DNS_NAME.check("gpuClasses", name) not in (size.gpu_classes or (name,)):
            raise BadInput(
                "gpuClasses",
                f'the instance type "{size_name}" does not allow {name}; '
                f"choose from {', '.join(size.gpu_classes)}",
            )
    return tuple(dict.fromkeys(asked)) or size.gpu_classes
