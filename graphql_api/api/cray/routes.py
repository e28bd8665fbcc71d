"""Cray's routes. Each of those for configuration calls one method of `CrayConfig`."""

from importlib.metadata import version

from starlette.requests import Request
from starlette.routing import Route

from graphql_api.api.access import Access
from graphql_api.api.callers import Callers
from graphql_api.api.cray.instances import InstanceRoutes
from graphql_api.api.cray.routing import Paths, parameters, route
from graphql_api.base.errors import Conflict
from graphql_api.identity.caller import Caller
from graphql_api.manifests.cray.config import CrayConfig
from graphql_api.manifests.cray.forms import CLASS, IMAGE, RESOURCE, VOLUME, Form
from graphql_api.uai.service import Uais

_COLLECTIONS = {"images": IMAGE, "volumes": VOLUME, "resources": RESOURCE, "classes": CLASS}


def cray_routes(config: CrayConfig, uais: Uais, callers: Callers) -> list[Route]:
    about = {"service_name": "cray-uas-mgr", "version": version("moorage")}

    async def info(_caller: Caller, _request: Request) -> object:
        return about

    async def images(caller: Caller, _request: Request) -> object:
        return config.images_for(caller)

    async def reset(caller: Caller, _request: Request) -> object:
        for uai in await uais.all(caller):
            if uai.snapshot.uai_class and not uai.end:
                raise Conflict(f'The UAI "{uai.name}" still uses its class; delete all UAIs first.')
        return await config.reset(caller)

    paths: Paths = {
        "/mgr-info": {"GET": (Access.READ_OR_LAUNCH, info)},
        "/images": {"GET": (Access.READ_OR_LAUNCH, images)},
        "/admin/config": {"DELETE": (Access.ADMIN, reset)},
        **InstanceRoutes(uais, config).paths(),
    }
    for collection, form in _COLLECTIONS.items():
        paths |= _config_paths(config, f"/admin/config/{collection}", form)
    return [route(callers, path, methods) for path, methods in paths.items()]


def _config_paths(config: CrayConfig, path: str, form: Form) -> Paths:
    async def list_(_caller: Caller, _request: Request) -> object:
        return config.all(form)

    async def describe(_caller: Caller, request: Request) -> object:
        return config.one(form, request.path_params["id"])

    async def create(caller: Caller, request: Request) -> object:
        return await config.create(caller, form, parameters(request))

    async def update(caller: Caller, request: Request) -> object:
        return await config.update(caller, form, request.path_params["id"], parameters(request))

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
