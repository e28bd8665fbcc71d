"""One run, from starting the stack to the report."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.admin_pages.census import take_census
from benchmarks.admin_pages.isolation import slowest_while_frozen
from benchmarks.admin_pages.pages import Page, admin_pages
from benchmarks.admin_pages.report import print_report
from benchmarks.admin_pages.seed import seed
from benchmarks.admin_pages.timing import Timing, Trial, compare
from benchmarks.admin_pages.wire import Connection, encode
from benchmarks.harness.programs import CHECKOUT, serve, signed_in
from graphql_api.api.schema import build_schema
from graphql_api.client.api import GRAPHQL_PATH
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.processes import answers, python_module
from graphql_api.devstack.site import Site
from graphql_api.devstack.stack import Stack

_ROUNDS = 200


async def run(documents: Path, state: Path) -> list[Timing]:
    print("Starting Kubernetes and Keycloak.", flush=True)
    async with Stack(state) as stack:
        env, port = stack.env, int(stack.env["MOORAGE_PORT"])
        print("Seeding them, unless that is done.", flush=True)
        await seed(env, state)
        ready_seconds = await _start_moorage(stack)
        async with signed_in(stack) as admin:
            token, pages = admin.token, admin_pages(documents, await take_census(admin))
        trials = _record(pages, port, token)
        bare_port = await _start_bare(stack.site, pages, trials)
        timings = await asyncio.to_thread(compare, trials, port, bare_port, _ROUNDS)
        frozen_seconds = slowest_while_frozen(trials, port, GRAPHQL_PATH, token)
    print_report(timings, ready_seconds=ready_seconds, frozen_seconds=frozen_seconds)
    return timings


async def _start_moorage(stack: Stack) -> float:
    started = time.monotonic()
    await serve(stack)
    seconds = time.monotonic() - started
    print(f"Moorage was ready after {seconds:.0f} s.", flush=True)
    return seconds


def _record(pages: Sequence[Page], port: int, token: str) -> list[Trial]:
    trials = []
    with contextlib.closing(Connection(port)) as moorage:
        for number, page in enumerate(pages):
            request = encode(page, GRAPHQL_PATH, token)
            answer, _seconds = moorage.exchange(request)
            parsed = orjson.loads(answer)
            assert "errors" not in parsed, f"{page.name}: {parsed['errors']}"
            assert all(parsed["data"].values()), f"{page.name} found nothing"
            trials.append(Trial(page.name, request, encode(page, f"/{number}"), answer))
    return trials


async def _start_bare(site: Site, pages: Sequence[Page], trials: Sequence[Trial]) -> int:
    recorded = [
        (page.query, orjson.loads(trial.answer)["data"])
        for page, trial in zip(pages, trials, strict=True)
    ]
    recording, port = site.state.path / "recording.json", site.ports.choose("bare")
    recording.write_bytes(orjson.dumps({"schema": build_schema().as_str(), "answers": recorded}))
    server = python_module(
        "bare",
        "benchmarks.admin_pages.bare_server",
        *(str(recording), str(port)),
        env={"PYTHONPATH": str(CHECKOUT)},
    )
    await site.supervisor.start(server, answers(f"http://{LOOPBACK}:{port}/?query={{__typename}}"))
    return port
