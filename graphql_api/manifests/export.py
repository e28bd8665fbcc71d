"""Turns the site into manifests that `apply` takes, with what is referred to first."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from graphql_api.backends.resources import NAMESPACES, OWN_VERSION
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import format_gibibytes
from graphql_api.catalog.datasets import VOLUME_SIZE
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS
from graphql_api.definitions.store import Store
from graphql_api.identity.bots import bots_of
from graphql_api.identity.group_fields import FIELDS
from graphql_api.identity.groups import check_group_name
from graphql_api.identity.model import PREDEFINED_ENVS, Group, User, folded_name
from graphql_api.manifests.exported import Exported, as_yaml
from graphql_api.manifests.group_spec import (
    ADMINS,
    MEMBERS,
    WRITABLE,
    granting_stores,
    grants_held,
    shown_fields,
)
from graphql_api.manifests.groups import GROUP
from graphql_api.manifests.objects import BOOKKEEPING
from graphql_api.manifests.shapes import shown
from graphql_api.manifests.site import Site, is_sound
from graphql_api.manifests.users import USER, user_spec
from graphql_api.quota.trees import check_leaf


class Exporter:
    def __init__(self, site: Site, last: Callable[[], Awaitable[list[Exported]]]) -> None:
        """`last` gives the objects of the packages above this one."""
        self._site = site
        self._last = last

    async def export(self) -> str:
        site = self._site
        # A backup that is silently out of date is worse than none.
        await site.directory.freshness.require()
        await site.catalog.claims.freshness.require()
        for store in site.stores:
            await store.mirror.freshness.require()
        namespaces, _version = await site.kube.list(NAMESPACES)
        last = await self._last()
        # With no wait in between, so that the parts agree with each other.
        objects = [*self._namespaces(namespaces), *self._definitions(), *self._people(), *last]
        return await asyncio.to_thread(as_yaml, objects)

    def _namespaces(self, stored: list[Document]) -> Iterator[Exported]:
        site, tree = self._site, self._site.trees.current
        used = {group.namespace for group in site.directory.teams()}
        used.update(tree.leaves_by_namespace if tree else ())
        for name, manifest in sorted((each["metadata"]["name"], each) for each in stored):
            if name in used and _passes(site.namespaces.check, name):
                left_out: list[str] = []
                document = {**NAMESPACES.header, "metadata": _metadata(manifest, left_out)}
                yield Exported(NAMESPACES.kind, name, document, left_out)

    def _definitions(self) -> Iterator[Exported]:
        catalog, trees = self._site.catalog, self._site.trees
        for store in self._site.stores:
            outranked = _defaults(store)[1:]
            for definition in _in_order(store):
                if store is trees.store and definition.name != trees.name_in_force:
                    why = ["all of it, since an older one counts"]
                    yield Exported(store.kind.resource.kind, definition.name, None, why)
                    continue
                exported = exported_definition(store, definition)
                if exported.manifest and definition.name in outranked:
                    del exported.manifest["spec"][store.kind.default_key]
                    exported.left_out.append(
                        f"spec.{store.kind.default_key}, since another's counts"
                    )
                if exported.manifest and definition.value and store is catalog.datasets:
                    claim = catalog.claim_of(definition.value)
                    if claim and store.kind.companions(definition.value, {}):
                        size = f"{format_gibibytes(claim.size)}Gi"
                        exported.manifest["spec"][VOLUME_SIZE] = size
                yield exported

    def _people(self) -> Iterator[Exported]:
        directory = self._site.directory
        people = (user for user in directory.users.values() if not user.is_service_account)
        yield from map(self._user, sorted(people, key=lambda user: user.username))
        seen = set()
        for group in sorted(directory.groups.values(), key=lambda group: group.name):
            if folded_name(group.name) in seen or not _passes(check_group_name, group.name):
                why = ["all of it, since its name is malformed, or too much like another's"]
                yield Exported(GROUP, group.name, None, why)
            else:
                seen.add(folded_name(group.name))
                yield self._group(group)

    def _user(self, user: User) -> Exported:
        if user.federated:
            return Exported(USER, user.username, None, ["all of it, since it is federated"])
        spec, left_out = user_spec(self._site.directory, user), []
        if spec["isAdmin"] and user.id not in self._site.directory.admin_ids:
            del spec["isAdmin"]  # It comes from a group, and must end with the membership.
        if user.attributes.text(PREDEFINED_ENVS):
            left_out.append(f"{PREDEFINED_ENVS}, which is secret")
        return Exported(USER, user.username, _own(USER, user.username, spec), left_out)

    def _group(self, group: Group) -> Exported:
        directory, left_out = self._site.directory, list[str]()
        spec: Document = {}
        if group is not directory.everyone:
            spec = self._usable(group, shown_fields(group, left_out), left_out)
            admins = filter(None, map(directory.find_user, group.admins))
            for key, users in ((MEMBERS, directory.members_of(group.id)), (ADMINS, admins)):
                spec[key] = sorted({u.username for u in users if not u.is_service_account})
        for key, store in granting_stores(self._site).items():
            spec[key] = [
                name if role == store.roles(name).read else {"name": name, WRITABLE: True}
                for name, role in grants_held(store, group.roles).items()
            ]
        left_out += (f'the service account "{bot.bot_name}"' for bot in bots_of(directory, group))
        if group.makes_admins:
            left_out.append("the role that makes its members administrators")
        return Exported(GROUP, group.name, _own(GROUP, group.name, spec), left_out)

    def _usable(self, group: Group, spec: Document, left_out: list[str]) -> Document:
        """Without what Keycloak's console, or a later tree, has made impossible to set."""
        site = self._site
        checks: dict[str, Callable[[str, str], object]] = {
            "namespace": site.namespaces.check,
            "queue": lambda name, queue: check_leaf(site.trees.current, name, queue),
        }
        faulty = [key for key in checks if key in spec and not _passes(checks[key], spec[key])]
        if spec.get("enabledSharedVolume"):
            if spec.get("sharedVolumeCapacity") in (None, "0Gi"):
                faulty.append("enabledSharedVolume")
            # Left out, they would get the defaults of a new volume.
            switches = ("homeSymlink", "launchGroupOnly")
            spec = spec | {k: None for k in switches if FIELDS[k].attribute not in group.attributes}
        left_out += (f"spec.{key}, which cannot be set as it is" for key in faulty)
        return {key: value for key, value in spec.items() if key not in faulty}


