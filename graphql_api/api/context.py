"""What a resolver is given: the services, and who is calling."""

from dataclasses import dataclass

import strawberry

from graphql_api.app.services import Services
from graphql_api.base.errors import MoorageError
from graphql_api.identity.caller import Caller


@dataclass(frozen=True)
class Context:
    services: Services
    # Bad credentials fail only the fields that need a caller, so introspection is open to all.
    identity: Caller | MoorageError
    # Where the caller reaches this server.
    origin: str = ""

    @property
    def caller(self) -> Caller:
        if isinstance(self.identity, MoorageError):
            raise self.identity
        return self.identity


Info = strawberry.Info[Context, None]
