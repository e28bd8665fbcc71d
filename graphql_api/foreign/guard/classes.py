"""Turns `limits: {nvidia.tesla.k80: 1}`, which Kubernetes refuses, into a GPU and an annotation."""

from collections.abc import Callable, Iterator

from graphql_api.base.documents import Document, dig
from graphql_api.base.names import DNS_NAME
from graphql_api.base.quantities import NVIDIA_GPU, is_gpu, may_be_class
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Via
from graphql_api.devices.model_names import NVIDIA, model_class
from graphql_api.foreign.json_patch import Pointer, at, setting_in
from graphql_api.foreign.marks import GPU_CLASSES

_SECTIONS = ("limits", "requests")
# What a vendor's cards go by, for as long as none of them is there to ask.
_USUAL_RESOURCES = {NVIDIA: NVIDIA_GPU, "amd": "amd.com/gpu"}
_INSTEAD = "launch the work through Moorage's API"


def rewriting(
    document: Document, template: Pointer, fleet: Callable[[], Fleet], *, is_update: bool
) -> Iterator[Document]:
    """The patch for one pod or template. Raises ValueError with a sentence for the user."""
    naming = {pointer: names for pointer, names in _classes_named(document, template) if names}
    if not naming:
        return
    name, *others = sorted(set().union(*naming.values()))
    if others:
        raise ValueError(f"a pod can have one class of GPU, and this names {name} and {others[0]}")
    resource = offered_as(name, fleet())
    annotation = (*template, "metadata", "annotations", GPU_CLASSES)
    annotated = at(document, annotation)
    # A manifest that is applied again is merged into what was made of it the last time.
    is_reapplied = is_update and annotated is not None
    if annotated not in (None, name) and not is_reapplied:
        raise ValueError(
            f'the class {name} disagrees with the annotation {GPU_CLASSES}: "{annotated}"; '
            "keep one of them"
        )
    for pointer in naming:
        amounts = _rewritten(at(document, pointer), name, resource, is_reapplied=is_reapplied)
        yield setting_in(document, pointer, amounts)
    yield setting_in(document, annotation, name)


def offered_as(name: str, fleet: Fleet) -> str:
    """The resource by which a pod asks for whole cards of that class."""
    wanted = fleet.classes.named(name)
    if wanted.share:
        raise ValueError(f"the class {name} is a share of a card; {_INSTEAD}")
    types = [each for each in fleet.types if wanted.matches(each.card)]
    if not types:
        return _usual_resource(wanted)
    resources = {each.resource for each in types if each.via is not Via.DRA}
    if not resources:
        raise ValueError(f"the class {name} is offered only through DRA; {_INSTEAD}")
    return NVIDIA_GPU if NVIDIA_GPU in resources else min(resources)


def _usual_resource(wanted: ResourceClass) -> str:
    if wanted.selector and not wanted.selector.terms:
        raise ValueError(f"the class {wanted.name} is malformed; an administrator must mend it")
    if wanted.selector or wanted.least_memory:
        return NVIDIA_GPU
    vendor, _, model = wanted.name.partition(".")
    meant = model_class(wanted.name) if model and vendor.lower() in _USUAL_RESOURCES else None
    if meant == wanted.name and DNS_NAME.allows(meant):
        return _USUAL_RESOURCES[vendor]
    advice = f"did you mean {meant}?" if meant else "the query resourceClasses lists the classes"
    raise ValueError(f'"{wanted.name}" is neither a resource nor a known class of GPU; {advice}')


def _classes_named(document: Document, template: Pointer) -> Iterator[tuple[Pointer, set[str]]]:
    """For each container: where its resources are, and the classes among them."""
    for field in ("containers", "initContainers"):
        for index, container in enumerate(dig(at(document, template), "spec", field) or ()):
            names = (name for each in _SECTIONS for name in dig(container, "resources", each) or ())
            yield (*template, "spec", field, index, "resources"), set(filter(may_be_class, names))


def _rewritten(resources: object, name: str, resource: str, *, is_reapplied: bool) -> Document:
    assert isinstance(resources, dict)
    result = dict(resources)
    for section in filter(resources.get, _SECTIONS):
        amounts = resources[section]
        cards = [each for each in amounts if each == resource or is_gpu(each)]
        if cards and not is_reapplied:
            raise ValueError(f"a container asks for both {name} and {cards[0]}; keep one of them")
        result[section] = {
            resource if each == name else each: amount
            for each, amount in amounts.items()
            if each not in cards
        }
    # Kubernetes takes no request for a GPU without a limit.
    if resource not in (limits := result.get("limits") or {}):
        result["limits"] = {**limits, resource: result["requests"][resource]}
    return result
