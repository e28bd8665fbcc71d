"""What the broker asks of Moorage's public API."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from graphql_api.base.batches import Batches
from graphql_api.base.errors import BadInput, MoorageError, Unavailable
from graphql_api.client.api import ApiError, Client, is_passing
from graphql_api.client.patience import despite_outages

T = TypeVar("T")

_STATE = "{ id uai group ended waiting target { host port username hostKey } hardAt warningAt }"
_KNOWS_KEY = (
    "query($login: String!, $key: String!) { brokerKnowsKey(login: $login, publicKey: $key) }"
)
_OPEN = f"mutation($data: LoginInput!) {{ openLogin(data: $data) {_STATE} }}"
_RENEW = f"mutation($ids: [ID!]!) {{ renewLogins(ids: $ids) {_STATE} }}"
_SIGN = "mutation($id: ID!, $key: String!) { signLoginKey(id: $id, publicKey: $key) }"
_CLOSE = "mutation($ids: [ID!]!) { closeLogins(ids: $ids) }"

_MOST_IDS = 1000
_REQUEST_SECONDS = 10
_RETRY_SECONDS = 0.5
_REQUESTS_AT_ONCE = 8
_RATE_PAUSE_SECONDS = 1
_OUTAGE = "Waiting for Moorage, which does not answer."

log = logging.getLogger(__name__)


class TokenRefused(MoorageError):
    def __init__(self) -> None:
        super().__init__("Moorage refuses this broker's token. Tell an administrator.")


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Target(_Answer):
    host: str
    port: int
    username: str
    host_key: str


class LoginState(_Answer):
    """Exactly one of `ended`, `waiting` and `target` is set."""

    id: str
    uai: str | None
    group: str | None
    ended: str | None
    waiting: str | None
    target: Target | None
    hard_at: datetime | None
    warning_at: datetime | None


class Moorage:
    """Each call is safe to repeat. It raises `Unavailable` if that may help."""

    def __init__(
        self, http: httpx.AsyncClient, url: str, token: Callable[[], str], creation_class: str
    ) -> None:
        self._client = Client(http, url, "")
        self._token = token
        self._creation_class = creation_class
        self._renewals = Batches(self._renew_all)
        self._logouts = Batches(self._close_all)
        self._turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._turns_resume_at = 0.0
        self._trouble: str | None = None

    async def knows_key(self, name: str, public_key: str) -> bool:
        return bool(await self._call_in_turn(_KNOWS_KEY, login=name, key=public_key))

    async def open(self, login_id: str, name: str, public_key: str, address: str) -> LoginState:
        data = {"id": login_id, "login": name, "publicKey": public_key, "client": address}
        state = await self._call_in_turn(_OPEN, data=data | {"uaiClass": self._creation_class})
        return LoginState.model_validate(state)

    async def sign(self, login_id: str, public_key: str) -> str:
        return str(await self._call_in_turn(_SIGN, id=login_id, key=public_key))

    async def renew(self, login_id: str) -> LoginState:
        return (await self._renewals.join(login_id))[login_id]

    async def close(self, login_id: str) -> None:
        await self._logouts.join(login_id)

    async def _renew_all(self, ids: list[str]) -> dict[str, LoginState]:
        pages = await self._in_pages(_RENEW, ids)
        return {state["id"]: LoginState.model_validate(state) for page in pages for state in page}

    async def _close_all(self, ids: list[str]) -> None:
        await self._in_pages(_CLOSE, ids)

    async def _in_pages(self, document: str, ids: list[str]) -> list[Any]:
        ids = list(set(ids))
        starts = range(0, len(ids), _MOST_IDS)
        return [await self._call(document, ids=ids[at : at + _MOST_IDS]) for at in starts]

    async def _call_in_turn(self, document: str, /, **variables: Any) -> Any:
        """For new logins. A crowd at the door must leave room, and rate, for the renewals."""
        async with self._turns:
            await asyncio.sleep(self._turns_resume_at - time.monotonic())
            return await self._call(document, **variables)

    async def _call(self, document: str, /, **variables: Any) -> Any:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                answer = await self._client.with_token(self._token()).field(document, **variables)
        except (TimeoutError, Unavailable, BadInput) as error:
            self._report(str(error) or f"{self._client.url} did not answer in time")
            raise Unavailable("Moorage", "it does not answer") from error
        except ApiError as error:
            if error.is_too_frequent:
                self._turns_resume_at = time.monotonic() + _RATE_PAUSE_SECONDS
            if is_passing(error):
                self._report(str(error))
                raise Unavailable("Moorage", str(error)) from error
            # Only these two are also forbidden for what the user may not do.
            is_own_fault = error.code == "FORBIDDEN" and document not in (_OPEN, _SIGN)
            if is_own_fault or error.code == "UNAUTHENTICATED":
                self._report(f"the broker's token is refused: {error}")
                raise TokenRefused from error
            raise
        self._report(None)
        return answer

    def _report(self, trouble: str | None) -> None:
        """Once, and not for each login that meets it."""
        if trouble and trouble != self._trouble:
            log.warning("%s", trouble)
        elif self._trouble and not trouble:
            log.info("Moorage answers again")
        self._trouble = trouble


async def patiently(call: Callable[[], Awaitable[T]], say: Callable[[str], None]) -> T:
    """Repeat it until Moorage answers, and say meanwhile why the user waits."""
    return await despite_outages(call, lambda _error: say(_OUTAGE), longest_pause=_RETRY_SECONDS)
