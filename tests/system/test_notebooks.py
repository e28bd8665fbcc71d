"""Notebooks, and the routes that stream logs."""

import asyncio
import base64

import pytest

from graphql_api.backends.resources import INGRESSES, NETWORK_POLICIES, PODS, SECRETS, SERVICES
from tests.support.api import disconnect
from tests.support.waiting import until


@pytest.mark.settings(notebook_url="https://*.nb.example.com")
async def test_a_notebook_is_served_to_its_owner_alone_for_its_lifetime(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    colleague, reader = await world.person(team), await team.api.new_token("READ")
    notebook = await team.running(kind="NOTEBOOK")
    name, pod = notebook["id"], await world.pod(notebook)
    assert (notebook["kind"], notebook["activeDeadlineSeconds"]) == ("NOTEBOOK", 12 * 3600)

    async def parts():
        kinds = (SERVICES, INGRESSES, SECRETS, NETWORK_POLICIES)
        return [await world.kube.get(kind, team.namespace, name) for kind in kinds]

    service, ingress, secret, _ = await parts()
    token = base64.b64decode(secret["data"]["JUPYTER_TOKEN"]).decode()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    [rule] = ingress["spec"]["rules"]
    assert rule["http"]["paths"][0]["backend"]["service"]["name"] == name
    assert await team.api.workload(notebook, "{ url }") == {
        "url": f"https://{rule['host']}/lab?token={token}"
    }
    assert token not in str(pod)
    for other in (colleague.api, world.admin, reader):
        assert await other.workload(notebook, "{ url }") == {"url": None}

    await team.api.cancel(notebook)
    await until(parts, [None] * 4)
    brief = await team.launch(kind="NOTEBOOK", activeDeadlineSeconds=1)
    await team.api.until(brief, phase="FAILED", reason="DeadlineExceeded")
    assert await team.api.workload(brief, "{ url }") == {"url": None}


async def test_a_jobs_log_is_streamed_to_members_until_they_leave(world, http):
    await world.node("k80")
    team, stranger = await world.team(), await world.person()
    job = await team.running(command="echo one; echo two; sleep 600")
    url = (await team.api.read("PhJob", job["id"], "logEndpoint"))["logEndpoint"]

    def bearer(api):
        return {"Authorization": f"Bearer {api.token}"}

    assert (await http.get(url, params={"tailLines": 1}, headers=bearer(team.api))).text == "two\n"
    for headers, status in (({}, 401), (bearer(stranger.api), 403), (bearer(world.admin), 403)):
        refusal = await http.get(url, headers=headers)
        assert (refusal.status_code, refusal.json().keys()) == (status, {"code", "message"})
    missing = await http.get(f"{world.server.url}/api/logs/jupyterhub", headers=bearer(team.api))
    assert missing.status_code == 404

    async with http.stream(
        "GET", url, params={"follow": "true"}, headers=bearer(team.api)
    ) as stream:
        lines = stream.aiter_lines()
        assert [await anext(lines), await anext(lines)] == ["one", "two"]
        await world.admin.update("Group", team.id, users=disconnect(team.member))
        assert await asyncio.wait_for(anext(lines, "ended"), 30) == "ended"


async def test_the_log_of_a_users_pod_under_jupyterhub_is_relayed(world, http):
    await world.node()
    person = await world.person()
    name = f"jupyter-{person.name.replace('-', '-2d')}"
    notebook = {
        "name": "notebook",
        "image": "hub",
        "command": ["/bin/sh", "-c", "echo up; sleep 600"],
    }
    metadata = {"name": name, "namespace": "hub"}
    await world.kube.create(
        PODS, {**PODS.header, "metadata": metadata, "spec": {"containers": [notebook]}}
    )

    headers = {"Authorization": f"Bearer {person.api.token}"}
    url = f"{world.server.url}/api/logs/jupyterhub"
    await until(lambda: http.get(url, headers=headers), lambda answer: answer.text == "up\n")
