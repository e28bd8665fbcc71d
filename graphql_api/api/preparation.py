"""Keeps the lists that are in memory ready, so that no page pays for all of its list."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator
from functools import partial

from graphql_api.api.primehub import (
    datasets,
    groups,
    images,
    instance_types,
    schedules,
    secrets,
    users,
)
from graphql_api.api.primehub.job_list import read_jobs_ahead
from graphql_api.app.loops import Loop, running
from graphql_api.app.services import Services
from graphql_api.base.signals import wait_for

# Each new fleet costs a copy of its arrays, so changes of nodes that come in a burst share one.
_SHORTEST_REST_SECONDS = 1
# Pods change too, but cost only what they touch.
_LONGEST_REST_SECONDS = 5
# Lists also work unprepared, so a slow database must not keep the server from being ready.
_PATIENCE_SECONDS = 10


@contextlib.asynccontextmanager
async def prepared_lists(services: Services) -> AsyncIterator[None]:
    """The server is not ready until each kind has been tried once."""
    health, nodes_changed = services.health, asyncio.Event()

    async def prepare_devices() -> None:
        nodes_changed.clear()
        services.overview.prepare_devices()

    async def until_nodes_change() -> None:
        await asyncio.sleep(_SHORTEST_REST_SECONDS)
        await wait_for(nodes_changed, _LONGEST_REST_SECONDS)

    def stop_waiting_for(name: str) -> None:
        if health.awaited == {name}:
            gc.collect()  # Or one of the first requests would set off a look at all that was read.
        health.awaited.discard(name)

    async def repeat(name: str, step: Loop, rest: Loop) -> None:
        while not health.is_loaded:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, stop_waiting_for, name)
        while True:
            try:
                await step()
            finally:
                stop_waiting_for(name)
            await rest()

    work: dict[str, tuple[Loop, Loop]] = {
        "the preparing of lists": (partial(prepare_lists, services), _rest(1)),
        "the preparing of devices": (prepare_devices, until_nodes_change),
        "the reading ahead of jobs": (partial(read_jobs_ahead, services), _rest(30)),
    }
    services.inventory.changed.listen(nodes_changed.set)
    health.awaited.update(work)
    loops = {name: partial(repeat, name, *each) for name, each in work.items()}
    async with running(loops) as owner:
        health.reporters.append(owner.findings)
        yield


def _rest(seconds: float) -> Loop:
    return partial(asyncio.sleep, seconds)


async def prepare_lists(services: Services) -> None:
    for kind in (users, groups, instance_types, images, datasets, secrets, schedules):
        kind.prepare(services)
        await asyncio.sleep(0)  # Requests get their turn.
