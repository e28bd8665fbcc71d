"""The operations that a broker calls."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.catalog.uai_classes import SSH_PORT
from graphql_api.identity.ssh.logins import LEASE_SECONDS
from graphql_api.uai.brokerage import LoginRequest, LoginState


@strawberry.type(description="The sshd that a broker connects to.")
class LoginTarget:
    host: str = about("The address of a ready pod.")
    port: int = about("Its port.")
    username: str = about("The account in the pod.")
    host_key: str = about("The public key that the pod must prove.")


@strawberry.type(description="One SSH connection. It has one of `ended`, `waiting` and `target`.")
class BrokerLogin:
    id: strawberry.ID = about("As the broker chose it.")
    uai: strawberry.ID | None = about("Its UAI. Null if the login is unknown.")
    group: str | None = about("The group that pays.")
    ended: str | None = about("Why the broker must close the connection.")
    waiting: str | None = about("Why the UAI is not ready.")
    target: LoginTarget | None = about("Where to connect, once it is.")
    hard_at: datetime | None = about("When the UAI is removed, whoever is logged in.")
    warning_at: datetime | None = about("When to warn open terminals of that.")
    lease_seconds: int = about("How long it counts as logged in without a renewal.")

    @classmethod
    def of(cls, login: LoginState) -> Self:
        uai, target = login.uai, None
        if uai and login.address:
            target = LoginTarget(
                host=login.address,
                port=SSH_PORT,
                username=uai.snapshot.login_name or "",
                host_key=uai.snapshot.host_key,
            )
        return cls(
            id=strawberry.ID(login.id),
            uai=strawberry.ID(uai.id) if uai else None,
            group=uai.group.name if uai else None,
            ended=login.ended,
            waiting=login.waiting,
            target=target,
            hard_at=uai.hard_at if uai else None,
            warning_at=uai.warning_at if uai else None,
            lease_seconds=LEASE_SECONDS,
        )


@strawberry.input(description="A connection whose client has proved a key.")
class LoginInput:
    id: strawberry.ID = about("Random, and new for each connection: 16 to 63 of a-z and 0-9.")
    login: str = about("The SSH user name: 'alice', or 'alice+GROUP' to choose who pays.")
    public_key: str = about("The key that the client has proved.")
    uai_class: strawberry.ID = about("The creation class. It must be private, and no broker.")
    client: str | None = about("The client's address, for the audit log.", default=None)


@strawberry.type
class Query:
    @root(Access.BROKER)
    async def broker_knows_key(self, info: Info, login: str, public_key: str) -> bool:
        """Whether the user whom an SSH user name stands for has registered the key."""
        brokerage = info.context.services.brokerage
        return await brokerage.knows_key(info.context.caller, login, public_key)


@strawberry.type
class Mutation:
    @root(Access.BROKER)
    async def open_login(self, info: Info, data: LoginInput) -> BrokerLogin:
        """Finds or creates the user's UAI, and begins a lease. It is safe to repeat."""
        request = LoginRequest(data.id, data.login, data.public_key, data.uai_class, data.client)
        brokerage = info.context.services.brokerage
        return BrokerLogin.of(await brokerage.open(info.context.caller, request))

    @root(Access.BROKER)
    async def renew_logins(self, info: Info, ids: list[strawberry.ID]) -> list[BrokerLogin]:
        """Renews up to 1,000 of the token's leases, also lapsed ones, and says how each stands."""
        states = await info.context.services.brokerage.renew(info.context.caller, ids)
        return [*map(BrokerLogin.of, states)]

    @root(Access.BROKER)
    async def sign_login_key(self, info: Info, id: strawberry.ID, public_key: str) -> str:
        """A certificate for an ed25519 key, which opens that login's UAI for five minutes."""
        return await info.context.services.brokerage.sign(info.context.caller, id, public_key)

    @root(Access.BROKER)
    async def close_logins(self, info: Info, ids: list[strawberry.ID]) -> int:
        """Records logouts, and counts them. Unknown ids are passed over."""
        return await info.context.services.brokerage.close(info.context.caller, ids)
