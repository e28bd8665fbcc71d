"""Instance types: how large a pod is, and where it may run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_NAME, EXTENDED_RESOURCE, LABEL_KEY, LABEL_VALUE
from graphql_api.base.quantities import CPU, MEMORY, MIB, NVIDIA_GPU, Resources, format_number
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.definitions.kind import COMMON_PATHS, Fields, Kind, check_common
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS, Leaf, texts

# PrimeHub's word for a toleration of every effect.
ANY_EFFECT = "None"
TOLERATION_SHAPE = {
    **texts("key", "operator", "value", "effect"),
    "tolerationSeconds": Leaf.QUANTITY,
}

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute", ANY_EFFECT)
_GPU_COUNT = "limits.gpu"
_GPU_NAME = "gpuResourceName"
_OLD_GPU_COUNT = f"limits.{NVIDIA_GPU}"


@dataclass(frozen=True)
class InstanceType:
    """`requests` holds only those that are set."""

    limits: Resources
    requests: Resources
    gpus: int
    gpu_resource: str
    gpu_classes: tuple[str, ...]
    # A share of each card, in bytes.
    gpu_memory: int | None
    node_selector: Mapping[str, str]
    tolerations: tuple[Document, ...]


def _decode(manifest: Reader) -> InstanceType:
    spec = manifest.at("spec")
    check_common(spec)
    limits, requests = {}, {}
    for resource in (CPU, MEMORY):
        limit = spec.at(f"limits.{resource}").required("every instance type needs this limit")
        limits[resource] = limit.quantity(resource, g_is_gib=True) or 0
        if not limits[resource]:
            raise limit.error("must be above 0")
        request = spec.at(f"requests.{resource}")
        if (amount := request.quantity(resource, g_is_gib=True)) is not None:
            if amount > limits[resource]:
                raise request.error("is above its limit; lower it, or raise the limit")
            requests[resource] = amount
    gpus, gpu_resource = _decode_gpus(spec)
    if (share := spec.at("gpuMemory").device_memory()) and not gpus:
        gpus, gpu_resource = 1, gpu_resource or NVIDIA_GPU
    classes = (
        each.required("name a class").name(DNS_NAME) for each in spec.at("gpuClasses").items()
    )
    return InstanceType(
        limits=limits,
        requests=requests,
        gpus=gpus,
        gpu_resource=gpu_resource,
        gpu_classes=tuple(dict.fromkeys(classes)),
        gpu_memory=share,
        node_selector=_decode_selector(spec.at("nodeSelector")),
        tolerations=tuple(map(decode_toleration, spec.at("tolerations").items())),
    )


def _decode_gpus(spec: Reader) -> tuple[int, str]:
    name = spec.at(_GPU_NAME).name(EXTENDED_RESOURCE)
    if "kubernetes.io/" in name:
        raise spec.at(_GPU_NAME).error("is in Kubernetes' own domain; use the device plugin's name")
    count = spec.at(_GPU_COUNT).quantity(NVIDIA_GPU)
    old_count = spec.at(_OLD_GPU_COUNT).quantity(NVIDIA_GPU)
    if old_count is not None and not (name and count is not None):
        name, count = "", old_count
    return count or 0, name or (NVIDIA_GPU if count else "")


def _decode_selector(selector: Reader) -> dict[str, str]:
    return {key: value.name(LABEL_VALUE) for key, value in selector.entries(LABEL_KEY).items()}


def decode_toleration(given: Reader) -> Document:
    operator = given.at("operator").choice(("Equal", "Exists"), default="Equal")
    key, value = given.at("key"), given.at("value")
    if operator == "Equal":
        key.required("the operator Equal needs a key")
    elif value.is_set:
        raise value.error("must be empty with the operator Exists")
    effect = given.at("effect").choice(_EFFECTS)
    toleration: Document = {
        "operator": operator,
        "key": key.name(LABEL_KEY),
        "value": value.name(LABEL_VALUE),
        "effect": "" if effect == ANY_EFFECT else effect,
    }
    toleration = {name: text for name, text in toleration.items() if text}
    seconds = given.at("tolerationSeconds").quantity("seconds")
    if seconds is not None and effect != "NoExecute":
        raise given.at("tolerationSeconds").error("needs the effect NoExecute")
    return toleration if seconds is None else {**toleration, "tolerationSeconds": seconds}


def _warnings(size: InstanceType) -> list[str]:
    amounts = {"limits": size.limits[MEMORY], "requests": size.requests.get(MEMORY, 0)}
    return [
        f"{side}.memory comes to {amount} bytes; write it like 512Mi or 26G"
        for side, amount in amounts.items()
        if 0 < amount < MIB
    ]


def _encode(fields: Fields, manifest: Document) -> Fields:
    values: dict[str, Any] = dict(fields)
    for name in ("memoryLimit", "memoryRequest"):
        if values.get(name) is not None:
            values[name] = f"{format_number(values[name])}G"
    if "nodeSelector" in values and values["nodeSelector"] == {}:
        values["nodeSelector"] = None
    if tolerations := values.get("tolerations"):
        values["tolerations"] = [_encode_toleration(i, each) for i, each in enumerate(tolerations)]
    if fields.keys() & {"gpuLimit", _GPU_NAME}:
        values |= _encode_gpus(fields, manifest)
    return values


def _encode_toleration(index: int, given: Fields) -> Document:
    if given.get("operator") == "Equal" and not given.get("value"):
        raise BadInput(f"tolerations[{index}].value", "is missing; the operator Equal needs one")
    stored = {name: text for name, text in given.items() if text}
    if stored.get("effect") == ANY_EFFECT:
        del stored["effect"]
    return stored


def _encode_gpus(fields: Fields, manifest: Document) -> Fields:
    """Writes both spellings, so that PrimeHub's older readers agree with its newer ones."""
    try:
        count, name = _decode_gpus(Reader(dig(manifest, "spec")))
    except BadInput:
        count, name = 0, ""
    count = fields.get("gpuLimit", count) or 0
    name = fields.get(_GPU_NAME, name) or (NVIDIA_GPU if count else "")
    return {
        "gpuLimit": count,
        _GPU_NAME: name,
        _OLD_GPU_COUNT: count if name in (NVIDIA_GPU, "") else None,
    }


