"""Tests of the whole: a real server process on the real stack."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

from graphql_api.backends.kube import Kube
from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.names import new_id
from graphql_api.client.api import http_client
from tests.support.api import Api
from tests.support.foreign import Kubectl
from tests.support.guard import guard, guard_settings, installed_guard, local_guard  # noqa: F401
from tests.support.leftovers import Leftovers
from tests.support.proxy import Proxy, kubernetes_proxy
from tests.support.published import published  # noqa: F401
from tests.support.realm import Realm
from tests.support.replicas import more_replicas  # noqa: F401
from tests.support.server import Server
from tests.support.world import World


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.stack)
    # Other settings mean a restart of the server, so tests that agree on them run together.
    items.sort(key=server_needed)


def server_needed(item):
    marks = [sorted(mark.kwargs.items()) for mark in item.iter_markers("settings")]
    database = item.callspec.params.get("database") if hasattr(item, "callspec") else None
    return ("guard" in item.fixturenames, bool(marks), str(marks), database == "postgres")


@pytest.fixture(scope="session")
async def http():
    async with http_client() as client:
        yield client


@pytest.fixture(scope="session")
async def realm(stack, http):
    realm = Realm(http, stack.env)
    await realm.call("PUT", body={"accessTokenLifespan": 3600})
    return realm


@pytest.fixture(scope="session")
async def own_kube(stack):
    """Kubernetes, as Moorage's own account."""
    client = await Kube.connect(Path(stack.env["MOORAGE_KUBECONFIG"]), timeout=30)
    yield client
    await client.aclose()


@pytest.fixture(scope="session")
def databases(stack, tmp_path_factory):
    sqlite = f"sqlite:///{tmp_path_factory.mktemp('sqlite') / 'moorage.db'}"
    return {"sqlite": sqlite, "postgres": stack.env["MOORAGE_DATABASE_URL"]}


@pytest.fixture
def sqlite_file(databases):
    """The server's own, to see what no API shows."""
    with contextlib.closing(sqlite3.connect(databases["sqlite"].removeprefix("sqlite:///"))) as sql:
        yield sql


@pytest.fixture(params=["sqlite", "postgres"])
async def empty_database(request, stack, tmp_path):
    if request.param == "sqlite":
        return f"sqlite+aiosqlite:///{tmp_path / 'new.db'}"
    url, name = stack.env["MOORAGE_DATABASE_URL"], f"new_{new_id()}"
    engine = sa.ext.asyncio.create_async_engine(url, isolation_level="AUTOCOMMIT")
    async with engine.connect() as connection:
        await connection.exec_driver_sql(f"CREATE DATABASE {name}")
    await engine.dispose()
    return f"{url.rpartition('/')[0]}/{name}"


@pytest.fixture
async def migrated(empty_database):
    await migrate(database := Database(empty_database))
    yield database
    await database.close()


@pytest.fixture
def database():
    """A test that must hold on both parametrizes this."""
    return "sqlite"


@pytest.fixture(scope="session")
async def server(stack, http, tmp_path_factory):
    server = Server(http, stack.env, tmp_path_factory.mktemp("logs"), stack.env["MOORAGE_PORT"])
    yield server
    await server.stop()


@pytest.fixture(scope="session")
async def admin(stack, http, realm, server):
    token = await realm.sign_in("admin", stack.env["MOORAGE_ADMIN_PASSWORD"])
    return Api(http, server.url, token)


@pytest.fixture(scope="session")
async def kube_proxy(stack, tmp_path_factory):
    copy = tmp_path_factory.mktemp("proxy") / "kubeconfig"
    async with kubernetes_proxy(Path(stack.env["MOORAGE_KUBECONFIG"]), copy) as proxy:
        yield proxy


@pytest.fixture(scope="session")
async def keycloak_proxy(stack):
    async with Proxy(stack.env["KEYCLOAK_URL"]) as proxy:
        yield proxy


@pytest.fixture
def settings(request, stack, databases, database, kube_proxy, keycloak_proxy):
    marks = reversed(list(request.node.iter_markers("settings")))
    values = {name: value for mark in marks for name, value in mark.kwargs.items()}
    if values.pop("through_proxies", False):
        values["kubeconfig"] = kube_proxy.kubeconfig
        values["keycloak_url"] = keycloak_proxy.url
        values["keycloak_public_url"] = stack.env["KEYCLOAK_URL"]
    if "guard" in request.fixturenames:
        values |= guard_settings(request.getfixturevalue("local_guard"))
    return {"database_url": databases[database], **values}


@pytest.fixture(scope="session")
def leftovers():
    return Leftovers()


def are_leftovers_wanted_after(item):
    later = item.session.items[item.session.items.index(item) + 1 :]
    return any(each.get_closest_marker("on_leftovers") for each in later)


@pytest.fixture
async def world(request, admin, kube, realm, server, settings, leftovers):
    await server.ensure(**settings)
    logged = server.log.stat().st_size
    world = World(admin, kube, realm, server, leftovers)
    yield world
    await server.ensure(**settings)
    await world.clear()
    if not are_leftovers_wanted_after(request.node):
        await leftovers.sweep_when_due(world)
    log = server.log.read_bytes()[logged:].decode()
    print(*(line for line in log.splitlines() if "request_log" not in line), sep="\n")
    assert '"level": "ERROR"' not in log


@pytest.fixture
async def kubectl(world):
    yield (kubectl := Kubectl(world))
    await kubectl.clear()


@pytest.fixture
def real_data():
    folder = os.environ.get("MOORAGE_TEST_DATA")
    if not folder:
        pytest.skip("MOORAGE_TEST_DATA does not name the folder of real inputs")
    return Path(folder)
