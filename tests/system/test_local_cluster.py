"""What `moorage dev` does with other flags than those of its own tests."""

from ipaddress import ip_address

import psutil
import sqlalchemy as sa

from graphql_api.backends.resources import NODES
from graphql_api.devstack import demo
from tests.support.dev import listening_addresses


def test_postgres_listens_on_loopback_alone(stack):
    servers = [each for each in psutil.Process().children() if each.name() == "postgres"]
    addresses = listening_addresses(servers)
    assert sa.make_url(stack.env["MOORAGE_DATABASE_URL"]).port in {each.port for each in addresses}
    assert [each for each in addresses if not ip_address(each.ip).is_loopback] == []


async def test_a_cluster_that_began_empty_stays_so(world, stack, tmp_path):
    for empty in (True, False):
        prepared = await demo.prepare(world.admin, stack.env, tmp_path, empty=empty)
        assert (prepared.hints, prepared.defaults) == ([], {})
        assert await world.kube.get(NODES, None, "p100-1") is None
        assert await world.admin.with_token(prepared.token).field("{ me { isAdmin } }") == {
            "isAdmin": True
        }
