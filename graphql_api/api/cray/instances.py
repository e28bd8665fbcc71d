"""Cray's routes for running UAIs. Each translates its parameters, and calls `Uais`."""

from collections.abc import Mapping, Sequence

from starlette.requests import Request

from graphql_api.api.access import Access
from graphql_api.api.cray.descriptions import described
from graphql_api.api.cray.routing import Paths, parameters
from graphql_api.api.cray.uploads import uploaded_text
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, NotFound
from graphql_api.base.names import shortened
from graphql_api.definitions.reader import Reader
from graphql_api.identity.caller import Caller
from graphql_api.identity.ssh.public_keys import parse_public_key
from graphql_api.manifests.cray import values
from graphql_api.manifests.cray.config import CrayConfig
from graphql_api.uai.model import Uai
from graphql_api.uai.request import UaiRequest
from graphql_api.uai.service import Uais

# For each field of a request, Cray's parameter. Only `group` is Moorage's own.
_LEGACY = {"image": "imagename", "ports": "ports", "group": "group"}
_ADMIN = {
    "uaiClass": "class_id",
    "owner": "owner",
    "passwd": "passwd_str",
    "publicKey": "publickey_str",
    "name": "uai_name",
    "group": "group",
}


class InstanceRoutes:
    def __init__(self, uais: Uais, config: CrayConfig) -> None:
        self._uais = uais
        self._config = config

    def paths(self) -> Paths:
        return {
            "/uas": {
                "GET": (Access.READ_OR_LAUNCH, self._list_own),
                "POST": (Access.LAUNCH, self._create_own),
                "DELETE": (Access.LAUNCH, self._delete_own),
            },
            "/uais": {
                "GET": (Access.READ_OR_LAUNCH, self._list_visible),
                "DELETE": (Access.LAUNCH, self._delete_visible),
            },
            "/admin/uais": {
                "GET": (Access.ADMIN_READ, self._list),
                "POST": (Access.ADMIN, self._create),
                "DELETE": (Access.ADMIN, self._delete),
            },
            "/admin/uais/{name}": {"GET": (Access.ADMIN_READ, self._describe)},
        }

    async def _list_own(self, caller: Caller, _request: Request) -> object:
        return await self._listed(await self._own(caller))

    async def _create_own(self, caller: Caller, request: Request) -> object:
        given = _non_empty(parameters(request, _LEGACY.values()))
        key = await uploaded_text(request, "publickey")
        image = given.get("imagename")
        wanted = UaiRequest(
            public_key=None if key is None else parse_public_key("publickey", key).line,
            image=image and self._config.image_id(caller, image),
            ports=tuple(values.ports(Reader(given).at("ports"))),
            group=given.get("group"),
        )
        return await self._created(caller, wanted, _LEGACY | {"publicKey": "publickey"})

    async def _delete_own(self, caller: Caller, request: Request) -> object:
        given = _filters(request, "uai_list")
        return await self._delete_listed(caller, await self._own(caller), given)

    async def _list_visible(self, caller: Caller, request: Request) -> object:
        given = _non_empty(parameters(request, ("username", "host")))
        listed = await self._listed(await self._of_users(caller, given.get("username")))
        return [each for each in listed if given.get("host") in (None, each.get("uai_host"))]

    async def _delete_visible(self, caller: Caller, request: Request) -> object:
        username = _filters(request, "username").get("username")
        return await self._deleted(caller, await self._of_users(caller, username))

    async def _list(self, caller: Caller, request: Request) -> object:
        given = _non_empty(parameters(request, ("class_id", "owner")))
        return await self._listed(await self._matching(caller, given))

    async def _describe(self, caller: Caller, request: Request) -> object:
        if uai := await self._uais.get(caller, name := request.path_params["name"]):
            return await self._described(uai)
        raise NotFound("UAI", name)

    async def _create(self, caller: Caller, request: Request) -> object:
        given = _non_empty(parameters(request, _ADMIN.values()))
        wanted = UaiRequest(
            uai_class=given.get("class_id") or self._config.default_class_id(),
            owner=given.get("owner"),
            group=given.get("group"),
            name=given.get("uai_name"),
            passwd=given.get("passwd_str"),
            public_key=given.get("publickey_str"),
        )
        return await self._created(caller, wanted, _ADMIN)

    async def _delete(self, caller: Caller, request: Request) -> object:
        if not (given := _filters(request, "class_id", "owner", "uai_list")):
            advice = "'cray uas uais delete' deletes all users' UAIs, and asks first"
            raise BadInput("uai_list", f"is needed, or class_id or owner; {advice}")
        if "uai_list" in given:
            return await self._delete_listed(caller, await self._uais.all(caller), given)
        return await self._deleted(caller, await self._matching(caller, given))

    async def _own(self, caller: Caller) -> list[Uai]:
        return await self._of_users(caller, caller.user.username)

    async def _of_users(self, caller: Caller, username: str | None) -> list[Uai]:
        found = await self._uais.all(caller, owner=username)
        return [uai for uai in found if not uai.snapshot.is_broker]

    async def _matching(self, caller: Caller, given: Mapping[str, str]) -> list[Uai]:
        owner, uai_class = given.get("owner"), given.get("class_id")
        return await self._uais.all(caller, owner=owner, uai_class=uai_class)

    async def _created(
        self, caller: Caller, wanted: UaiRequest, own_names: Mapping[str, str]
    ) -> Document:
        try:
            uai = await self._uais.create(caller, wanted)
        except BadInput as error:
            raise BadInput(own_names.get(error.field, error.field), error.problem) from None
        except NotFound as error:
            field = {"image": "image", "user": "owner", "group": "group"}.get(error.kind)
            raise BadInput(own_names.get(field or "uaiClass", error.kind), str(error)) from None
        warnings = uai.workload.spec.warnings
        return await self._described(uai) | ({"warnings": warnings} if warnings else {})

    async def _delete_listed(
        self, caller: Caller, uais: Sequence[Uai], given: Mapping[str, str]
    ) -> list[str]:
        listed = Reader(given).at("uai_list").required("name the UAIs, joined by commas")
        names = dict.fromkeys(values.ids(listed))
        if not (found := [uai for uai in uais if uai.name in names]):
            raise NotFound("UAI", shortened(", ".join(names), 200))
        known = {uai.name for uai in found}
        missing = (f"Failed to delete {name}: not found" for name in names if name not in known)
        return [*await self._deleted(caller, found), *missing]

    async def _deleted(self, caller: Caller, uais: Sequence[Uai]) -> list[str]:
        return [f"Successfully deleted {uai.name}" for uai in await self._uais.delete(caller, uais)]

    async def _listed(self, uais: Sequence[Uai]) -> list[Document]:
        return [await self._described(uai) for uai in uais]

    async def _described(self, uai: Uai) -> Document:
        return described(uai, self._uais.standing(await self._uais.explained(uai)), utc_now())


def _non_empty(given: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in given.items() if value}


def _filters(request: Request, *known: str) -> dict[str, str]:
    """For a deletion, where an empty one is more likely a slip than a wish to delete all."""
    given = parameters(request, known)
    for name, value in given.items():
        if not value:
            raise BadInput(name, "is empty; give a value, or leave it out")
    return given