def _defaults(store: Store[Any]) -> list[str]:
    """The first counts. kubectl can make more, and `apply` takes only one."""
    return [d.name for d in store.all() if d.value and store.kind.claims_default(d.manifest)]


def _in_order(store: Store[Any]) -> list[Definition[Any]]:
    comes_last = store.kind.comes_last
    return sorted(store.all(), key=lambda each: bool(each.value and comes_last(each.value)))


def exported_definition(store: Store[Any], definition: Definition[Any]) -> Exported:
    kind, stored = store.kind, definition.manifest
    if not is_sound(definition):
        # Its problem may quote a secret.
        why = ["all of it, and its grants, since it is malformed; `health` says how"]
        return Exported(kind.resource.kind, definition.name, None, why)
    spec = stored.get("spec") or {}
    left_out = [
        f"spec.{key}, which is secret" for key in sorted(kind.confidential) if spec.get(key)
    ]
    public = {key: value for key, value in spec.items() if key not in kind.confidential}
    spec = shown(kind.spec, Reader(public, "spec"), left_out)
    # Deployment tools keep a copy of the whole object in an annotation.
    is_partial = bool(left_out)
    metadata = _metadata(stored, left_out)
    for key in list(metadata.get("annotations", ())):
        if kind.is_unknown_annotation(key) or (is_partial and key not in kind.annotations):
            del metadata["annotations"][key]
            left_out.append(f"the annotation {key}, which Moorage does not know")
    metadata = {key: value for key, value in metadata.items() if value}
    manifest = {**kind.resource.header, "metadata": metadata, "spec": spec}
    return Exported(kind.resource.kind, definition.name, manifest, left_out)


def _metadata(manifest: Document, left_out: list[str]) -> Document:
    """Without the namespace, so that a site with another one can take it."""
    metadata = {"name": manifest["metadata"]["name"]}
    for section in ("labels", "annotations"):
        stored = dig(manifest, "metadata", section) or {}
        if kept := {key: value for key, value in stored.items() if key not in BOOKKEEPING}:
            metadata[section] = shown(TEXTS, Reader(kept, f"metadata.{section}"), left_out)
    return metadata


def _own(kind: str, name: str, spec: Document) -> Document:
    return {"apiVersion": OWN_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _passes(check: Callable[[str, str], object], value: str) -> bool:
    try:
        check("", value)
    except BadInput:
        return False
    return True
