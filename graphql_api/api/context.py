"""What a resolver is given: the services, and who is calling."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import strawberry

from graphql_api.api.limits.cost import Budget
from graphql_api.app.services import Services
from graphql_api.base.errors import MoorageError
from graphql_api.identity.caller import Caller


@dataclass(frozen=True)
class Streaming:
    """What a subscription needs, since it outlasts the moment of its request."""

    hold_place: Callable[[str], AbstractContextManager[None]]
    identify_again: Callable[[Caller], Awaitable[Caller]]


@dataclass(frozen=True)
class Context:
    services: Services
    # Bad credentials fail only the fields that need a caller, so introspection is open to all.
    identity: Caller | MoorageError
    # Where the caller reaches this server.
    origin: str = ""
    budget: Budget = field(default_factory=Budget)
    streaming: Streaming | None = None

    @property
    def caller(self) -> Caller:
        if isinstance(self.identity, MoorageError):
            raise self.identity
        return self.identity


Info = strawberry.Info[Context, None]
