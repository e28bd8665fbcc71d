"""The custom resources against their roles, claims and secrets."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from graphql_api.app.management import Management
from graphql_api.definitions.kind import Definition, Reference
from graphql_api.definitions.store import Store
from graphql_api.doctor.finding import Finding


async def definitions(site: Management) -> AsyncIterator[Finding]:
    keeper = site.role_keeper
    others = (site.trees.store, site.sync_sets.store)
    for store in (*site.catalog.stores, *site.inventory.stores, *others):
        noun = store.kind.noun
        for each in store.all():
            if each.problem:
                where = f"-n {store.namespace} " if store.namespace else ""
                edit = f"kubectl {where}edit {store.kind.resource.plural} {each.name}"
                yield Finding(f'The {noun} "{each.name}" is malformed: {each.problem}.', edit)
            for needed in await _missing(site, store, each):
                yield Finding(
                    f'The {noun} "{each.name}" needs the {needed.resource.kind} {needed.name}, '
                    f"which namespace {store.namespace} lacks.",
                    f"Restore or create that, or delete the {noun}.",
                )
        for name in keeper.without_role(store):
            yield Finding(
                f'The {noun} "{name}" has no role, so it cannot be granted.',
                f"Create the role {store.roles(name).read}. A running server does that by itself.",
                partial(keeper.create_role, store, name),
            )
        for role in keeper.orphan_roles(store):
            yield Finding(
                f'The role "{role}" has no {noun}.',
                f"Restore the {noun}, which then has its grants again, or delete the role.",
            )
    for sentence in site.uai_relations.findings():
        yield Finding(sentence, "Mend that with updateUaiClass or updateUaiVolume.")


async def _missing(site: Management, store: Store[Any], each: Definition[Any]) -> list[Reference]:
    needs = [] if each.value is None else store.kind.needs(each.value)
    get = site.stores.kube.get
    return [need for need in needs if not await get(need.resource, store.namespace, need.name)]
