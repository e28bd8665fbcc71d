"""The definitions of a text, and the kinds of them that need more than the usual."""

from dataclasses import replace
from typing import Any

from graphql_api.backends.resources import CLAIMS
from graphql_api.base.documents import Document, dig, with_value
from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import GIB, format_gibibytes
from graphql_api.catalog.claims import decode_claim
from graphql_api.catalog.datasets import VOLUME_SIZE, Dataset
from graphql_api.changes.model import Plan
from graphql_api.definitions.editor import DEFINITION_NAME, blank_manifest
from graphql_api.definitions.kind import Definition, Fields, Reference
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf
from graphql_api.definitions.store import Store
from graphql_api.manifests.objects import Draft, ObjectTarget
from graphql_api.manifests.shapes import unknown_field, updated
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import Batch, Outcome
from graphql_api.quota.edits import moved_leaves


class DefinitionTarget(ObjectTarget):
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
