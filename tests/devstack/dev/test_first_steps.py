"""What a newcomer does: the README's commands, and the playground's examples."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from graphql_api.api.playground.page import EXAMPLES
from tests.support.dev import ROOT

pytestmark = pytest.mark.stack


def api(env, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=env["MOORAGE_URL"], headers=headers, trust_env=False, timeout=30)


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow(dev, commands, folder=None):
    """In a new shell, which has none of Moorage's variables."""
    env = {"PATH": os.defpath, "PYTHONPATH": str(ROOT), **dev.config}
    done = subprocess.run(
        ["sh", "-ec", commands],
        cwd=folder or dev.state.parent,
        env=env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_readme_leads_to_a_job_and_then_to_the_answer_that_it_quotes(dev):
    _, first_job, full_quota, *_ = shell_blocks("README.md")
    quoted = re.search(r"\*(It is waiting.*?)\*", (ROOT / "README.md").read_text(), re.DOTALL)[1]

    first = follow(dev, first_job)
    assert first.stdout == "hello\n"
    assert "It fits on p100-1" in first.stderr
    full = follow(dev, full_quota)
    assert " ".join(quoted.split()) in full.stderr
    assert re.search(r"vision +2 +4 +4 +2 +1\n", full.stdout)


def test_the_welcomes_command_works_from_any_folder_and_the_env_file_serves_curl(dev, tmp_path):
    command = re.search(r"any other shell: .*moorage'? (run) (.*)", dev.output())
    moorage = Path(sys.executable).with_name("moorage")
    done = follow(dev, f"{moorage} {command[1]} -g speech -t cpu-small {command[2]}", tmp_path)
    assert done.stdout == "hello\n"

    [by_curl] = [each for each in shell_blocks("docs/local-cluster.md") if "first-job" in each]
    printed = follow(dev, by_curl).stdout
    assert '"phase":"QUEUED"' in printed
    assert re.search(r"job-\w+-1-main-0 .* p100-1", printed)


def test_the_welcome_leads_to_a_login_and_the_env_file_names_its_class(dev):
    env = dev.env()
    command = re.search(r"Log in +(.*)", dev.output())[1]
    done = subprocess.run(
        f"{command} 'whoami; exit 3'", shell=True, env=env, capture_output=True, timeout=60
    )
    assert (done.stdout, done.returncode) == (b"admin\n", 3), done.stderr
    with api(env, env["MOORAGE_TOKEN"]) as client:
        query = "{ uais { uaiClass } uaiClasses { id global } }"
        assert client.post("/api/graphql", json={"query": query}).json()["data"] == {
            "uais": [{"uaiClass": env["MOORAGE_SSH_CLASS"]}],
            "uaiClasses": [{"id": env["MOORAGE_SSH_CLASS"], "global": True}],
        }
    with socket.create_connection(("127.0.0.1", int(env["MOORAGE_SSH_PORT"])), 10) as broker:
        assert broker.recv(4) == b"SSH-"


def test_the_playgrounds_examples_run(dev):
    env, answers = dev.env(), {}
    with api(env, env["MOORAGE_TOKEN"]) as client:
        page = client.get("/api/graphql", headers={"Accept": "text/html"})
        assert "LaunchJob" in page.text
        for example in sorted(EXAMPLES.glob("*.graphql")):
            answer = client.post("/api/graphql", json={"query": example.read_text()}).json()
            assert "errors" not in answer, example.name
            answers |= answer["data"]

    assert answers["workloads"]["edges"][0]["node"]["id"] == answers["launch"]["id"]
    assert answers["previewLaunch"]["verdict"] == "REFUSE"
    assert answers["quotaTree"]["warnings"] == []
    assert {each["name"] for each in answers["resourceClasses"]} >= {
        "nvidia.tesla.k80",
        "nvidia.tesla.p100",
        "nvidia.tesla.t4",
        "nvidia.a100",
    }


def test_a_share_runs_on_the_large_card_of_the_mixed_node(dev):
    with api(dev.env(), dev.env()["MOORAGE_TOKEN"]) as client:

        def ask(query):
            [answer] = client.post("/api/graphql", json={"query": query}).json()["data"].values()
            return answer

        job = '{group: "speech", instanceType: "gpu-share", image: "pytorch"}'
        placed = "decision { placements { node model gpuMemory } }"
        launched = ask(f"mutation {{ launch(data: {job}) {{ id {placed} }} }}")
        assert launched["decision"]["placements"] == [
            {"node": "mixed-1", "model": "Tesla V100-PCIE-32GB", "gpuMemory": "8Gi"}
        ]
        phase = f'{{ workload(id: "{launched["id"]}") {{ phase }} }}'
        dev.wait_until(lambda: ask(phase) == {"phase": "RUNNING"})


def test_each_leaf_has_a_group_and_a_user_who_can_sign_in_and_launch(dev):
    env = dev.env()
    endpoint = f"{env['KEYCLOAK_URL']}/realms/{env['KEYCLOAK_REALM']}/protocol/openid-connect/token"
    form = {"grant_type": "password", "client_id": "moorage-cli"}
    form["password"] = env["MOORAGE_ADMIN_PASSWORD"]
    for team in ("vision", "speech", "teaching"):
        issued = httpx.post(endpoint, data=form | {"username": f"{team}-user"}, trust_env=False)
        job = f'{{group: "{team}", instanceType: "cpu-small", image: "pytorch"}}'
        with api(env, issued.json()["access_token"]) as client:
            query = f"mutation {{ launch(data: {job}) {{ queue warnings }} }}"
            launched = client.post("/api/graphql", json={"query": query}).json()["data"]["launch"]
        assert launched["queue"].endswith(f"-{team}")
        assert launched["warnings"] == []
