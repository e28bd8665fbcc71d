"""The audit log."""

from datetime import datetime
from enum import Enum
from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.api.paging import PageInfo
from graphql_api.changes.audit import Record, Search
from graphql_api.changes.journal import Stage


@strawberry.enum(description="What became of a change.")
class ChangeOutcome(Enum):
    DONE = strawberry.enum_value(Stage.DONE, description="It was made.")
    UNDONE = strawberry.enum_value(Stage.UNDONE, description="It failed, and left nothing.")
    UNFINISHED = strawberry.enum_value(
        "unfinished", description="It is running, or awaits a store."
    )


@strawberry.type(description="One write through Moorage.")
class Change:
    id: strawberry.ID = about("Also its cursor. What it wrote in Kubernetes may carry it.")
    actor: str = about("The username at the time, or 'moorage' for the server's own.")
    actor_id: strawberry.ID | None = about("The user's id in Keycloak.")
    token_id: strawberry.ID | None = about("The Moorage token that was used, if one was.")
    action: str = about("Such as create, update, delete, apply, launch or cancel.")
    subjects: list[str] = about("What it touched, each as Kind/id.")
    name: str | None = about("The name of its subject, where that goes by an id.")
    steps: JSON | None = about("What it wrote to Kubernetes and Keycloak, without secret values.")
    outcome: ChangeOutcome = about("What became of it.")
    error: str | None = about("What went wrong.")
    started_at: datetime = about("When it began.")
    ended_at: datetime | None = about("When it was settled.")

    @classmethod
    def of(cls, record: Record) -> Self:
        change, actor = record.change, record.change.actor
        return cls(
            id=strawberry.ID(record.id),
            actor=actor.name,
            actor_id=strawberry.ID(actor.user_id) if actor.user_id else None,
            token_id=strawberry.ID(actor.token_id) if actor.token_id else None,
            action=change.action,
            subjects=list(change.subjects),
            name=change.about,
            steps=JSON(record.plan) if record.plan else None,
            outcome=ChangeOutcome(record.stage) if record.ended_at else ChangeOutcome.UNFINISHED,
            error=record.error,
            started_at=record.started_at,
            ended_at=record.ended_at,
        )


@strawberry.type(description="One page of changes, newest first.")
class ChangePage:
    nodes: list[Change] = about("Its rows.")
    page_info: PageInfo = about("Where the page lies.")


@strawberry.input(description="Every condition that is given must hold.")
class ChangeWhereInput:
    actor: str | None = about("A username, or a user's id.", default=None)
    token_id: strawberry.ID | None = about("A Moorage token's id.", default=None)
    subject: str | None = about("Part of a subject, or of its name.", default=None)
    since: datetime | None = about("It began at this time or later.", default=None)
    until: datetime | None = about("It began before this time.", default=None)


@strawberry.type
class Query:
    @root(Access.ADMIN_READ)
    async def audit(
        self,
        info: Info,
        where: ChangeWhereInput | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> ChangePage:
        """Who changed what, when, through which token, and with what outcome."""
        search = Search(**vars(where)) if where else Search()
        records, has_more = await info.context.services.audit.page(search, first, after)
        page_info = PageInfo.forward([each.id for each in records], after, has_more=has_more)
        return ChangePage(nodes=[*map(Change.of, records)], page_info=page_info)
