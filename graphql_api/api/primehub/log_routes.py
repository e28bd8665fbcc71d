"""PrimeHub's routes for the logs of jobs and notebooks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from graphql_api.api.callers import caller_of
from graphql_api.api.errors import http_error
from graphql_api.app.services import Services
from graphql_api.base.errors import BadInput, MoorageError
from graphql_api.base.names import is_numeral
from graphql_api.identity.caller import Caller
from graphql_api.pods.log_streams import LogSource, Wanted

JOB_LOG_PATH = "/api/logs/namespaces/{namespace}/phjobs/{id}"

_RECHECK_SECONDS = 3
# A log is the user's text, and must never be taken for a page.
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Accel-Buffering": "no"}


def log_routes(services: Services) -> list[Route]:
    async def of_job(request: Request) -> Response:
        path = request.path_params
        return await respond(
            request,
            lambda who, wanted: services.logs.of_job(who, path["namespace"], path["id"], wanted),
        )

    async def of_notebook(request: Request) -> Response:
        return await respond(request, services.logs.of_notebook)

    async def respond(
        request: Request, find: Callable[[Caller, Wanted], Awaitable[LogSource]]
    ) -> Response:
        try:
            caller = await caller_of(request, services)
            source = await find(caller, _wanted(request))
            await anext(source.chunks)
        except MoorageError as error:
            return JSONResponse(*http_error(error))

        async def until_refused() -> None:
            header = request.headers["authorization"]
            with contextlib.suppress(MoorageError):
                while True:
                    await asyncio.sleep(_RECHECK_SECONDS)
                    now = await services.authentication.identify_again(header, caller)
                    if not source.is_open_to(now):
                        return

        return StreamingResponse(_cut_off(source, until_refused), 200, _HEADERS, "text/plain")

    return [Route(JOB_LOG_PATH, of_job), Route("/api/logs/jupyterhub", of_notebook)]


async def _cut_off(source: LogSource, until: Callable[[], Awaitable[None]]) -> AsyncIterator[bytes]:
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