INSTANCE_TYPES = Kind(
    resource=primehub_resource("InstanceType"),
    noun="instance type",
    role_prefix="it",
    grants_key="instanceTypes",
    spec={
        **texts(*COMMON_PATHS, _GPU_NAME),
        "limits.cpu": Leaf.QUANTITY,
        "limits.memory": Leaf.PRIMEHUB_QUANTITY,
        "requests.cpu": Leaf.QUANTITY,
        "requests.memory": Leaf.PRIMEHUB_QUANTITY,
        _GPU_COUNT: Leaf.QUANTITY,
        _OLD_GPU_COUNT: Leaf.QUANTITY,
        "gpuClasses": [Leaf.TEXT],
        "gpuMemory": Leaf.QUANTITY,
        "nodeSelector": TEXTS,
        "tolerations": [TOLERATION_SHAPE],
    },
    decode=_decode,
    warnings=_warnings,
    encode=_encode,
    synonyms=frozenset((_GPU_COUNT, _GPU_NAME, _OLD_GPU_COUNT)),
    paths={
        **COMMON_PATHS,
        "cpuLimit": ("spec", "limits.cpu"),
        "memoryLimit": ("spec", "limits.memory"),
        "cpuRequest": ("spec", "requests.cpu"),
        "memoryRequest": ("spec", "requests.memory"),
        "gpuLimit": ("spec", _GPU_COUNT),
        _GPU_NAME: ("spec", _GPU_NAME),
        _OLD_GPU_COUNT: ("spec", _OLD_GPU_COUNT),
        "gpuClasses": ("spec", "gpuClasses"),
        "gpuMemory": ("spec", "gpuMemory"),
        "nodeSelector": ("spec", "nodeSelector"),
        "tolerations": ("spec", "tolerations"),
    },
)
