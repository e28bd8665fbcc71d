"""Holds changes to the rules of UAI classes, and reports where kubectl has broken them.

Changes to classes and volumes share one lock, and a class also locks what it comes to use. So
nothing can be deleted between the check that it exists and the write that names it.
"""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.catalog import uai_rules
from graphql_api.catalog.catalog import UAI_LOCK, Catalog
from graphql_api.catalog.uai_classes import UaiClass, default_class
from graphql_api.changes.model import Step
from graphql_api.changes.object_steps import PatchObject
from graphql_api.definitions.kind import Definition, Kind, Reference
from graphql_api.definitions.relations import Coming
from graphql_api.definitions.store import Store
from graphql_api.identity.namespaces import Namespaces

T = TypeVar("T")


class UaiRelations:
    def __init__(self, catalog: Catalog, namespaces: Namespaces) -> None:
        # Names the UAIs that need a class. Only a server knows any.
        self.dependants: Callable[[str], Awaitable[list[str]]] | None = None
        self._classes = catalog.uai_classes
        self._volumes = catalog.uai_volumes
        self._images = catalog.images
        self._stores = {store.kind.resource: store for store in catalog.stores}
        self._namespaces = namespaces

    def subjects(self, store: Store[Any], written: Document) -> tuple[str, ...]:
        if store is not self._classes:
            is_shared = store is self._volumes or store.kind.claims_default(written)
            return (UAI_LOCK,) if is_shared else ()
        used = uai_rules.uses(written)
        return (UAI_LOCK, *(self._stores[kind.resource].subject(at.value) for kind, at in used))

    async def rehearse(self, store: Store[Any], new: Definition[Any], coming: Coming) -> None:
        await self._check(store, new, coming, must_be_stored=False)

    async def plan_save(
        self, store: Store[Any], new: Definition[Any], coming: Coming
    ) -> tuple[Step, ...]:
        await self._check(store, new, coming, must_be_stored=True)
        kind, stored = store.kind, store.get(new.name)
        if not (kind.default_key and kind.claims_default(new.manifest)):
            return ()
        if store is not self._classes and stored and kind.claims_default(stored.manifest):
            return ()  # Any other edit of the default image goes without the shared lock.
        return tuple(
            PatchObject(
                kind.resource, store.namespace, old.name, {"spec": {kind.default_key: None}}
            )
            for old in await store.read_all_now()
            if old.name != new.name and kind.claims_default(old.manifest)
        )

    async def check_removal(self, store: Store[Any], name: str) -> None:
        if any(store.kind is kind for kind in uai_rules.USED_KINDS.values()):
            uai_rules.check_unused(store.kind, name, await self._classes.read_all_now())
        if store is self._classes and self.dependants:
            uai_rules.check_no_uais(name, await self.dependants(name))

    def problem_of(self, definition: Definition[UaiClass]) -> str | None:
        """What is wrong with a stored class, by itself or with what it uses."""
        if definition.value is None:
            return definition.problem
        try:
            self._namespaces.check("spec.namespace", definition.value.namespace)
            uai_rules.check_uses(definition, self._find_mirrored)
        except BadInput as error:
            return str(error)
        return None

    def findings(self) -> Iterator[str]:
        """Beyond malformed objects, which are reported for every kind."""
        if not all(store.mirror.freshness.fresh for store in self._stores.values()):
            return
        classes = self._classes.all()
        default = default_class(classes)
        for each in classes:
            if each.value and (problem := self.problem_of(each)):
                yield f'The UAI class "{each.name}" cannot be used: {problem}.'
            if each.value and each.value.default and each.name != default:
                yield f'The UAI class "{each.name}" is marked as the default, but "{default}" is.'
        named: dict[str, str] = {}
        for volume in self._volumes.all():
            if volume.value:
                first = named.setdefault(volume.value.volume_name, volume.name)
                if first != volume.name:
                    yield f'The UAI volumes "{first}" and "{volume.name}" have one volumeName.'

    async def _check(
        self, store: Store[Any], new: Definition[Any], coming: Coming, *, must_be_stored: bool
    ) -> None:
        if store is self._volumes:
            volumes = await _after(store, coming)
            uai_rules.check_volume(new, volumes, await _after(self._classes, coming))
        elif store is self._images and new.value and new.value.group_name:
            stored = store.get(new.name)
            was_a_groups = stored is None or (stored.value and stored.value.group_name)
            if new.value.is_login_default or not was_a_groups:
                uai_rules.check_image(new, await _after(self._classes, coming))
        elif store is self._classes and new.value:
            self._namespaces.check("spec.namespace", new.value.namespace)
            used = {}
            for kind, field in uai_rules.uses(new.manifest):
                stored = await self._stores[kind.resource].read_now(field.value)
                reference = Reference(kind.resource, field.value)
                if stored or not must_be_stored:
                    used[reference] = coming.get(reference, stored)
            classes = await _after(store, coming)
            uai_rules.check_class(
                new, classes, lambda kind, name: used.get(Reference(kind.resource, name))
            )

    def _find_mirrored(self, kind: Kind[Any], name: str) -> Definition[Any] | None:
        return self._stores[kind.resource].get(name)


async def _after(store: Store[T], coming: Coming) -> list[Definition[T]]:
    """The store's definitions as they will be."""
    stored = {each.name: each for each in await store.read_all_now()}
    new = {key.name: each for key, each in coming.items() if key.resource == store.kind.resource}
    return list((stored | new).values())
