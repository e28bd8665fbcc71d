"""The lists are prepared before the server is ready, and again when a node changes."""

import asyncio
from types import SimpleNamespace

import pytest

from graphql_api.api import preparation
from graphql_api.app.health import Health
from graphql_api.base.signals import Signal


@pytest.fixture
def site(monkeypatch):
    async def prepare_lists(_services):
        site.steps.put_nowait(("lists", site.health.is_ready))

    async def read_excerpts_ahead(*_arguments):
        site.steps.put_nowait(("jobs", site.health.is_ready))
        await site.reading()

    def prepare_devices():
        site.steps.put_nowait(("devices", site.health.is_ready))

    monkeypatch.setattr(preparation, "prepare_lists", prepare_lists)
    site = SimpleNamespace(
        health=Health([SimpleNamespace(loaded=False)], [], None),
        inventory=SimpleNamespace(changed=Signal()),
        overview=SimpleNamespace(prepare_devices=prepare_devices),
        workloads=SimpleNamespace(read_excerpts_ahead=read_excerpts_ahead),
        steps=asyncio.Queue(),
        reading=lambda: asyncio.sleep(0),
    )
    return site


async def fail():
    raise ValueError


@pytest.mark.parametrize("reading", [None, fail, asyncio.Future])
async def test_the_server_is_ready_once_they_have_been_tried(site, reading, monkeypatch):
    site.reading = reading or site.reading
    monkeypatch.setattr(preparation, "_PATIENCE_SECONDS", 0.1 if reading is asyncio.Future else 60)
    async with asyncio.timeout(10), preparation.prepared_lists(site):
        await asyncio.sleep(0)
        assert site.steps.empty()
        site.health.mirrors[0].loaded = True
        steps = {await site.steps.get() for _ in range(3)}
        assert steps == {("lists", False), ("devices", False), ("jobs", False)}
        while not site.health.is_ready:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        [findings] = site.health.reporters
        assert ["jobs failed" in each for each in findings()] == [True] * (reading is fail)


async def test_a_change_of_a_node_has_the_devices_prepared_again(site, monkeypatch):
    async def until_devices_are_prepared():
        while (await site.steps.get())[0] != "devices":
            pass

    monkeypatch.setattr(preparation, "_SHORTEST_REST_SECONDS", 0)
    monkeypatch.setattr(preparation, "_LONGEST_REST_SECONDS", 3600)
    site.health.mirrors[0].loaded = True
    async with asyncio.timeout(10), preparation.prepared_lists(site):
        await until_devices_are_prepared()
        again = asyncio.create_task(until_devices_are_prepared())
        await asyncio.wait([again], timeout=0.05)
        assert not again.done()
        site.inventory.changed.fire()
        await again
