"""The tokens of brokers that run as UAIs. Each belongs to whoever started its broker."""

from datetime import timedelta

from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.names import new_id
from graphql_api.changes.model import MOORAGE, Actor
from graphql_api.identity.api_tokens import ApiToken, api_tokens, delete_tokens, store_token
from graphql_api.identity.caller import Scope

# A broker never times out, and its token ends with it.
_LIFETIME = timedelta(days=100 * 365)


class BrokerTokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def issue(self, owner_id: str, workload_id: str) -> str:
        now = utc_now()
        token = ApiToken(
            id=new_id(),
            owner_id=owner_id,
            name=f"The broker {workload_id}",
            scopes=(Scope.BROKER,),
            group_ids=None,
            created_at=now,
            expires_at=now + _LIFETIME,
            workload_id=workload_id,
        )
        return await store_token(self._database, Actor(MOORAGE.name, owner_id), token)

    async def revoke(self, workload_id: str) -> None:
        its_own = api_tokens.c.workload_id == workload_id
        if token := await self._database.row(api_tokens.select().where(its_own)):
            await delete_tokens(self._database, Actor(MOORAGE.name, token["owner_id"]), its_own)
