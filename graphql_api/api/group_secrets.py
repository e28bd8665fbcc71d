"""A group's secrets."""

from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.catalog.secrets import Secret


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
