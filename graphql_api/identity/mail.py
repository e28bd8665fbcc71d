"""Has Keycloak mail users a link to verify their address, set a password, and the like."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphql_api.base.errors import BadInput, NotFound
from graphql_api.base.names import NameRule
from graphql_api.changes.model import Change, Plan
from graphql_api.changes.runner import Changes
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.identity.subjects import user_subject
from graphql_api.identity.user_steps import SendEmail

_ACTION = NameRule(r"[-\w]+", 255, "letters, such as UPDATE_PASSWORD")
_USUAL_ACTIONS = ("VERIFY_EMAIL", "UPDATE_PASSWORD")
_USUAL_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Invitation:
    actions: Sequence[str | None] | None = None
    valid_seconds: int | None = None


class Mail:
    def __init__(self, directory: Directory, changes: Changes) -> None:
        self._directory = directory
        self._changes = changes

    def check(self, invitation: Invitation) -> None:
        if not self._directory.smtp.get("host"):
            raise BadInput("smtp", "is not set up, so no mail can be sent; see updateSystem")
        if (invitation.valid_seconds or 0) < 0:
            raise BadInput("expiresIn", "is negative; give the seconds that the link is valid")
        for action in invitation.actions or ():
            _ACTION.check("resetActions", action)

    async def send(self, caller: Caller, user_ids: Sequence[str], invitation: Invitation) -> None:
        """Nothing is sent unless every user has an address."""
        users = [*map(self._addressee, dict.fromkeys(user_ids))]
        self.check(invitation)
        for user in users:
            await self._send(caller, user, invitation)

    async def _send(self, caller: Caller, user: User, invitation: Invitation) -> None:
        actions = tuple(filter(None, invitation.actions or _USUAL_ACTIONS))

        async def plan() -> Plan:
            return Plan(
                commit=SendEmail(user.id, actions, invitation.valid_seconds or _USUAL_SECONDS)
            )

        change = Change(caller.actor, "mail", (user_subject(user.id),), user.username)
        await self._changes.run(change, plan)

    def _addressee(self, user_id: str) -> User:
        user = self._directory.users.get(user_id)
        if user is None:
            raise NotFound("user", user_id)
        if not user.email:
            raise NotFound("email address of the user", user.username)
        return user
