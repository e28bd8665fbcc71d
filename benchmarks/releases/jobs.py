"""The Jobs, and what each side's client does with them."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import aiohttp
import orjson

from benchmarks.harness.clients import for_each, send
from graphql_api.backends.kube import MERGE_PATCH
from graphql_api.base.quantities import CPU, MEMORY, NVIDIA_GPU
from graphql_api.foreign.kinds import JOB

JOBS = JOB.resource

_UNSUSPEND = orjson.dumps({"spec": {"suspend": False}})


class Job(NamedTuple):
    namespace: str
    name: str
    body: bytes


def suspended_jobs(count: int, namespaces: Sequence[str]) -> list[Job]:
    """Each with one pod of one GPU, dealt out to the namespaces in turn."""
    container = {
        "name": "main",
        "image": "example.com/base:1",
        "command": ["sleep", "infinity"],
        "resources": {"limits": {CPU: 1, MEMORY: "1Gi", NVIDIA_GPU: 1}},
    }
    pod = {"restartPolicy": "Never", "containers": [container]}
    rest = {**JOBS.header, "spec": {"suspend": True, "template": {"spec": pod}}}
    names = (f"job-{number}" for number in range(count))
    return [
        Job(namespace, name, orjson.dumps({**rest, "metadata": {"name": name}}))
        for name, namespace in zip(names, cycle(namespaces))
    ]


async def submit(
    session: aiohttp.ClientSession, url: str, jobs: Sequence[Job], *, unsuspend: bool
) -> None:
    async def submit_one(job: Job) -> None:
        await send(session, "POST", url + JOBS.path(job.namespace), job.body)
        if unsuspend:
            place = url + JOBS.path(job.namespace, job.name)
            await send(session, "PATCH", place, _UNSUSPEND, {"Content-Type": MERGE_PATCH})

    await for_each(jobs, submit_one)
