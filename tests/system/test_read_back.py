"""A change is acknowledged only once it can be read, though its store stops just after it."""

import asyncio
import contextlib
import json
from functools import partial

import pytest

from tests.support.api import disconnect, refused
from tests.support.sdk import authorization_code
from tests.support.waiting import until
from tests.support.world import root_of, tree_text, unique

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


def group_text(team, spec):
    header = f"apiVersion: moorage.dev/v1alpha1, kind: Group, metadata: {{name: {team.name}}}"
    return f"{{{header}, spec: {json.dumps(spec)}}}"


async def test_keycloak_stops_between_a_write_and_its_reading(world, keycloak_proxy):
    admin, name = world.admin, unique("late")
    await admin.set_tree(root_of(1, {"name": "leaf"}))
    (renamed, barred, applied), moved, person, leaver = await asyncio.gather(
        world.teams(3), world.team(queue="root-leaf"), world.person(), world.person()
    )
    deeper = root_of(1, {"name": name, "children": [{"name": "leaf"}]})
    calls = {
        f"{name}-group": admin.update("Group", renamed.id, displayName=f"{name}-group"),
        f"{name}-user": admin.update("User", person.id, firstName=f"{name}-user"),
        f"{name}-new": admin.create("Group", name=f"{name}-new"),
        f"{name}-applied": admin.apply(group_text(applied, {"displayName": f"{name}-applied"})),
        f"{name}-leaf": admin.apply(tree_text(deeper)),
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
    assert await admin.read("Group", moved.id, "queue") == {"queue": f"root-{name}-leaf"}
    assert await admin.read("User", person.id, "firstName") == {"firstName": f"{name}-user"}
    assert await admin.read("Image", barred.image, "groups { id }") == {"groups": []}


async def test_one_failed_reading_only_delays_the_answer(world, keycloak_proxy, kube_proxy):
    team, name = await world.team(), unique("late")
    for proxy, kind, id_, path in (
        (keycloak_proxy, "Group", team.id, f"/groups/{team.id}$"),
        (kube_proxy, "Image", team.image, "/images$"),
    ):
        with failing_after_writes(proxy, [name], partial(proxy.refusing, "GET", path, times=1)):
            changed = await world.admin.update(kind, id_, "displayName", displayName=name)
        assert changed == {"displayName": name}


async def test_a_revoked_token_is_refused_though_keycloak_stops_at_once(
    world, keycloak_proxy, http
):
    person, url = await world.person(), world.server.url
    reset = 'mutation($id: String) { resetPassword(id: $id, password: "tide") { id } }'
    await world.admin.execute(reset, id=person.id)
    code = await authorization_code(url, person.name, "tide")
    issued = await http.post(f"{url}/oidc/auth-flow/exchange", data={"code": code})
    offline = person.api.with_token(issued.json()["api-token"])

    last_write = f"{person.id}/consents/admin-ui"
    with failing_after_writes(
        keycloak_proxy, [last_write], partial(keycloak_proxy.refusing, "GET|POST", "")
    ):
        await offline.field("mutation { revokeApiToken { id } }")
        with refused("UNAVAILABLE", "Keycloak"):
            await offline.field("{ me { id } }")
    await until(world.admin.stale, set())


@pytest.mark.parametrize("hangs", [False, True], ids=["refusing", "hanging"])
async def test_kubernetes_stops_between_a_write_and_its_reading(world, kube_proxy, hangs):
    admin, team, name = world.admin, await world.team(), unique("late")
    calls = {
        f"{name}-image": admin.update("Image", team.image, description=f"{name}-image"),
        f"{name}-secret": admin.create("Secret", name=f"{name}-secret", type="opaque", secret="s"),
    }
    fail = partial(kube_proxy.trap, when="before") if hangs else kube_proxy.refusing
    with failing_after_writes(kube_proxy, calls, partial(fail, "GET", "/(images|secrets)$")):
        await asyncio.gather(*(is_unreadable(call, "API_UNAVAILABLE") for call in calls.values()))
        # What is kept in Keycloak alone goes on, though it locks the image.
        await admin.apply(group_text(team, {"images": []}))

    read = await admin.read("Image", team.image, "description groups { id }")
    assert read == {"description": f"{name}-image", "groups": []}


@pytest.mark.parametrize("by_id", [False, True], ids=["by name", "by id"])
@pytest.mark.parametrize("method", ["DELETE", "PUT"])
async def test_a_role_that_goes_in_keycloak_goes_from_its_holders(world, method, by_id):
    team = await world.team()
    role = await world.realm.call("GET", f"roles/img:{team.image}")
    path = f"roles-by-id/{role['id']}" if by_id else f"roles/{role['name']}"
    await world.realm.call(method, path, {"name": unique("renamed")} if method == "PUT" else None)

    await until(lambda: world.admin.read("Image", team.image, "groups { id }"), {"groups": []})
    await until(lambda: world.realm.has_role(role["name"]), True)
