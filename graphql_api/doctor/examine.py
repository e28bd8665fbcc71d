"""Runs every check, with the server's own settings and rights. The server need not be running."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from graphql_api.app.loops import running
from graphql_api.app.management import Management
from graphql_api.app.settings import Settings
from graphql_api.app.stores import Stores, open_stores
from graphql_api.backends.migrate import is_current
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import MoorageError
from graphql_api.doctor import realm, records, rights
from graphql_api.doctor.definitions import definitions
from graphql_api.doctor.finding import Finding
from graphql_api.doctor.guard import of_guard
from graphql_api.doctor.sync_sets import sync_sets

_LOAD_SECONDS = 120


async def examine(
    settings: Settings, *, repair: bool, restored: bool = False
) -> AsyncIterator[tuple[Finding, bool]]:
    """Each finding, and whether it has been repaired."""
    async with open_stores(settings) as stores:
        async for finding in _findings(settings, stores, restored=restored):
            if not (repair and finding.repair):
                yield finding, False
                continue
            try:
                await finding.repair()
                yield finding, True
            except MoorageError as error:
                yield Finding(finding.problem, f"{finding.fix} The repair failed: {error}"), False


async def _findings(
    settings: Settings, stores: Stores, *, restored: bool
) -> AsyncIterator[Finding]:
    basics = {
        "MOORAGE_KUBECONFIG": rights.in_kubernetes(stores.kube, settings),
        "the MOORAGE_KEYCLOAK_* settings": rights.in_keycloak(stores.keycloak, settings),
        "MOORAGE_DATABASE_URL": _schema(stores),
    }
    for setting, check in basics.items():
        async for finding in _guarded(check, f"Check {setting}."):
            yield finding
    site = Management(settings, stores)
    async with running(site.reading_loops()):
        if not await _loads(site):
            yield Finding("The stores could not be compared.", "Mend what is listed above first.")
            return
        checks = (realm.settings_of_realm, realm.groups, definitions, sync_sets)
        abandoned = partial(records.abandoned_changes, restored=restored)
        for each in (*checks, records.changes, abandoned, records.pods, records.people):
            async for finding in _guarded(each(site), "Mend that, and run this again."):
                yield finding
        for finding in of_guard(settings.guard_certificate, utc_now()):
            yield finding


async def _schema(stores: Stores) -> AsyncIterator[Finding]:
    if not await is_current(stores.database):
        yield Finding("The database is not at this version's schema.", "Run `moorage serve` once.")


async def _guarded(check: AsyncIterator[Finding], advice: str) -> AsyncIterator[Finding]:
    try:
        async for finding in check:
            yield finding
    except MoorageError as error:
        yield Finding(str(error), advice)


async def _loads(site: Management) -> bool:
    """Whether everything could be read. It does not wait on a store that has said no."""
    sources = [site.directory.freshness, *(mirror.freshness for mirror in site.mirrors)]
    await asyncio.gather(*(each.first_outcome(_LOAD_SECONDS) for each in sources))
    try:
        is_readable = await is_current(site.stores.database)
        if is_readable:
            await site.catch_up.start_from_now()
    except MoorageError:
        return False
    return is_readable and all(each.loaded for each in sources)
