"""Moorage's own tokens in the schema."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.identity import api_tokens
from graphql_api.identity.caller import Scope

strawberry.enum(
    Scope,
    name="TokenScope",
    description="READ allows queries. LAUNCH allows launching, and reading and cancelling the "
    "owner's own workloads. ADMIN allows both, and all else that the owner may do. "
    "BROKER allows what an SSH broker calls, and nothing else.",
)


@strawberry.type(description="A Moorage token, without its secret.")
class ApiToken:
    id: strawberry.ID = about("Names it, in order to delete it.")
    name: str = about("What it is for.")
    scopes: list[Scope] = about("What it allows, as long as its owner may do that too.")
    group_ids: list[strawberry.ID] | None = about("The groups that it is tied to. Null is all.")
    created_at: datetime = about("When it was made.")
    expires_at: datetime = about("When it stops working.")
    last_used_at: datetime | None = about("To within a minute.")

    @classmethod
    def of(cls, token: api_tokens.ApiToken) -> Self:
        return cls(
            id=strawberry.ID(token.id),
            name=token.name,
            scopes=list(token.scopes),
            group_ids=None if token.group_ids is None else [*map(strawberry.ID, token.group_ids)],
            created_at=token.created_at,
            expires_at=token.expires_at,
            last_used_at=token.last_used_at,
        )


@strawberry.type(description="A token that has just been made.")
class NewApiToken:
    api_token: ApiToken = about("Its record.")
    token: str = about("Send it as 'Authorization: Bearer TOKEN'. It is shown only this once.")


@strawberry.input(description="A new token for the caller.")
class ApiTokenInput:
    name: str = about("What it is for.")
    scopes: list[Scope] = about("What it allows.")
    groups: list[str] | None = about(
        "Ties it to some of the caller's groups, by name or id. "
        "It then has none of an administrator's rights.",
        default=None,
    )
    service_account: strawberry.ID | None = about(
        "Makes it that service account's instead, for an admin of its group.", default=None
    )
    expires_at: datetime | None = about(
        "The default is in 90 days. A person's token that is made with a token cannot outlive it.",
        default=None,
    )


@strawberry.type
class Query:
    @root(Access.READ)
    async def api_tokens(self, info: Info) -> list[ApiToken]:
        """The caller's own tokens, oldest first."""
        tokens = await info.context.services.api_tokens.of(info.context.caller.user.id)
        return [*map(ApiToken.of, tokens)]


@strawberry.type
class Mutation:
    @root(Access.MANAGE)
    async def create_api_token(self, info: Info, data: ApiTokenInput) -> NewApiToken:
        """Makes a token for scripts and services. Only its hash is stored."""
        token, secret = await info.context.services.api_tokens.create(
            info.context.caller,
            name=data.name,
            scopes=data.scopes,
            groups=data.groups,
            expires_at=data.expires_at,
            service_account=data.service_account,
        )
        return NewApiToken(api_token=ApiToken.of(token), token=secret)

    @root(Access.MANAGE)
    async def delete_api_token(self, info: Info, id: strawberry.ID) -> ApiToken:
        """Ends a token at once: one's own, one's group's bot's, or as an administrator any."""
        return ApiToken.of(await info.context.services.api_tokens.delete(info.context.caller, id))
