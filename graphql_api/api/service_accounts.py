"""A group's service accounts."""

from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, root
from graphql_api.api.tokens import ApiToken
from graphql_api.base.errors import Forbidden
from graphql_api.identity.bots import bots_of
from graphql_api.identity.model import User


@strawberry.type(description="A member of one group that is no person, and has only tokens.")
class ServiceAccount:
    id: strawberry.ID = about("Its user's id in Keycloak.")
    name: str = about("Its name in the group.")
    username: str = about("What workloads and the audit log call it.")

    @classmethod
    def of(cls, bot: User) -> Self:
        return cls(id=strawberry.ID(bot.id), name=bot.bot_name or "", username=bot.username)

    @computed
    async def tokens(self, info: Info) -> list[ApiToken]:
        """Oldest first. Make one with `createApiToken`, and end one with `deleteApiToken`."""
        return [*map(ApiToken.of, await info.context.services.api_tokens.of(self.id))]


@strawberry.type
class Query:
    @root(Access.READ)
    def service_accounts(self, info: Info, group: str) -> list[ServiceAccount]:
        """Those of a group, named by name or id. The caller must be one of its admins."""
        caller = info.context.caller
        found = caller.directory.find_group(group)
        if found is None or not caller.oversees(found):
            raise Forbidden(f'group: you are not an admin of a group "{group}".')
        return [*map(ServiceAccount.of, bots_of(caller.directory, found))]


@strawberry.type
class Mutation:
    @root(Access.MANAGE)
    async def create_service_account(self, info: Info, group: str, name: str) -> ServiceAccount:
        """For the group's admins. It lasts as long as the group, whoever made it."""
        bots = info.context.services.bots
        return ServiceAccount.of(await bots.create(info.context.caller, group, name))

    @root(Access.MANAGE)
    async def delete_service_account(self, info: Info, id: strawberry.ID) -> ServiceAccount:
        """For the group's admins. Its tokens stop working at once."""
        return ServiceAccount.of(await info.context.services.bots.delete(info.context.caller, id))
