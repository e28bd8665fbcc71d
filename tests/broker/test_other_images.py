"""UAIs that are not of the login image: few sessions, the wrong key, or nothing that listens."""

import asyncio
from functools import partial

import asyncssh
import pytest

from graphql_api.base.errors import MoorageError
from graphql_api.broker.dialer import Dialer, Unreachable, public_line
from graphql_api.broker.moorage import Target
from graphql_api.broker.uai import Uai
from graphql_api.broker.wording import line

AUTHORITY, HOST_KEY, STRANGER = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(3))


@pytest.fixture
async def server():
    async with asyncssh.listen(
        "127.0.0.1",
        server_host_keys=[HOST_KEY],
        authorized_client_keys=asyncssh.import_authorized_keys(
            f"cert-authority {public_line(AUTHORITY)}"
        ),
        process_factory=lambda process: None,
        max_sessions=3,
        gss_host=None,
    ) as listening:
        yield listening


def uai_at(port, *, host_key=HOST_KEY, authority=AUTHORITY):
    async def certify(public_key):
        key = asyncssh.import_public_key(public_key)
        return authority.generate_user_certificate(
            key, "test", principals="jo"
        ).export_certificate()

    target = Target(host="127.0.0.1", port=port, username="jo", hostKey=public_line(host_key))
    return Uai(partial(Dialer().dial, target, certify))


async def test_sessions_beyond_sshds_limit_get_further_connections(server):
    uai = uai_at(server.get_port())
    opening = (uai.open_session(asyncssh.SSHClientSession, agent=None) for _ in range(7))
    connections = {channel.get_connection() for channel, _ in await asyncio.gather(*opening)}
    assert len(connections) == 3

    uai.close("Gone.")
    await asyncio.gather(*(each.wait_closed() for each in connections))
    with pytest.raises(MoorageError, match="Gone"):
        await uai.connection()


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [("host_key", "another host key"), ("authority", "refuses the broker's certificate")],
)
async def test_a_wrong_key_on_either_side_is_final(server, wrong, problem):
    with pytest.raises(MoorageError, match=problem) as caught:
        await uai_at(server.get_port(), **{wrong: STRANGER}).connection()
    assert not isinstance(caught.value, Unreachable)


async def test_a_closed_port_is_worth_another_try(server):
    uai = uai_at(server.get_port())
    server.close()
    with pytest.raises(Unreachable):
        await uai.connection()


def test_a_pods_message_cannot_steer_the_terminal():
    assert line("a\x1b[2J\nb\x9bé", terminal=True) == "moorage: a [2J b é\r\n".encode()
