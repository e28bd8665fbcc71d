"""Serves the API until told to stop."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import Iterator

import uvicorn

from graphql_api.api.http import create_app
from graphql_api.api.preparation import prepared_lists
from graphql_api.api.sockets import LARGEST_MESSAGE
from graphql_api.app.settings import Settings
from graphql_api.app.wiring import open_services
from graphql_api.base.errors import BadInput
from graphql_api.client.api import GRAPHQL_PATH

_GRACE_SECONDS = 10
# With the usual ones, a burst of launches has its live objects looked through again and again.
_COLLECTION_THRESHOLDS = (50_000, 20, 20)

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # Uvicorn would raise the signal again afterwards, and cut short our own shutdown.
        yield


async def serve(settings: Settings) -> None:
    with _listen(settings.host, settings.port) as listener:
        async with open_services(settings) as services, prepared_lists(services):
            config = uvicorn.Config(
                create_app(services, settings),
                lifespan="off",
                log_config=None,
                log_level="warning",
                access_log=False,
                server_header=False,
                ws="websockets-sansio",
                ws_max_size=LARGEST_MESSAGE,
                # Longer than a proxy keeps an idle connection, or it would send into a closing one.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
            server = _Server(config)
            # The modules and the schema stay for good, and would add 0.2 s to each full collection.
            gc.collect()
            gc.freeze()
            gc.set_threshold(*_COLLECTION_THRESHOLDS)

            def stop() -> None:
                # Load balancers take a moment to hear of it. A second signal cuts that short.
                drain = 0 if services.health.is_stopping else settings.drain_seconds
                services.health.is_stopping = True
                log.info("stopping in %g s", drain)
                asyncio.get_running_loop().call_later(drain, setattr, server, "should_exit", True)

            for stop_signal in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(stop_signal, stop)
            log.info("serving http://%s:%d%s", settings.host, settings.port, GRAPHQL_PATH)
            await server.serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        problem = f"{host}:{port} cannot be listened on: {error.strerror}"
        raise BadInput("MOORAGE_HOST and MOORAGE_PORT", problem) from None
    # Connections inherit it. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
