"""Each route checks its caller, calls one method of `CrayConfig`, and answers as Cray does."""

from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from graphql_api.api.access import Access
from graphql_api.api.callers import Callers
from graphql_api.api.errors import problem_response
from graphql_api.base.errors import BadInput, Forbidden, MoorageError
from graphql_api.base.names import shortened
from graphql_api.identity.caller import Caller
from graphql_api.manifests.cray.config import CrayConfig
from graphql_api.manifests.cray.forms import CLASS, IMAGE, RESOURCE, VOLUME, Form

_PREFIX = "/apis/uas-mgr/v1"
_COLLECTIONS = {"images": IMAGE, "volumes": VOLUME, "resources": RESOURCE, "classes": CLASS}

_Handler = Callable[[Caller, Request], Awaitable[object]]
# For each path and method, who may call it, and what it does.
_Paths = dict[str, dict[str, tuple[Access, _Handler]]]


def cray_routes(config: CrayConfig, callers: Callers) -> list[Route]:
    about = {"service_name": "cray-uas-mgr", "version": version("moorage")}

    async def info(_caller: Caller, _request: Request) -> object:
        return about

    async def images(caller: Caller, _request: Request) -> object:
        return config.images_for(caller)

    paths: _Paths = {
        "/mgr-info": {"GET": (Access.READ_OR_LAUNCH, info)},
        "/images": {"GET": (Access.READ_OR_LAUNCH, images)},
    }
    for collection, form in _COLLECTIONS.items():
        paths |= _config_paths(config, f"/admin/config/{collection}", form)
    return [_route(callers, path, methods) for path, methods in paths.items()]


def _config_paths(config: CrayConfig, path: str, form: Form) -> _Paths:
    async def list_(_caller: Caller, _request: Request) -> object:
        return config.all(form)

    async def describe(_caller: Caller, request: Request) -> object:
        return config.one(form, request.path_params["id"])

    async def create(caller: Caller, request: Request) -> object:
        return await config.create(caller, form, _parameters(request))

    async def update(caller: Caller, request: Request) -> object:
        return await config.update(caller, form, request.path_params["id"], _parameters(request))

    async def delete(caller: Caller, request: Request) -> object:
        return await config.delete(caller, form, request.path_params["id"])

    return {
        path: {"GET": (Access.ADMIN_READ, list_), "POST": (Access.ADMIN, create)},
        f"{path}/{{id}}": {
            "GET": (Access.ADMIN_READ, describe),
            "PATCH": (Access.ADMIN, update),
            "DELETE": (Access.ADMIN, delete),
        },
    }


def _route(callers: Callers, path: str, methods: Mapping[str, tuple[Access, _Handler]]) -> Route:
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

    return Route(_PREFIX + path, respond, methods=list(methods))


def _parameters(request: Request) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if parameters.setdefault(name, value) != value:
            raise BadInput(shortened(name, 60), "is given twice; join a list with commas")
    return parameters
