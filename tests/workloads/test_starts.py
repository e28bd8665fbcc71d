"""In a burst, news of pods waits for the starts, but not for ever."""

import asyncio
from dataclasses import replace

from graphql_api.devices.model import Spot
from graphql_api.workloads.starts import Starts
from tests.builders import K80, admitted, demand, job, queued

WAITING = queued(job(demand(1, K80)))
ADMITTED = admitted(WAITING, Spot("n1"))
[POD] = ADMITTED.attempt.pods
CREATED = replace(ADMITTED, attempt=replace(ADMITTED.attempt, pods=(replace(POD, uid="u"),)))


def test_a_burst_lasts_until_its_last_start_and_then_its_news_is_looked_at():
    looked_at = []
    starts = Starts(looked_at.append, patience_seconds=1)
    for number in range(100):
        assert not starts.is_burst
        starts.note(replace(ADMITTED, id=str(number)))
    for number in range(100):
        assert starts.is_burst
        assert not looked_at
        starts.note(created := replace(CREATED, id=str(number)))
        assert starts.puts_off(created) == (number < 99)
    assert not starts.is_burst
    assert len(looked_at) == 99


async def test_those_who_wait_go_on_with_the_last_start_or_without_it():
    patient, hasty = Starts(print, patience_seconds=3600), Starts(print, patience_seconds=0)
    for starts in (patient, hasty):
        starts.note(ADMITTED)
    waiting = asyncio.create_task(patient.done())
    await hasty.done()
    await hasty.done()
    assert not waiting.done()
    patient.note(CREATED)
    await waiting
