"""PrimeHub's `where`, `orderBy` and paging for jobs, of which only excerpts are in memory."""

from collections.abc import Callable
from dataclasses import replace

import strawberry

from graphql_api.api.context import Info
from graphql_api.api.fields import optional
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub.filters import matching, order_in
from graphql_api.api.primehub.job_phases import PHASES
from graphql_api.api.primehub.lists import Window, by_page_or_cursor, direction
from graphql_api.app.services import Services
from graphql_api.base.picks import Picked, among
from graphql_api.identity.directory import Directory
from graphql_api.pipelines.requests import SCHEDULED_BY
from graphql_api.workloads.excerpt_list import Excerpt
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.spec import WorkloadKind

_JOBS = Filter(kind=WorkloadKind.JOB)
# The field of an excerpt that each order goes by.
_FIELDS = {
    "display_name": "display_name",
    "create_time": "created_at",
    "schedule": "label",
    "user_name": "owner_id",
    "group_name": "group_id",
    "phase": "phase",
}


@strawberry.input(description="Every condition that is given must hold.")
class PhJobWhereInput:
    id: strawberry.ID | None = optional("Exactly this id.")
    group_id_in: list[str | None] | None = optional("Any of these groups.", name="groupId_in")
    display_name_contains: str | None = optional(
        "Part of the display name.", name="displayName_contains"
    )
    search: str | None = optional("Part of the id or the display name, in any case.")
    mine: bool | None = optional("If true, only the caller's own.")


@strawberry.input
class JobOrder:
    display_name: str | None = direction()
    create_time: str | None = direction()
    user_name: str | None = direction()
    group_name: str | None = direction()


@strawberry.input(description="Give one field. The default is the newest first.")
class PhJobOrderByInput(JobOrder):
    schedule: str | None = direction()
    phase: str | None = direction()


async def read_jobs_ahead(services: Services) -> None:
    await services.workloads.read_excerpts_ahead(_JOBS, SCHEDULED_BY)


async def select_jobs(
    info: Info, where: PhJobWhereInput, order_by: PhJobOrderByInput | None
) -> Picked[Excerpt]:
    caller, order = info.context.caller, order_in(order_by)
    order = order and order._replace(field=_FIELDS[order.field])
    own = {group.id for group in caller.groups()}
    # PrimeHub's SDK names one group, so all its members share a list.
    jobs = replace(_JOBS, group_ids=own.intersection(where.group_id_in or own))
    rows = await info.context.services.workloads.excerpts(
        caller, jobs, SCHEDULED_BY, with_phases=order is not None and order.field == "phase"
    )
    rest = replace(where, group_id_in=None, mine=None)
    found = matching(rows, rest, ("id", "display_name"), info.context.budget)
    if where.mine:
        found = found.where(among(rows, "owner_id", [caller.user.id]))
    if order is None:
        return found
    name_of = _names(caller.directory).get(order.field)
    return found.by_names(order, name_of) if name_of else found.in_order(order)


async def page_of_jobs(
    info: Info, selected: Picked[Excerpt], window: Window
) -> tuple[list[Workload], PageInfo]:
    shown, page_info = by_page_or_cursor(selected, window)
    ids = [each.id for each in shown]
    found = await info.context.services.workloads.all(info.context.caller, Filter(ids=ids))
    jobs = {job.id: job for job in found}
    return [jobs[each] for each in ids if each in jobs], page_info


def _names(directory: Directory) -> dict[str, Callable[[str], str | None]]:
    """These fields sort by what their values are called now, so their orders cannot be kept."""
    users, groups = directory.users, directory.groups
    return {
        "owner_id": lambda id_: users[id_].username if id_ in users else None,
        "group_id": lambda id_: groups[id_].name if id_ in groups else None,
        "phase": lambda phase: PHASES[Phase(phase)],
    }
