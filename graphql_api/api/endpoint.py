"""GraphQL over HTTP, with subscriptions as server-sent events."""

import json
from typing import Any

import orjson
from cross_web import AsyncHTTPRequestAdapter, HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from strawberry.asgi import GraphQL
from strawberry.http import GraphQLRequestData
from strawberry.subscriptions import GRAPHQL_SSE_PROTOCOL
from strawberry.types import ExecutionResult

from graphql_api.api.context import Context
from graphql_api.api.errors import INVALID_DOCUMENT, UNAUTHENTICATED, retry_after
from graphql_api.api.limits.bodies import read_body, read_form, read_json
from graphql_api.api.operations import Operations
from graphql_api.api.pages.page import Page
from graphql_api.base.errors import LimitExceeded, MoorageError, TooFrequent

_FORM = "application/x-www-form-urlencoded"


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        identity = self.state.context.identity
        return await read_body(self, identity if isinstance(identity, MoorageError) else None)


class Endpoint(GraphQL[Context, None]):
    def __init__(self, operations: Operations, playground: Page) -> None:
        super().__init__(operations.schema, subscription_protocols=[GRAPHQL_SSE_PROTOCOL])
        self._operations = operations
        self._playground = playground

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = _BoundedRequest(scope, receive)
        try:
            request.state.context = await self._operations.context(request)
            response = await self.run(request, request.state.context)
        except HTTPException as error:
            # As JSON, since PrimeHub's SDK reads every answer as that.
            body = {"errors": [{"message": error.reason, "extensions": {"code": INVALID_DOCUMENT}}]}
            response = self._json(body, error.status_code)
        except LimitExceeded as error:
            status = 413 if error.limit == "body size" else 400
            response = self._json(self._operations.refusal(error), status)
            if isinstance(error, TooFrequent):
                response.status_code = 429
                response.headers["Retry-After"] = retry_after(error)
        except MoorageError as error:
            response = self.create_response(
                self._operations.refusal(error), await self.get_sub_response(request)
            )
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def parse_http_body(self, request: AsyncHTTPRequestAdapter) -> Any:
        if request.method != "POST" or not (request.content_type or "").startswith(_FORM):
            return await super().parse_http_body(request)
        # What PrimeHub's SDK sends.
        form = read_form(bytes(await request.get_body()))
        if form is None:
            raise HTTPException(400, "A form has query, variables and operationName.")
        variables = self.parse_json(form.get("variables") or "{}")
        return GraphQLRequestData(form.get("query"), variables, form.get("operationName"), None)

    def parse_json(self, data: str | bytes) -> Any:
        try:
            parsed = read_json(data)
        except ValueError as error:
            raise HTTPException(400, f"The request is not valid JSON: {error}") from None
        if not isinstance(parsed, dict) and parsed is not None:
            raise HTTPException(400, "The request must be one JSON object.")
        return parsed or {}

    async def execute_operation(self, *positional: Any, **named: Any) -> Any:
        given = named["request_data"]
        self._operations.check(named["request"], given.query, given.variables, named["context"])
        return await super().execute_operation(*positional, **named)

    async def render_graphql_ide(self, request: Request) -> Response:
        return self._playground.respond(request)

    async def process_result(self, request: Request, result: ExecutionResult) -> Any:
        return self._operations.answer(result, request.state.context)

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

    def _json(self, body: object, status: int) -> Response:
        return Response(self.encode_json(body), status, media_type="application/json")
