"""A group's service accounts and secrets."""

from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, root
from graphql_api.api.tokens import ApiToken
from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.catalog.secrets import Secret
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


@strawberry.type(description="Values that a group's work can take as variables, by `secretEnv`.")
class GroupSecret:
    name: str = about("Its name in the group.")
    keys: list[str] = about("The names of its values. The API never returns the values.")

    @classmethod
    def of(cls, secret: Secret) -> Self:
        return cls(name=secret.name, keys=list(secret.keys))


@strawberry.input(description="One value of a secret.")
class SecretValueInput:
    key: str = about("Letters, digits, '-', '_' and '.'.")
    value: str = about("Any text.")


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

    @root(Access.READ_OR_LAUNCH)
    def group_secrets(self, info: Info, group: str) -> list[GroupSecret]:
        """Those of one of the caller's groups, named by name or id."""
        caller = info.context.caller
        found = caller.directory.find_group(group)
        if found is None or not caller.can_see(found):
            raise Forbidden(f'group: you are not a member of a group "{group}".')
        return [*map(GroupSecret.of, info.context.services.secrets.of_group(found.id))]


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

    @root(Access.MANAGE)
    async def set_group_secret(
        self, info: Info, group: str, name: str, values: list[SecretValueInput]
    ) -> GroupSecret:
        """For the group's admins. Creates the secret, or replaces all of its values. Any member
        can read them from inside a job.
        """
        caller, by_key = info.context.caller, {each.key: each.value for each in values}
        owner = caller.managed_group("group", group)
        if len(by_key) < len(values) or not values:
            raise BadInput("values", "must have at least one key, and each only once")
        return GroupSecret.of(
            await info.context.services.secrets.set_for_group(caller, owner, name, by_key)
        )

    @root(Access.MANAGE)
    async def delete_group_secret(self, info: Info, group: str, name: str) -> GroupSecret:
        """For the group's admins. Waiting work that needs it fails."""
        caller, secrets = info.context.caller, info.context.services.secrets
        for secret in secrets.of_group(caller.managed_group("group", group).id):
            if secret.name == name:
                return GroupSecret.of(await secrets.delete(caller, secret))
        raise NotFound("group secret", name)
