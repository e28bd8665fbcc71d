"""What admission says of a workload."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from graphql_api.base.quantities import format_quantity
from graphql_api.devices.model import Spot
from graphql_api.quota.accounts import Scope


class Verdict(StrEnum):
    ADMIT = "ADMIT"
    WAIT = "WAIT"
    REFUSE = "REFUSE"


class ObstacleKind(StrEnum):
    USER_QUOTA = "USER_QUOTA"
    GROUP_QUOTA = "GROUP_QUOTA"
    TREE_QUOTA = "TREE_QUOTA"
    NAMESPACE_QUOTA = "NAMESPACE_QUOTA"
    CAPACITY = "CAPACITY"
    QUEUE_ORDER = "QUEUE_ORDER"
    RECLAIMING = "RECLAIMING"
    DATA_LOCALITY = "DATA_LOCALITY"
    BACKOFF = "BACKOFF"


@dataclass(frozen=True)
class Obstacle:
    kind: ObstacleKind
    scope: str
    message: str
    resource: str | None = None
    requested: int | None = None
    used: int | None = None
    limit: int | None = None
    # For a quota: whose it is. Only admission needs that, so it is not stored.
    account: Annotated[Scope | None, Field(exclude=True)] = field(default=None, compare=False)

    @property
    def shortfall(self) -> int:
        return (self.requested or 0) + (self.used or 0) - (self.limit or 0)

    def as_text(self) -> dict[str, str | None]:
        amounts = {"requested": self.requested, "used": self.used, "limit": self.limit}
        return {
            "kind": self.kind,
            "scope": self.scope,
            "message": self.message,
            "resource": self.resource,
            **{
                name: None if amount is None else format_quantity(self.resource or "", amount)
                for name, amount in amounts.items()
            },
        }


@dataclass(frozen=True)
class Placement:
    pod_set: str
    index: int
    spot: Spot


@dataclass(frozen=True)
class Victim:
    id: str
    queue: str
    group_id: str


@dataclass(frozen=True)
class Promise:
    """Work may pass the workload `to` only because it ends before that is to start."""

    to: str
    ends_by: datetime


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    summary: str
    obstacles: tuple[Obstacle, ...] = ()
    placements: tuple[Placement, ...] = ()
    # Among the workloads that wait in the same queue, from 1.
    position: int | None = None
    victims: tuple[Victim, ...] = ()
