"""Starts everything, and hands the API its services."""

import contextlib
from collections.abc import AsyncIterator

from sqlalchemy.exc import DBAPIError

from graphql_api.app.foreign import Foreign
from graphql_api.app.guarding import Guarding, open_guard
from graphql_api.app.health import Health
from graphql_api.app.launching import Launching
from graphql_api.app.loops import Loops, running
from graphql_api.app.management import Management
from graphql_api.app.manifests import Manifests
from graphql_api.app.pipelines import Pipelines
from graphql_api.app.services import Services
from graphql_api.app.settings import Settings
from graphql_api.app.stores import open_stores
from graphql_api.app.uais import UaiParts
from graphql_api.backends.coordination import Leadership
from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.errors import BadInput, Unavailable
from graphql_api.catalog.secret_editor import SecretEditor
from graphql_api.changes.audit import AuditLog
from graphql_api.identity.api_tokens import ApiTokens
from graphql_api.identity.authentication import Authentication
from graphql_api.identity.bots import Bots
from graphql_api.identity.groups import Groups
from graphql_api.identity.mail import Mail
from graphql_api.identity.offline_tokens import OfflineTokens
from graphql_api.identity.system import System
from graphql_api.pipelines.belongings import BelongingsWithSyncSets
from graphql_api.pipelines.checks import Checks
from graphql_api.pipelines.editor import SyncSetEditor
from graphql_api.pipelines.manifests import SyncSetManifests
from graphql_api.pipelines.recurring_jobs import RecurringJobs
from graphql_api.pods.log_streams import LogStreams
from graphql_api.uai.brokerage import Brokerage
from graphql_api.workloads.updates import Updates
from graphql_api.workloads.usage import Usage


@contextlib.asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    """Connect, migrate, and run the loops. The mirrors load in the background."""
    async with open_stores(settings) as stores, contextlib.AsyncExitStack() as cleanup:
        await _migrate(stores.database)
        management = Management(settings, stores)
        launching = Launching(settings, management)
        foreign = Foreign(management, launching)
        uais = UaiParts(settings, management, launching)
        pipelines = Pipelines(settings, management, launching)
        await management.catch_up.start_from_now()
        await management.last_good_tree.recall()
        await launching.sites.recall(launching.stored)
        cleanup.push_async_callback(_resign, launching.leadership)
        guarding = await cleanup.enter_async_context(
            open_guard(settings, management, launching.leadership)
        )
        work = launching.loops() | foreign.loops() | uais.loops() | pipelines.loops()
        loops = await cleanup.enter_async_context(
            running(management.loops() | work | guarding.loops)
        )
        cleanup.push_async_callback(management.changes.drain)
        health = _health(management, launching, foreign, uais, pipelines, guarding, loops)
        yield _services(settings, management, launching, uais, pipelines, health)


async def _migrate(database: Database) -> None:
    try:
        await migrate(database)
    except (Unavailable, DBAPIError) as error:
        # PostgreSQL's "no such database" and "permission denied" are no outages.
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error.__cause__)
        raise BadInput("MOORAGE_DATABASE_URL", f"the database cannot be used: {cause!r}") from None


async def _resign(leadership: Leadership) -> None:
    with contextlib.suppress(Unavailable):
        await leadership.resign()


def _health(
    management: Management,
    launching: Launching,
    foreign: Foreign,
    uais: UaiParts,
    pipelines: Pipelines,
    guarding: Guarding,
    loops: Loops,
) -> Health:
    watched = (
        mirror.freshness
        for mirror in (
            *management.mirrors,
            *launching.mirrors,
            *uais.mirrors,
            *guarding.mirrors,
            pipelines.ponds.mirror,
        )
    )
    reporters = (
        management.role_keeper,
        management.uai_relations,
        management.trees,
        management.inventory,
        management.git_sync,
        launching.sweeper,
        foreign.watches,
        foreign.views,
        pipelines.reaper,
        guarding,
        loops,
    )
    return Health(
        mirrors=(management.directory.freshness, launching.board.freshness, *watched),
        reporters=[reporter.findings for reporter in reporters],
        journal=management.journal,
    )


def _services(
    settings: Settings,
    management: Management,
    launching: Launching,
    uais: UaiParts,
    pipelines: Pipelines,
    health: Health,
) -> Services:
    directory, changes, catalog = management.directory, management.changes, management.catalog
    stores = management.stores
    database, kube, keycloak = stores.database, stores.kube, stores.keycloak
    namespaces, trees = management.namespaces, management.trees
    api_tokens = ApiTokens(database)
    offline_tokens = OfflineTokens(
        keycloak=keycloak, directory=directory, changes=changes, clients=settings.clients
    )
    secrets = SecretEditor(catalog, changes, kube, directory)
    sync_set_editor = SyncSetEditor(
        management.sync_sets, Checks(launching.launcher, pipelines.ponds), changes
    )
    belongings = BelongingsWithSyncSets(
        catalog, directory, secrets, kube, launching.mounts.require_none, sync_set_editor
    )
    groups = Groups(
        directory=directory,
        changes=changes,
        keycloak=keycloak,
        kube=kube,
        namespaces=namespaces,
        check_queue=trees.check_queue,
        belongings=belongings,
    )
    return Services(
        catch_up=management.catch_up,
        authentication=Authentication(
            directory=directory,
            sync=management.sync,
            access_tokens=management.access_tokens,
            api_tokens=api_tokens,
            offline_tokens=offline_tokens,
            shared_secret=settings.shared_secret.get_secret_value()
            if settings.shared_secret
            else None,
        ),
        directory=directory,
        users=management.users,
        groups=groups,
        belongings=belongings,
        bots=Bots(directory, changes),
        mail=Mail(directory, changes),
        system=System(directory, changes),
        api_tokens=api_tokens,
        offline_tokens=offline_tokens,
        ssh_keys=management.ssh_keys,
        audit=AuditLog(database),
        catalog=catalog,
        editor=management.editor,
        uai_relations=management.uai_relations,
        secrets=secrets,
        manifests=Manifests(management, groups, SyncSetManifests(sync_set_editor)),
        trees=trees,
        tree_editor=management.tree_editor,
        outlook=launching.outlook,
        inventory=management.inventory,
        launcher=launching.launcher,
        notebooks=launching.notebooks,
        workloads=launching.workloads,
        sync_sets=management.sync_sets,
        sync_set_editor=sync_set_editor,
        recurring_jobs=RecurringJobs(management.sync_sets, sync_set_editor, launching.launcher),
        ponds=pipelines.ponds,
        generations=pipelines.generations,
        uais=uais.service,
        brokerage=Brokerage(
            database=database,
            directory=directory,
            catch_up=management.catch_up,
            classes=catalog.uai_classes,
            uais=uais.service,
            keys=management.ssh_keys,
            logins=management.logins,
            authority=management.authority,
        ),
        mounts=launching.mounts,
        logs=LogStreams(kube, launching.workloads, launching.census, catalog.namespace),
        overview=launching.overview,
        admission=launching.admission,
        updates=Updates(launching.board, launching.workloads, launching.outlook),
        usage=Usage(database),
        health=health,
    )
