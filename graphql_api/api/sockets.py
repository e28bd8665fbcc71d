"""GraphQL over WebSocket, by the protocol graphql-transport-ws."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

from starlette.requests import Request
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState
from strawberry.asgi import ASGIWebSocketAdapter, GraphQL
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

LARGEST_MESSAGE = 100_000

_SIGN_IN_TIME = timedelta(seconds=10)
_LONGEST_REASON = 120
_BAD_REQUEST, _FORBIDDEN, _SERVER_ERROR, _TRY_AGAIN_LATER = 4400, 4403, 1011, 1013

log = logging.getLogger(__name__)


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
                return await self.websocket.close(code, str(error))
        return await super().handle_connection_init(message)

    async def run_operation(self, operation: Operation[WebSocket, None]) -> None:
        async def send(type_: str, **rest: Any) -> None:
            message: Any = {"id": operation.id, "type": type_, **rest}
            await operation.send_operation_message(message)

        with contextlib.suppress(WebSocketDisconnected):
            try:
                await self._run(_checked(operation), send)
            except (LimitExceeded, BadInput) as error:
                await send("error", payload=self.view.operations.refusal(error)["errors"])
            except WebSocketDisconnected:
                raise
            except Exception:
                log.exception("an operation on a WebSocket failed")
                await self.websocket.close(_SERVER_ERROR, "Moorage failed. Its log says how.")

    async def _run(
        self, operation: Operation[WebSocket, None], send: Callable[..., Awaitable[None]]
    ) -> None:
        operations = self.view.operations
        context = await operations.context(self.context, self._header)
        operations.check(self.context, operation.query, operation.variables, context)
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
        return await send("complete")


class _Adapter(ASGIWebSocketAdapter):
    """Operations run side by side, so any of them may find that the socket has been closed."""

    async def send_json(self, message: Mapping[str, object]) -> None:
        if self.ws.application_state is WebSocketState.DISCONNECTED:
            raise WebSocketDisconnected
        await super().send_json(message)

    async def close(self, code: int, reason: str) -> None:
        # A reason may quote the caller, and must fit in 123 bytes.
        reason = reason.encode("ascii", "replace").decode()[:_LONGEST_REASON]
        if self.ws.application_state is not WebSocketState.DISCONNECTED:
            await super().close(code, reason)


def _is_well_formed(message: Any) -> bool:
    if not (isinstance(message, dict) and isinstance(message.get("id", ""), str)):
        return False
    return message.get("type") != "subscribe" or isinstance(message.get("payload"), dict)


def _checked(operation: Operation[WebSocket, None]) -> Operation[WebSocket, None]:
    if not isinstance(operation.query, str):
        raise BadInput("query", "must be a text")
    if not isinstance(operation.variables, dict | None):
        raise BadInput("variables", "must be an object")
    if not isinstance(operation.operation_name, str | None):
        raise BadInput("operationName", "must be a text")
    return operation


def _authorization(payload: dict[str, Any]) -> str | None:
    """A browser cannot set a WebSocket's headers, so this one may come in the first message."""
    headers = payload["headers"] if isinstance(payload.get("headers"), dict) else payload
    value = next((value for key, value in headers.items() if key.lower() == "authorization"), None)
    return value if isinstance(value, str) and value.isascii() else None


class SocketEndpoint(GraphQL[WebSocket, None]):
    graphql_transport_ws_handler_class = _Handler
    websocket_adapter_class = _Adapter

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
