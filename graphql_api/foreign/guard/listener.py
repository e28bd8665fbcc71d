"""Where the API server calls the guard: over TLS, on a port that serves nothing else."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import orjson
from aiohttp import web

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Unavailable
from graphql_api.devices.inventory import Inventory
from graphql_api.foreign.guard import reviews
from graphql_api.foreign.guard.namespaces import GuardedNamespaces

# An object of up to 3 MiB, and its old version.
_LARGEST_REVIEW = 7 * 2**20
_GRACE_SECONDS = 2


class Listener:
    def __init__(self, inventory: Inventory, namespaces: GuardedNamespaces) -> None:
        self._inventory = inventory
        self._namespaces = namespaces

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int, tls: ssl.SSLContext) -> AsyncIterator[None]:
        """Raises OSError if the port cannot be had."""
        app = web.Application(client_max_size=_LARGEST_REVIEW)
        app.router.add_post("/hold", partial(_handle, self._hold))
        app.router.add_post("/label", partial(_handle, self._label))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=_GRACE_SECONDS)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
            yield
        finally:
            await runner.cleanup()

    async def _hold(self, review: Document) -> Document:
        try:
            # Just after a start, a declared class would pass for a misspelling.
            for mirror in self._inventory.mirrors:
                await mirror.freshness.require_loaded()
        except Unavailable as outage:
            return reviews.refused(review, 503, str(outage))
        return reviews.hold(review, lambda: self._inventory.fleet)

    async def _label(self, review: Document) -> Document:
        return reviews.label(review, self._namespaces.wanted)


async def _handle(
    answer: Callable[[Document], Awaitable[Document]], request: web.Request
) -> web.Response:
    try:
        review = orjson.loads(await request.read())
    except (orjson.JSONDecodeError, ConnectionError):
        review = None
    needed = (("uid",), ("operation",), ("kind", "kind"), ("object", "metadata"))
    if any(dig(review, "request", *path) is None for path in needed):
        raise web.HTTPBadRequest(text="This is no AdmissionReview of a create or an update.\n")
    return web.Response(body=orjson.dumps(await answer(review)), content_type="application/json")
