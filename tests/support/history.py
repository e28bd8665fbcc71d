"""A few hours in the life of a site, stored by the code that stores real workloads.

| Workload | Of | Holds | Hours |
| --- | --- | --- | --- |
| retried | ada in video | 2 CPUs, 1 K80 | 0 to 1, and 2 to 4 |
| mixed | bob in text | 1 CPU and 2 K80s, and 1 CPU and 2 P100s | 1 to 3 |
| open | ada in text | 4 CPUs | from 3 |
| waiting | ada in video | nothing | |
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from graphql_api.devices.placement import Spot
from graphql_api.workloads import store
from graphql_api.workloads.model import Phase
from tests.builders import K80, P100, admitted, demand, job, node, queued


def hour(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=number)


def _admit(at, queue, *models):
    def step(workload):
        spots = [
            Spot("n1", card=model and node(card=model).devices[0].type.card) for model in models
        ]
        new = admitted(workload, *spots, now=hour(at))
        return replace(new, attempt=replace(new.attempt, queue=queue))

    return step


def _end(at, phase):
    def step(workload):
        finished_at = None if phase is Phase.QUEUED else hour(at)
        status = replace(workload.status, phase=phase, finished_at=finished_at)
        return replace(
            workload, status=status, attempt=replace(workload.attempt, ended_at=hour(at))
        )

    return step


async def write_history(database):
    lives = {
        "retried": (
            job(demand(1, cpu=2)),
            *(_admit(0, "root-a", K80), _end(1, Phase.QUEUED)),
            *(_admit(2, "root-b", K80), _end(4, Phase.SUCCEEDED)),
        ),
        "mixed": (
            job(demand(2), replicas=2, user="bob", group="text"),
            *(_admit(1, "root-b", K80, P100), _end(3, Phase.FAILED)),
        ),
        "open": (job(demand(cpu=4), group="text"), _admit(3, None, None)),
        "waiting": (job(),),
    }
    for name, (spec, *steps) in lives.items():
        async with database.transaction() as connection:
            await store.insert(connection, [replace(queued(spec), id=name)], None)
            for step in steps:
                [old] = await store.read_for_update(connection, [name])
                assert (await store.save(connection, [(old, step(old))])).workloads
