"""Who an HTTP request is from."""

import contextlib

from starlette.requests import HTTPConnection

from graphql_api.app.services import Services
from graphql_api.base.errors import Unavailable
from graphql_api.identity.caller import Caller


async def caller_of(request: HTTPConnection, services: Services) -> Caller:
    """With the mirrors brought up to all that any replica has written."""
    header = request.headers.get("authorization", "")
    if header:
        with contextlib.suppress(Unavailable):
            await services.catch_up()
    caller = await services.authentication.identify(header)
    await services.health.require_loaded()
    return caller


def origin_of(request: HTTPConnection, public_url: str | None) -> str:
    return (public_url or str(request.base_url)).rstrip("/")
