"""Checks Keycloak's access tokens locally, so that a request never waits for Keycloak."""

import asyncio
import math
import time
from collections.abc import Collection

import jwt

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.errors import Unauthenticated
from graphql_api.identity.caller import Credential

# Forged key ids must not turn into requests to Keycloak.
_SECONDS_BETWEEN_FETCHES = 2
_CLOCK_SKEW_SECONDS = 5
_MOST_REMEMBERED = 4096


class AccessTokens:
    def __init__(
        self, keycloak: Keycloak, *, issuer: str, audience: str, own_clients: Collection[str]
    ) -> None:
        """A token of one of `own_clients` needs no audience: PrimeHub's have none."""
        self._own_clients = own_clients
        self._keycloak = keycloak
        self._issuer = issuer
        self._audience = audience
        self._keys: dict[str, jwt.PyJWK] = {}
        # Each token that those keys have proved, and when it expires.
        self._verified: dict[str, tuple[Credential, float]] = {}
        self._fetched_at = -math.inf
        self._fetching = asyncio.Lock()

    async def fetch_keys(self) -> None:
        async with self._fetching:
            if time.monotonic() - self._fetched_at < _SECONDS_BETWEEN_FETCHES:
                return
            self._fetched_at = time.monotonic()
            published = (await self._keycloak.signing_keys())["keys"]
            self._keys = {key["kid"]: jwt.PyJWK(key) for key in published if key["use"] == "sig"}
            self._verified.clear()

    def remembered(self, token: str) -> Credential | None:
        """What `verify` said of the token, until it expires or the keys are read again."""
        credential, expiry = self._verified.get(token, (None, 0))
        return credential if time.time() < expiry else None

    async def verify(self, token: str) -> Credential:
        try:
            key = await self._key(str(jwt.get_unverified_header(token).get("kid")))
            claims = jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp"], "verify_aud": False},
            )
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("The access token has expired. Sign in again.") from None
        except jwt.InvalidIssuerError:
            raise Unauthenticated(f"The access token is not from {self._issuer}.") from None
        except jwt.PyJWTError:
            raise Unauthenticated(
                "The bearer token is neither a Moorage token nor an access token of the realm."
            ) from None
        if claims.get("typ") != "Bearer":
            raise Unauthenticated("The token is not an access token. Send the access token.")
        audience = claims.get("aud") or ()
        is_for_us = self._audience in ([audience] if isinstance(audience, str) else audience)
        if "sub" not in claims or not (is_for_us or claims.get("azp") in self._own_clients):
            raise Unauthenticated(
                "The token is not meant for Moorage. Its client in Keycloak needs the scope "
                f"'basic', and a mapper for the audience '{self._audience}'."
            )
        if len(self._verified) >= _MOST_REMEMBERED:
            self._verified.clear()
        credential = Credential(claims["sub"], access_token=token)
        self._verified[token] = (credential, int(claims["exp"]))
        return credential

    async def _key(self, key_id: str) -> jwt.PyJWK:
        if key_id not in self._keys:
            await self.fetch_keys()
        if key_id not in self._keys:
            raise jwt.InvalidKeyError(key_id)
        return self._keys[key_id]
