"""Who may do what, and with which token."""

from datetime import UTC, datetime, timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from graphql_api.base.names import new_id
from tests.support.api import connect, refused
from tests.support.server import sqlite_bytes
from tests.support.waiting import until
from tests.support.world import unique

ME = "{ me { username } }"


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


async def test_only_an_access_token_of_the_realm_for_this_api_is_taken(world, http, stack):
    form = {"grant_type": "password", "client_id": "moorage-cli", "scope": "openid"}
    form |= {"username": "admin", "password": stack.env["MOORAGE_ADMIN_PASSWORD"]}
    endpoint = f"{world.realm.issuer}/protocol/openid-connect/token"
    issued = (await http.post(endpoint, data=form)).json()
    for_another_api = (await http.post(endpoint, data=form | {"client_id": "admin-cli"})).json()
    claims = jwt.decode(issued["access_token"], options={"verify_signature": False})
    header = {"kid": jwt.get_unverified_header(issued["access_token"])["kid"]}
    own_key = rsa.generate_private_key(65537, 2048)

    assert await world.admin.with_token(issued["access_token"]).field(ME) == {"username": "admin"}
    for token in (
        "",
        "nonsense",
        "moorage_unknown",
        issued["id_token"],
        issued["refresh_token"],
        for_another_api["access_token"],
        jwt.encode(claims, own_key, "RS256", header),
        jwt.encode(claims, None, "none", header),
    ):
        with refused("UNAUTHENTICATED"):
            await world.admin.with_token(token).field(ME)

    anonymous = await http.post(f"{world.server.url}/api/graphql", json={"query": ME})
    assert (anonymous.status_code, anonymous.headers["www-authenticate"]) == (401, "Bearer")


async def test_a_service_launches_with_client_credentials(world, http):
    team, name, secret = await world.team(), unique("bot"), new_id()
    client = {"clientId": name, "secret": secret, "serviceAccountsEnabled": True}
    await world.realm.call("POST", "clients", client)
    form = {"grant_type": "client_credentials", "client_id": name, "client_secret": secret}
    issued = await http.post(f"{world.realm.issuer}/protocol/openid-connect/token", data=form)
    bot = world.admin.with_token(issued.json()["access_token"])

    me = await bot.field("{ me { id username } }")
    assert me["username"] == f"service-account-{name}"
    await world.admin.update("Group", team.id, users={"connect": [{"id": me["id"]}]})
    assert (await bot.launch(**team.job()))["phase"] == "QUEUED"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_moorage_token_is_limited_by_its_scopes(world):
    team = await world.team()
    colleague = await world.person(team)
    theirs = await colleague.api.launch(**team.job())
    reader, launcher = await team.api.new_token("READ"), await team.api.new_token("LAUNCH")

    own = await launcher.launch(**team.job())
    assert [each["id"] for each in await launcher.workloads()] == [own["id"]]
    assert await launcher.workload(theirs) is None
    assert len(await reader.workloads()) == 2
    for attempt in (
        reader.launch(**team.job()),
        reader.cancel(own),
        reader.new_token("READ"),
        launcher.new_token("LAUNCH"),
        launcher.tree(),
        team.api.new_token("ADMIN"),
    ):
        with refused("FORBIDDEN"):
            await attempt
    with refused("NOT_AUTH", "scope ADMIN"):
        await (await world.admin.new_token("READ", "LAUNCH")).delete("Image", team.image)
    assert (await launcher.cancel(own))["phase"] == "CANCELLED"


async def test_a_moorage_token_is_never_more_than_its_owner_is_now(world):
    one, two = await world.teams(2)
    await world.admin.update("Group", two.id, users=connect(one.member))
    await world.realm.set_admin(one.member.id, True)
    await until(lambda: one.api.field("{ me { isAdmin } }"), {"isAdmin": True})
    full = await one.api.new_token("ADMIN")
    tied = await full.new_token("ADMIN", groups=[one.name])

    assert await full.read("InstanceType", one.size)
    await tied.launch(**one.job())
    with refused("FORBIDDEN"):
        await tied.launch(**two.job())
    with refused("NOT_AUTH"):
        await tied.read("InstanceType", one.size)

    await world.realm.set_admin(one.member.id, False)
    await until(lambda: one.api.field("{ me { isAdmin } }"), {"isAdmin": False})
    with refused("NOT_AUTH"):
        await full.read("InstanceType", one.size)
    await world.admin.update("User", one.member.id, enabled=False)
    with refused("UNAUTHENTICATED"):
        await full.field(ME)


