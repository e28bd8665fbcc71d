"""GraphQL over WebSocket, by the protocol graphql-transport-ws."""

import contextlib
from datetime import timedelta
from typing import Any

from starlette.requests import Request
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from strawberry.asgi import GraphQL
from strawberry.http.exceptions import WebSocketDisconnected
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.subscriptions.protocols.graphql_transport_ws.handlers import (
    BaseGraphQLTransportWSHandler,
    Operation,
)
from strawberry.types import ExecutionResult
from strawberry.types.execution import PreExecutionError

from graphql_api.api.operations import Operations
from graphql_api.base.errors import BadInput, LimitExceeded, MoorageError, Unauthenticated
from graphql_api.base.names import shortened

LARGEST_MESSAGE = 100_000

_SIGN_IN_TIME = timedelta(seconds=10)
_LONGEST_REASON = 120
_BAD_REQUEST, _FORBIDDEN, _TRY_AGAIN_LATER = 4400, 4403, 1013


class _Handler(BaseGraphQLTransportWSHandler[WebSocket, None]):
    """Every operation identifies its caller anew, as a request by HTTP does."""

    view: "SocketEndpoint"
    _header: str | None = None

    async def handle(self) -> None:
        with contextlib.ExitStack() as self._held:
            await super().handle()

    async def handle_message(self, message: Any) -> None:
        if _is_well_formed(message):
            await super().handle_message(message)
        else:
            await self.websocket.close(_BAD_REQUEST, "That is no message of this protocol.")

    async def handle_connection_init(self, message: Any) -> None:
        message["payload"] = payload = message.get("payload") or {}
        if not self.connection_init_received:
            self._header = _authorization(payload if isinstance(payload, dict) else {})
            callers = self.view.operations.callers
            try:
                caller = await callers.identify(self.context, self._header)
                self._held.enter_context(callers.sockets.one_more(caller.user.id))
            except MoorageError as error:
                code = _FORBIDDEN if isinstance(error, Unauthenticated) else _TRY_AGAIN_LATER
                reason = shortened(str(error), _LONGEST_REASON).encode("ascii", "replace").decode()
                return await self.websocket.close(code, reason)
        return await super().handle_connection_init(message)

    async def run_operation(self, operation: Operation[WebSocket, None]) -> None:
        async def send(type_: str, **rest: Any) -> None:
            message: Any = {"id": operation.id, "type": type_, **rest}
            await operation.send_operation_message(message)

        operations = self.view.operations
        with contextlib.suppress(WebSocketDisconnected):
            try:
                context = await operations.context(self.context, self._header)
                operations.check(_checked(operation).query, context)
            except (LimitExceeded, BadInput) as error:
                return await send("error", payload=operations.refusal(error)["errors"])
            results = await self.schema.stream(
                operation.query,
                variable_values=operation.variables,
                context_value=context,
                operation_name=operation.operation_name,
            )
            async with contextlib.aclosing(results):
                async for result in results:
                    assert isinstance(result, ExecutionResult)
                    answer = operations.answer(result, context)
                    if isinstance(result, PreExecutionError):
                        return await send("error", payload=answer["errors"])
                    await send("next", payload=answer)
            await send("complete")
        return None


def _is_well_formed(message: Any) -> bool:
    if not (isinstance(message, dict) and isinstance(message.get("id", ""), str)):
        return False
    return message.get("type") != "subscribe" or isinstance(message.get("payload"), dict)


def _checked(operation: Operation[WebSocket, None]) -> Operation[WebSocket, None]:
    if not isinstance(operation.query, str):
        raise BadInput("query", "must be a text")
    if not isinstance(operation.variables, dict | None):
        raise BadInput("variables", "must be an object")
    return operation


def _authorization(payload: dict[str, Any]) -> str | None:
    """A browser cannot set a WebSocket's headers, so this one may come in the first message."""
    headers = payload["headers"] if isinstance(payload.get("headers"), dict) else payload
    value = next((value for key, value in headers.items() if key.lower() == "authorization"), None)
    return value if isinstance(value, str) and value.isascii() else None


class SocketEndpoint(GraphQL[WebSocket, None]):
    graphql_transport_ws_handler_class = _Handler

    def __init__(self, operations: Operations) -> None:
        super().__init__(
            operations.schema,
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=_SIGN_IN_TIME,
            max_subscriptions_per_connection=None,  # They are limited for each user instead.
        )
        self.operations = operations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with contextlib.suppress(WebSocketDisconnect):
            await super().__call__(scope, receive, send)

    async def get_context(self, request: Request | WebSocket, response: object) -> WebSocket:
        assert isinstance(request, WebSocket)
        return request

    def decode_json(self, data: str | bytes) -> object:
        try:
            return super().decode_json(data)
        except (RecursionError, ValueError):
            return None
