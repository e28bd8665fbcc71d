"""What must hold between definitions. `Kind.decode` checks each by itself."""

from collections.abc import Mapping
from typing import Any, Protocol

from graphql_api.base.documents import Document
from graphql_api.changes.model import Step
from graphql_api.definitions.kind import Definition, Reference
from graphql_api.definitions.store import Store

# What a text is about to write.
Coming = Mapping[Reference, Definition[Any]]


class Relations(Protocol):
    def subjects(self, store: Store[Any], written: Document) -> tuple[str, ...]:
        """What a change must lock besides its definition, given the part of it that it writes."""

    async def rehearse(self, store: Store[Any], new: Definition[Any], coming: Coming) -> None:
        """Raises if `new` would not fit once all that is coming has been written."""

    async def plan_save(
        self, store: Store[Any], new: Definition[Any], coming: Coming
    ) -> tuple[Step, ...]:
        """The same, but what it uses must be stored by now. Returns what follows the commit."""

    async def check_removal(self, store: Store[Any], name: str) -> None:
        """Raises `Conflict` if another definition uses it."""
