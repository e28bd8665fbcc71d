"""PrimeHub's routes for the logs of jobs and notebooks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from graphql_api.api.callers import Callers
from graphql_api.api.errors import http_error
from graphql_api.base.errors import BadInput, MoorageError
from graphql_api.base.names import is_numeral
from graphql_api.client.api import JOB_LOG_PATH
from graphql_api.identity.caller import Caller
from graphql_api.pods.log_streams import LogSource, LogStreams, Wanted

_RECHECK_SECONDS = 3
# A log is the user's text, and must never be taken for a page.
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Accel-Buffering": "no"}


def log_routes(logs: LogStreams, callers: Callers) -> list[Route]:
    async def of_job(request: Request) -> Response:
        path = request.path_params
        return await respond(
            request,
            lambda who, wanted: logs.of_job(who, path["namespace"], path["id"], wanted),
        )

    async def of_notebook(request: Request) -> Response:
        return await respond(request, logs.of_notebook)

    async def respond(
        request: Request, find: Callable[[Caller, Wanted], Awaitable[LogSource]]
    ) -> Response:
        held = contextlib.ExitStack()
        try:
            caller = await callers.identify(request)
            held.enter_context(callers.streams.one_more(caller.user.id))
            source = await find(caller, _wanted(request))
            await anext(source.chunks)
        except BaseException as error:
            held.close()
            if isinstance(error, MoorageError):
                return JSONResponse(*http_error(error))
            raise

        async def until_refused() -> None:
            header = request.headers["authorization"]
            with contextlib.suppress(MoorageError):
                while True:
                    await asyncio.sleep(_RECHECK_SECONDS)
                    if not source.is_open_to(await callers.identify_again(header, caller)):
                        return

        tells_why = request.query_params.get("errorLine") != "false"
        return _Stream(_cut_off(source, until_refused, tells_why=tells_why), held)

    return [Route(JOB_LOG_PATH, of_job), Route("/api/logs/jupyterhub", of_notebook)]


class _Stream(StreamingResponse):
    def __init__(self, chunks: AsyncIterator[bytes], held: contextlib.ExitStack) -> None:
        super().__init__(chunks, 200, _HEADERS, "text/plain")
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await super().__call__(scope, receive, send)


async def _cut_off(
    source: LogSource, until: Callable[[], Awaitable[None]], *, tells_why: bool
) -> AsyncIterator[bytes]:
    """The source's chunks, until it ends or `until` returns."""
    end = asyncio.ensure_future(until())
    chunk = asyncio.ensure_future(anext(source.chunks, None))
    try:
        while True:
            await asyncio.wait([chunk, end], return_when=asyncio.FIRST_COMPLETED)
            if end.done() or (data := chunk.result()) is None:
                return
            yield data
            chunk = asyncio.ensure_future(anext(source.chunks, None))
    except MoorageError as error:
        if tells_why:
            yield f"\n{error}\n".encode()
    finally:
        end.cancel()
        chunk.cancel()


def _wanted(request: Request) -> Wanted:
    query = request.query_params
    tail = query.get("tailLines")
    if tail and not is_numeral(tail, 9):
        raise BadInput("tailLines", "must be a number of lines")
    return Wanted(
        query.get("follow") == "true", int(tail) if tail else None, query.get("container")
    )
