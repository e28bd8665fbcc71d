"""What all of Cray's routes share: the check of the caller, the parameters, and RFC 7807."""

from collections.abc import Awaitable, Callable, Collection, Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from graphql_api.api.access import Access
from graphql_api.api.callers import Callers
from graphql_api.api.errors import problem, problem_response
from graphql_api.base.errors import BadInput, Forbidden, MoorageError
from graphql_api.base.names import shortened
from graphql_api.definitions.reader import Reader
from graphql_api.identity.caller import Caller
from graphql_api.manifests.shapes import unknown_field

_PREFIX = "/apis/uas-mgr"

_Handler = Callable[[Caller, Request], Awaitable[object]]
# For each path and method, who may call it, and what it does.
Paths = dict[str, dict[str, tuple[Access, _Handler]]]


def route(callers: Callers, path: str, methods: Mapping[str, tuple[Access, _Handler]]) -> Route:
    async def respond(request: Request) -> Response:
        access, handle = methods["GET" if request.method == "HEAD" else request.method]
        try:
            caller = await callers.identify(request)
            if caller.is_hub:
                raise Forbidden(f"{path} is not open to the shared secret.")
            access.check(caller, f"{request.method} {path}")
            answer = await handle(caller, request)
        except MoorageError as error:
            return problem_response(error)
        return JSONResponse(answer, 201 if request.method == "POST" else 200)

    return Route(f"{_PREFIX}/v1{path}", respond, methods=list(methods))


async def unrouted(request: Request, error: Exception) -> Response:
    """For a path or a method that no route takes."""
    assert isinstance(error, HTTPException)
    path: str = request.scope["path"]
    if not f"{path}/".startswith(f"{_PREFIX}/"):
        return PlainTextResponse(error.detail, error.status_code, error.headers)
    allowed = sorted((error.headers or {}).get("Allow", "").replace(",", " ").split())
    advice = f"; use {', '.join(allowed)}" if allowed else ""
    detail = f"There is no route {request.method} {shortened(path, 200)}{advice}."
    return problem(error.status_code, detail, error.headers)


def parameters(request: Request, known: Collection[str] | None = None) -> dict[str, str]:
    """A filter that is misspelt must not be passed over, or a deletion would take everything."""
    given: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if given.setdefault(name, value) != value:
            raise BadInput(shortened(name, 60), "is given twice; join a list with commas")
    for name, entry in Reader(given).entries().items():
        if known is not None and name not in known:
            raise unknown_field(entry, known)
    return given
