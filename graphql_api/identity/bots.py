"""A group's service accounts: users without a password, who outlive the people who made them."""

from graphql_api.base.errors import BadInput, Conflict, NotFound
from graphql_api.base.names import DNS_LABEL
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.runner import Changes
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.group_steps import Join
from graphql_api.identity.model import Group, User, bot_username
from graphql_api.identity.subjects import group_subject, user_subject, username_subject
from graphql_api.identity.user_steps import CreateUser, DeleteAccount


def bots_of(directory: Directory, group: Group) -> list[User]:
    accounts = (user for user in directory.users.values() if user.is_service_account)
    bots = (user for user in accounts if user.is_bot_of(group.id))
    return sorted(bots, key=lambda bot: bot.username)


def managed_bot(caller: Caller, field: str, bot_id: str) -> tuple[User, Group]:
    bot = caller.directory.users.get(bot_id)
    for group in caller.directory.groups.values():
        if bot and bot.is_bot_of(group.id) and caller.can_see(group):
            return bot, caller.managed_group(field, group.name)
    raise NotFound("service account", bot_id)


class Bots:
    def __init__(self, directory: Directory, changes: Changes) -> None:
        self._directory = directory
        self._changes = changes

    async def create(self, caller: Caller, group_name: str, name: str) -> User:
        group = caller.managed_group("group", group_name)
        if group is self._directory.everyone or group.makes_admins:
            raise BadInput("group", f'"{group.name}" is no team, and cannot have service accounts')
        username = bot_username(DNS_LABEL.check("name", name), group.id)
        await self._directory.freshness.require()

        async def plan() -> Plan:
            caller.managed_group("group", group.id)  # It may have been deleted while this waited.
            if self._directory.find_user(username):
                raise Conflict(f'name: the group has a service account "{name}" already')
            return Plan(
                commit=CreateUser({"username": username, "enabled": True}),
                finish=(Join(username=username, group_id=group.id),),
            )

        subjects = (username_subject(username), group_subject(group.id))
        change = Change(caller.actor, "create", subjects, username)
        await self._changes.run(change, plan, shown_in=self._directory.freshness)
        return self._directory.just_created(username)

    async def delete(self, caller: Caller, bot_id: str) -> User:
        bot, _group = managed_bot(caller, "id", bot_id)
        await self._directory.freshness.require()

        async def plan() -> Plan:
            return Plan(commit=DeleteAccount("users", bot.id))

        change = Change(caller.actor, "delete", (user_subject(bot.id),), bot.username)
        await self._changes.run(change, plan, shown_in=self._directory.freshness)
        return bot
