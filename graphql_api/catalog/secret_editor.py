"""Writes the site's secrets and the groups' own, and keeps their copies in step."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import SECRETS, is_managed
from graphql_api.base.documents import Document, dig, merged, patch_between
from graphql_api.base.errors import BadInput, Conflict, NotFound
from graphql_api.base.names import DNS_NAME, NameRule, as_label, check_text
from graphql_api.catalog import secrets
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.secrets import Secret, SecretKind, copy_name, decode_secret, encoded
from graphql_api.changes.model import Change, Plan, Step, StepContext
from graphql_api.changes.object_steps import CreateObject, DeleteObject, PatchObject
from graphql_api.changes.runner import Changes
from graphql_api.definitions.editor import DEFINITION_NAME
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.identity.subjects import group_subject
from graphql_api.identity.system import is_mask

SECRET_KEY = NameRule(r"(?!\.\.|\.$)[-A-Za-z0-9_.]+", 253, "letters, digits, '-', '_' and '.'")

_LONGEST_VALUE = 100_000
SITE_KINDS = (SecretKind.GIT, SecretKind.PULL)

# From the stored Secret, or None, to a patch of its metadata and the data that it is to have.
_Edit = Callable[[Document | None], tuple[Document, Document]]


@dataclass(frozen=True)
class SyncCopies(Step):
    """Make the copies that exist equal to the original, or delete them if that is gone."""

    namespace: str
    name: str
    copied_to: tuple[str, ...]

    async def apply(self, context: StepContext) -> None:
        original = await context.kube.get(SECRETS, self.namespace, self.name)
        for namespace in self.copied_to:
            copy = await context.kube.get(SECRETS, namespace, copy_name(self.name))
            if copy and is_managed(copy):
                await sync_copy(context.kube, original, copy)


async def sync_copy(kube: Kube, original: Document | None, copy: Document) -> None:
    namespace, name, uid = (copy["metadata"][key] for key in ("namespace", "name", "uid"))
    if original is None:
        await kube.delete(SECRETS, namespace, name, uid)
    elif patch := patch_between(copy.get("data") or {}, original.get("data") or {}):
        await kube.patch(SECRETS, namespace, name, {"data": patch})


class SecretEditor:
    def __init__(
        self, catalog: Catalog, changes: Changes, kube: Kube, directory: Directory
    ) -> None:
        self._directory = directory
        self._catalog = catalog
        self._changes = changes
        self._kube = kube

    def of_group(self, group_id: str) -> list[Secret]:
        memo = self._catalog.secrets.memo
        labelled = memo.indexed("by group", lambda each: [each.group_label], as_label(group_id))
        own = (each for each in labelled if each.belongs_to(group_id))
        return sorted(own, key=lambda secret: secret.name)

    def site_secret(self, secret_id: str) -> Secret:
        found = self._catalog.secrets.get(self._catalog.namespace, secret_id)
        if found is None or found.kind not in SITE_KINDS:
            raise NotFound("secret", secret_id)
        return found

    async def create(
        self, caller: Caller, kind: SecretKind, name: str, fields: Mapping[str, Any]
    ) -> Secret:
        def edit(stored: Document | None) -> tuple[Document, Document]:
            if stored:
                raise Conflict(f'name: the secret "{name}" already exists', over="definition")
            return _site_metadata(fields), _site_data(kind, {}, fields)

        secret_id = kind.prefix + DEFINITION_NAME.check("name", name)
        return await self._write(_change(caller, "create", secret_id), kind, secret_id, edit)

    async def update(self, caller: Caller, secret: Secret, fields: Mapping[str, Any]) -> Secret:
        kind = secret.kind
        assert kind

        def edit(stored: Document | None) -> tuple[Document, Document]:
            if stored is None:
                raise NotFound("secret", secret.id)
            return _site_metadata(fields), _site_data(kind, stored, fields)

        return await self._write(_change(caller, "update", secret.id), kind, secret.id, edit)

    async def set_for_group(
        self, caller: Caller, group: Group, name: str, values: Mapping[str, str]
    ) -> Secret:
        data = {
            SECRET_KEY.check("values", key): encoded(check_text("values", value, _LONGEST_VALUE))
            for key, value in values.items()
        }
        metadata = secrets.group_secret_metadata(group.id, DNS_NAME.check("name", name))
        secret_id = secrets.group_secret_id(group.id, name)

        def edit(_stored: Document | None) -> tuple[Document, Document]:
            caller.managed_group("group", group.id)  # It may have been deleted while this waited.
            return metadata, data

        change = _change(caller, "update", secret_id, name, group_subject(group.id))
        return await self._write(change, SecretKind.GROUP, secret_id, edit)

    async def delete(self, caller: Caller, secret: Secret) -> Secret:
        async def plan() -> Plan:
            delete, sync = self.removal(secret)
            return Plan(commit=delete, finish=(sync,))

        await self._changes.run(_change(caller, "delete", secret.id, secret.name), plan)
        return secret

    def removal(self, secret: Secret) -> tuple[DeleteObject, SyncCopies]:
        namespace = self._catalog.namespace
        return DeleteObject(SECRETS, namespace, secret.id, secret.uid), self._sync(secret.id)

    async def _write(self, change: Change, kind: SecretKind, secret_id: str, edit: _Edit) -> Secret:
        namespace, results = self._catalog.namespace, []

        async def plan() -> Plan:
            stored = await self._kube.get(SECRETS, namespace, secret_id)
            metadata, data = edit(stored)
            place = {"name": secret_id, "namespace": namespace}
            blank = {**SECRETS.header, "type": kind.kubernetes_type, "metadata": place}
            manifest = merged(stored or blank, {"metadata": metadata})
            results.append(
                decode_secret(merged(manifest, {"metadata": {"uid": ""}}) | {"data": data})
            )
            if stored is None:
                return Plan(commit=CreateObject(SECRETS, manifest, {"data": data}))
            values = {"data": patch_between(stored.get("data") or {}, data)}
            commit = PatchObject(SECRETS, namespace, secret_id, {"metadata": metadata}, values)
            return Plan(commit=commit, finish=(self._sync(secret_id),))

        await self._changes.run(change, plan)
        return results[0]

    def _sync(self, secret_id: str) -> SyncCopies:
        secret = self._catalog.secrets.get(self._catalog.namespace, secret_id)
        is_for_all = secret is None or secret.kind is SecretKind.PULL
        groups = (
            group
            for group in self._directory.groups.values()
            if is_for_all or (secret and secret.belongs_to(group.id))
        )
        namespaces = {group.namespace for group in groups if group.namespace}
        namespaces.update(secret.copied_to if secret else ())
        return SyncCopies(self._catalog.namespace, secret_id, tuple(sorted(namespaces)))


def _change(
    caller: Caller, action: str, secret_id: str, about: str | None = None, *related: str
) -> Change:
    return Change(caller.actor, action, (f"{SECRETS.kind}/{secret_id}", *related), about)


def _site_metadata(fields: Mapping[str, Any]) -> Document:
    if "displayName" not in fields:
        return {}
    name = check_text("displayName", fields["displayName"] or "", 1000)
    return {"annotations": {"displayName": name or None}}


def _site_data(kind: SecretKind, stored: Document, fields: Mapping[str, Any]) -> Document:
    def value(field: str, old: str | None) -> str:
        given = check_text(field, fields.get(field) or "", _LONGEST_VALUE)
        if not (text := old if not given or is_mask(given) else given):
            raise BadInput(field, "is missing; a secret of this type needs it")
        return text

    data = dict(stored.get("data") or {})
    if kind is SecretKind.GIT:
        key = value("secret", "*" if secrets.GIT_KEY in data else None)
        # OpenSSH refuses a private key that lacks its last line break, and forms drop that.
        key += "\n" * key.endswith("-----")
        return data if is_mask(key) else {**data, secrets.GIT_KEY: encoded(key)}
    old = secrets.registry_login(stored)
    host, username, password = map(value, ("registryHost", "username", "password"), old)
    if (host, username, password) == old:
        return data
    config = secrets.docker_config(stored)
    others = {name: entry for name, entry in (dig(config, "auths") or {}).items() if name != old[0]}
    auths = {host: {"auth": encoded(f"{username}:{password}")}, **others}
    return {**data, secrets.DOCKER_KEY: encoded(json.dumps({**config, "auths": auths}))}
