"""The objects that are created and deleted with a definition, such as a dataset's claim."""

from collections.abc import Sequence
from typing import Any, TypeVar

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig, merged
from graphql_api.base.errors import Conflict
from graphql_api.base.names import digest
from graphql_api.changes.object_steps import CreateObject, DeleteObject
from graphql_api.definitions.kind import Companion, Definition, Reference
from graphql_api.definitions.store import Store

T = TypeVar("T")

_COMPANION_LABEL = "moorage.dev/companion-of"


async def creations(
    kube: Kube, store: Store[Any], name: str, companions: Sequence[Companion], *, adopt: bool
) -> list[CreateObject]:
    mark = {"namespace": store.namespace, "labels": {_COMPANION_LABEL: _mark(store, name)}}
    steps = []
    for companion in companions:
        if await kube.get(companion.resource, store.namespace, companion.name) is None:
            manifest = merged(companion.manifest, {"metadata": mark})
            steps.append(CreateObject(companion.resource, manifest))
        elif not adopt:
            raise Conflict(
                f'name: the {companion.resource.kind} "{companion.name}" already exists; '
                "choose another name, or delete that first",
                over=companion.resource.plural,
            )
    return steps


async def deletions(kube: Kube, store: Store[T], old: Definition[T]) -> list[DeleteObject]:
    steps = []
    for companion in store.kind.companions(old.value, {}) if old.value else ():
        found = await kube.get(companion.resource, store.namespace, companion.name)
        if found and goes_with(store, old.name, companion.resource, found):
            steps.append(DeleteObject.of(companion.resource, found))
    return steps


def goes_with(store: Store[Any], name: str, resource: Resource, found: Document) -> bool:
    """Whether deleting the definition deletes this object: it was made for it, and it alone."""
    is_ours = dig(found, "metadata", "labels", _COMPANION_LABEL) == _mark(store, name)
    reference = Reference(resource, found["metadata"]["name"])
    return is_ours and not any(
        each.value and each.name != name and reference in store.kind.needs(each.value)
        for each in store.all()
    )


def _mark(store: Store[Any], name: str) -> str:
    return digest(store.subject(name))
