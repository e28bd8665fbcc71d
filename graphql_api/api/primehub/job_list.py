"""PrimeHub's `where`, `orderBy` and paging for jobs, which are too many to keep in memory."""

from dataclasses import replace

import strawberry

from graphql_api.api.context import Info
from graphql_api.api.fields import optional
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub.job_phases import PHASES
from graphql_api.api.primehub.lists import Window, direction, places_in
from graphql_api.api.primehub.rows import order_in
from graphql_api.base.names import is_storable
from graphql_api.identity.directory import Directory
from graphql_api.pipelines.requests import SCHEDULED_BY
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.orders import ByColumn, ByLabel, ByName, Order
from graphql_api.workloads.selection import Search, Selection
from graphql_api.workloads.spec import WorkloadKind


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


async def select_jobs(
    info: Info, where: PhJobWhereInput, order_by: PhJobOrderByInput | None
) -> Selection:
    caller = info.context.caller
    own = {group.id for group in caller.groups()}
    among = Filter(kind=WorkloadKind.JOB, group_ids=own)
    wanted = replace(
        among,
        group_ids=own.intersection(where.group_id_in or own),
        owner_id=caller.user.id if where.mine else None,
        ids=[*filter(is_storable, [where.id])] if where.id else None,
    )
    search = Search(wanted=wanted, name_part=where.display_name_contains, text=where.search)
    if by := order_in(order_by):
        field, is_descending = by
        search = replace(
            search, order=_orders(caller.directory)[field], is_descending=is_descending
        )
    return await info.context.services.workloads.select(caller, search, among=among)


async def page_of_jobs(
    info: Info, selection: Selection, window: Window
) -> tuple[list[Workload], PageInfo]:
    cursors = {
        each: await selection.place_of(each) for each in (window.after, window.before) if each
    }
    places, page_info = places_in(selection.count, window, cursors.get)
    ids = await selection.ids(places)
    found = await info.context.services.workloads.all(info.context.caller, Filter(ids=ids))
    jobs = {job.id: job for job in found}
    return [jobs[each] for each in ids if each in jobs], page_info


def _orders(directory: Directory) -> dict[str, Order]:
    users, groups = directory.users, directory.groups
    return {
        "display_name": ByColumn("display_name"),
        "create_time": ByColumn("created_at"),
        "user_name": ByName("owner_id", lambda id_: users[id_].username if id_ in users else None),
        "group_name": ByName("group_id", lambda id_: groups[id_].name if id_ in groups else None),
        "phase": ByName("phase", lambda phase: PHASES[Phase(phase)]),
        "schedule": ByLabel(SCHEDULED_BY),
    }
