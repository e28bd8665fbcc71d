"""What goes with a group cannot be saved while the group is being deleted, and so outlive it."""

import asyncio
import json

import pytest

from graphql_api.backends.resources import SECRETS
from graphql_api.catalog.secrets import group_secret_id
from graphql_api.client.api import ApiError
from graphql_api.identity.model import bot_username
from tests.support.sync_sets import create_set, set_manifest, stage
from tests.support.waiting import until

SET_SECRET = """mutation($group: String!) {
  setGroupSecret(group: $group, name: "late", values: [{key: "k", value: "v"}]) { name } }"""
CREATE_BOT = 'mutation($group: String!) { createServiceAccount(group: $group, name: "ci") { id } }'


@pytest.mark.settings(through_proxies=True)
async def test_saves_wait_for_the_deletion_and_leave_nothing_of_the_group(world, keycloak_proxy):
    team, other = await world.teams(2)
    deputy = await world.person(team)
    await world.admin.update("User", deputy.id, isAdmin=True)
    updated = (await create_set(team, stage(team, "old")))["name"]
    manifest = set_manifest(team, stage(team, "new"))
    held, go_on = [], asyncio.Event()

    async def hold(write):
        held.append(write)
        await go_on.wait()
        return await write.send()

    with keycloak_proxy.divert([f"/groups/{team.id}"], hold):
        deleting = asyncio.create_task(world.admin.delete("Group", team.id))
        await until(lambda: held)
        saves = [
            asyncio.create_task(save)
            for save in (
                world.admin.field(SET_SECRET, group=team.name),
                world.admin.field(CREATE_BOT, group=team.name),
                team.api.update_sync_set(updated, stages=[stage(team, "new")]),
                deputy.api.apply(json.dumps(manifest)),
            )
        ]
        early, _waiting = await asyncio.wait(saves, timeout=1)
        go_on.set()
        await deleting
    *refusals, applied = await asyncio.gather(*saves, return_exceptions=True)

    assert not early
    assert [each.code for each in refusals if isinstance(each, ApiError)] == ["NOT_FOUND"] * 3
    assert "it will not run until a member saves it" in " ".join(applied["warnings"])
    assert await world.kube.get(SECRETS, "hub", group_secret_id(team.id, "late")) is None
    assert await world.realm.call("GET", "users", username=bot_username("ci", team.id)) == []
    await create_set(other, stage(other, "a"), name=updated)
