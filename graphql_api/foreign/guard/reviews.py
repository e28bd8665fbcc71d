"""From an AdmissionReview to its answer. Nothing here does I/O."""

import base64
from collections.abc import Callable, Container, Iterable, Iterator

import orjson

from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig
from graphql_api.devices.fleet import Fleet
from graphql_api.foreign.guard.classes import rewriting
from graphql_api.foreign.json_patch import Pointer, setting_in
from graphql_api.foreign.kind import JobKind
from graphql_api.foreign.kinds import KINDS
from graphql_api.foreign.marks import GATE, GUARDED, HELD

# Kinds that are not queued themselves, and the template of what they make.
MAKERS: dict[Resource, Pointer] = {
    Resource("apps/v1", "Deployment", "deployments"): ("spec", "template"),
    Resource("apps/v1", "StatefulSet", "statefulsets"): ("spec", "template"),
    Resource("batch/v1", "CronJob", "cronjobs"): ("spec", "jobTemplate", "spec", "template"),
}

_TEMPLATES = {(each.api_version, each.kind): template for each, template in MAKERS.items()}
_QUEUED = {(each.resource.api_version, each.name): each for each in KINDS}


def hold(review: Document, fleet: Callable[[], Fleet]) -> Document:
    """`fleet` is called only for an object that names a class."""
    request = review["request"]
    work = request["object"]
    try:
        return _allowed(review, _changes(work, fleet, is_update=request["operation"] == "UPDATE"))
    except ValueError as error:
        cause = str(error)
    except (TypeError, AttributeError, LookupError):
        # Webhooks see a custom resource before it is checked against its schema.
        cause = "its spec does not have the shape of that kind"
    return refused(review, 400, f"Moorage cannot queue this {request['kind']['kind']}: {cause}")


def label(review: Document, guarded: Container[str]) -> Document:
    namespace = review["request"]["object"]
    if dig(namespace, "metadata", "name") not in guarded:
        return _allowed(review, ())
    return _allowed(review, [setting_in(namespace, ("metadata", "labels", GUARDED), "true")])


def refused(review: Document, code: int, message: str) -> Document:
    return _answer(review, allowed=False, status={"code": code, "message": message})


def _changes(work: Document, fleet: Callable[[], Fleet], *, is_update: bool) -> Iterator[Document]:
    header = (work["apiVersion"], work["kind"])
    if template := _TEMPLATES.get(header):
        yield from rewriting(work, template, fleet, is_update=is_update)
    kind = _QUEUED.get(header)
    if kind is None or kind.is_exempt(work):
        return
    if not is_update:
        yield from _holding(work, kind)
    for part in kind.parts(work):
        if not is_update and dig(part.template, "spec", "nodeName"):
            raise ValueError(
                "nodeName would take it past the scheduler and the queue; use a nodeSelector on "
                "kubernetes.io/hostname"
            )
        if part.pointer is not None:
            yield from rewriting(work, part.pointer, fleet, is_update=is_update)


def _holding(work: Document, kind: JobKind) -> Iterator[Document]:
    if problem := kind.problem(work):
        raise ValueError(problem)
    yield setting_in(work, ("metadata", "labels", HELD), kind.name)
    if kind.suspend:
        yield setting_in(work, kind.suspend, value=True)
    elif {"name": GATE} not in (gates := dig(work, "spec", "schedulingGates") or []):
        yield setting_in(work, ("spec", "schedulingGates"), [*gates, {"name": GATE}])


def _allowed(review: Document, changes: Iterable[Document]) -> Document:
    if not (patch := list(changes)):
        return _answer(review, allowed=True)
    encoded = base64.b64encode(orjson.dumps(patch)).decode()
    return _answer(review, allowed=True, patchType="JSONPatch", patch=encoded)


def _answer(review: Document, **response: object) -> Document:
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": review["request"]["uid"], **response},
    }
