"""Reading the realm's long lists loses nothing to a change that is made meanwhile."""

import asyncio
from functools import partial

import pytest

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.names import new_id
from graphql_api.identity import long_lists, realm_reader
from graphql_api.identity.directory import Directory
from graphql_api.identity.sync import DirectorySync
from graphql_api.install.realm import SERVER_CLIENT
from tests.support.waiting import until


@pytest.fixture
async def keycloak(stack):
    keycloak = Keycloak(
        url=stack.env["KEYCLOAK_URL"],
        realm=stack.env["KEYCLOAK_REALM"],
        client_id=SERVER_CLIENT,
        client_secret=stack.env["MOORAGE_KEYCLOAK_CLIENT_SECRET"],
        timeout=10,
    )
    yield keycloak
    await keycloak.close()


@pytest.fixture
async def last_groups(keycloak):
    prefix = f"zzz-{new_id()}"
    for number in range(6):
        await keycloak.write("POST", "groups", body={"name": f"{prefix}-{number}"})
    groups = await keycloak.list("groups", search=prefix)
    yield groups
    for group in groups:
        await keycloak.write("DELETE", "groups", group["id"], tolerate=(404,))


async def test_a_renamed_group_stays_and_a_deleted_one_goes(keycloak, last_groups, monkeypatch):
    known = {group["id"] for group in await keycloak.list("groups")}
    *_, deleted, renamed = last_groups
    get, new_name = keycloak.get, f"000-{new_id()}"

    async def get_and_meddle(*path, **query):
        answer = await get(*path, **query)
        if query.get("first") == 0:
            await keycloak.write("PUT", "groups", renamed["id"], body={"name": new_name})
            await keycloak.write("DELETE", "groups", deleted["id"])
        return answer

    monkeypatch.setattr(long_lists, "_PAGE", 4)
    monkeypatch.setattr(long_lists, "_OVERLAP", 1)
    monkeypatch.setattr(keycloak, "get", get_and_meddle)
    names = {group["id"]: group["name"] for group in await long_lists.read_groups(keycloak, known)}
    assert names.keys() == known - {deleted["id"]}
    assert names[renamed["id"]] == new_name


async def test_the_pages_of_roles_add_up_to_all_of_them(keycloak, monkeypatch):
    whole = {role["name"] for role in await keycloak.list("roles")}
    monkeypatch.setattr(long_lists, "_PAGE", max(2, len(whole) // 2))
    monkeypatch.setattr(long_lists, "_OVERLAP", 1)
    assert await long_lists.read_role_names(keycloak) == whole


@pytest.mark.parametrize("by_id", [False, True], ids=["read singly", "read as lists"])
async def test_a_full_read_neither_delays_nor_undoes_a_change(
    keycloak, last_groups, monkeypatch, by_id
):
    *_, deleted, renamed = last_groups
    old_role, new_role, new_name = (f"000-{new_id()}" for _ in range(3))
    await keycloak.write("POST", "roles", body={"name": old_role})
    role_id = (await keycloak.get("roles", old_role))["id"]
    directory, get = Directory("everyone"), keycloak.get
    sync = DirectorySync(directory, keycloak, full_read_seconds=0)

    def is_current():
        return (
            directory.freshness.fresh
            and directory.roles & {old_role, new_role} == {new_role}
            and directory.groups[renamed["id"]].name == new_name
            and deleted["id"] not in directory.groups
        )

    async def get_and_meddle(full_read, *path, **query):
        answer = await get(*path, **query)
        is_last_page = path == ("groups",) and any(g["id"] == renamed["id"] for g in answer)
        if is_last_page and asyncio.current_task() is full_read:
            monkeypatch.undo()
            await keycloak.write("PUT", "groups", renamed["id"], body={"name": new_name})
            await keycloak.write("DELETE", "groups", deleted["id"])
            await keycloak.write("POST", "roles", body={"name": new_role})
            await keycloak.write(
                "DELETE", *(("roles-by-id", role_id) if by_id else ("roles", old_role))
            )
            await sync.read_back()
            assert is_current()
        return answer

    following = asyncio.create_task(sync.follow())
    try:
        await until(lambda: directory.freshness.fresh)
        monkeypatch.setattr(keycloak, "get", partial(get_and_meddle, asyncio.current_task()))
        await sync.read_all_when_due()
        assert is_current()
    finally:
        following.cancel()


async def test_a_poll_does_not_queue_behind_a_full_reads_rosters(
    keycloak, last_groups, monkeypatch
):
    directory, get, held = Directory("everyone"), keycloak.get, asyncio.Event()
    group_id, new_name = last_groups[0]["id"], f"zzz-{new_id()}"

    async def get_but_hold_rosters(*path, **query):
        if path[-1:] == ("members",):
            held.set()
            await asyncio.Future()
        return await get(*path, **query)

    monkeypatch.setattr(realm_reader, "_PARALLEL_READS", 1)
    sync = DirectorySync(directory, keycloak, full_read_seconds=0)
    tasks = [asyncio.create_task(sync.follow())]
    try:
        await until(lambda: directory.freshness.fresh)
        monkeypatch.setattr(keycloak, "get", get_but_hold_rosters)
        tasks.append(asyncio.create_task(sync.read_all_when_due()))
        await held.wait()
        await keycloak.write("PUT", "groups", group_id, body={"name": new_name})
        await sync.read_back()
        assert directory.groups[group_id].name == new_name
    finally:
        for task in tasks:
            task.cancel()
