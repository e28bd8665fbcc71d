"""Past workloads, with their usage and audit records, stored by the code that stores real ones."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

from benchmarks.scale import population
from benchmarks.scale.population import BUSY, id_of
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.quantities import CPU, GIB, MEMORY, NVIDIA_GPU
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Actor, Change
from graphql_api.changes.text_index import TextIndex
from graphql_api.devices.model import Demand, Gpus, Spot
from graphql_api.pipelines.requests import SCHEDULED_BY
from graphql_api.pods.template import HOME, Attachment, Template
from graphql_api.workloads import store
from graphql_api.workloads.decision import Decision, Placement, Verdict
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.model import (
    FINAL_PHASES,
    Attempt,
    Ending,
    Phase,
    PodRecord,
    Status,
    Workload,
    pod_name,
)
from graphql_api.workloads.spec import Party, PodSet, Use, WorkloadKind, WorkloadSpec
from graphql_api.workloads.tables import workloads

WORKLOADS_A_TEAM = 50
BEGINNING = utc_now() - timedelta(days=30)
BUSY_SHARE = 0.05
# Texts in the audit log. Each step of the filling gives 1,000 entries the scattered one.
IN_OLDER_HALF, SCATTERED = "^", "~"

# No entry has it, though every two have all its runs of three letters.
MIXED_UP, _TASKS = "a100-eval", ("a100-train", "v100-eval")

_BETWEEN_LAUNCHES = timedelta(seconds=20)
_BATCH = 2000
_PRUNED_AT_ONCE = 20
_REQUESTS = {CPU: 2000, MEMORY: 8 * GIB, NVIDIA_GPU: 1}
_HOME = Attachment(name="home", source={"persistentVolumeClaim": {"claimName": "home"}})
_TEMPLATE = Template(
    image="registry.example.com/base/notebook:v1",
    command="python train.py --epochs 90",
    variables={f"SETTING_{number}": "some value" for number in range(5)},
    attachments=(replace(_HOME, mount_path=HOME), replace(_HOME, name="group", mount_path="/team")),
).encode()
_PODS = PodSet("main", 1, Demand(_REQUESTS, Gpus(NVIDIA_GPU, 1)), _REQUESTS, _TEMPLATE)


def workload_id(number: int) -> str:
    return f"job-{id_of(str(number))[-12:]}"


def token_id(team_number: int) -> str:
    return f"token-{team_number:04}"


async def write_history(database: Database, teams: range) -> None:
    """The busy team apart, the first teams' work stays the oldest, and so the hardest to find."""
    rng = random.Random(teams.start)
    numbers = range(teams.start * WORKLOADS_A_TEAM, teams.stop * WORKLOADS_A_TEAM)
    for start in numbers[::_BATCH]:
        owners = {
            number: BUSY if rng.random() < BUSY_SHARE else rng.choice(teams)
            for number in range(start, min(start + _BATCH, numbers.stop))
        }
        async with database.transaction() as connection:
            written = await store.insert(connection, [_queued(*each) for each in owners.items()])
            await store.save(connection, [(old, _ended(old, rng)) for old in written.workloads])
            marks = (_marks(number - numbers.start, len(numbers)) for number in owners)
            await audit(connection, *map(_launch, written.workloads, owners.values(), marks))
    await TextIndex(database).catch_up()


async def prune_a_few(database: Database) -> None:
    assert await store.WorkloadStore(database).prune(utc_now(), (), _PRUNED_AT_ONCE)


async def prune_the_cancelled(database: Database, since: datetime) -> None:
    is_new = workloads.c.created_at > since
    cancelled = Filter(group_ids=[id_of(population.team(BUSY))], phases=[Phase.CANCELLED])
    assert await database.write(workloads.delete().where(is_new, *conditions(cancelled)))


def _queued(number: int, team_number: int) -> Workload:
    group, user = population.team(team_number), population.member(team_number ^ (number % 2))
    size, image = population.instance_type(team_number), population.image(team_number)
    schedule = SCHEDULED_BY + population.sync_set(team_number)
    spec = WorkloadSpec(
        kind=WorkloadKind.JOB if number % 10 else WorkloadKind.NOTEBOOK,
        owner=Party(id_of(user), user),
        group=Party(id_of(group), group),
        namespace=population.department(team_number),
        pod_sets=(_PODS,),
        uses=(
            Use(INSTANCE_TYPES.noun, size, f"it:{size}"),
            Use(IMAGES.noun, image, f"img:{image}"),
        ),
        display_name=f"{workload_id(number)[-4:]} Run-{number:06}",  # They sort unlike their ages.
        command=_TEMPLATE["command"],
        labels=(group, schedule) if number % 5 == 1 else (group,),
        request={"group": group, "instance_type": size, "image": image},
    )
    return Workload(
        id=workload_id(number),
        spec=spec,
        created_at=BEGINNING + number * _BETWEEN_LAUNCHES,
        status=Status(queue=population.queue(team_number)),
        sweep=workload_id(number - number % 50) if number % 500 < 50 else None,
    )


def _ended(workload: Workload, rng: random.Random) -> Workload:
    # So many fail that one user's fill a page at either size.
    [phase] = rng.choices(FINAL_PHASES, weights=(6, 3, 1))
    began: datetime = workload.created_at
    ended = began + timedelta(minutes=rng.randrange(1, 600))
    placement = Placement(_PODS.name, 0, Spot(population.node(0)))
    pod = PodRecord(pod_name(workload.id, 1, _PODS.name, 0), placement, holds_quota=False)
    attempt = Attempt(
        number=1,
        queue=workload.status.queue,
        pods=(pod,),
        charges=_REQUESTS,
        roles=tuple(use.role for use in workload.spec.uses),
        admitted_at=began,
        ending=Ending(phase),
        ended_at=ended,
    )
    decision = Decision(Verdict.ADMIT, "It fits.", placements=(placement,))
    status = replace(
        workload.status, phase=phase, decision=decision, started_at=began, finished_at=ended
    )
    return replace(workload, status=status, attempt=attempt)


def _marks(place: int, count: int) -> str:
    return (
        f" {_TASKS[place % 2]}"
        + IN_OLDER_HALF * (place < count / 2)
        + SCATTERED * (place % (count // 1000) == 0)
    )


def _launch(workload: Workload, team_number: int, marks: str) -> Change:
    owner = workload.spec.owner
    actor = Actor(owner.name, owner.id, token_id(team_number))
    return Change(
        actor, "launch", (f"Workload/{workload.id}",), f"{workload.spec.display_name}{marks}"
    )
