"""Devices from the ResourceSlices of Dynamic Resource Allocation, and claims' holds on them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import MEMORY, NVIDIA_GPU, Resources, parse_quantity, total
from graphql_api.devices.model import GPU, Card, Device, DeviceType, Sharing, Via
from graphql_api.devices.model_names import model_class, vendor_of
from graphql_api.devices.selectors import IDENTIFIERS, OWN_PROPERTIES

_API = "resource.k8s.io/v1"
SLICES = Resource(_API, "ResourceSlice", "resourceslices")
DEVICE_CLAIMS = Resource(_API, "ResourceClaim", "resourceclaims")
CLAIM_TEMPLATES = Resource(_API, "ResourceClaimTemplate", "resourceclaimtemplates")
DEVICE_CLASSES = Resource(_API, "DeviceClass", "deviceclasses")

NVIDIA_DRIVER = "gpu.nvidia.com"
# The DeviceClass that is named after NVIDIA's driver takes only whole cards.
_NVIDIA_CLASSES = {"mig": "mig.nvidia.com", "vfio": "vfio.gpu.nvidia.com"}
# So that an instance type, and a quota, mean the same with DRA as with a device plugin.
_GPU_RESOURCES = {
    NVIDIA_DRIVER: NVIDIA_GPU,
    "gpu.amd.com": "amd.com/gpu",
    "gpu.intel.com": "gpu.intel.com/i915",
}
# The DeviceClass that Moorage makes for a driver that has none. It takes any device.
OPEN_CLASS = "moorage"
_CLASS_RESOURCES = {**_GPU_RESOURCES, OPEN_CLASS: NVIDIA_GPU}
# In place of a count.
ALL_DEVICES = -1
_MODEL_ATTRIBUTES = ("productName", "model")
# Earlier schedulers check each request against the first device of its slice as well.
# https://github.com/kubernetes/kubernetes/issues/133705
SLICE_HEADS_MENDED = (1, 35)


@dataclass(frozen=True)
class Slice:
    pool: tuple[str, str]
    generation: int
    # Each with its node's name.
    devices: tuple[tuple[str, Device], ...]


@dataclass(frozen=True)
class DeviceClaim:
    uid: str
    # Each allocated device's id, with the bytes that it has of it, or None for all of it.
    holds: tuple[tuple[str, int | None], ...]
    pods: tuple[str, ...]
    is_deleted: bool
    # The GPUs that it asks for, until it has them.
    wanted: Resources = field(default_factory=dict)


def decode_slice(manifest: Document) -> Slice:
    """Devices that belong to no one node are left out."""
    spec = manifest["spec"]
    driver, pool = spec["driver"], spec["pool"]["name"]
    listed = spec.get("devices") or ()
    found = [_device(driver, pool, each) for each in listed]
    if any(each.type.sharing for each in found):
        found[1:] = [replace(each, slice_head=found[0].id) for each in found[1:]]
    nodes = (spec.get("nodeName") or each.get("nodeName") for each in listed)
    devices = tuple((node, device) for node, device in zip(nodes, found, strict=True) if node)
    return Slice((driver, pool), spec["pool"].get("generation", 0), devices)


def current_devices(slices: Iterable[Slice]) -> dict[str, list[Device]]:
    """By node. While a driver replaces a pool, only its newest generation counts."""
    ordered = sorted(slices, key=lambda each: each.generation)
    newest = {each.pool: each.generation for each in ordered}
    by_node: dict[str, dict[str, Device]] = {}
    for each in ordered:
        for node, device in each.devices if each.generation == newest[each.pool] else ():
            by_node.setdefault(node, {})[device.id] = device
    return {node: [found[id_] for id_ in sorted(found)] for node, found in by_node.items()}


def decode_claim(claim: Document) -> DeviceClaim:
    holds = tuple(
        (f"{each['driver']}/{each['pool']}/{each['device']}", _size(each.get("consumedCapacity")))
        for each in dig(claim, "status", "allocation", "devices", "results") or ()
        if not each.get("adminAccess")  # It only watches the device.
    )
    users = dig(claim, "status", "reservedFor") or ()
    pods = tuple(each["name"] for each in users if each["resource"] == "pods")
    metadata, wanted = claim["metadata"], {} if holds else gpus_wanted(claim.get("spec"))
    return DeviceClaim(metadata["uid"], holds, pods, "deletionTimestamp" in metadata, wanted)


def gpus_wanted(claim_spec: Document | None) -> Resources:
    """Of the drivers' own DeviceClasses. Where it has a choice, the most that it may take."""
    wanted: dict[str, int] = {}
    for request in dig(claim_spec, "devices", "requests") or ():
        most: dict[str, int] = {}
        for each in request.get("firstAvailable") or [request.get("exactly") or {}]:
            resource = _CLASS_RESOURCES.get(each.get("deviceClassName", ""))
            if resource and not each.get("adminAccess"):
                if each.get("allocationMode") == "All":
                    return {resource: ALL_DEVICES}
                most[resource] = max(most.get(resource, 0), each.get("count", 1))
        wanted = total([wanted, most])
    return wanted


