"""PrimeHub's API tokens: Keycloak's offline tokens, which only Keycloak can check."""

import asyncio
import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import jwt

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import Unauthenticated, Unavailable
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.runner import Changes
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.lookups import find_client_id
from graphql_api.identity.subjects import user_subject
from graphql_api.identity.user_steps import RevokeOfflineTokens

# A revocation that leaves no admin event shows after this long. Any other shows at once.
_TRUST_SECONDS = 4
# While Keycloak is away, the last access token serves until it expires.
_REST_SECONDS = 30
_MOST_REMEMBERED = 10_000


def offline_client(token: str) -> str | None:
    """The client that an offline token says it is from. None for any other token."""
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return None
    client = str(claims.get("azp"))
    return client if claims.get("typ") == "Offline" and client.isprintable() else None


@dataclass
class _Trade:
    access_token: str | None = None
    user_id: str | None = None
    made_at: float = -math.inf
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class OfflineTokens:
    def __init__(
        self,
        *,
        keycloak: Keycloak,
        directory: Directory,
        changes: Changes,
        clients: Mapping[str, str],
    ) -> None:
        """`clients` maps the confidential ones to their secrets. The first issues new tokens."""
        self.issuing_client = next(iter(clients))
        self._keycloak = keycloak
        self._directory = directory
        self._changes = changes
        self._clients = clients
        self._trades: dict[bytes, _Trade] = {}
        self._distrust_before = self._resting_until = -math.inf
        directory.changed.listen(self._distrust)

    async def redeem(self, token: str, client: str) -> str:
        """An access token of the same user."""
        if len(self._trades) >= _MOST_REMEMBERED:
            del self._trades[next(iter(self._trades))]
        trade = self._trades.setdefault(hashlib.sha256(token.encode()).digest(), _Trade())
        async with trade.turn:
            if self._is_due(trade):
                await self._renew(trade, token, client)
        if trade.access_token is None:
            raise Unauthenticated(
                f'The API token is revoked, or Moorage lacks the secret of its client "{client}".'
            )
        return trade.access_token

    async def issue(self, code: str, redirect_uri: str) -> str | None:
        """The offline token for a sign-in's code, or None if Keycloak refuses the code."""
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
        return (await self._grant(self.issuing_client, form) or {}).get("refresh_token")

    async def count(self, user_id: str) -> int:
        count = 0
        for name in self._clients:
            if client_id := await find_client_id(self._keycloak, name):
                count += len(
                    await self._keycloak.list("users", user_id, "offline-sessions", client_id)
                )
        return count

    async def revoke_all(self, caller: Caller) -> None:
        async def plan() -> Plan:
            return Plan(commit=RevokeOfflineTokens(caller.user.id, tuple(self._clients)))

        subjects = (user_subject(caller.user.id),)
        change = Change(caller.actor, "revocation of API tokens", subjects, caller.user.username)
        await self._changes.run(change, plan)
        # Should Keycloak stop just now, they would serve until they expire.
        self._trades = {k: t for k, t in self._trades.items() if t.user_id != caller.user.id}

    def _is_due(self, trade: _Trade) -> bool:
        if trade.access_token and time.monotonic() < self._resting_until:
            return False
        return trade.made_at <= max(self._distrust_before, time.monotonic() - _TRUST_SECONDS)

    async def _renew(self, trade: _Trade, token: str, client: str) -> None:
        began = time.monotonic()
        try:
            tokens = await self._grant(
                client, {"grant_type": "refresh_token", "refresh_token": token}
            )
        except Unavailable:
            if trade.access_token is None:
                raise
            self._resting_until = time.monotonic() + _REST_SECONDS
        else:
            trade.access_token = tokens["access_token"] if tokens else None
            if trade.access_token:
                claims = jwt.decode(trade.access_token, options={"verify_signature": False})
                trade.user_id = claims.get("sub")
        trade.made_at = began

    async def _grant(self, client: str, form: Mapping[str, str]) -> Document | None:
        secret = {"client_secret": self._clients[client]} if self._clients.get(client) else {}
        return await self._keycloak.grant(client_id=client, **secret, **form)

    def _distrust(self) -> None:
        self._distrust_before, self._resting_until = time.monotonic(), -math.inf
