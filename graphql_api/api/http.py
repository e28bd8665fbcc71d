"""The HTTP routes."""

import contextlib
import json
from typing import Any

import orjson
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL
from strawberry.types import ExecutionResult

from graphql_api.api.context import Context
from graphql_api.api.errors import INVALID_DOCUMENT, UNAUTHENTICATED, format_error
from graphql_api.api.health import health_routes
from graphql_api.api.playground.page import Playground
from graphql_api.api.schema import build_schema, primehub_fields
from graphql_api.app.services import Services
from graphql_api.base.errors import MoorageError, Unavailable

GRAPHQL_PATH = "/api/graphql"


class _Endpoint(GraphQL[Context, None]):
    def __init__(self, services: Services, playground: Playground) -> None:
        super().__init__(build_schema())
        self._services = services
        self._playground = playground
        self._primehub_fields = primehub_fields()

    async def get_context(self, request: Request | WebSocket, response: object) -> Context:
        services, header = self._services, request.headers.get("authorization", "")
        try:
            if header:
                with contextlib.suppress(Unavailable):
                    await services.catch_up()
            caller = await services.authentication.identify(header)
            await services.health.require_loaded()
        except MoorageError as error:
            return Context(services, error)
        return Context(services, caller)

    async def render_graphql_ide(self, request: Request) -> Response:
        return self._playground.page()

    async def process_result(self, request: Request, result: ExecutionResult) -> Any:
        if not result.errors:
            return {"data": result.data}
        errors = [format_error(error, self._primehub_fields) for error in result.errors]
        return {"data": result.data, "errors": errors}

    def create_response(self, response_data: Any, sub_response: Response) -> Response:
        codes = {error["extensions"]["code"] for error in response_data.get("errors", ())}
        response = super().create_response(response_data, sub_response)
        if UNAUTHENTICATED in codes:
            response.status_code = 401
            response.headers["WWW-Authenticate"] = "Bearer"
        elif INVALID_DOCUMENT in codes:
            response.status_code = 400
        return response

    def encode_json(self, data: object) -> bytes:
        try:
            return orjson.dumps(data)
        except TypeError:
            # Half of a surrogate pair, or an integer beyond 64 bits.
            return json.dumps(data).encode()


def create_app(services: Services, playground: Playground) -> Starlette:
    async def to_playground(_request: Request) -> Response:
        return RedirectResponse(GRAPHQL_PATH)

    return Starlette(
        routes=[
            Route(GRAPHQL_PATH, _Endpoint(services, playground)),
            *playground.routes,
            *health_routes(services.health),
            Route("/", to_playground),
            Route("/api/", to_playground),
        ]
    )
