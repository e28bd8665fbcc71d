"""Users' SSH keys in the schema."""

from datetime import datetime
from typing import Annotated, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.identity.ssh import user_keys


@strawberry.type(description="A public key by which a broker knows a user.")
class SshKey:
    id: strawberry.ID = about("Names it, in order to delete it.")
    fingerprint: str = about("As 'ssh-keygen -l' shows it, starting with 'SHA256:'.")
    public_key: str = about("Its type and the key, without the comment.")
    comment: str = about("What followed the key on its line.")
    created_at: datetime = about("When it was registered.")
    last_used_at: datetime | None = about("When a login last began with it.")

    @classmethod
    def of(cls, key: user_keys.SshKey) -> Self:
        return cls(
            id=strawberry.ID(key.id),
            fingerprint=key.fingerprint,
            public_key=key.public_key,
            comment=key.comment,
            created_at=key.created_at,
            last_used_at=key.last_used_at,
        )


@strawberry.type
class Query:
    @root(Access.READ)
    async def ssh_keys(
        self,
        info: Info,
        user: Annotated[
            str | None, strawberry.argument(description="A name or an id, for administrators.")
        ] = None,
    ) -> list[SshKey]:
        """The caller's own keys, or another user's, oldest first."""
        return [*map(SshKey.of, await info.context.services.ssh_keys.of(info.context.caller, user))]


@strawberry.type
class Mutation:
    @root(Access.MANAGE)
    async def add_ssh_key(self, info: Info, public_key: str) -> SshKey:
        """Registers a key for the caller's logins: the line in a file like id_ed25519.pub."""
        return SshKey.of(await info.context.services.ssh_keys.add(info.context.caller, public_key))

    @root(Access.MANAGE)
    async def delete_ssh_key(self, info: Info, id: strawberry.ID) -> SshKey:
        """Deletes one's own key, or as an administrator any, and ends the logins made with it."""
        return SshKey.of(await info.context.services.ssh_keys.delete(info.context.caller, id))
