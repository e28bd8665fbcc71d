"""A list that Keycloak gives in pages loses nothing to a change between two of them."""

import pytest

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.names import new_id
from graphql_api.identity import long_lists
from graphql_api.install.realm import SERVER_CLIENT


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
