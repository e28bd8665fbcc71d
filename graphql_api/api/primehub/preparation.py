"""Has PrimeHub's lists ready, so that no page pays for all of its list."""

import asyncio
from functools import partial

from graphql_api.api.primehub import datasets, groups, images, instance_types, secrets, users
from graphql_api.api.primehub.job_list import stock_jobs
from graphql_api.app.loops import Loop, every
from graphql_api.app.services import Services


def list_loops(services: Services) -> dict[str, Loop]:
    return {
        "the preparing of lists": every(1, partial(prepare_lists, services)),
        "the reading ahead of jobs": every(30, partial(stock_jobs, services)),
    }


async def prepare_lists(services: Services) -> None:
    for kind in (users, groups, instance_types, images, datasets, secrets):
        kind.prepare(services)
        await asyncio.sleep(0)  # Requests get their turn.
