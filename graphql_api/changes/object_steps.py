"""Steps that write Kubernetes objects."""

from dataclasses import dataclass, field

from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig, merged
from graphql_api.base.errors import Rejected
from graphql_api.changes.model import Commit, Reversible, Step, StepContext, Unjournalled

# Written with the object, so that the object itself tells whether a change reached it.
CHANGE_ANNOTATION = "moorage.dev/change"


@dataclass(frozen=True)
class CreateObject(Commit, Reversible):
    resource: Resource
    manifest: Document
    confidential: Unjournalled[Document] = field(default_factory=dict, repr=False)

    async def apply(self, context: StepContext) -> None:
        manifest = _stamped(self.manifest | self.confidential, context)
        await context.kube.create(self.resource, manifest)

    async def landed(self, context: StepContext) -> bool:
        return _is_stamped(await self._read(context), context)

    async def undo(self, context: StepContext) -> None:
        found = await self._read(context)
        if found and _is_stamped(found, context):
            await DeleteObject.of(self.resource, found).apply(context)

    async def _read(self, context: StepContext) -> Document | None:
        metadata = self.manifest["metadata"]
        return await context.kube.get(self.resource, metadata.get("namespace"), metadata["name"])


@dataclass(frozen=True)
class EnsureObject(Step):
    """Create an object, unless one of that name exists."""

    resource: Resource
    manifest: Document

    async def apply(self, context: StepContext) -> None:
        try:
            await context.kube.create(self.resource, self.manifest)
        except Rejected as refusal:
            if refusal.status != 409:
                raise


@dataclass(frozen=True)
class PatchObject(Commit):
    resource: Resource
    namespace: str | None
    name: str
    patch: Document
    confidential: Unjournalled[Document] = field(default_factory=dict, repr=False)

    async def apply(self, context: StepContext) -> None:
        patch = {
            **self.patch,
            **self.confidential,
            "metadata": dict(self.patch.get("metadata", {})),
        }
        # `merged` would drop the patch's nulls, which are what removes keys.
        annotations = patch["metadata"].get("annotations") or {}
        patch["metadata"]["annotations"] = {**annotations, CHANGE_ANNOTATION: context.change_id}
        await context.kube.patch(self.resource, self.namespace, self.name, patch)

    async def landed(self, context: StepContext) -> bool:
        found = await context.kube.get(self.resource, self.namespace, self.name)
        return _is_stamped(found, context)


@dataclass(frozen=True)
class DeleteObject(Commit):
    resource: Resource
    namespace: str | None
    name: str
    uid: str

    @classmethod
    def of(cls, resource: Resource, manifest: Document) -> "DeleteObject":
        metadata = manifest["metadata"]
        return cls(resource, metadata.get("namespace"), metadata["name"], metadata["uid"])

    async def apply(self, context: StepContext) -> None:
        await context.kube.delete(self.resource, self.namespace, self.name, self.uid)

    async def landed(self, context: StepContext) -> bool:
        found = await context.kube.get(self.resource, self.namespace, self.name)
        is_there = dig(found, "metadata", "uid") == self.uid
        return not is_there or dig(found, "metadata", "deletionTimestamp") is not None


OBJECT_STEPS: tuple[type[Step], ...] = (CreateObject, EnsureObject, PatchObject, DeleteObject)


def _stamped(manifest: Document, context: StepContext) -> Document:
    stamp = {"metadata": {"annotations": {CHANGE_ANNOTATION: context.change_id}}}
    result: Document = merged(manifest, stamp)
    return result


def _is_stamped(manifest: Document | None, context: StepContext) -> bool:
    return bool(dig(manifest, "metadata", "annotations", CHANGE_ANNOTATION) == context.change_id)
