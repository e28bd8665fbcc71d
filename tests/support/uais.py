"""UAIs through the API, and their objects in Kubernetes."""

import pytest

from graphql_api.backends.resources import NETWORK_POLICIES, PODS, SECRETS, SERVICES
from tests.support.api import connect
from tests.support.waiting import until

# One marker for the tests that need short waits, so that they share one start of the server.
BRISK = pytest.mark.settings(
    uai_instance_type="login-size",
    uai_service_port=22,
    uai_grace_seconds=1,
    lost_node_seconds=0,
    retries=0,
)
UAI = """id name uaiClass owner group image namespace isPublic status reason message readyReplicas
  host port ports { port exposedAs } username connectString podAddress hostKey logins lastLogoutAt
  softDeadline warningAt hardDeadline warnings
  workloads { id phase queue attempts instanceType startedAt finishedAt pods { name node } }"""


async def new_class(world, team, **data):
    """Granted to the team, with its image."""
    data = {"image": team.image, "groups": connect(team), **data}
    return (await world.admin.create("UaiClass", **data))["id"]


async def create_uai(api, **data):
    return await api.create("Uai", UAI, **data)


async def read_uai(api, uai):
    return await api.field(f"query($id: ID!) {{ uai(id: $id) {{ {UAI} }} }}", id=uai["id"])


async def list_uais(api, **where):
    query = f"query($where: UaiWhereInput) {{ uais(where: $where) {{ {UAI} }} }}"
    return await api.field(query, where=where)


async def delete_uai(api, id_or_name, reason=None):
    query = f"mutation($id: ID!, $why: String) {{ deleteUai(id: $id, reason: $why) {{ {UAI} }} }}"
    return await api.field(query, id=id_or_name, why=reason)


async def uai_until(api, uai, **wanted):
    return await until(lambda: read_uai(api, uai), lambda seen: seen.items() >= wanted.items())


async def objects_of(world, uai, kind):
    selector = f"moorage.dev/uai={uai['id']}"
    return (await world.kube.list(kind, uai["namespace"], labelSelector=selector))[0]


async def object_of(world, uai, kind=PODS):
    [found] = await objects_of(world, uai, kind)
    return found


async def until_swept(world, uai):
    for kind in (SERVICES, SECRETS, NETWORK_POLICIES, PODS):
        await until(lambda kind=kind: objects_of(world, uai, kind), [])


def variables_of(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
