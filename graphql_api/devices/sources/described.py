"""ExtendedResource objects: what an administrator says of a node's devices."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from graphql_api.backends.resources import moorage_resource
from graphql_api.base.names import DNS_NAME, EXTENDED_RESOURCE
from graphql_api.base.quantities import MEMORY, NVIDIA_GPU, is_gpu
from graphql_api.definitions.kind import COMMON_PATHS, Kind, check_common
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS, Leaf, texts
from graphql_api.devices.model import GPU, Card, Device, DeviceType, Node, Pairs, Via
from graphql_api.devices.model_names import model_class, vendor_of
from graphql_api.devices.selectors import MODEL, read_value
from graphql_api.devices.sources.labels import numbered


@dataclass(frozen=True)
class Description:
    name: str
    node: str
    resource: str
    # A device's id, the last part of it, or its uuid. Empty for all of the resource's.
    device: str
    memory: int | None
    properties: Pairs
    is_withdrawn: bool

    def is_about(self, device: Device) -> bool:
        names = ("", device.id, device.id.rpartition("/")[2], dict(device.details).get("uuid"))
        return device.type.resource == self.resource and self.device in names


def described(node: Node, descriptions: Sequence[Description]) -> tuple[Device, ...]:
    """The node's devices as they are described, with those that nothing else reports."""
    devices = list(node.devices)
    reported = {device.type.resource for device in devices}
    for resource in sorted({each.resource for each in descriptions} - reported):
        extras = (("resourceName", resource), ("vendor", vendor_of(resource)))
        blank = DeviceType(resource, Card(kind=GPU if is_gpu(resource) else "other", extras=extras))
        devices += numbered(node.name, blank, node.allocatable.get(resource, 0))
    # What is said of one device wins over what is said of all.
    for each in sorted(descriptions, key=lambda each: (bool(each.device), each.name)):
        devices = [
            _amended(device, each) if each.is_about(device) else device for device in devices
        ]
    return _where_alike(devices)


def _amended(device: Device, description: Description) -> Device:
    card, extras = device.type.card, dict(description.properties)
    model, kind = extras.pop(MODEL, None), extras.pop("kind", card.kind)
    if model:
        class_name = model_class(model, vendor_of(description.resource))
        card = replace(card, model=model, model_class=class_name, labels=(), is_uncertain=False)
    # Shares are cut from the memory that the driver reports, whatever is said here.
    memory = card.memory if device.type.sharing else description.memory or card.memory
    extras = dict(card.extras) | extras
    card = replace(card, memory=memory, kind=kind, extras=tuple(sorted(extras.items())))
    withdrawal = f'it is withdrawn by the ExtendedResource "{description.name}"'
    problem = withdrawal if description.is_withdrawn else device.problem
    return replace(device, type=replace(device.type, card=card), problem=problem)


def _where_alike(devices: Iterable[Device]) -> tuple[Device, ...]:
    """Among devices that no handle tells apart, a pod may get any, whichever was meant."""
    groups: dict[tuple[str, Via, str], list[Device]] = defaultdict(list)
    for device in devices:
        groups[device.type.resource, device.type.via, device.handle].append(device)
    result: list[Device] = []
    for group in groups.values():
        if len(group) == 1:
            result += group
            continue
        differ = len({device.type.card for device in group}) > 1
        faulty = next((device for device in group if device.problem), None)
        for device in group:
            card = replace(device.type.card, is_uncertain=True) if differ else device.type.card
            risk = f"a pod might get {faulty.id} in its place" if faulty else None
            type_ = replace(device.type, card=card)
            result.append(replace(device, type=type_, problem=device.problem or risk))
    return tuple(result)


def _decode(manifest: Reader) -> Description:
    spec = manifest.at("spec")
    check_common(spec)
    properties, device = spec.at("properties").entries(), spec.at("device")
    return Description(
        name=manifest.at("metadata", "name").text(),
        node=spec.at("nodeName").required("name the node that has the devices").name(DNS_NAME),
        resource=spec.at("resourceName").name(EXTENDED_RESOURCE) or NVIDIA_GPU,
        device=read_value(device) if device.is_set else "",
        memory=properties.pop(MEMORY, Reader(None)).device_memory(),
        properties=tuple((name, read_value(value)) for name, value in properties.items()),
        is_withdrawn=spec.at("withdrawn").flag(),
    )


EXTENDED_RESOURCES = Kind(
    resource=moorage_resource("ExtendedResource", "extendedresources"),
    noun="extended resource",
    spec={
        **texts(*COMMON_PATHS, "nodeName", "resourceName", "device"),
        "properties": TEXTS,
        "withdrawn": Leaf.ANY,
    },
    decode=_decode,
)
