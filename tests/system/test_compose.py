"""docker-compose.yml and the Dockerfile, as far as they can be checked with no container engine."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from graphql_api.devstack.toolchain import KEYCLOAK_VERSION, compose_prefix
from scripts import fetch_uv
from tests.support.api import Api
from tests.support.commands import ROOT, run
from tests.support.realm import Realm
from tests.support.server import Server


@pytest.fixture(scope="module")
async def services():
    await run(sys.executable, "-m", "graphql_api.devstack.installer", "--for-tests")
    files = (f"--file={ROOT / 'docker-compose.yml'}", "--env-file=/dev/null")
    config = await run(compose_prefix() / "bin/docker-compose", *files, "config", "--format=json")
    return json.loads(config)["services"]


def test_the_services_agree_and_publish_only_on_loopback(services):
    ports = {name: each["ports"][0] for name, each in services.items() if "ports" in each}
    published = [port for each in services.values() for port in each.get("ports", ())]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    settings, keycloak = services["moorage"]["environment"], services["keycloak"]
    issuer = f"http://localhost:{ports['keycloak']['published']}"
    assert settings["MOORAGE_KEYCLOAK_PUBLIC_URL"] == issuer
    assert keycloak["environment"]["KC_HOSTNAME"] == issuer
    assert settings["MOORAGE_KEYCLOAK_URL"] == f"http://keycloak:{ports['keycloak']['target']}"
    assert keycloak["image"].endswith(f":{KEYCLOAK_VERSION}")

    def file_named_by(service, variable):
        path = Path(services[service]["environment"][variable])
        [volume] = (v for v in services[service]["volumes"] if v["target"] == str(path.parent))
        return volume["source"], path.name

    assert file_named_by("k3s", "K3S_KUBECONFIG_OUTPUT") == file_named_by("prepare", "KUBECONFIG")
    assert len({file_named_by(name, "MOORAGE_KUBECONFIG") for name in ("prepare", "moorage")}) == 1


def test_the_image_is_built_from_what_its_context_has():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)
    sources = {source for line in copies for source in line.split()}
    assert sources == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / source).exists() for source in sources)
    assert f"uv=={fetch_uv.VERSION}" in dockerfile
    chart = yaml.safe_load((ROOT / "helm/values.yaml").read_text())["podSecurityContext"]
    assert f"USER {chart['runAsUser']}:{chart['runAsGroup']}" in dockerfile


async def test_the_server_starts_on_what_the_prepare_step_leaves(stack, http, services, tmp_path):
    """The local cluster's programs stand in for the containers."""
    kubeconfig = json.loads(Path(stack.env["KUBECONFIG"]).read_text())
    cluster = kubeconfig["clusters"][0]["cluster"]
    url, cluster["server"] = cluster["server"], "not where another container finds it"
    (tmp_path / "k3s.yaml").write_text(yaml.safe_dump(kubeconfig))
    here = {
        "MOORAGE_KUBECONFIG": str(tmp_path / "kubeconfig"),
        # As there, Keycloak is reached by another name than the one that it gives itself.
        "MOORAGE_KEYCLOAK_URL": stack.env["KEYCLOAK_URL"].replace("127.0.0.1", "localhost"),
        "MOORAGE_KEYCLOAK_REALM": "composed",
    }
    env = services["prepare"]["environment"] | here
    env |= {"KUBECONFIG": str(tmp_path / "k3s.yaml"), "KUBERNETES_URL": url}
    env |= {"KEYCLOAK_ADMIN_PASSWORD": stack.env["KEYCLOAK_ADMIN_PASSWORD"]}
    for _each_start in range(2):
        await run(sys.executable, *services["prepare"]["entrypoint"][1:], env=env)
    assert kubeconfig["users"][0]["user"]["token"] not in (tmp_path / "kubeconfig").read_text()

    settings = services["moorage"]["environment"] | here
    server = Server(http, settings, tmp_path, stack.site.ports.choose("composed"))
    await server.ensure(
        database_url=f"sqlite:///{tmp_path}/moorage.db",
        keycloak_public_url=stack.env["KEYCLOAK_URL"],
    )
    try:
        realm = Realm(http, stack.env | {"KEYCLOAK_REALM": "composed"})
        admin = Api(http, server.url, await realm.sign_in("admin", env["MOORAGE_ADMIN_PASSWORD"]))
        assert await admin.field("{ me { isAdmin } }") == {"isAdmin": True}
        assert await admin.stale() == set()
    finally:
        await server.stop()
