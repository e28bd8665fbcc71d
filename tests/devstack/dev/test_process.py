"""The real `moorage dev`, run as a user runs it."""

import os
import signal
import ssl
import subprocess
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest

from tests.support.dev import dev_command, listening_addresses, started
from tests.support.forked import Forked

pytestmark = pytest.mark.stack

PROMISED_KEYS = {
    "MOORAGE_URL",
    "MOORAGE_TOKEN",
    "MOORAGE_ADMIN_PASSWORD",
    "MOORAGE_PORT",
    "MOORAGE_SSH_PORT",
    "MOORAGE_SSH_CLASS",
    "MOORAGE_KUBECONFIG",
    "MOORAGE_DATABASE_URL",
    "MOORAGE_KEYCLOAK_URL",
    "MOORAGE_KEYCLOAK_REALM",
    "MOORAGE_KEYCLOAK_CLIENT_SECRET",
    "KUBECONFIG",
    "LOCAL_BIN",
    "KEYCLOAK_URL",
    "KEYCLOAK_REALM",
    "KEYCLOAK_ADMIN",
    "KEYCLOAK_ADMIN_PASSWORD",
}


def kubectl(env, *arguments):
    command = [Path(env["LOCAL_BIN"]) / "kubectl", *arguments, "--kubeconfig", env["KUBECONFIG"]]
    return subprocess.check_output(command, text=True)


def whoami(url, token):
    response = httpx.post(
        f"{url}/api/graphql",
        json={"query": "{ me { id username } }"},
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=30,
    )
    assert "errors" not in response.json()
    return response.json()["data"]["me"]


def is_ready(env):
    try:
        return httpx.get(f"{env['MOORAGE_URL']}/readyz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def test_the_env_file_is_private_and_has_what_scripts_rely_on(dev):
    env = dev.env()
    assert env.keys() >= PROMISED_KEYS
    assert (dev.state / "env").stat().st_mode & 0o777 == 0o600
    assert all((Path(env["LOCAL_BIN"]) / name).exists() for name in ("kubectl", "helm", "ssh"))
    assert whoami(env["MOORAGE_URL"], env["MOORAGE_TOKEN"])["username"] == "admin"
    assert f"{env['MOORAGE_URL']}/api/graphql" in dev.output()


def test_the_guard_is_installed_and_served(dev):
    env, only_urls = dev.env(), "jsonpath={.webhooks[*].clientConfig.url}"
    urls = kubectl(env, "get", "mutatingwebhookconfiguration", "moorage", "-o", only_urls).split()
    trust = ssl.create_default_context(cafile=env["MOORAGE_GUARD_CERTIFICATE"])
    assert [httpx.post(url, verify=trust, trust_env=False).status_code for url in urls] == [400] * 2


def test_everything_listens_on_loopback(dev):
    addresses = listening_addresses(dev.process.children())
    promised = {int(dev.env()[key]) for key in ("MOORAGE_PORT", "MOORAGE_SSH_PORT")}
    assert promised <= {address.port for address in addresses}
    assert [address for address in addresses if not ip_address(address.ip).is_loopback] == []


def test_a_second_run_on_the_same_state_is_refused(dev):
    second = subprocess.run(dev_command(dev.state), capture_output=True, text=True, timeout=60)
    assert second.returncode == 1
    assert "in use by another local cluster" in second.stderr
    assert "Traceback" not in second.stderr
    assert (dev.state / "env").exists()


def test_sigterm_leaves_no_process_and_a_restart_finds_the_data(dev, tmp_path):
    """It comes after all that share the cluster, and leaves serving to a server of the user's."""
    before = dev.env()
    admin = whoami(before["MOORAGE_URL"], before["MOORAGE_TOKEN"])
    known_hosts = (dev.state / "ssh/known_hosts").read_text()
    kubectl(before, "create", "configmap", "kept")

    dev.stop(signal.SIGTERM)
    dev.start("--ssh", "--no-serve")
    dev.wait_until_ready()

    after = dev.env()
    assert after["KEYCLOAK_URL"] == before["KEYCLOAK_URL"]
    assert (dev.state / "ssh/known_hosts").read_text() == known_hosts
    assert kubectl(after, "get", "configmap", "kept", "-o", "name") == "configmap/kept\n"
    assert not is_ready(after)
    assert "&& moorage serve" in dev.output()
    server = Forked(("moorage", "serve"), os.environ | after, *[tmp_path / "server.log"] * 2)
    try:
        dev.wait_until(lambda: is_ready(after))
        # The old token is in SQL, and its owner is in Keycloak.
        assert whoami(after["MOORAGE_URL"], before["MOORAGE_TOKEN"]) == admin
    finally:
        server.kill()
    dev.stop(signal.SIGTERM)


def test_ctrl_c_during_start_up_leaves_no_process(tmp_path):
    with started(tmp_path / "state", "--empty", "--database", "postgres") as dev:
        dev.wait_until((dev.state / "logs/postgres.log").exists)
        dev.wait_until(lambda: len(dev.process.children()) >= 4)
        dev.stop(signal.SIGINT)
        assert "Traceback" not in dev.output()
