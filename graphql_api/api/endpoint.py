"""GraphQL over HTTP."""

import json
from typing import Any
from urllib.parse import parse_qsl

import orjson
from cross_web import AsyncHTTPRequestAdapter, HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL
from strawberry.http import GraphQLRequestData
from strawberry.types import ExecutionResult

from graphql_api.api.callers import caller_of, origin_of
from graphql_api.api.context import Context
from graphql_api.api.errors import INVALID_DOCUMENT, UNAUTHENTICATED, format_error
from graphql_api.api.playground.page import Playground
from graphql_api.api.schema import build_schema, primehub_fields
from graphql_api.app.services import Services
from graphql_api.base.errors import MoorageError

_FORM = "application/x-www-form-urlencoded"


class Endpoint(GraphQL[Context, None]):
    def __init__(self, services: Services, playground: Playground, public_url: str | None) -> None:
        super().__init__(build_schema())
        self._services = services
        self._playground = playground
        self._public_url = public_url
        self._primehub_fields = primehub_fields()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self.run(Request(scope, receive))
        except HTTPException as error:
            # As JSON, since PrimeHub's SDK reads every answer as that.
            body = {"errors": [{"message": error.reason, "extensions": {"code": INVALID_DOCUMENT}}]}
            response = Response(self.encode_json(body), error.status_code, None, "application/json")
        await response(scope, receive, send)

    async def parse_http_body(self, request: AsyncHTTPRequestAdapter) -> Any:
        if request.method == "POST" and (request.content_type or "").startswith(_FORM):
            # What PrimeHub's SDK sends.
            form = dict(parse_qsl(bytes(await request.get_body()).decode(errors="replace")))
            variables = self.parse_json(form.get("variables") or "{}")
            return GraphQLRequestData(form.get("query"), variables, form.get("operationName"), None)
        return await super().parse_http_body(request)

    def parse_json(self, data: str | bytes) -> Any:
        try:
            parsed = orjson.loads(data)
        except orjson.JSONDecodeError as error:
            raise HTTPException(400, f"The request is not valid JSON: {error}") from None
        if not isinstance(parsed, dict) and parsed is not None:
            raise HTTPException(400, "The request must be one JSON object.")
        return parsed or {}

    async def get_context(self, request: Request | WebSocket, response: object) -> Context:
        origin = origin_of(request, self._public_url)
        try:
            return Context(self._services, await caller_of(request, self._services), origin)
        except MoorageError as error:
            return Context(self._services, error, origin)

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
