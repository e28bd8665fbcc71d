"""A recurring job for each team, which is switched off, and its past generations."""

import random
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta

from benchmarks.admin_pages.population import NAMESPACE
from benchmarks.scale import population
from benchmarks.scale.history import BEGINNING, BUSY_SHARE
from benchmarks.scale.population import BUSY, id_of, sync_set
from graphql_api.backends.sql import Database
from graphql_api.base.documents import Document
from graphql_api.pipelines import generation_store
from graphql_api.pipelines.generation import Generation, GenerationPhase, StagePhase, StageRun
from graphql_api.pipelines.kind import MAIN, SYNC_SETS
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.recurrence import INACTIVE
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.vouchers import Voucher, sync_sets
from graphql_api.workloads.spec import Party

GENERATIONS_A_TEAM = 10

_ENDS = ("SUCCEEDED", "FAILED", "CANCELLED")
_BETWEEN_STARTS = timedelta(minutes=2)


def manifests(teams: range) -> Iterator[Document]:
    return map(_manifest, teams)


async def write_pipelines(database: Database, teams: range) -> None:
    values = {number: _value(number) for number in (BUSY, *teams)}
    vouchers = [asdict(_voucher(number, values[number])) for number in teams]
    rng = random.Random(teams.start)
    async with database.transaction() as connection:
        rows = [{column.name: each[column.name] for column in sync_sets.c} for each in vouchers]
        await connection.execute(sync_sets.insert(), rows)
        for serial in range(teams.start * GENERATIONS_A_TEAM, teams.stop * GENERATIONS_A_TEAM):
            number = BUSY if rng.random() < BUSY_SHARE else rng.choice(teams)
            # So many fail that the busy team's fill a page at either size.
            [end] = rng.choices(_ENDS, weights=(5, 4, 1))
            await generation_store.insert(connection, _ended(serial, number, end), values[number])


def _owning_team(number: int) -> int:
    """The busy team has more than a page of them."""
    return BUSY if 10 <= number < 20 else number


def _manifest(number: int) -> Document:
    team = _owning_team(number)
    role = {"instanceType": population.instance_type(team), "image": population.image(team)}
    spec = {
        "group": population.team(team),
        "displayName": f"Nightly-{number:04}",
        "stages": [{"name": MAIN, "roles": [{**role, "command": "python train.py"}]}],
        "recurrence": {"type": INACTIVE},
    }
    metadata = {"name": sync_set(number), "namespace": NAMESPACE}
    return {**SYNC_SETS.resource.header, "metadata": metadata, "spec": spec}


def _value(number: int) -> SyncSet:
    read = SYNC_SETS.read(_manifest(number))
    assert read.value, read.problem
    return read.value


def _voucher(number: int, value: SyncSet) -> Voucher:
    team = _owning_team(number)
    return Voucher(
        name=sync_set(number),
        uid=id_of(sync_set(number)),
        group_id=id_of(population.team(team)),
        owner_id=id_of(population.member(team)),
        token_id=None,
        digest=value.digest,
        saved_at=BEGINNING,
    )


def _ended(serial: int, number: int, end: str) -> Generation:
    team, began = _owning_team(number), BEGINNING.replace(microsecond=0) + serial * _BETWEEN_STARTS
    return Generation(
        id=f"gen-{id_of(str(serial))[-12:]}",
        sync_set=sync_set(number),
        sync_set_uid=id_of(sync_set(number)),
        owner_id=id_of(population.member(team)),
        group=Party(id_of(population.team(team)), population.team(team)),
        namespace=population.department(team),
        slice=Slice(began, began),
        created_at=began,
        stages=(StageRun(name=MAIN, phase=StagePhase(end)),),
        phase=GenerationPhase(end),
        finished_at=began + _BETWEEN_STARTS,
    )
