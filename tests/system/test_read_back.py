"""A change is acknowledged only once it can be read, though its store stops just after it."""

import asyncio
import contextlib
from functools import partial

import pytest

from tests.support.api import disconnect, refused
from tests.support.waiting import until
from tests.support.world import unique

pytestmark = pytest.mark.settings(through_proxies=True, request_seconds=2)

MADE = "the change was made, but cannot be read yet"
DIRECTORY = "users and groups"


@contextlib.contextmanager
def failing_after_writes(proxy, words, fail):
    """Enters `fail()` when a write of each of `words` has landed, before Moorage hears of it."""
    awaited = set(words)

    async def land(write):
        answer = await write.send()
        if named := {word for word in awaited if word in write.path or word in write.body}:
            awaited.difference_update(named)
            if not awaited:
                failure.enter_context(fail())
                all_landed.set()
            await all_landed.wait()
        return answer

    all_landed = asyncio.Event()
    with contextlib.ExitStack() as failure, proxy.divert(words, land):
        yield


async def is_unreadable(call, code="UNAVAILABLE"):
    with refused(code, MADE):
        await call


async def test_keycloak_stops_between_a_write_and_its_reading(world, keycloak_proxy):
    admin, name = world.admin, unique("late")
    renamed, barred, ended = await asyncio.gather(world.team(), world.team(), world.team())
    person, leaver = await asyncio.gather(world.person(), world.person())
    manifest = (
        f"{{apiVersion: moorage.dev/v1alpha1, kind: Group, metadata: {{name: {ended.name}}},"
        f" spec: {{displayName: {name}-applied}}}}"
    )
    calls = {
        f"{name}-group": admin.update("Group", renamed.id, displayName=f"{name}-group"),
        f"{name}-user": admin.update("User", person.id, firstName=f"{name}-user"),
        f"{name}-new": admin.create("Group", name=f"{name}-new"),
        f"{name}-applied": admin.apply(manifest),
        f"users/{leaver.id}": admin.delete("User", leaver.id),
        f"{barred.id}/role-mappings": admin.update(
            "Image", barred.image, groups=disconnect(barred)
        ),
    }
    unreadable = partial(keycloak_proxy.refusing, "GET", "/admin-events$")
    with failing_after_writes(keycloak_proxy, calls, unreadable):
        await asyncio.gather(*map(is_unreadable, calls.values()))
        assert await admin.stale() == {DIRECTORY}
        # What is kept in Kubernetes alone goes on.
        changed = await admin.update("Image", renamed.image, "description", description="new")
        assert changed == {"description": "new"}

    await until(admin.stale, set())
    assert await admin.read("Group", renamed.id, "displayName") == {"displayName": f"{name}-group"}
    assert await admin.read("User", person.id, "firstName") == {"firstName": f"{name}-user"}
    assert await admin.read("Image", barred.image, "groups { id }") == {"groups": []}


async def test_one_failed_reading_of_keycloak_only_delays_the_answer(world, keycloak_proxy):
    team, name = await world.team(), unique("late")
    once = partial(keycloak_proxy.refusing, "GET", f"/groups/{team.id}$", times=1)
    with failing_after_writes(keycloak_proxy, [name], once):
        changed = await world.admin.update("Group", team.id, "displayName", displayName=name)
    assert changed == {"displayName": name}


async def test_kubernetes_stops_between_a_write_and_its_reading(world, kube_proxy):
    admin, team, name = world.admin, await world.team(), unique("late")
    calls = {
        f"{name}-image": admin.update("Image", team.image, description=f"{name}-image"),
        f"{name}-secret": admin.create("Secret", name=f"{name}-secret", type="opaque", secret="s"),
    }
    with failing_after_writes(kube_proxy, calls, partial(kube_proxy.refusing, "GET", "")):
        await asyncio.gather(*(is_unreadable(call, "API_UNAVAILABLE") for call in calls.values()))
        # What is kept in Keycloak alone goes on.
        changed = await admin.update("Group", team.id, "displayName", displayName=name)
        assert changed == {"displayName": name}

    changed = await admin.update("Image", team.image, "description displayName", displayName=name)
    assert changed == {"description": f"{name}-image", "displayName": name}


@pytest.mark.parametrize("by_id", [False, True], ids=["by name", "by id"])
@pytest.mark.parametrize("method", ["DELETE", "PUT"])
async def test_a_role_that_goes_in_keycloak_goes_from_its_holders(world, method, by_id):
    team = await world.team()
    role = await world.realm.call("GET", f"roles/img:{team.image}")
    path = f"roles-by-id/{role['id']}" if by_id else f"roles/{role['name']}"
    await world.realm.call(method, path, {"name": unique("renamed")} if method == "PUT" else None)

    await until(lambda: world.admin.read("Image", team.image, "groups { id }"), {"groups": []})
    await until(lambda: world.realm.has_role(role["name"]), True)
