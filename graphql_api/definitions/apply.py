"""Creates or updates what a text of manifests describes. Nothing is written until all is valid."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NAMESPACES, Resource
from graphql_api.base.documents import Document, merged, patch_between, with_value
from graphql_api.base.errors import BadInput, MoorageError, Rejected
from graphql_api.base.names import shortened
from graphql_api.changes.model import Actor, Change, Plan
from graphql_api.changes.object_steps import CHANGE_ANNOTATION, CreateObject, PatchObject
from graphql_api.changes.runner import Changes
from graphql_api.definitions.editor import DEFINITION_NAME, Editor, blank_manifest
from graphql_api.definitions.manifest_text import parse_manifests
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.store import Store
from graphql_api.identity.namespaces import Namespaces, namespace_manifest

# They describe where a manifest was copied from, not what it should be.
_BOOKKEEPING = (CHANGE_ANNOTATION, "kubectl.kubernetes.io/last-applied-configuration")
_TOP_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")


class Outcome(StrEnum):
    CREATED = "CREATED"
    UPDATED = "UPDATED"
    UNCHANGED = "UNCHANGED"


@dataclass(frozen=True)
class Applied:
    kind: str
    name: str
    outcome: Outcome


@dataclass(frozen=True)
class ApplyResult:
    objects: list[Applied]
    warnings: list[str]


@dataclass(frozen=True)
class _Draft:
    """An object as it is stored, and as it would be."""

    old: Document | None
    new: Document
    warnings: Sequence[str] = ()

    @property
    def outcome(self) -> Outcome:
        if self.old is None:
            return Outcome.CREATED
        return Outcome.UNCHANGED if self.old == self.new else Outcome.UPDATED


class _Target(ABC):
    """One object of the text."""

    def __init__(self, resource: Resource, name: str, given: Reader) -> None:
        self.resource = resource
        self.name = name
        self.given = given
        self.title = f'{resource.kind} "{name}"'
        self.subjects = (f"{resource.kind}/{name}",)
        self.slot = self.title

    @abstractmethod
    async def draft(self) -> _Draft: ...

    @abstractmethod
    async def plan(self, draft: _Draft) -> Plan: ...

    def _with_metadata(self, manifest: Document) -> Document:
        for section in ("labels", "annotations"):
            for key, value in self.given.at("metadata", section).entries().items():
                if key not in _BOOKKEEPING:
                    manifest = with_value(manifest, ("metadata", section, key), _as_text(value))
        return manifest


class _NamespaceTarget(_Target):
    def __init__(self, given: Reader, kube: Kube, namespaces: Namespaces) -> None:
        name = given.at("metadata", "name")
        super().__init__(NAMESPACES, namespaces.check(name.where, name.text()), given)
        self._kube = kube

    async def draft(self) -> _Draft:
        old = await self._kube.get(NAMESPACES, None, self.name)
        return _Draft(old, self._with_metadata(old or namespace_manifest(self.name)))

    async def plan(self, draft: _Draft) -> Plan:
        if draft.old is None:
            return Plan(commit=CreateObject(NAMESPACES, draft.new))
        patch = patch_between(draft.old, draft.new)
        return Plan(commit=PatchObject(NAMESPACES, None, self.name, patch))


class _DefinitionTarget(_Target):
    def __init__(self, given: Reader, kube: Kube, store: Store[Any], editor: Editor) -> None:
        name, namespace = given.at("metadata", "name"), given.at("metadata", "namespace")
        super().__init__(store.kind.resource, DEFINITION_NAME.check(name.where, name.text()), given)
        if namespace.text() not in ("", store.namespace):
            raise namespace.error(f'must be "{store.namespace}", the only one where it counts')
        if store.kind.is_singleton:
            self.slot = store.kind.noun
        self._kube = kube
        self._store = store
        self._editor = editor

    async def draft(self) -> _Draft:
        store, kind = self._store, self._store.kind
        old = await store.read_now(self.name)
        if kind.is_singleton and old is None and (others := store.all()):
            raise BadInput(
                "metadata.name",
                f'there can be one {kind.noun}, and "{others[0].name}" exists; use that name',
            )
        stored = old.manifest if old else blank_manifest(store, self.name)
        new = self._with_spec(self._with_metadata(stored))
        value = kind.decode(Reader(new))
        if old and old.value:
            kind.check_update(old.value, value)
        warnings = list(kind.warnings(value))
        for needed in kind.references(value):
            if not await self._kube.get(needed.resource, store.namespace, needed.name):
                what = f'{needed.resource.kind} "{needed.name}"'
                warnings.append(f"the {what} does not exist in namespace {store.namespace}")
        return _Draft(old.manifest if old else None, new, warnings)

    async def plan(self, draft: _Draft) -> Plan:
        old = self._store.kind.read(draft.old) if draft.old else None
        return await self._editor.plan_put(self._store, old, draft.new)

    def _with_spec(self, manifest: Document) -> Document:
        """A key that is given is replaced whole. One that is left out stays."""
        given = {key: entry.value for key, entry in self.given.at("spec").entries().items()}
        synonyms = self._store.kind.synonyms
        replaced = dict.fromkeys(synonyms) if synonyms & given.keys() else {}
        for key, value in (replaced | given).items():
            # Kubernetes drops nulls, so keeping them would make every apply an update.
            manifest = with_value(manifest, ("spec", key), merged(None, value))
        return manifest


class Applier:
    def __init__(
        self,
        *,
        stores: Sequence[Store[Any]],
        editor: Editor,
        changes: Changes,
        kube: Kube,
        namespaces: Namespaces,
    ) -> None:
        self._stores = {store.kind.resource.kind: store for store in stores}
        self._editor = editor
        self._changes = changes
        self._kube = kube
        self._namespaces = namespaces

    async def apply(self, actor: Actor, text: str, *, dry_run: bool) -> ApplyResult:
        targets = self._targets(await asyncio.to_thread(parse_manifests, text))
        drafts = [await self._rehearse(target) for target in targets]
        result = ApplyResult([], [])
        for target, draft in zip(targets, drafts, strict=True):
            outcome = draft.outcome
            if not dry_run and outcome is not Outcome.UNCHANGED:
                outcome = await self._write(actor, target, written=result.objects)
            result.objects.append(Applied(target.resource.kind, target.name, outcome))
            result.warnings.extend(f"{target.title}: {warning}" for warning in draft.warnings)
        return result

    def _targets(self, manifests: list[Document]) -> list[_Target]:
        targets: dict[str, _Target] = {}
        for number, manifest in enumerate(manifests, start=1):
            try:
                target = self._target(Reader(manifest))
            except BadInput as error:
                raise BadInput(f"object {number}, {error.field}", error.problem) from None
            if targets.setdefault(target.slot, target) is not target:
                raise BadInput(f"object {number}", f"is a second {target.slot}; keep one")
        return list(targets.values())

    def _target(self, given: Reader) -> _Target:
        kinds = [*self._stores, NAMESPACES.kind]
        kind = given.at("kind").required(f"use one of {', '.join(kinds)}").choice(kinds)
        resource = self._stores[kind].kind.resource if kind in self._stores else NAMESPACES
        version = resource.api_version
        given.at("apiVersion").required(f"use {version}").choice([version])
        given.at("metadata", "name").required("every object needs one")
        for key in given.entries().keys() - _TOP_KEYS:
            raise BadInput(shortened(key, 60), "is not part of a manifest; check the indentation")
        if resource is NAMESPACES:
            return _NamespaceTarget(given, self._kube, self._namespaces)
        return _DefinitionTarget(given, self._kube, self._stores[kind], self._editor)

    async def _rehearse(self, target: _Target) -> _Draft:
        """Check the object here, and let Kubernetes check it too."""
        try:
            draft = await target.draft()
            if draft.old is None:
                await self._kube.create(target.resource, draft.new, dry_run=True)
            elif patch := patch_between(draft.old, draft.new):
                namespace = draft.new["metadata"].get("namespace")
                await self._kube.patch(target.resource, namespace, target.name, patch, dry_run=True)
        except BadInput as error:
            raise BadInput(f"{target.title}, {error.field}", error.problem) from None
        except Rejected as refusal:
            # 409: it has just been created, which the write will see and allow for.
            if refusal.status != 409:
                raise BadInput(target.title, refusal.problem) from None
        return draft

    async def _write(self, actor: Actor, target: _Target, written: list[Applied]) -> Outcome:
        outcome = Outcome.UNCHANGED

        async def plan() -> Plan | None:
            nonlocal outcome
            draft = await target.draft()  # Again, now that it is locked.
            outcome = draft.outcome
            return None if outcome is Outcome.UNCHANGED else await target.plan(draft)

        try:
            await self._changes.run(Change(actor, "apply", target.subjects), plan)
        except MoorageError as error:
            error.add_note(
                f"It stopped at {target.title}, after {len(written)} other objects. "
                "Applying the same text again is safe."
            )
            raise
        return outcome


def _as_text(entry: Reader) -> str | None:
    """People write `homeSymlink: true`, and Kubernetes wants "true"."""
    if isinstance(entry.value, bool | int):
        return json.dumps(entry.value)
    return None if entry.value is None else entry.text()
