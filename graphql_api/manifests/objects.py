"""What all Kubernetes objects of a text share, and the simplest of them: a namespace."""

from abc import abstractmethod
from dataclasses import dataclass

from graphql_api.backends.resources import NAMESPACES, Resource
from graphql_api.base.documents import Document, dig, patch_between, with_value
from graphql_api.base.errors import BadInput, Rejected
from graphql_api.base.names import LABEL_KEY, LABEL_VALUE
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.object_steps import CHANGE_ANNOTATION, CreateObject, PatchObject
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.identity.subjects import group_subject
from graphql_api.manifests.credentials import unmasked
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import KUBERNETES_METADATA, Batch, Outcome, Target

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


class ObjectTarget(Target):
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
        is_about_groups = any(each.startswith(group_subject("")) for each in subjects)
        shown_in = self._site.directory.freshness if is_about_groups else None
        await self._site.changes.run(change, plan, shown_in=shown_in)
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


class NamespaceTarget(ObjectTarget):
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
