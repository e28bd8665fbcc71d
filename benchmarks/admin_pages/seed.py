"""Writes the population straight into Keycloak and Kubernetes. It can resume after a stop."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from benchmarks.admin_pages import population
from benchmarks.harness.realm import as_master, import_in_parts, join_administrator
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import SECRETS
from graphql_api.base.errors import Rejected
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.install.realm import EVERYONE


async def seed(env: Mapping[str, str], state: Path) -> None:
    done = state / "admin-pages-seeded"
    if not done.exists():
        await _seed_cluster(Path(env["KUBECONFIG"]))
        await _seed_realm(env)
        done.touch()


async def _seed_realm(env: Mapping[str, str]) -> None:
    async with as_master(env) as keycloak:
        await import_in_parts(keycloak, population.roles(), population.groups(), population.users())
        ids = {group["name"]: group["id"] for group in await keycloak.list("groups")}
        roles = [r for r in await keycloak.list("roles") if r["name"] in population.GLOBAL_ROLES]
        await keycloak.write("POST", "groups", ids[EVERYONE], "role-mappings", "realm", body=roles)
        await join_administrator(keycloak, (ids[name] for name in population.ADMINISTRATOR_GROUPS))


async def _seed_cluster(kubeconfig: Path) -> None:
    objects = [(primehub_resource(each["kind"]), each) for each in population.definitions()]
    objects += [(SECRETS, each) for each in population.secrets()]
    async with contextlib.aclosing(await Kube.connect(kubeconfig, timeout=60)) as kube:
        for resource, manifest in objects:
            try:
                await kube.create(resource, manifest)
            except Rejected as refusal:
                if refusal.status != 409:
                    raise
