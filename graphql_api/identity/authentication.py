"""From an Authorization header to a caller."""

from graphql_api.base.errors import Unauthenticated
from graphql_api.identity.access_tokens import AccessTokens
from graphql_api.identity.api_tokens import TOKEN_PREFIX, ApiTokens
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.sync import DirectorySync


class Authentication:
    def __init__(
        self,
        *,
        directory: Directory,
        sync: DirectorySync,
        access_tokens: AccessTokens,
        api_tokens: ApiTokens,
    ) -> None:
        self._directory = directory
        self._sync = sync
        self._access_tokens = access_tokens
        self._api_tokens = api_tokens

    async def identify(self, header: str) -> Caller:
        scheme, _, token = header.strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("Sign in, or send the header 'Authorization: Bearer <token>'.")
        verifier = self._api_tokens if token.startswith(TOKEN_PREFIX) else self._access_tokens
        credential = await verifier.verify(token)
        await self._directory.freshness.require_loaded()
        if credential.user_id not in self._directory.users:
            await self._sync.read_user(credential.user_id)
        user = self._directory.users.get(credential.user_id)
        if user is None or not user.enabled:
            raise Unauthenticated("The token's user is disabled or deleted.")
        return Caller(user, credential, self._directory)
