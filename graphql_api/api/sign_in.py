"""Tells `moorage login`, which has no token yet, where this server's users sign in."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from graphql_api.client.device_flow import SIGN_IN_PATH
from graphql_api.install.realm import CLI_CLIENT


def sign_in_route(issuer: str) -> Route:
    async def describe(_request: Request) -> Response:
        return JSONResponse({"issuer": issuer, "clientId": CLI_CLIENT})

    return Route(SIGN_IN_PATH, describe)
