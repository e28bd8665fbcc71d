"""From an Authorization header to a caller."""

import hmac

from graphql_api.base.errors import Unauthenticated
from graphql_api.identity.access_tokens import AccessTokens
from graphql_api.identity.api_tokens import TOKEN_PREFIX, ApiTokens
from graphql_api.identity.caller import HUB, Caller, Credential, Scope
from graphql_api.identity.directory import Directory
from graphql_api.identity.offline_tokens import OfflineTokens, offline_client
from graphql_api.identity.sync import DirectorySync


class Authentication:
    def __init__(
        self,
        *,
        directory: Directory,
        sync: DirectorySync,
        access_tokens: AccessTokens,
        api_tokens: ApiTokens,
        offline_tokens: OfflineTokens,
        shared_secret: str | None,
    ) -> None:
        self._directory = directory
        self._sync = sync
        self._access_tokens = access_tokens
        self._api_tokens = api_tokens
        self._offline_tokens = offline_tokens
        self._shared_secret = shared_secret

    async def identify(self, header: str) -> Caller:
        scheme, _, token = header.strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("Sign in, or send the header 'Authorization: Bearer <token>'.")
        if self._shared_secret and hmac.compare_digest(
            token.encode(), self._shared_secret.encode()
        ):
            return Caller(HUB, Credential(HUB.id, frozenset([Scope.READ])), self._directory)
        return await self._caller(await self._verify(token))

    async def identify_again(self, header: str, caller: Caller) -> Caller:
        """For an open stream. It may outlast an access token, but not a right."""
        if caller.credential.access_token and header.strip().endswith(
            caller.credential.access_token
        ):
            return await self._caller(caller.credential)
        return await self.identify(header)

    async def _verify(self, token: str) -> Credential:
        if token.startswith(TOKEN_PREFIX):
            return await self._api_tokens.verify(token)
        if credential := self._access_tokens.remembered(token):
            return credential
        if client := offline_client(token):
            token = await self._offline_tokens.redeem(token, client)
        return self._access_tokens.remembered(token) or await self._access_tokens.verify(token)

    async def _caller(self, credential: Credential) -> Caller:
        await self._directory.freshness.require_loaded()
        if credential.user_id not in self._directory.users:
            await self._sync.read_user(credential.user_id)
        user = self._directory.users.get(credential.user_id)
        if user is None or not user.enabled:
            raise Unauthenticated("The token's user is disabled or deleted.")
        return Caller(user, credential, self._directory)
