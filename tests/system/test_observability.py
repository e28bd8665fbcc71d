"""Metrics, logs, and how the server starts and stops."""

import asyncio
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from graphql_api.base.names import new_id
from tests.builders import K80
from tests.support.api import refused
from tests.support.forked import run_forked
from tests.support.server import TIGHT
from tests.support.streams import FOLLOW, TRANSPORTS, bearer, by_socket, gist, open_socket, rest_of
from tests.support.waiting import until
from tests.support.world import GPU

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


async def test_metrics_are_those_of_the_manual_and_tell_what_happened(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.leaf(team, min={GPU: 1}, max={GPU: 2, "cpu": "2500m", "memory": "8Gi"})
    before = await world.server.metrics()
    running = await team.running(replicas=2)
    await team.launch()
    with refused("NOT_FOUND"):
        await team.api.cancel({"id": "job-none"})
    await world.server.status("no/such/route")
    async with by_socket(team.api, FOLLOW, id=running["id"]) as answers:
        await anext(answers)
        now = await world.server.metrics()

    rows = re.findall(r"^\| (`moorage_.*?) \|", MANUAL.read_text(), re.MULTILINE)
    names = {re.sub("_(bucket|count|sum|created)$", "", name) for name, *_ in now}
    names -= {name.removesuffix("_total") for name in names if name.endswith("_total")}
    assert {n for n in names if n.startswith("moorage_")} == {*re.findall(r"\w+", " ".join(rows))}
    gauges = {
        ("open_streams",): 1,
        ("leader",): 1,
        ("workloads", "RUNNING"): 1,
        ("workloads", "QUEUED"): 1,
        ("workloads", "STOPPING"): 0,
        ("queue_depth", "root-team"): 1,
        ("quota_used", "root-team", GPU): 2,
        ("quota_used", "root-team", "cpu"): 2,
        ("quota_used", "root-team", "memory"): 2 * 2**30,
        ("quota_min", "root-team", GPU): 1,
        ("quota_max", "root-team", "cpu"): 2.5,
        ("gpus", K80): 4,
        ("gpus_used", K80, "root-team"): 2,
        ("mirror_stale_seconds", "workloads"): 0,
    }
    assert {key: now.get((f"moorage_{key[0]}", *key[1:])) for key in gauges} == gauges
    assert now["moorage_queue_oldest_seconds", "root-team"] > 0
    for (name, *labels), growth in {
        ("queue_wait_seconds_count", "root-team"): 1,
        ("graphql_requests_total", "launch"): 2,
        ("graphql_errors_total", "NOT_FOUND"): 1,
        ("requests_total", "GET", "other", "404"): 1,
        ("request_seconds_count", "other"): 1,
    }.items():
        key = (f"moorage_{name}", *labels)
        assert now[key] - before.get(key, 0) == growth, key


@TIGHT
async def test_every_line_is_json_with_its_requests_id_and_no_secret(world, http, stack):
    team, secret, url = await world.team(), new_id(20), f"{world.server.url}/api/graphql"
    token = await team.api.new_token("READ")
    await team.launch(command=f"echo {secret}", env=[{"name": "KEY", "value": secret}])
    created = await world.admin.create("Secret", name=team.name, secret=secret)
    await world.admin.delete("Secret", created["id"])
    await world.admin.execute(
        f'mutation {{ resetPassword(id: "{team.member.id}", password: "{secret}") {{ id }} }}'
    )
    for query in (f'{{ me(password: "{secret}") }}', f'{{ "{secret}'):
        await http.get(url, params={"query": query}, headers=bearer(token.with_token(secret)))
        async with by_socket(token, query) as answers:
            assert await rest_of(answers) == ["GRAPHQL_VALIDATION_FAILED"]
    await http.get(f"{world.server.url}/oidc/auth-flow/callback?code={secret}")
    await http.get(f"{world.server.url}/{secret}")
    reader, writer = await asyncio.open_connection("127.0.0.1", stack.env["MOORAGE_PORT"])
    writer.write(f"not http {secret}\r\n\r\n".encode())
    await reader.read()
    writer.close()

    body = {"query": '{ me { id } workloads(after: "x") { totalCount } }'}
    given = await http.post(url, json=body, headers={"X-Request-ID": "trace-1", **bearer(token)})
    made = await http.post(url, json=body, headers={"X-Request-ID": 'no "id"'})
    assert given.headers["X-Request-ID"] == "trace-1"
    lines = await until(
        lambda: {line.get("request_id"): line for line in world.server.lines()},
        lambda lines: made.headers["X-Request-ID"] in lines,
    )
    assert 'no "id"' not in lines
    assert (
        lines["trace-1"].items()
        >= {
            "route": "/api/graphql",
            "status": 200,
            "user": team.member.name,
            "fields": ["me", "workloads"],
            "errors": ["BAD_USER_INPUT"],
        }.items()
    )
    lines = world.server.lines()
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    assert "uvicorn.error" in {line["logger"] for line in lines}
    hidden = (secret, token.token, team.api.token, stack.env["MOORAGE_KEYCLOAK_CLIENT_SECRET"])
    assert [each for each in hidden if each in world.server.log.read_text()] == []


@pytest.mark.settings(drain_seconds=600)
async def test_it_drains_ends_streams_and_finishes_requests_before_it_stops(world, http, settings):
    await world.node("k80")
    team, server, may_finish = await world.team(), world.server, asyncio.Event()
    workload = await team.running()
    pod = await world.pod(workload)

    async def slow_body():
        yield b'{"query": '
        await may_finish.wait()
        yield b'"{ me { id } }"}'

    headers = {"Content-Type": "application/json", **bearer(team.api)}
    log = f"{server.url}/api/logs/namespaces/{team.namespace}/phjobs/{workload['id']}?follow=true"
    async with contextlib.AsyncExitStack() as held:
        slow = http.post(f"{server.url}/api/graphql", content=slow_body(), headers=headers)
        slow = asyncio.create_task(slow)
        idle = await held.enter_async_context(open_socket(team.api))
        lines = await held.enter_async_context(http.stream("GET", log, headers=headers))
        streams = [
            await held.enter_async_context(subscribe(team.api, FOLLOW, id=workload["id"]))
            for subscribe in TRANSPORTS
        ]
        assert [gist(await anext(each)) for each in streams] == ["RUNNING"] * 2

        server.signal(signal.SIGTERM)
        await until(lambda: server.status("readyz"), 503)
        assert [await rest_of(each) for each in streams] == [["UNAVAILABLE"]] * 2
        await lines.aread()
        assert await server.status("healthz") == 200
        assert (await team.api.workload(workload))["phase"] == "RUNNING"

        server.signal(signal.SIGTERM)
        assert await idle.close_code() == 1012
        await until(lambda: server.status("healthz"), None)
        may_finish.set()
        assert (await slow).json() == {"data": {"me": {"id": team.member.id}}}
    assert await server.exit_code() == 0
    assert (await world.pod(workload))["metadata"] == pod["metadata"]
    del settings["drain_seconds"]  # The server that clears up must not wait when it is stopped.


async def test_a_bad_setting_stops_it_with_the_settings_name(stack, tmp_path):
    async def complaint(name, value):
        env = {**os.environ, **stack.env, "MOORAGE_PORT": str(stack.site.ports.choose(value))}
        process = await run_forked(("moorage", "serve"), env | {name: value}, timeout=60)
        output = process.stderr
        assert process.returncode == 1
        assert re.fullmatch(f"Error: {name}: .*\n", output), output
        assert "hunter2" not in output

    (junk := tmp_path / "junk").write_text("key: hunter2: [" * 100)
    closed = stack.site.ports.choose("no database")
    await asyncio.gather(
        complaint("MOORAGE_RETENSION_DAYS", "7"),
        complaint("MOORAGE_KUBECONFIG", str(junk)),
        complaint("MOORAGE_DATABASE_URL", f"sqlite:///{junk}"),
        complaint("MOORAGE_DATABASE_URL", f"postgresql://ada:hunter2@127.0.0.1:{closed}/moorage"),
        complaint("MOORAGE_DATABASE_URL", f"{stack.env['MOORAGE_DATABASE_URL']}_missing"),
    )
