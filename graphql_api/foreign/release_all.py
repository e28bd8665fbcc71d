"""Turns the guard off, and hands all that Moorage holds back to Kubernetes.

A running server cannot undo this. It has no right to make the guard again, and what is released
here loses Moorage's marks in the same patch, so that it is like work from before the guard.
"""

import asyncio
import time
from collections.abc import AsyncIterator

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig, nest
from graphql_api.base.errors import Conflict, Rejected
from graphql_api.foreign.kind import JobKind
from graphql_api.foreign.kinds import KINDS, POD
from graphql_api.foreign.marks import GATE, HELD, RELEASED
from graphql_api.foreign.release_note import read_note

_ADMISSION = "admissionregistration.k8s.io/v1"
_BINDINGS = Resource(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
_WEBHOOKS = Resource(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
# The policies go first, since they refuse all that the webhook has not held.
SWITCHES = (
    (_BINDINGS, "moorage-work"),
    (_BINDINGS, "moorage-scale"),
    (_BINDINGS, "moorage-namespaces"),
    (_WEBHOOKS, "moorage"),
)

# An API server reloads its policies once a second.
_SETTLING_SECONDS = 2
_PAUSE_SECONDS = 0.25
_TRIES = 5
_AT_ONCE = 16


async def release_all(kube: Kube) -> AsyncIterator[str]:
    """Yields a line for each step. Raises Conflict, after all the rest, if some work stays held."""
    settled_at = time.monotonic()
    for resource, name in SWITCHES:
        if await _delete(kube, resource, name):
            settled_at = time.monotonic() + _SETTLING_SECONDS
            yield f"Deleted the {resource.kind} {name}."

    tries = 0
    while True:
        is_settled = time.monotonic() >= settled_at
        marked = [(kind, work) for kind in KINDS for work in await _marked(kube, kind)]
        if is_settled and not marked:
            return
        refusals = []
        for start in range(0, len(marked), _AT_ONCE):
            batch = marked[start : start + _AT_ONCE]
            answers = await asyncio.gather(*(_release(kube, *each) for each in batch))
            for (kind, work), refusal in zip(batch, answers, strict=True):
                title = f"{kind.name} {work['metadata']['namespace']}/{work['metadata']['name']}"
                if refusal and refusal.status != 404:
                    refusals.append(f"\n  {title}: {refusal.problem}")
                elif not refusal and kind.is_held(work):
                    yield f"Released the {title}."
        tries += is_settled
        if tries >= _TRIES:
            causes = "".join(refusals) or " something marks it again as fast as it is released"
            raise Conflict(f"The guard is off, but some work is not released:{causes}")
        await asyncio.sleep(_PAUSE_SECONDS)


def releasing(kind: JobKind, work: Document) -> Document | None:
    """The merge patch that frees it and takes the marks off, if it is Moorage's to free."""
    metadata = work["metadata"]
    is_ours = (
        dig(metadata, "labels", HELD) == kind.name
        or (kind is POD and kind.is_held(work))
        or read_note(metadata.get("annotations") or {}, metadata["uid"])
    )
    if not is_ours:
        return None
    # No version is required, as a busy job's status would outrun it. The uid cannot change.
    unmarked = {"uid": metadata["uid"], "labels": {HELD: None}, "annotations": {RELEASED: None}}
    if kind.suspend:
        # Also if it runs, since the server may have taken it back since it was read.
        return {"metadata": unmarked} | nest(kind.suspend, value=False)
    if not kind.is_held(work):
        return {"metadata": unmarked}
    others = [gate for gate in work["spec"]["schedulingGates"] if gate["name"] != GATE]
    return {"metadata": unmarked, "spec": {"schedulingGates": others or None}}


async def _marked(kube: Kube, kind: JobKind) -> list[Document]:
    # A cluster has too many pods to read them all. One can come with the gate and no label.
    selectors = [{"labelSelector": HELD}, {"fieldSelector": "spec.nodeName="}]
    found: dict[str, Document] = {}
    for selector in selectors if kind is POD else [{}]:
        try:
            listed, _version = await kube.list(kind.resource, None, **selector)
        except Rejected as refusal:
            if refusal.status == 404:  # The kind is not installed.
                return []
            raise
        found |= {work["metadata"]["uid"]: work for work in listed if releasing(kind, work)}
    return list(found.values())


async def _release(kube: Kube, kind: JobKind, work: Document) -> Rejected | None:
    namespace, name = work["metadata"]["namespace"], work["metadata"]["name"]
    try:
        await kube.patch(kind.resource, namespace, name, releasing(kind, work) or {})
    except Rejected as refusal:
        return refusal
    return None


async def _delete(kube: Kube, resource: Resource, name: str) -> bool:
    try:
        await kube.request("DELETE", resource.path(None, name))
    except Rejected as refusal:
        if refusal.status == 404:
            return False
        raise
    return True
