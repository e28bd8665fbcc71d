"""Data ponds in the schema."""

from datetime import datetime
from typing import Annotated, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Quantity, about, root, size_in_bytes
from graphql_api.pipelines import data_pond


@strawberry.type(description="One pond of one generation, and where its data is.")
class DataPond:
    id: strawberry.ID = about("The name of its custom resource.")
    name: str = about("As the sync set calls it. Stages find it at /ponds/NAME.")
    sync_set: str = about("The name of the sync set that it was created from.")
    generation: strawberry.ID = about("The id of the generation that it belongs to.")
    size: Quantity | None = about("As the sync set gives it.")
    dataset: str | None = about("The dataset that holds its data; null for a local volume.")
    nodes: list[str] = about("Where it was last written, or else where the sync set says it is.")
    written_by: str | None = about("The stage that wrote it last, once one has succeeded.")
    created_at: datetime | None = about("When the first stage that has ponds had its turn.")
    problem: str | None = about("What is wrong with its custom resource. No stage can use it then.")

    @classmethod
    def of(cls, pond: data_pond.DataPond) -> Self:
        return cls(
            id=strawberry.ID(pond.name),
            name=pond.pond,
            sync_set=pond.sync_set,
            generation=strawberry.ID(pond.generation),
            size=size_in_bytes(pond.size),
            dataset=pond.dataset,
            nodes=list(pond.nodes),
            written_by=pond.written_by,
            created_at=pond.created_at,
            problem=pond.problem,
        )


def ponds_of(
    info: Info, *, sync_set: str | None = None, generation: str | None = None
) -> list[DataPond]:
    ponds, caller = info.context.services.ponds, info.context.caller
    return [*map(DataPond.of, ponds.seen_by(caller, sync_set=sync_set, generation=generation))]


@strawberry.type
class Query:
    @root(Access.READ)
    def data_ponds(
        self,
        info: Info,
        sync_set: Annotated[
            str | None, strawberry.argument(description="Only those of this sync set.")
        ] = None,
        generation: Annotated[
            strawberry.ID | None, strawberry.argument(description="Only those of this generation.")
        ] = None,
    ) -> list[DataPond]:
        """The ponds of the caller's groups, or for an administrator all, oldest first."""
        return ponds_of(info, sync_set=sync_set, generation=generation)
