"""Users' keys, the server's own, and the leases of logins."""

import asyncio

import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives import serialization

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.identity.ssh import tables
from graphql_api.identity.ssh.authority import Authority
from graphql_api.identity.ssh.logins import Login, Logins, Presence
from graphql_api.identity.ssh.public_keys import parse_public_key
from graphql_api.identity.ssh.server_keys import ServerKeys, new_key_pair
from graphql_api.identity.ssh.user_keys import MOST_KEYS
from tests.support.api import refused

KEYS = "query($user: String) { sshKeys(user: $user) { id fingerprint publicKey comment } }"


@pytest.fixture
async def replicas(empty_database):
    databases = [Database(empty_database) for _ in range(3)]
    await migrate(databases[0])
    yield databases
    await asyncio.gather(*(database.close() for database in databases))


async def test_a_user_registers_lists_and_deletes_keys(world):
    team, bob = await asyncio.gather(world.team(), world.person())
    alice, admin, line = team.member, world.admin, new_key_pair().public
    key = await alice.api.add_ssh_key(f"{line} alice@laptop\n")
    assert await alice.api.field(KEYS) == [{**key, "publicKey": line, "comment": "alice@laptop"}]
    assert await admin.field(KEYS, user=alice.name) == await alice.api.field(KEYS)
    with refused("CONFLICT", "registered SHA256:.* already"):
        await alice.api.add_ssh_key(f"{line} another comment")
    with refused("BAD_USER_INPUT", "publicKey: is a private key"):
        await alice.api.add_ssh_key(new_key_pair().private)
    # A key would outlive a token, and reach beyond it.
    await admin.update("Group", team.id, admins=alice.name)
    for scope, limits in (("LAUNCH", {}), ("ADMIN", {"groups": [team.id]})):
        with refused("FORBIDDEN"):
            await (await alice.api.new_token(scope, **limits)).add_ssh_key(new_key_pair().public)

    bobs = await bob.api.add_ssh_key(line)
    await alice.api.delete_ssh_key(key)
    assert await alice.api.field(KEYS) == []
    log = """query($of: String) { audit(where: {subject: $of}) { nodes { actor action } } }"""
    assert (await admin.field(log, of=f"SshKey/{key['id']}"))["nodes"] == [
        {"actor": alice.name, "action": action} for action in ("delete", "create")
    ]

    fields = (
        f'k{n}: addSshKey(publicKey: "{new_key_pair().public}") {{ id }}'
        for n in range(MOST_KEYS - 1)
    )
    await bob.api.execute(f"mutation {{ {' '.join(fields)} }}")
    with refused("LIMIT_EXCEEDED", "SSH keys is 100 a user"):
        await bob.api.add_ssh_key(new_key_pair().public)
    await admin.delete("User", bob.id)
    with refused("NOT_FOUND"):
        await admin.delete_ssh_key(bobs)


async def test_replicas_that_race_agree_on_one_authority(replicas):
    authorities = [Authority(ServerKeys(database)) for database in replicas]
    [public] = set(await asyncio.gather(*(each.public_key() for each in authorities * 3)))
    assert await authorities[0].authorized_key("u") == f'cert-authority,principals="u" {public}'

    key = parse_public_key("key", new_key_pair().public)
    line = await authorities[1].sign(key, principal="u", identity="alice")
    certificate = serialization.load_ssh_public_identity(line.encode())
    certificate.verify_cert_signature()
    assert certificate.signature_key() == serialization.load_ssh_public_key(public.encode())
    assert certificate.public_key() == serialization.load_ssh_public_key(key.line.encode())
    assert (certificate.valid_principals, certificate.key_id) == ([b"u"], b"alice")
    assert certificate.valid_after < utc_now().timestamp() < certificate.valid_before
    assert certificate.valid_before - certificate.valid_after == 600


async def test_a_lease_lapses_and_lives_again_until_it_is_closed(replicas):
    database, started = replicas[0], utc_now()
    logins = Logins(database)

    async def presence():
        return (await Logins(replicas[1]).presence(["uai"]))["uai"]

    async def pass_time(seconds):
        await database.write(
            tables.logins.update().values(expires=tables.logins.c.expires - seconds)
        )

    assert await presence() == Presence(0, None)
    async with database.transaction() as connection:
        for id_ in "ab":
            await logins.open(connection, Login(id_, "uai", "alice", "key", "own", None, started))
        assert await logins.presence(["uai"], connection) == {"uai": Presence(2, None)}
    await pass_time(115)
    lapsed = await presence()
    assert lapsed.open == 0
    assert (started - lapsed.last_logout).total_seconds() == pytest.approx(100, abs=10)

    await logins.renew("another broker's", ["a", "b"])
    assert await logins.close("another broker's", ["a"]) == 0
    assert await presence() == lapsed
    await logins.renew("own", ["a"])
    assert (await presence()).open == 1
    assert await logins.close("own", ["a", "unknown"]) == 1
    await logins.renew("own", ["a"])
    left = await presence()
    assert (left.open, left.last_logout > started) == (0, True)
    assert list(await logins.held_by("own", ["a", "b"])) == ["b"]

    await pass_time(24 * 3600 - 50)
    await logins.prune()
    assert await database.rows(sa.select(tables.logins.c.id)) == [{"id": "a"}]
