"""What the server does for a broker, and what it refuses."""

import asyncio
import base64
import secrets

import pytest
from cryptography.hazmat.primitives import serialization

from graphql_api.backends.resources import SECRETS
from graphql_api.identity.ssh.server_keys import new_key_pair
from tests.support.api import connect, disconnect, refused
from tests.support.uais import create_uai, delete_uai
from tests.support.waiting import until
from tests.support.world import unique

LOGIN = "{ id uai group ended waiting target { host port username hostKey } hardAt warningAt }"
NO_GPU = {"gpuLimit": 0}


class Calls:
    """A broker's side of the API."""

    def __init__(self, api, uai_class):
        self.api = api
        self._class = uai_class

    async def knows(self, login, key):
        query = "query($l: String!, $k: String!) { brokerKnowsKey(login: $l, publicKey: $k) }"
        return await self.api.field(query, l=login, k=key)

    async def open(self, login, key, **data):
        data = {"id": secrets.token_hex(16), "uaiClass": self._class, **data}
        query = f"mutation($data: LoginInput!) {{ openLogin(data: $data) {LOGIN} }}"
        return await self.api.field(query, data={"login": login, "publicKey": key, **data})

    async def renew(self, *logins):
        query = f"mutation($ids: [ID!]!) {{ renewLogins(ids: $ids) {LOGIN} }}"
        return await self.api.field(query, ids=[login["id"] for login in logins])

    async def ready(self, login):
        return (await until(lambda: self.renew(login), lambda seen: seen[0]["target"]))[0]

    async def ended(self, login):
        return (await self.renew(login))[0]["ended"] or ""

    async def sign(self, login, key):
        query = "mutation($id: ID!, $k: String!) { signLoginKey(id: $id, publicKey: $k) }"
        return await self.api.field(query, id=login["id"], k=key)

    async def close(self, *logins):
        query = "mutation($ids: [ID!]!) { closeLogins(ids: $ids) }"
        return await self.api.field(query, ids=[login["id"] for login in logins])


async def a_class(world, team, **fields):
    return (await world.admin.create("UaiClass", image=team.image, **fields))["id"]


async def a_key(person):
    line = new_key_pair().public
    return line, await person.api.add_ssh_key(line)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_racing_logins_share_one_uai_and_get_a_certificate_for_it_alone(world, database):
    team, _ = await asyncio.gather(world.team(NO_GPU), world.node())
    timeout = {"hard": 600, "warning": 60}
    uai_class = await a_class(world, team, groups=connect(team), timeout=timeout)
    broker, other = [Calls(await world.admin.new_token("BROKER"), uai_class) for _ in range(2)]
    name, (key, _), fresh = team.member.name, await a_key(team.member), new_key_pair().public
    asked = ((name, key), (name, fresh), ("nobody", key), (name, "junk"), ("\0", key))
    assert [await broker.knows(*each) for each in asked] == [True, False, False, False, False]

    repeated = {"id": secrets.token_hex(16), "client": "127.0.0.9"}
    first, *others = await asyncio.gather(
        *(broker.open(name, key, **repeated) for _ in range(3)),
        *(other.open(name, key) for _ in range(3)),
    )
    assert {each["uai"] for each in others} == {first["uai"]}
    ready = await broker.ready(first)
    query = "query($id: ID!) { uai(id: $id) { logins hostKey hardDeadline warningAt } }"
    shown = await team.api.field(query, id=first["uai"])
    pod = await world.pod({"id": first["uai"]})
    target = {"host": pod["status"]["podIP"], "port": 30123, "username": name}
    assert ready["target"] == {**target, "hostKey": shown["hostKey"]}
    assert (ready["hardAt"], ready["warningAt"]) == (shown["hardDeadline"], shown["warningAt"])
    assert shown["logins"] == 4

    certificate = serialization.load_ssh_public_identity((await broker.sign(first, fresh)).encode())
    signer = certificate.signature_key().public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    )
    variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
    assert certificate.valid_principals == [first["uai"].encode()]
    assert (
        variables["UAS_PUBKEY"] == f'cert-authority,principals="{first["uai"]}" {signer.decode()}'
    )

    with refused("FORBIDDEN", "no record"):
        await other.sign(first, fresh)
    with refused("CONFLICT", "another login"):
        await other.open(name, key, **repeated)
    assert await other.close(first, *others, {"id": "\0"}) == 3
    assert (await team.api.field(query, id=first["uai"]))["logins"] == 1
    assert (await team.api.field("{ sshKeys { lastUsedAt } }"))[0]["lastUsedAt"]
    log = await world.admin.field('{ audit(where: {subject: "127.0.0.9"}) { nodes { actor } } }')
    assert log["nodes"] == [{"actor": name}]

    await delete_uai(world.admin, first["uai"])
    assert "admin deleted it" in await broker.ended(first)
    assert (await broker.open(name, key, **repeated))["uai"] == first["uai"]
    assert (await broker.open(name, key))["uai"] != first["uai"]

    named = {"uaiClass": uai_class, "owner": name, "name": unique("desk")}
    rivals = (create_uai(world.admin, **named) for _ in range(3))
    answers = await asyncio.gather(*rivals, return_exceptions=True)
    assert sorted(getattr(each, "code", "") for each in answers) == ["", "CONFLICT", "CONFLICT"]


