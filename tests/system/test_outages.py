"""While a store is away, reads go on, `health` says so, and nothing rests on stale rights."""

import asyncio
import contextlib
from functools import partial

import pytest

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NODES
from graphql_api.base.errors import Rejected, Unavailable
from tests.support.api import Api, connect, disconnect, refused
from tests.support.server import Server
from tests.support.waiting import until
from tests.support.world import unique

DIRECTORY = "users and groups"


@contextlib.asynccontextmanager
async def without(stack, world, service):
    await stack.stop_service(service)
    try:
        yield
    finally:
        await stack.start_service(service)
        await until(world.admin.stale, set(), seconds=90)


async def probes(world):
    return [await world.server.status(route) for route in ("healthz", "readyz")]


async def test_without_keycloak_work_is_followed_and_cancelled_but_not_admitted(world, stack, http):
    _, team = await asyncio.gather(world.node("k80", 1), world.team())
    running, waiting = await team.running(), await team.launch()

    async with without(stack, world, "keycloak"):
        await until(team.api.stale, {DIRECTORY})
        assert await probes(world) == [200, 200]
        metrics = (await http.get(f"{world.server.url}/metrics")).text
        assert f'moorage_mirror_stale_seconds{{mirror="{DIRECTORY}"}} 0.0\n' not in metrics
        assert 'moorage_mirror_stale_seconds{mirror="pods"} 0.0\n' in metrics
        assert await team.api.read("Group", team.id, "name") == {"name": team.name}
        with refused("UNAVAILABLE", "Keycloak"):
            await team.launch()
        with refused("UNAVAILABLE", "Keycloak"):
            await world.admin.update("Image", team.image, groups=disconnect(team))

        await team.api.cancel(running)
        await team.api.until(running, phase="CANCELLED")
        assert await world.pods(waiting) == []

    await team.api.until(waiting, phase="RUNNING")


async def test_with_admin_events_off_the_directory_counts_as_stale(world):
    team = await world.team()
    await world.realm.call("PUT", body={"adminEventsEnabled": False})
    try:
        await until(world.admin.stale, {DIRECTORY})
        with refused("UNAVAILABLE", "admin events"):
            await team.launch()
        await world.realm.call("DELETE", f"users/{team.member.id}/groups/{team.id}")
    finally:
        await world.realm.call("PUT", body={"adminEventsEnabled": True})

    await until(world.admin.stale, set())
    with refused("FORBIDDEN"):
        await team.launch()


@pytest.mark.settings(through_proxies=True, request_seconds=2)
async def test_without_kubernetes_reads_go_on_and_the_mirrors_catch_up(world, kube_proxy):
    await world.node("k80")
    team, name = await world.team(), unique("lost")
    running = await team.running()

    with kube_proxy.cut_off():
        await until(team.api.stale, lambda stale: {"pods", "images"} <= stale)
        assert await probes(world) == [200, 200]
        assert await team.api.read("Image", team.image) == {"id": team.image}
        with refused("UNAVAILABLE", "Kubernetes"):
            await team.launch()
        with refused("API_UNAVAILABLE"):
            await world.admin.create("Image", name=name, url="example.com/a")
        await world.delete_pod(await world.pod(running))
        await until(lambda: world.pods(running), [])

    await team.api.until(running, phase="RUNNING", attempts=2)
    assert not await world.realm.has_role(f"img:{name}")


async def test_just_after_an_outage_a_missing_right_may_be_a_start_that_is_under_way(kube_proxy):
    async with contextlib.aclosing(await Kube.connect(kube_proxy.kubeconfig)) as kube:
        forbidden = partial(kube.request, "DELETE", NODES.path(None, "none"))
        with pytest.raises(Rejected, match="cannot delete"):
            await forbidden()
        with kube_proxy.cut_off(), pytest.raises(Unavailable):
            await forbidden()
        with pytest.raises(Unavailable, match=r"still be starting.*cannot delete") as caught:
            await forbidden()
        assert not caught.value.in_doubt


@pytest.mark.settings(through_proxies=True)
async def test_a_server_is_alive_at_once_but_ready_only_after_its_first_load(world, kube_proxy):
    await world.server.stop()
    with kube_proxy.cut_off():
        await world.server.start(wait_for="healthz")
        assert await probes(world) == [200, 503]
        with refused("API_UNAVAILABLE"):
            await world.admin.field("{ images { id } }")
    await until(lambda: probes(world), [200, 200])


@pytest.mark.parametrize("database", ["postgres"])
async def test_the_server_outlives_a_restart_of_its_database(world, stack):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    running = await team.running()

    async with without(stack, world, "postgres"):
        await until(team.api.stale, {"workloads"})
        assert await team.api.read("Image", team.image) == {"id": team.image}
        with refused("UNAVAILABLE", "database"):
            await team.launch()

    await team.running()
    assert (await team.api.workload(running))["attempts"] == 1


@pytest.mark.parametrize("database", ["postgres"])
async def test_a_caller_reads_its_own_writes_on_another_replica(
    world, stack, http, settings, tmp_path
):
    await world.node("k80")
    second = Server(http, stack.env, tmp_path, stack.site.ports.choose("reading replica"))
    await second.ensure(**settings)
    try:
        team = await world.team()
        member = Api(http, second.url, team.api.token)
        for grant, visible in ((disconnect, False), (connect, True)) * 3:
            await world.admin.update("Image", team.image, groups=grant(team))
            assert bool(await member.read("Image", team.image)) is visible

        workload = await member.launch(**team.job())
        assert workload["pods"]
        assert (await team.api.cancel(workload))["phase"] == "STOPPING"
        assert (await member.workload(workload))["phase"] in ("STOPPING", "CANCELLED")
    finally:
        await second.stop()


@pytest.mark.settings(through_proxies=True, request_seconds=2)
async def test_waiting_work_is_not_judged_half_way_through_a_change(world, kube_proxy):
    team = await world.team()
    waiting = await team.launch()

    # The grant is revoked, the commit is cut off, and recovery gives the grant back.
    with kube_proxy.trap("PATCH", f"/images/{team.image}$", "before"), refused("API_UNAVAILABLE"):
        await world.admin.update("Image", team.image, groups=disconnect(team))
    await until(lambda: world.admin.read("Image", team.image, "groups { id }"), {"groups": []})
    await world.node("k80")

    await team.api.until(waiting, phase="RUNNING")
