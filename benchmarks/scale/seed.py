"""Writes more teams straight into Keycloak, Kubernetes and SQL, all three at once."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Mapping
from functools import partial
from pathlib import Path

from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.harness.clients import for_each
from benchmarks.harness.realm import (
    as_master,
    grant_to_everyone,
    import_in_parts,
    join_administrator,
)
from benchmarks.scale import pipelines, population
from benchmarks.scale.history import write_history
from graphql_api.backends.kube import Kube
from graphql_api.backends.migrate import migrate
from graphql_api.backends.resources import NODES
from graphql_api.backends.sql import Database
from graphql_api.base.documents import Document
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.quota.trees import QUOTA_TREES


async def add_teams(env: Mapping[str, str], teams: range) -> None:
    await asyncio.gather(
        _timed("Keycloak", _seed_realm(env, teams)),
        _timed("Kubernetes", _seed_cluster(Path(env["KUBECONFIG"]), teams)),
        # It never waits for long, and would keep the other two from sending.
        _timed("SQL", asyncio.to_thread(asyncio.run, _seed_sql(env, teams))),
    )


async def add_node(env: Mapping[str, str], number: int, name: str) -> None:
    async with contextlib.aclosing(await Kube.connect(Path(env["KUBECONFIG"]))) as kube:
        await kube.create(NODES, population.node_manifest(number, name))


async def _timed(store: str, seeding: Awaitable[None]) -> None:
    began = time.monotonic()
    await seeding
    print(f"  {store} is seeded after {time.monotonic() - began:.0f} s.", flush=True)


async def _seed_realm(env: Mapping[str, str], teams: range) -> None:
    async with as_master(env) as keycloak:
        # Or Moorage would start by reading again whatever the last few seconds' events name.
        await keycloak.write("PUT", body={"adminEventsEnabled": False})
        await import_in_parts(keycloak, [], population.groups(teams), population.users(teams))
        await grant_to_everyone(keycloak, population.global_roles(teams))
        own = (population.team(n) for n in (population.BUSY, population.QUIET))
        await join_administrator(keycloak, map(population.id_of, own))
        await keycloak.write("PUT", body={"adminEventsEnabled": True, "accessTokenLifespan": 3600})


async def _seed_cluster(kubeconfig: Path, teams: range) -> None:
    async with contextlib.aclosing(await Kube.connect(kubeconfig, timeout=120)) as kube:

        async def add_ready(node: Document) -> None:
            await kube.create(NODES, node)
            # The API server taints a new node, until a controller has seen it ready.
            await kube.patch(NODES, None, node["metadata"]["name"], {"spec": {"taints": None}})

        await for_each(population.nodes(teams), add_ready)
        await for_each(population.objects(teams), lambda each: kube.create(*each))
        await for_each(pipelines.manifests(teams), partial(kube.create, SYNC_SETS.resource))
        tree = population.quota_tree(teams.stop)
        if teams.start:
            place = tree["metadata"]["namespace"], tree["metadata"]["name"]
            await kube.patch(QUOTA_TREES.resource, *place, tree)
        else:
            await kube.create(QUOTA_TREES.resource, tree)


async def _seed_sql(env: Mapping[str, str], teams: range) -> None:
    database = Database(env["MOORAGE_DATABASE_URL"])
    try:
        await migrate(database)
        await write_history(database, teams)
        await pipelines.write_pipelines(database, teams)
    finally:
        await database.close()
    if not database.is_sqlite:
        await _vacuum(env["MOORAGE_DATABASE_URL"])


async def _vacuum(url: str) -> None:
    """As PostgreSQL would have done by itself, in the month that this history stands for."""
    engine = create_async_engine(url, isolation_level="AUTOCOMMIT")
    async with engine.connect() as connection:
        await connection.exec_driver_sql("VACUUM ANALYZE")
    await engine.dispose()
