"""Has PrimeHub's lists ready, so that no page pays for all of its list."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

from graphql_api.api.primehub import datasets, groups, images, instance_types, secrets, users
from graphql_api.api.primehub.job_list import stock_jobs
from graphql_api.app.loops import every, running
from graphql_api.app.services import Services
from graphql_api.base.batches import shared


@contextlib.asynccontextmanager
async def prepared_lists(services: Services) -> AsyncIterator[None]:
    """The server is not ready until they have been tried once."""
    stock_up = shared(partial(stock_jobs, services))

    async def keep_prepared() -> None:
        try:
            while not services.health.is_loaded:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            await prepare_lists(services)
            await stock_up()
        finally:
            services.health.is_preparing = False
        await every(1, partial(prepare_lists, services))()

    services.health.is_preparing = True
    loops = {"the preparing of lists": keep_prepared, "the stock of jobs": every(30, stock_up)}
    async with running(loops):
        yield


async def prepare_lists(services: Services) -> None:
    for kind in (users, groups, instance_types, images, datasets, secrets):
        kind.prepare(services)
        await asyncio.sleep(0)  # Requests get their turn.
