"""The objects of a text that live in Kubernetes: namespaces and definitions."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from graphql_api.backends.resources import CLAIMS, NAMESPACES, Resource
from graphql_api.base.documents import Document, dig, patch_between, with_value
from graphql_api.base.errors import BadInput, Rejected
from graphql_api.base.names import LABEL_KEY, LABEL_VALUE
from graphql_api.base.quantities import GIB, format_gibibytes
from graphql_api.catalog.claims import decode_claim
from graphql_api.catalog.datasets import VOLUME_SIZE, Dataset
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.object_steps import CHANGE_ANNOTATION, CreateObject, PatchObject
from graphql_api.definitions.editor import DEFINITION_NAME, blank_manifest
from graphql_api.definitions.kind import Definition, Fields, Reference
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf
from graphql_api.definitions.store import Store
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.manifests.credentials import unmasked
from graphql_api.manifests.shapes import unknown_field, updated
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import KUBERNETES_METADATA, Batch, Outcome, Target
from graphql_api.quota.edits import moved_leaves

# They describe where a manifest was copied from, not what it should be.
BOOKKEEPING = (
    CHANGE_ANNOTATION,
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/metadata.name",
)


@dataclass(frozen=True)
class Draft:
    """An object as it is stored, and as it would be."""

    old: Document | None
    new: Document
    # It is to be written even if it does not differ.
    is_due: bool = False

    @property
    def patch(self) -> Document:
        return patch_between(self.old or {}, self.new)

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(exists=self.old is not None, differs=self.is_due or bool(self.patch))


class _ObjectTarget(Target):
    def __init__(self, site: Site, given: Reader, resource: Resource, name: str) -> None:
        super().__init__(given, name, KUBERNETES_METADATA)
        self._site = site
        self._resource = resource

    @abstractmethod
    async def _draft(self) -> Draft: ...

    @abstractmethod
    async def _plan(self, draft: Draft, batch: Batch) -> Plan: ...

    async def rehearse(self, batch: Batch) -> Outcome:
        draft = await self._draft()
        await self._review(draft, batch)
        kube, namespace = self._site.kube, draft.new["metadata"].get("namespace")
        try:
            if draft.old is None:
                await kube.create(self._resource, draft.new, dry_run=True)
            elif draft.patch:
                await kube.patch(self._resource, namespace, self.name, draft.patch, dry_run=True)
        except Rejected as refusal:
            # 409: it has just been created, which the write will see and allow for.
            if refusal.status != 409:
                raise BadInput("", refusal.problem) from None
        return draft.outcome

    async def write(self, batch: Batch) -> Outcome:
        outcome = Outcome.UNCHANGED

        async def plan() -> Plan | None:
            nonlocal outcome
            if batch.precondition:
                await batch.precondition.check()
            draft = await self._draft()  # Again, now that it is locked.
            outcome = draft.outcome
            return None if outcome is Outcome.UNCHANGED else await self._plan(draft, batch)

        further = batch.precondition.subjects if batch.precondition else ()
        subjects = dict.fromkeys((*await self._subjects(), *further))
        change = Change(batch.caller.actor, "apply", tuple(subjects))
        await self._site.changes.run(change, plan)
        return outcome

    async def _subjects(self) -> tuple[str, ...]:
        return (f"{self.kind}/{self.name}",)

    async def _review(self, draft: Draft, batch: Batch) -> None:
        for label in self.metadata.at("labels").entries(LABEL_KEY).values():
            label.name(LABEL_VALUE)

    def _with_metadata(self, manifest: Document) -> Document:
        for section in ("labels", "annotations"):
            for key, entry in self.metadata.at(section).entries().items():
                if key not in BOOKKEEPING:
                    path = ("metadata", section, key)
                    text = entry.value and unmasked(entry.value, dig(manifest, *path))
                    manifest = with_value(manifest, path, text)
        return manifest


class NamespaceTarget(_ObjectTarget):
    def __init__(self, site: Site, given: Reader) -> None:
        name = given.at("metadata", "name")
        super().__init__(site, given, NAMESPACES, site.namespaces.check(name.where, name.text()))
        self.spec({"finalizers": Leaf.ANY})

    async def _draft(self) -> Draft:
        old = await self._site.kube.get(NAMESPACES, None, self.name)
        return Draft(old, self._with_metadata(old or namespace_manifest(self.name)))

    async def _plan(self, draft: Draft, batch: Batch) -> Plan:
        if draft.old is None:
            return Plan(commit=CreateObject(NAMESPACES, draft.new))
        return Plan(commit=PatchObject(NAMESPACES, None, self.name, draft.patch))


class DefinitionTarget(_ObjectTarget):
    def __init__(self, store: Store[Any], site: Site, given: Reader) -> None:
        name = given.at("metadata", "name").name(DEFINITION_NAME)
        super().__init__(site, given, store.kind.resource, name)
        namespace = given.at("metadata", "namespace")
        # Like kubectl, it ignores the one that kustomize gives a kind of the whole cluster.
        if store.namespace and namespace.text() not in ("", store.namespace):
            raise namespace.error(f'must be "{store.namespace}", the only one where it counts')
        if store.kind.is_singleton:
            self.slot = store.kind.noun
        self._store = store
        self._shape = dict(store.kind.spec)
        # For the companions of a new definition.
        self._fields: Fields = {}
        self._reference = Reference(store.kind.resource, name)
        self._rehearsed: Document = {}

    async def rehearse_together(self, batch: Batch) -> None:
        if new := batch.coming.get(self._reference):
            await self._site.editor.relations.rehearse(self._store, new, batch.coming)

    async def write(self, batch: Batch) -> Outcome:
        batch.coming.pop(self._reference, None)
        return await super().write(batch)

    async def _subjects(self) -> tuple[str, ...]:
        related = self._site.editor.relations.subjects(self._store, self._rehearsed)
        return (*await super()._subjects(), *related)

    async def _draft(self) -> Draft:
        store, kind = self._store, self._store.kind
        old = await store.read_now(self.name)
        if kind.is_singleton and old is None and (others := store.all()):
            raise BadInput(
                "metadata.name",
                f'there can be one {kind.noun}, and "{others[0].name}" exists; use that name',
            )
        stored = old.manifest if old else blank_manifest(store, self.name)
        self._check_annotations(stored)
        new = self._with_spec(self._with_metadata(stored), old)
        value = kind.decode(Reader(new))
        if old and old.value:
            kind.check_update(old.value, value)
        return Draft(old.manifest if old else None, new)

    async def _review(self, draft: Draft, batch: Batch) -> None:
        await super()._review(draft, batch)
        store, kind = self._store, self._store.kind
        value = batch.of_kind(self.kind)[self.name] = kind.decode(Reader(draft.new))
        self._rehearsed, self.comes_last = draft.new, kind.comes_last(value)
        if draft.outcome is not Outcome.UNCHANGED:
            batch.coming[self._reference] = Definition(self.name, draft.new, value)
        self.warnings += kind.warnings(value)
        for needed in kind.references(value):
            if not await self._site.kube.get(needed.resource, store.namespace, needed.name):
                what = f'{needed.resource.kind} "{needed.name}"'
                self.warnings.append(f"the {what} does not exist in namespace {store.namespace}")

    async def _plan(self, draft: Draft, batch: Batch) -> Plan:
        old = self._store.kind.read(draft.old) if draft.old else None
        return await self._site.editor.plan_put(
            self._store, old, draft.new, self._fields, batch.coming
        )

    def _check_annotations(self, stored: Document) -> None:
        kind = self._store.kind
        for key, entry in self.metadata.at("annotations").entries().items():
            is_stored = dig(stored, "metadata", "annotations", key) is not None
            if kind.is_unknown_annotation(key) and not is_stored:
                raise unknown_field(entry, kind.annotations)

    def _with_spec(self, manifest: Document, old: Definition[Any] | None) -> Document:
        """A key that is given is replaced. One that is left out stays."""
        kind, stored = self._store.kind, manifest.get("spec")
        given = self.spec(self._shape, stored).value
        replaced = dict.fromkeys(sorted(kind.synonyms)) if kind.synonyms & given.keys() else {}
        for key, value in (replaced | given).items():
            if value is None:
                manifest = with_value(manifest, ("spec", key), None)
            elif key in kind.spec:
                # What is unknown in a malformed object may be just what is wrong with it.
                before = dig(stored, key) if old and old.value else None
                value = updated(kind.spec[key], before, value)
                manifest = with_value(manifest, ("spec", key), value)
        return manifest


class TreeTarget(DefinitionTarget):
    """Groups follow a leaf that the text moves."""

    async def _subjects(self) -> tuple[str, ...]:
        followers = self._site.tree_editor.followers(self._moves(await self._draft()))
        return (*await super()._subjects(), *followers)

    async def _plan(self, draft: Draft, batch: Batch) -> Plan:
        following = self._site.tree_editor.following(self._moves(draft))
        return replace(await super()._plan(draft, batch), finish=tuple(following))

    def _moves(self, draft: Draft) -> dict[str, str]:
        return moved_leaves(self._site.trees.current, self._store.kind.decode(Reader(draft.new)))


class DefaultableTarget(DefinitionTarget):
    """Each default would clear the one before, so a text can have only one of a kind."""

    async def _review(self, draft: Draft, batch: Batch) -> None:
        await super()._review(draft, batch)
        kind = self._store.kind
        given = self.given.at("spec", kind.default_key or "")
        if given.is_set and kind.claims_default(draft.new):
            first = batch.defaults.setdefault(self.kind, self.name)
            if first != self.name:
                raise given.error(f'is also set in "{first}"; keep one')


class DatasetTarget(DefinitionTarget):
    """A text also has the size of the dataset's claim, which the stored object does not."""

    def __init__(self, store: Store[Dataset], site: Site, given: Reader) -> None:
        super().__init__(store, site, given)
        self._shape[VOLUME_SIZE] = Leaf.ANY

    async def _review(self, draft: Draft, batch: Batch) -> None:
        await super()._review(draft, batch)
        given = self.spec(self._shape, dig(draft.old, "spec")).at(VOLUME_SIZE)
        # A stored object that has the key anyway can be applied as it is.
        if given.value == dig(draft.old, "spec", VOLUME_SIZE) or (size := given.size()) is None:
            return
        self._fields = {VOLUME_SIZE: size / GIB}
        try:
            claims = self._store.kind.companions(batch.of_kind(self.kind)[self.name], self._fields)
        except BadInput as error:
            raise given.error(error.problem) from None
        if not claims:
            raise given.error("is only for a pv dataset whose claim Moorage creates")
        name = claims[0].name
        found = await self._site.kube.get(CLAIMS, self._store.namespace, name)
        if found and (present := decode_claim(found).size) != size:
            self.warnings.append(
                f"the claim {name} keeps its {format_gibibytes(present)}Gi; resize it with kubectl"
            )