async def test_a_moorage_token_is_hashed_notes_its_use_expires_and_can_be_deleted(world, databases):
    person, stranger = await world.person(), await world.person()
    kept = await person.api.new_token("READ")
    brief = await person.api.new_token("READ", expiresAt=in_seconds(1))
    listing = "{ apiTokens { id createdAt expiresAt lastUsedAt } }"

    first = (await kept.field(listing))[0]
    lifetime = datetime.fromisoformat(first["expiresAt"]) - datetime.fromisoformat(
        first["createdAt"]
    )
    assert round(lifetime / timedelta(days=1)) == 90
    assert first["lastUsedAt"]
    assert kept.token.encode() not in sqlite_bytes(databases)

    delete = "mutation($id: ID!) { deleteApiToken(id: $id) { id } }"
    with refused("NOT_FOUND"):
        await stranger.api.field(delete, id=first["id"])
    await person.api.field(delete, id=first["id"])
    with refused("UNAUTHENTICATED", "deleted"):
        await kept.field(ME)

    expiry = datetime.fromisoformat((await person.api.field(listing))[0]["expiresAt"])
    await until(lambda: datetime.now(UTC) > expiry)
    with refused("UNAUTHENTICATED", "expired"):
        await brief.field(ME)
    with refused("BAD_USER_INPUT", "^expiresAt: "):
        await person.api.new_token("READ", expiresAt=in_seconds(-5))


async def test_no_path_leads_to_another_groups_things(world):
    mine, theirs = await world.teams(2)
    go_between = await world.person(mine, theirs)
    secret = {"type": "env", "variables": {"KEY": "their-secret"}, "launchGroupOnly": False}
    await world.admin.create("Dataset", name=theirs.name, groups=connect(theirs), **secret)
    await world.admin.update("Image", mine.image, groups=connect(theirs))
    workload = await theirs.launch(command="echo their-secret")
    await go_between.api.launch(**mine.job())

    group = "{ name datasets { name spec } users { username } images { groups { name } } }"
    user = f"{{ groups {group} effectiveGroups {group} }}"
    everything = await mine.api.execute(
        f"""{{ me {{ groups {{ users {user} }} }} images {{ groups {group} }}
        user(where: {{id: "{go_between.id}"}}) {user} health {{ findings }}
        workloads {{ edges {{ node {{ command logs owner {user} group {group} }} }} }} }}"""
    )
    assert go_between.name in str(everything)
    for hidden in ("their-secret", theirs.name, theirs.member.name):
        assert hidden not in str(everything)

    assert await mine.api.workload(workload) is None
    assert await mine.api.workloads(group=theirs.name) == []
    assert await mine.api.read("Image", theirs.image) is None
    with refused("NOT_FOUND"):
        await mine.api.cancel(workload)
    for kind, id_ in (("Group", theirs.id), ("User", theirs.member.id), ("Dataset", theirs.name)):
        with refused("NOT_AUTH", "^Not Authorised!"):
            await mine.api.read(kind, id_)


async def test_a_groups_admin_manages_members_and_work_but_not_quota(world):
    team, other = await world.team(quotaGpu=1), await world.team()
    lead, newcomer = await world.person(team), await world.person()
    await world.admin.update("Group", team.id, admins=lead.name)

    await lead.api.update("Group", team.id, users=connect(newcomer), displayName="Ours", quotaGpu=1)
    for field, value in (("quotaGpu", 8), ("quotaGpu", None), ("namespace", "x"), ("queue", "x")):
        with refused("NOT_AUTH", field):
            await lead.api.update("Group", team.id, **{field: value})
    for api, group in ((lead.api, other), (team.api, team)):
        with refused("NOT_AUTH"):
            await api.update("Group", group.id, displayName="Mine")
    with refused("NOT_AUTH"):
        await lead.api.update("Image", other.image, groups=connect(team))

    workload = await team.launch()
    with refused("FORBIDDEN"):
        await newcomer.api.cancel(workload)
    assert (await lead.api.cancel(workload))["phase"] == "CANCELLED"
