"""What has been reserved, added up over a period."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, root
from graphql_api.workloads.usage import Dimension, Question, Total

strawberry.enum(Dimension, name="UsageDimension", description="What to split usage by.")


@strawberry.type(description="Requests times hours, from admission until the quota returned.")
class UsageTotal:
    group: str | None = about("The group's name, if split by GROUP.")
    group_id: strawberry.ID | None = about("Its id.")
    user: str | None = about("The owner's name, if split by USER.")
    user_id: strawberry.ID | None = about("Its id.")
    queue: str | None = about("The leaf at admission, if split by QUEUE and there was a tree.")
    gpu_model: str | None = about(
        "The model's class, if split by GPU_MODEL. Null for no GPU, or one of an unknown model."
    )
    cpu_hours: float = about("Cores times hours.")
    memory_gib_hours: float = about("GiB times hours.")
    gpu_hours: float = about("GPUs times hours.")

    @classmethod
    def of(cls, total: Total) -> Self:
        group_id, user_id = total.ids.get(Dimension.GROUP), total.ids.get(Dimension.USER)
        return cls(
            group=total.names.get(Dimension.GROUP),
            group_id=strawberry.ID(group_id) if group_id else None,
            user=total.names.get(Dimension.USER),
            user_id=strawberry.ID(user_id) if user_id else None,
            queue=total.names.get(Dimension.QUEUE),
            gpu_model=total.names.get(Dimension.GPU_MODEL),
            cpu_hours=total.cpu_hours,
            memory_gib_hours=total.memory_gib_hours,
            gpu_hours=total.gpu_hours,
        )


@strawberry.input(description="Every condition that is given must hold.")
class UsageWhereInput:
    group: str | None = about("A group's name or id.", default=None)
    user: str | None = about("A user's name or id.", default=None)
    queue: str | None = about("A leaf's id.", default=None)


@strawberry.type
class Query:
    @root(Access.READ)
    async def usage(
        self,
        info: Info,
        since: datetime | None = None,
        until: datetime | None = None,
        group_by: list[Dimension] | None = None,
        where: UsageWhereInput | None = None,
    ) -> list[UsageTotal]:
        """What the caller's groups reserved between two times, by default from the beginning until
        now. An administrator sees all groups. Pruning old workloads does not change it.
        """
        narrowed = vars(where) if where else {}
        question = Question(since=since, until=until, by=group_by or (), **narrowed)
        totals = await info.context.services.usage.totals(info.context.caller, question)
        return [*map(UsageTotal.of, totals)]