def _device(driver: str, pool: str, listed: Document) -> Device:
    typed = listed.get("attributes") or {}
    texts = {_short(name): _as_text(*each.values()) for name, each in typed.items()}
    capacities = {_short(name): each for name, each in (listed.get("capacity") or {}).items()}
    memory = capacities.pop(MEMORY, {})
    texts |= {name: each["value"] for name, each in capacities.items()}
    resource, model, kind = _identity(driver, texts)
    details = {name: texts.pop(name) for name in sorted(OWN_PROPERTIES & texts.keys())}
    vendor = vendor_of(driver)
    texts |= {"driver": driver, "vendor": vendor, "resourceName": resource}
    size = _amount(memory.get("value"))
    card = Card(model, model_class(model or "", vendor), size, kind, tuple(sorted(texts.items())))
    sharing = _sharing(memory) if listed.get("allowMultipleAllocations") and size else None
    special = _NVIDIA_CLASSES if driver == NVIDIA_DRIVER else {}
    device_class = special.get(texts.get("type", ""), driver)
    of_type = {name: each for name, each in typed.items() if _short(name) not in details}
    expression = _expression(
        driver, of_type, size if MEMORY in listed.get("capacity", ()) else None
    )
    own = {name: each for name, each in typed.items() if _short(name) in details}
    is_tainted = any(each["effect"] != "None" for each in listed.get("taints") or ())
    return Device(
        id=f"{driver}/{pool}/{listed['name']}",
        type=DeviceType(
            resource,
            card,
            Via.DRA,
            sharing,
            device_class=device_class,
            expression=expression,
            identifier=_identifier(driver, own),
        ),
        handle=" && ".join([expression, *_equalities(driver, own)]),
        most_holders=_most_sharers(capacities.values()) if sharing else 1,
        details=tuple(details.items()),
        problem="its driver has tainted it" if is_tainted else None,
    )


def _identity(driver: str, texts: dict[str, str]) -> tuple[str, str | None, str]:
    """Its resource, model and kind. A MIG slice has its parent's product name."""
    model = next((texts[name] for name in _MODEL_ATTRIBUTES if name in texts), None)
    if driver == NVIDIA_DRIVER and texts.get("type") == "mig":
        profile = texts.get("profile", "")
        return f"nvidia.com/mig-{profile}", model and f"{model} MIG {profile}", GPU
    if driver in _GPU_RESOURCES and texts.get("type") != "vfio":
        return _GPU_RESOURCES[driver], model, GPU
    return f"{driver}/device", model, texts.get("kind", "other")


def _identifier(driver: str, attributes: Document) -> str:
    qualified = {_short(name): name if "/" in name else f"{driver}/{name}" for name in attributes}
    return next((qualified[name] for name in IDENTIFIERS if name in qualified), "")


def _expression(driver: str, attributes: Document, memory: int | None) -> str:
    """Each access is guarded: one device that lacks a key would fail the whole pod."""
    tests = [f"device.driver == {_literal(driver)}", *_equalities(driver, attributes)]
    if memory:
        capacity = f"device.capacity[{_literal(driver)}]"
        tests.append(f'"memory" in {capacity}')
        tests.append(f'{capacity}.memory.compareTo(quantity("{memory}")) == 0')
    return " && ".join(tests)


def _equalities(driver: str, attributes: Document) -> Iterator[str]:
    """Versions are left out, since they change under a running driver."""
    for qualified, typed in sorted(attributes.items()):
        if "version" not in typed:
            domain, _, name = qualified.rpartition("/")
            within, key = f"device.attributes[{_literal(domain or driver)}]", _literal(name)
            yield f"{key} in {within} && {within}[{key}] == {_literal(*typed.values())}"


def _sharing(capacity: Document) -> Sharing:
    policy = capacity.get("requestPolicy") or {}
    bounds = {name: _amount(text) for name, text in (policy.get("validRange") or {}).items()}
    choices = tuple(filter(None, map(_amount, policy.get("validValues") or ())))
    least, step = bounds.get("min") or 0, bounds.get("step") or 1
    return Sharing(least, step, bounds.get("max"), choices, has_default=bool(policy))


def _most_sharers(other_capacities: Iterable[Document]) -> int | None:
    """Of what a claim does not name, it takes the driver's default, or else all."""
    counts = []
    for each in other_capacities:
        whole = _amount(each["value"]) or 0
        taken = _amount(dig(each, "requestPolicy", "default") or each["value"])
        counts += [max(1, whole // taken)] if taken else []
    return min(counts, default=None)


def _size(capacities: Document | None) -> int | None:
    return next(
        (_amount(v) for name, v in (capacities or {}).items() if _short(name) == MEMORY), None
    )


def _amount(text: str | None) -> int | None:
    try:
        return parse_quantity(MEMORY, text) or None
    except ValueError:
        return None


def _short(qualified: str) -> str:
    return qualified.rpartition("/")[2]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
