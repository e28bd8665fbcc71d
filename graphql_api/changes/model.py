"""What a change is made of. Steps are data, so that another process can finish or undo them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import Field

from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.sql import Database

T = TypeVar("T")

# A secret field of a step. Recovery gets its default, so only a commit can use it.
Unjournalled = Annotated[T, Field(exclude=True)]


@dataclass(frozen=True)
class Actor:
    """Who made a change, and through which Moorage token."""

    name: str
    user_id: str | None = None
    token_id: str | None = None


MOORAGE = Actor("moorage")


@dataclass(frozen=True)
class Change:
    """`subjects`, each written "Kind/name", are locked while it runs."""

    actor: Actor
    action: str
    subjects: tuple[str, ...]
    # For the audit log, where a subject goes by an id: its name.
    about: str | None = None


@dataclass(frozen=True)
class StepContext:
    kube: Kube
    keycloak: Keycloak
    database: Database
    change_id: str


class Step(ABC):
    """A frozen dataclass, journalled under its class name. Renaming one is a format change."""

    @abstractmethod
    async def apply(self, context: StepContext) -> None:
        """Outside the commit position, this must be safe to repeat."""


class Reversible(Step):
    @abstractmethod
    async def undo(self, context: StepContext) -> None:
        """Safe to repeat, and safe if `apply` never ran."""


class Commit(Step):
    """The one write that decides a change. It is never repeated, so it may carry secrets."""

    @abstractmethod
    async def landed(self, context: StepContext) -> bool:
        """Whether `apply` took effect, judged from the store alone."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Recovery undoes what precedes the commit, and completes what follows it."""

    prepare: tuple[Reversible, ...] = ()
    commit: Commit
    finish: tuple[Step, ...] = ()
