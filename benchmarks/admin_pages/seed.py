"""Writes the population straight into Keycloak and Kubernetes. It can resume after a stop."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx

from benchmarks.admin_pages import population
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import SECRETS
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.client.api import sign_in
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.install.realm import EVERYONE

# A large import is much slower than the same in parts.
_BATCH = 50


async def seed(http: httpx.AsyncClient, env: Mapping[str, str], state: Path) -> None:
    done = state / "admin-pages-seeded"
    if not done.exists():
        await _seed_cluster(Path(env["KUBECONFIG"]))
        await _seed_realm(_Realm(http, env))
        done.touch()


class _Realm:
    def __init__(self, http: httpx.AsyncClient, env: Mapping[str, str]) -> None:
        self._http = http
        self._env = env

    async def call(self, method: str, path: str, body: object = None) -> Any:
        env, origin = self._env, self._env["KEYCLOAK_URL"]
        # The master realm's tokens last only a minute.
        login = (env["KEYCLOAK_ADMIN"], env["KEYCLOAK_ADMIN_PASSWORD"])
        token = await sign_in(self._http, f"{origin}/realms/master", "admin-cli", *login)
        response = await self._http.request(
            method,
            f"{origin}/admin/realms/{env['KEYCLOAK_REALM']}/{path}",
            json=body,
            headers={"Authorization": f"Bearer {token}"},
        )
        return response.json() if response.raise_for_status().content else None


async def _seed_realm(realm: _Realm) -> None:
    imports: list[Document] = [
        *({"roles": {"realm": batch}} for batch in _batches(population.roles())),
        *({"groups": batch} for batch in _batches(population.groups())),
        *({"users": batch} for batch in _batches(population.users())),
    ]
    for each in imports:
        await realm.call("POST", "partialImport", {"ifResourceExists": "SKIP", **each})
    ids = {group["name"]: group["id"] for group in await realm.call("GET", "groups?max=1000")}
    roles = [r for r in await realm.call("GET", "roles") if r["name"] in population.GLOBAL_ROLES]
    await realm.call("POST", f"groups/{ids[EVERYONE]}/role-mappings/realm", roles)
    [admin] = await realm.call("GET", f"users?exact=true&username={ADMIN_USER}")
    for name in population.ADMINISTRATOR_GROUPS:
        await realm.call("PUT", f"users/{admin['id']}/groups/{ids[name]}")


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


def _batches(items: list[Document]) -> Iterator[list[Document]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
