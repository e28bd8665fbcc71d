"""A change ends whole or absent, wherever it is cut off."""

import asyncio

import pytest

from graphql_api.backends.resources import CLAIMS
from graphql_api.base.errors import MoorageError
from tests.support.api import connect
from tests.support.server import sqlite_bytes
from tests.support.waiting import until
from tests.support.world import unique

pytestmark = pytest.mark.settings(through_proxies=True, request_seconds=2)

ABSENT = {"resource": False, "role": False, "claim": False, "holders": set()}


@pytest.fixture
def interrupt(world, kube_proxy, keycloak_proxy):
    async def interrupt(change, how, method, path, when):
        proxy = keycloak_proxy if "role" in path else kube_proxy
        with proxy.trap(method, path, when) as trap:
            request = asyncio.create_task(change)
            await asyncio.wait_for(trap.sprung.wait(), 30)
            if how == "killed":
                await world.server.kill()
            with pytest.raises(MoorageError):
                await request
        if how == "killed":
            await world.server.start()

    return interrupt


async def state_of(world, name):
    claim = await world.kube.get(CLAIMS, "hub", f"dataset-{name}")
    return {
        "resource": await world.resource("Dataset", name) is not None,
        "role": await world.realm.has_role(f"ds:{name}"),
        "claim": claim is not None,
        "holders": await world.realm.holders(f"ds:{name}"),
    }


def whole(team):
    return {"resource": True, "role": True, "claim": True, "holders": {team.name}}


@pytest.mark.parametrize(
    ("how", "method", "path", "when", "lands"),
    [
        ("killed", "POST", "/roles$", "after", False),
        ("killed", "POST", "/datasets$", "before", False),
        ("killed", "POST", "/datasets$", "after", True),
        ("timed out", "POST", "/persistentvolumeclaims$", "after", False),
        ("timed out", "POST", "/datasets$", "after", True),
        ("timed out", "POST", "/role-mappings/", "before", True),
    ],
)
async def test_a_create(world, interrupt, how, method, path, when, lands):
    team, name = await world.team(), unique("cut")

    def create():
        return world.admin.create("Dataset", name=name, type="pv", groups=connect(team))

    await interrupt(create(), how, method, path, when)
    await until(lambda: state_of(world, name), whole(team) if lands else ABSENT)
    if not lands:
        await create()
        assert await state_of(world, name) == whole(team)


@pytest.mark.parametrize(
    ("how", "path", "when", "lands"),
    [
        ("timed out", "/datasets/", "before", False),
        ("killed", "/datasets/", "after", True),
    ],
)
async def test_a_delete(world, interrupt, how, path, when, lands):
    team, name = await world.team(), unique("cut")
    await world.admin.create("Dataset", name=name, type="pv", groups=connect(team))

    await interrupt(world.admin.delete("Dataset", name), how, "DELETE", path, when)
    await until(lambda: state_of(world, name), ABSENT if lands else whole(team))


async def test_a_password_is_never_journalled(world, databases):
    person = await world.person()
    await world.admin.execute(
        'mutation($id: String) { resetPassword(id: $id, password: "tell-nobody") { id } }',
        id=person.id,
    )
    assert await world.realm.sign_in(person.name, "tell-nobody")
    assert b"tell-nobody" not in sqlite_bytes(databases) + world.server.log.read_bytes()
