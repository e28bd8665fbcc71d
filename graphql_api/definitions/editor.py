"""Creates, updates and deletes definitions of any kind, with their roles and companions."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.base.documents import Document, patch_between, with_value
from graphql_api.base.errors import BadInput, Conflict, NotFound, Rejected
from graphql_api.base.names import DNS_NAME, NameRule
from graphql_api.changes.model import Actor, Change, Plan, Reversible, Step
from graphql_api.changes.object_steps import CreateObject, DeleteObject, PatchObject
from graphql_api.changes.runner import Changes, Planner
from graphql_api.definitions import grants
from graphql_api.definitions.companions import creations, deletions
from graphql_api.definitions.grants import GrantEdit, Holders
from graphql_api.definitions.kind import Definition, Fields, Kind
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.relations import Coming, Relations
from graphql_api.definitions.store import Store
from graphql_api.identity.directory import Directory
from graphql_api.identity.role_steps import CreateRole, DeleteRole

T = TypeVar("T")

# Leaves room for the prefixes of a role's name and a claim's.
DEFINITION_NAME = NameRule(DNS_NAME.pattern, 200, DNS_NAME.advice)

# Called on the stored definition once it is locked. It raises to stop the change.
Veto = Callable[[Definition[Any]], Awaitable[None]]


class Editor:
    def __init__(
        self,
        *,
        changes: Changes,
        kube: Kube,
        keycloak: Keycloak,
        directory: Directory,
        relations: Relations,
    ) -> None:
        self.relations = relations
        self._changes = changes
        self._kube = kube
        self._keycloak = keycloak
        self._directory = directory

    async def create(
        self, actor: Actor, store: Store[T], name: str, fields: Fields, edit: GrantEdit
    ) -> Definition[T]:
        kind = store.kind
        blank = blank_manifest(store, DEFINITION_NAME.check("name", name))
        manifest = kind.with_fields(blank, fields)
        companions = kind.companions(decode_fields(kind, manifest), fields)
        await self._directory.freshness.require()

        async def plan() -> Plan:
            if await store.read_now(name):
                raise name_taken(store, name)
            related = await self._plan_related(store, manifest)
            wanted = edit.wanted(store.roles(name), self._directory)
            new_companions = await creations(self._kube, store, name, companions, adopt=False)
            holders = await self._holders(store, name)
            # A role that outlived an earlier definition must not pass its grants on.
            prepare = (*grants.revoke_all(holders), *_new_role(store, name, holders))
            existing: Holders = dict.fromkeys((*holders, store.roles(name).read), frozenset())
            return Plan(
                prepare=(*prepare, *new_companions),
                commit=CreateObject(kind.resource, *_split(kind, manifest)),
                finish=(*related, *grants.grants(existing, wanted)),
            )

        await self._run(actor, "create", store, name, plan, fields, edits_grants=True)
        return store.get(name) or kind.read(manifest)

    async def update(
        self,
        actor: Actor,
        store: Store[T],
        name: str,
        fields: Fields,
        edit: GrantEdit,
        veto: Veto | None = None,
    ) -> Definition[T]:
        kind = store.kind
        if edit:
            await self._directory.freshness.require()

        async def plan() -> Plan:
            old = await _existing(store, name)
            if veto:
                await veto(old)
            manifest = kind.with_fields(old.manifest, fields)
            # Access to a malformed object can still be changed.
            if fields:
                decode_fields(kind, manifest, old.value)
            related = await self._plan_related(store, manifest) if fields else ()
            wanted = edit.wanted(store.roles(name), self._directory)
            holders = await self._holders(store, name) if wanted else {}
            return Plan(
                prepare=tuple(grants.revocations(holders, wanted)),
                commit=_patch(store, old, manifest),
                finish=(*related, *grants.grants(holders, wanted)),
            )

        await self._run(
            actor, "update", store, _known_name(store, name), plan, fields, edits_grants=bool(edit)
        )
        return store.get(name) or await _existing(store, name)

    async def delete(
        self, actor: Actor, store: Store[T], name: str, veto: Veto | None = None
    ) -> Definition[T]:
        deleted: list[Definition[T]] = []

        async def plan() -> Plan:
            old = await _existing(store, name)
            if veto:
                await veto(old)
            await self.relations.check_removal(store, name)
            deleted.append(old)
            holders = await self._holders(store, name)
            return Plan(
                prepare=tuple(grants.revoke_all(holders)),
                commit=DeleteObject.of(store.kind.resource, old.manifest),
                finish=(*map(DeleteRole, holders), *await deletions(self._kube, store, old)),
            )

        await self._run(actor, "delete", store, _known_name(store, name), plan, {})
        return deleted[0]

    async def plan_put(
        self,
        store: Store[T],
        old: Definition[T] | None,
        manifest: Document,
        fields: Fields,
        coming: Coming,
    ) -> Plan:
        """For `apply`, which adopts a role or a companion that is already there."""
        related = await self.relations.plan_save(store, store.kind.read(manifest), coming)
        if old:
            return Plan(commit=_patch(store, old, manifest), finish=related)
        name = manifest["metadata"]["name"]
        companions = store.kind.companions(store.kind.decode(Reader(manifest)), fields)
        role = _new_role(store, name, await self._holders(store, name))
        return Plan(
            prepare=(*role, *await creations(self._kube, store, name, companions, adopt=True)),
            commit=CreateObject(store.kind.resource, *_split(store.kind, manifest)),
            finish=related,
        )

    async def _plan_related(self, store: Store[Any], manifest: Document) -> tuple[Step, ...]:
        try:
            return await self.relations.plan_save(store, store.kind.read(manifest), {})
        except BadInput as error:
            raise store.kind.in_api_terms(error) from None

    async def _run(
        self,
        actor: Actor,
        action: str,
        store: Store[Any],
        name: str,
        planner: Planner,
        fields: Fields,
        *,
        edits_grants: bool = False,
    ) -> None:
        related = self.relations.subjects(store, store.kind.as_written(fields))
        change = Change(actor, action, (store.subject(name), *related))
        try:
            await self._changes.run(
                change, planner, shown_in=self._directory.freshness if edits_grants else None
            )
        except Rejected as refusal:
            if action == "create" and refusal.status == 409:
                raise name_taken(store, name) from refusal
            raise

    async def _holders(self, store: Store[Any], name: str) -> Holders:
        if store.kind.role_prefix is None:
            return {}
        return await grants.read_holders(self._keycloak, store.roles(name))


def blank_manifest(store: Store[Any], name: str) -> Document:
    metadata = {"name": name, "namespace": store.namespace} if store.namespace else {"name": name}
    return {**store.kind.resource.header, "metadata": metadata, "spec": {}}


def decode_fields(kind: Kind[T], manifest: Document, old: T | None = None) -> T:
    try:
        value = kind.decode(Reader(manifest))
        if old is not None:
            kind.check_update(old, value)
    except BadInput as error:
        raise kind.in_api_terms(error) from None
    return value


def _known_name(store: Store[Any], name: str) -> str:
    if not DNS_NAME.allows(name):
        raise NotFound(store.kind.noun, name)
    return name


async def _existing(store: Store[T], name: str) -> Definition[T]:
    if found := await store.read_now(name):
        return found
    raise NotFound(store.kind.noun, name)


def _new_role(store: Store[Any], name: str, holders: Holders) -> list[Reversible]:
    role = store.roles(name).read
    return [CreateRole(role)] if store.kind.role_prefix and role not in holders else []


def _patch(store: Store[T], old: Definition[T], manifest: Document) -> PatchObject:
    patch = patch_between(old.manifest, manifest)
    return PatchObject(store.kind.resource, store.namespace, old.name, *_split(store.kind, patch))


def _split(kind: Kind[Any], document: Document) -> tuple[Document, Document]:
    """What may be journalled, and what may not."""
    if kind.confidential.isdisjoint(document.get("spec") or ()):
        return document, {}
    return with_value(document, ("spec",), None), {"spec": document["spec"]}


def name_taken(store: Store[Any], name: str) -> Conflict:
    return Conflict(f'name: the {store.kind.noun} "{name}" already exists', over="definition")
