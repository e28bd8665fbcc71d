"""A Job as `kubectl` would create it: not suspended, and with its GPUs only in its limits."""

import random

from benchmarks.soak.site import Team
from benchmarks.soak.tally import Tally
from graphql_api.backends.kube import Kube
from graphql_api.base.documents import dig
from graphql_api.base.errors import Rejected
from graphql_api.base.names import new_id
from graphql_api.base.quantities import CPU, NVIDIA_GPU
from graphql_api.foreign.kinds import JOB

_JOBS = JOB.resource


async def run_job(kube: Kube, team: Team, tally: Tally, dice: random.Random) -> None:
    name = f"foreign-{new_id()}"
    container = {
        "name": "main",
        "image": "example.com/base:1",
        "command": ["sleep", str(dice.randint(1, 4))],
        "resources": {"limits": {CPU: 1, NVIDIA_GPU: dice.randint(1, 3)}},
    }
    manifest = {
        **_JOBS.header,
        "metadata": {"name": name, "namespace": team.name},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }
    try:
        await tally.persist(lambda: kube.create(_JOBS, manifest))
    except Rejected as refusal:
        if refusal.status != 409:  # A try that got no answer has created it.
            raise
    job = await tally.until(
        lambda: kube.get(_JOBS, team.name, name), lambda job: dig(job, "status", "completionTime")
    )
    await tally.persist(lambda: kube.delete(_JOBS, team.name, name, dig(job, "metadata", "uid")))
