"""Keeps the lists that are in memory ready, so that no page pays for all of its list."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

from graphql_api.api.primehub import datasets, groups, images, instance_types, secrets, users
from graphql_api.api.primehub.job_list import stock_jobs
from graphql_api.app.loops import Loop, every, running
from graphql_api.app.services import Services
from graphql_api.base.signals import wait_for

# Any change of a node has all devices worked out anew, so those that come in a burst share that.
_SHORTEST_REST_SECONDS = 1
# Pods change too, but cost only what they touch.
_LONGEST_REST_SECONDS = 5


@contextlib.asynccontextmanager
async def prepared_lists(services: Services) -> AsyncIterator[None]:
    """The server is not ready until they have been tried once."""
    services.health.is_preparing = True
    async with running({"the preparing of lists": partial(_keep_prepared, services)}):
        yield


async def prepare_lists(services: Services) -> None:
    for kind in (users, groups, instance_types, images, datasets, secrets):
        kind.prepare(services)
        await asyncio.sleep(0)  # Requests get their turn.


async def _keep_prepared(services: Services) -> None:
    try:
        while not services.health.is_loaded:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await prepare_lists(services)
        services.overview.prepare_devices()
        await stock_jobs(services)
    finally:
        services.health.is_preparing = False
    loops: dict[str, Loop] = {
        "the mending of lists": every(1, partial(prepare_lists, services)),
        "the list of devices": partial(_follow_devices, services),
        "the stock of jobs": every(30, partial(stock_jobs, services)),
    }
    async with running(loops):
        await asyncio.Future()


async def _follow_devices(services: Services) -> None:
    while True:
        changed = services.inventory.changed.next()
        services.overview.prepare_devices()
        await asyncio.sleep(_SHORTEST_REST_SECONDS)
        await wait_for(changed, _LONGEST_REST_SECONDS)
