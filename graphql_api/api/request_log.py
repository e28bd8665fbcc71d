"""Gives each request an id, a line in the log, and a count in the metrics."""

import logging
import re
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphql_api.api.metrics import Metrics
from graphql_api.app.logs import serving
from graphql_api.base.names import new_id

REQUEST_ID = "X-Request-ID"

_USABLE_ID = re.compile(r"[-\w.:]{1,100}", re.ASCII)
_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PATCH", "DELETE")
_UNLOGGED = ("/healthz", "/api/health", "/readyz", "/metrics")

log = logging.getLogger(__name__)


class RequestLog:
    """It records the route's pattern, and never the path or the query: those can hold secrets."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get(REQUEST_ID, "")
        request_id = given if _USABLE_ID.fullmatch(given) else new_id()
        began, answered = time.perf_counter(), None
        status = 101 if scope["type"] == "websocket" else 500

        async def send_with_id(message: Message) -> None:
            nonlocal status, answered
            if message["type"] == "http.response.start":
                status, answered = message["status"], time.perf_counter()
                MutableHeaders(scope=message)[REQUEST_ID] = request_id
            await send(message)

        with serving(request_id) as notes:
            try:
                await self._app(scope, receive, send_with_id)
            finally:
                route = getattr(scope.get("route"), "path", "other")
                method = scope.get("method", "GET")
                method = method if method in _METHODS else "other"
                self._metrics.requests.labels(route, method, status).inc()
                if answered:
                    self._metrics.request_seconds.labels(route).observe(answered - began)
                for field in notes.get("fields", ()):
                    self._metrics.fields.labels(field).inc()
                if route not in _UNLOGGED:
                    seconds = round(time.perf_counter() - began, 4)
                    facts = {"route": route, "status": status, "seconds": seconds, **notes}
                    log.info("%s %s %d", method, route, status, extra={"facts": facts})
