"""Prepares the cluster and the realm of docker-compose.yml, before its server starts."""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from pathlib import Path

import yaml

from graphql_api.backends.keycloak import Keycloak, Login
from graphql_api.backends.kube import Kube
from graphql_api.base.errors import MoorageError, Unavailable
from graphql_api.base.files import write_private
from graphql_api.devstack import cluster_setup
from graphql_api.devstack.local_realm import local_realm

_PATIENCE_SECONDS = 300
_TIMEOUT_SECONDS = 60


async def prepare_cluster(admin_kubeconfig: Path, url: str, own_kubeconfig: Path) -> None:
    """k3s writes its kubeconfig for loopback, which is not where another container finds it."""
    kubeconfig = yaml.safe_load(admin_kubeconfig.read_text())  # noqa: ASYNC240
    kubeconfig["clusters"][0]["cluster"]["server"] = url
    with tempfile.NamedTemporaryFile("w") as copy:
        print(json.dumps(kubeconfig), file=copy, flush=True)
        kube = await Kube.connect(Path(copy.name), _TIMEOUT_SECONDS)
    async with aclosing(kube):
        await cluster_setup.apply_manifests(kube)
        if not await cluster_setup.definitions_established(kube):
            raise Unavailable("Kubernetes", "it does not serve Moorage's kinds yet")
        token = await cluster_setup.service_account_token(kube)
    kubeconfig["users"][0]["user"] = {"token": token}
    write_private(own_kubeconfig, json.dumps(kubeconfig, indent=2))


async def prepare_realm(env: Mapping[str, str]) -> None:
    """The local cluster's realm, unless it exists."""
    realm = local_realm(
        name=env["MOORAGE_KEYCLOAK_REALM"],
        client_secret=env["MOORAGE_KEYCLOAK_CLIENT_SECRET"],
        admin_password=env["MOORAGE_ADMIN_PASSWORD"],
    )
    # A browser on the host can seem to come from any address, and Keycloak would then want TLS.
    realm["sslRequired"] = "none"
    all_realms = Keycloak(
        url=env["MOORAGE_KEYCLOAK_URL"],
        realm="",
        client_id="admin-cli",
        client_secret=None,
        timeout=_TIMEOUT_SECONDS,
        login=Login("master", env["KEYCLOAK_ADMIN"], env["KEYCLOAK_ADMIN_PASSWORD"]),
    )
    try:
        await all_realms.sign_in()
        if all(each["realm"] != realm["realm"] for each in await all_realms.get()):
            await all_realms.write("POST", body=realm)
    finally:
        await all_realms.close()


async def _patiently(attempt: Callable[[], Awaitable[None]]) -> None:
    """The other containers are still starting."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await attempt()
        except Unavailable as outage:
            if time.monotonic() > deadline:
                raise
            print(f"Waiting for {outage.service}: {outage.problem}", flush=True)
        await asyncio.sleep(3)


async def _prepare(env: Mapping[str, str]) -> None:
    admin, own = Path(env["KUBECONFIG"]), Path(env["MOORAGE_KUBECONFIG"])
    await _patiently(lambda: prepare_cluster(admin, env["KUBERNETES_URL"], own))
    await _patiently(lambda: prepare_realm(env))


if __name__ == "__main__":
    try:
        asyncio.run(_prepare(os.environ))
    except MoorageError as error:
        sys.exit(str(error))
    print("The cluster and the realm are ready.")
