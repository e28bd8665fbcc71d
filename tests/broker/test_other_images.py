"""UAIs that are not of the login image: few sessions, the wrong key, or nothing that listens."""

import asyncio
from functools import partial

import asyncssh
import pytest

from graphql_api.base.errors import MoorageError
from graphql_api.broker.dialer import Dialer, Unreachable
from graphql_api.broker.moorage import Target
from graphql_api.broker.uai import Uai
from graphql_api.broker.wording import line
from tests.support.stand_in_uai import (
    AUTHORITY,
    HOST_KEY,
    STRANGER,
    certificate_for,
    stand_in_uai,
    target_at,
)


@pytest.fixture
async def server():
    async with stand_in_uai(process_factory=lambda process: None, max_sessions=3) as listening:
        yield listening


def uai_at(port, *, host_key=HOST_KEY, authority=AUTHORITY):
    async def certify(public_key):
        return certificate_for(public_key, authority)

    return Uai(partial(Dialer().dial, Target(**target_at(port, host_key)), certify))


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
