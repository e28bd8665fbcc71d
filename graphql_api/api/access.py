"""Who may call a root field. Services then check the particular group, object or input field."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from strawberry.extensions import FieldExtension
from strawberry.extensions.field_extension import AsyncExtensionResolver, SyncExtensionResolver
from strawberry.utils.await_maybe import await_maybe

from graphql_api.api.context import Info
from graphql_api.app.logs import note_field
from graphql_api.base.errors import Forbidden
from graphql_api.identity.caller import Caller, Scope


@dataclass(frozen=True)
class _Rule:
    who: str
    # A Moorage token needs one of these. A Keycloak sign-in has them all.
    scopes: tuple[Scope, ...]
    admins_only: bool = False


class Access(Enum):
    READ = _Rule("any user", (Scope.READ,))
    READ_OR_LAUNCH = _Rule("any user", (Scope.READ, Scope.LAUNCH))
    LAUNCH = _Rule("any user", (Scope.LAUNCH,))
    MANAGE = _Rule("any user", (Scope.ADMIN,))
    ADMIN_READ = _Rule("administrators", (Scope.READ,), admins_only=True)
    ADMIN = _Rule("administrators", (Scope.ADMIN,), admins_only=True)
    BROKER = _Rule("brokers", (Scope.BROKER,))
    HUB = _Rule("PrimeHub's shared secret alone", (), admins_only=True)

    @property
    def description(self) -> str:
        needs = f" A Moorage token needs the scope {self._scopes}." if self._scopes else ""
        return f"For {self.value.who}.{needs}"

    def check(self, caller: Caller, field: str) -> None:
        if self is Access.HUB:
            raise Forbidden(f"{field} is for PrimeHub's shared secret alone.")
        if self is Access.BROKER and not (caller.credential.token_id and caller.is_admin):
            raise Forbidden(f"{field} needs a BROKER token whose owner is an administrator.")
        if self.value.admins_only:
            caller.require_admin(f"call {field}")
        if not any(map(caller.has_scope, self.value.scopes)):
            raise Forbidden(f"{field} needs a token with the scope {self._scopes}.")

    @property
    def _scopes(self) -> str:
        return " or ".join(self.value.scopes)


class Guard(FieldExtension):
    def __init__(self, access: Access, *, hub: bool) -> None:
        """`hub` also opens the field to PrimeHub's shared secret."""
        self.access = access
        self.hub = hub or access is Access.HUB

    def check(self, info: Info) -> None:
        note_field(info.field_name)
        if not info.context.caller.is_hub:
            self.access.check(info.context.caller, info.field_name)
        elif not self.hub:
            raise Forbidden(f"{info.field_name} is not open to the shared secret.")

    def resolve(self, next_: SyncExtensionResolver, source: Any, info: Info, **kwargs: Any) -> Any:
        self.check(info)
        return next_(source, info, **kwargs)

    async def resolve_async(
        self, next_: AsyncExtensionResolver, source: Any, info: Info, **kwargs: Any
    ) -> Any:
        self.check(info)
        # A subscription gives a generator, which is not awaited.
        return await await_maybe(next_(source, info, **kwargs))
