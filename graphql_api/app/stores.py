"""The connections to the three stores."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from graphql_api.app.settings import Settings
from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.sql import Database
from graphql_api.base.errors import BadInput


@dataclass(frozen=True)
class Stores:
    database: Database
    kube: Kube
    keycloak: Keycloak


@contextlib.asynccontextmanager
async def open_stores(settings: Settings) -> AsyncIterator[Stores]:
    async with contextlib.AsyncExitStack() as cleanup:
        database = Database(settings.database_url.get_secret_value())
        cleanup.push_async_callback(database.close)
        try:
            kube = await Kube.connect(settings.kubeconfig, settings.request_seconds)
        except BadInput as error:
            raise BadInput("MOORAGE_KUBECONFIG", error.problem) from None
        cleanup.push_async_callback(kube.aclose)
        keycloak = Keycloak(
            url=settings.keycloak_url,
            realm=settings.keycloak_realm,
            client_id=settings.keycloak_client_id,
            client_secret=settings.keycloak_client_secret.get_secret_value(),
            timeout=settings.request_seconds,
        )
        cleanup.push_async_callback(keycloak.close)
        yield Stores(database, kube, keycloak)
