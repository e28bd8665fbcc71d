"""Who a request is from, and whether they may ask for more now."""

import contextlib
import time
from collections.abc import Iterator

from starlette.requests import HTTPConnection

from graphql_api.api.limits.allowances import OpenAtOnce, RequestRate
from graphql_api.app.logs import note
from graphql_api.app.services import Services
from graphql_api.app.settings import Settings
from graphql_api.base.errors import MoorageError, Unavailable
from graphql_api.identity.caller import Caller, Scope


class Callers:
    def __init__(self, services: Services, settings: Settings) -> None:
        self.streams = OpenAtOnce("subscriptions and log streams", settings.max_subscriptions)
        self.sockets = OpenAtOnce("WebSockets", settings.max_subscriptions)
        self._services = services
        self._rate = RequestRate(settings.max_requests_per_second)

    async def identify(self, request: HTTPConnection, header: str | None = None) -> Caller:
        """With the mirrors brought up to all that any replica has written."""
        header = header or request.headers.get("authorization", "")
        try:
            if header:
                with contextlib.suppress(Unavailable):
                    await self._services.catch_up()
            caller = await self._services.authentication.identify(header)
        except MoorageError:
            self.charge_stranger(request)
            raise
        note(user=caller.user.username, token_id=caller.credential.token_id)
        self._rate.charge(_payer(request, caller), time.monotonic())
        await self._services.health.require_loaded()
        return caller

    async def identify_again(self, header: str, caller: Caller) -> Caller:
        """For an open stream, which ends when this raises."""
        if self._services.health.is_stopping:
            raise Unavailable("This replica", "it is stopping")
        return await self._services.authentication.identify_again(header, caller)

    def charge_stranger(self, request: HTTPConnection) -> None:
        self._rate.charge(_payer(request, None), time.monotonic())

    @contextlib.contextmanager
    def paying_for_time(self, request: HTTPConnection, identity: object) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            spent = time.thread_time() - began
            self._rate.charge_time(_payer(request, identity), spent, time.monotonic())


def _payer(request: HTTPConnection, identity: object) -> str:
    if isinstance(identity, Caller):
        # A broker's requests are its users', and must not shut out whoever made its token.
        is_broker = identity.credential.scopes == {Scope.BROKER}
        return f"broker {identity.credential.token_id}" if is_broker else f"user {identity.user.id}"
    return f"address {request.client.host if request.client else ''}"


def origin_of(request: HTTPConnection, public_url: str | None) -> str:
    url = request.base_url
    return (public_url or str(url.replace(scheme=url.scheme.replace("ws", "http")))).rstrip("/")