async def test_who_pays_who_is_refused_and_when_a_login_ends(world):
    admin = world.admin
    ungranted, first, second = sorted(await world.teams(3, NO_GPU), key=lambda team: team.name)
    name = unique("j.doe+lab")
    person = await world.person(ungranted, first, second, name=name)
    uai_class = await a_class(world, first, groups=connect(first, second))
    broker = Calls(await admin.new_token("BROKER"), uai_class)
    (key, _), (spare, registered) = await a_key(person), await a_key(person)

    plain, chosen = (
        await broker.open(name.upper(), key),
        await broker.open(f"{name}+{second.name}", key),
    )
    assert (plain["group"], chosen["group"]) == (first.name, second.name)
    assert plain["uai"] != chosen["uai"]
    by_spare = await broker.open(f"{name}+{first.name}", spare)
    assert by_spare["uai"] == plain["uai"]
    [waiting] = await broker.renew(plain)
    decision = (await admin.workload({"id": plain["uai"]}))["decision"]
    assert (waiting["waiting"], waiting["target"]) == (decision["summary"], None)

    everyone = {"groups": connect(first), "publicIp": True}
    public = await a_class(world, first, **everyone)
    of_brokers = await a_class(world, first, groups=connect(first), creationClass=uai_class)
    outsider, (outsiders_key, _) = ungranted.member, await a_key(ungranted.member)
    for login, offered, data, code, words in (
        (f"{name}+{ungranted.name}", key, {}, "FORBIDDEN", "is not granted"),
        (f"{outsider.name}+{first.name}", outsiders_key, {}, "FORBIDDEN", "not a member"),
        (outsider.name, outsiders_key, {}, "FORBIDDEN", "No group of"),
        (name, outsiders_key, {}, "FORBIDDEN", "has not registered"),
        (f"{name}+", key, {}, "BAD_USER_INPUT", "has no group"),
        (name, key, {"uaiClass": public}, "FORBIDDEN", "is public"),
        (name, key, {"uaiClass": of_brokers}, "FORBIDDEN", "is a broker"),
        (name, key, {"uaiClass": "absent"}, "NOT_FOUND", "absent"),
        (name, key, {"id": "1"}, "BAD_USER_INPUT", "at least 16"),
    ):
        with refused(code, words):
            await broker.open(login, offered, **data)
    assert len(await admin.field("{ uais { id } }")) == 2

    # They run, since work that waits would fail by itself.
    await world.node()
    await asyncio.gather(broker.ready(plain), broker.ready(chosen))
    await person.api.delete_ssh_key(registered)
    assert "key of this login has been deleted" in await broker.ended(by_spare)
    await admin.update("UaiClass", uai_class, groups=disconnect(second))
    assert "no longer granted" in await broker.ended(chosen)
    with refused("FORBIDDEN", "no longer granted"):
        await broker.sign(chosen, spare)
    assert not await broker.ended(plain)
    await admin.update("User", person.id, groups=disconnect(first))
    assert "no longer a member" in await broker.ended(plain)
    await admin.update("User", person.id, enabled=False, groups=connect(first))
    assert "is disabled" in await broker.ended(plain)
    assert await broker.knows(name, key)
    with refused("FORBIDDEN", "is disabled"):
        await broker.open(name, key)

    # Whoever has left the paying group can still clear their UAI away.
    await admin.update("User", person.id, enabled=True, groups=disconnect(first))
    with refused("NOT_FOUND", "not found"):
        await delete_uai(first.api, plain["uai"])
    await delete_uai(person.api, plain["uai"])
    assert f"{name} deleted it" in await broker.ended(plain)


async def test_a_broker_class_gets_a_token_for_its_class_that_goes_with_it(world):
    team, starter, _ = await asyncio.gather(world.team(NO_GPU), world.person(), world.node())
    await world.admin.update("User", starter.id, isAdmin=True)
    own, other = [await a_class(world, team, groups=connect(team)) for _ in range(2)]
    of_brokers = await a_class(world, team, creationClass=own, replicas=2)
    key, _ = await a_key(team.member)

    async def start():
        query = "mutation($c: ID) { createUai(data: {uaiClass: $c}) { id } }"
        uai = (await starter.api.field(query, c=of_brokers))["id"]
        secret = await until(lambda: world.kube.get(SECRETS, "user", uai), bool)
        values = {name: base64.b64decode(each).decode() for name, each in secret["data"].items()}
        return uai, Calls(world.admin.with_token(values.pop("token")), own), values

    (uai, broker, host_key), (_, later, later_host_key) = await asyncio.gather(start(), start())
    assert host_key == later_host_key
    assert "PRIVATE KEY" in host_key["ssh_host_ed25519_key"]
    assert (await broker.open(team.member.name, key))["group"] == team.name
    with refused("FORBIDDEN", "not the creation class"):
        await broker.open(team.member.name, key, uaiClass=other)

    await delete_uai(world.admin, uai)
    await until(lambda: starter.api.field("{ apiTokens { id } }"), lambda left: len(left) == 1)
    with refused("UNAUTHENTICATED"):
        await broker.knows(team.member.name, key)
    assert await later.knows(team.member.name, key)
    await world.admin.update("User", starter.id, isAdmin=False)
    with refused("FORBIDDEN", "whose owner is an administrator"):
        await later.knows(team.member.name, key)
