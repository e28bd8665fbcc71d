"""A change ends whole or absent, whichever of its writes is interrupted, and however.

An undisturbed run of each change shows its writes, and what whole and absent look like in Keycloak
and Kubernetes. Each write is then interrupted in each way, many cases at once.
"""

import asyncio
import contextlib
import math
import re
import time
from dataclasses import dataclass
from enum import Enum

import pytest
from aiohttp import web

from graphql_api.base.errors import MoorageError
from tests.support.api import persistently
from tests.support.changes import CHANGES, Change, Neighbours, Scene
from tests.support.server import sqlite_bytes
from tests.support.sync_sets import create_set, stage
from tests.support.waiting import until
from tests.support.world import GPU, root_of

REQUEST_SECONDS = 5
LEASE_SECONDS = REQUEST_SECONDS + 2
# A case that only waits does not count.
CASES_AT_WORK = 8
CASES_PER_KILL = 40
# On a busy machine a change can fail before it gets to its write. That case is run again.
TRIES = 3

pytestmark = pytest.mark.settings(through_proxies=True, request_seconds=REQUEST_SECONDS)


class Way(Enum):
    KILLED_BEFORE = "killed before it lands"
    KILLED_AFTER = "killed after it lands"
    DOWN = "the connection is cut before it lands"
    BUSY = "the store turns it away, and the first write of the recovery too"
    SLOW = "it lands after the time-out"
    UNANSWERED = "it lands and the answer is lost"


KILLS = (Way.KILLED_BEFORE, Way.KILLED_AFTER)


@dataclass(frozen=True)
class Recording:
    change: Change
    writes: list[str]
    absent: dict[str, str]
    whole: dict[str, str]


@dataclass(frozen=True)
class Case:
    recording: Recording
    write: str
    way: Way

    @property
    def change(self):
        return self.recording.change

    def __str__(self):
        return f"{self.change.name}, at {self.write}, {self.way.value}"


def label(scene, write):
    """The same for the same step in any scene."""
    path = scene.in_general(write.path)
    role = re.search(r"[a-z:]+:NAME", scene.in_general(write.body))
    return f"{write.method} {path}" + (f" {role[0]}" if role else "")


async def send(scene, write):
    """Later requests name a new user or group only by the id in this answer."""
    answer = await write.send()
    if created := re.search(r"/(users|groups)/([^/]+)$", answer.headers.get("Location", "")):
        scene.own(*created.groups())
    return answer


class Bench:
    def __init__(self, world, neighbours, proxies, journal):
        self.world = world
        self.working = asyncio.Semaphore(CASES_AT_WORK)
        self.failures = []
        self._neighbours = neighbours
        self._proxies = proxies
        self._journal = journal

    def scene(self):
        return Scene(self.world, self._neighbours)

    def locks(self, words=("",)):
        subjects = self._journal.execute("SELECT subject FROM locks").fetchall()
        return [subject for [subject] in subjects if any(word in subject for word in words)]

    @contextlib.contextmanager
    def diverting(self, scene, handle):
        with contextlib.ExitStack() as stack:
            for proxy in self._proxies:
                stack.enter_context(proxy.divert(scene.words, handle))
            yield

    async def record(self, change):
        scene, writes = self.scene(), []

        async def note(write):
            answer = await send(scene, write)
            if answer.status < 400:
                writes.append(label(scene, write))
                states.append(await scene.state())
            return answer

        async with self.working:
            make = await change.arrange(scene)
            states = [await scene.state()]
            with self.diverting(scene, note):
                await make()
            whole = await scene.state()
            await scene.clear()
        assert writes, f"{change.name}: no write was seen"
        assert len(set(writes)) == len(writes), f"{change.name}: two writes look alike: {writes}"
        assert whole == states[-1], f"{change.name}: a write after {writes[-1]} was not seen"
        for write, before, after in zip(writes, states, states[1:], strict=False):
            assert before != after, f"{change.name}: watch the object of {write} in its scene"
        return Recording(change, writes, states[0], whole)

    async def finish(self):
        assert not self.failures, "\n".join([f"{len(self.failures)} cases failed:", *self.failures])
        await until(self.locks, [])


class Trial:
    """One try of one case."""

    def __init__(self, bench, case):
        self.case = case
        self.sprung_at = self.request = None
        # The site-wide cases make the longest chain, so they never wait for the others.
        self.working = contextlib.nullcontext() if case.change.is_site_wide else bench.working
        self._bench = bench
        self._scene = bench.scene()
        self._absent = case.recording.absent
        self._make = self._error = None
        self._hinders_recovery = case.way is Way.BUSY
        self._is_over = asyncio.Event()
        self._diversion = contextlib.ExitStack()

    @property
    def is_held(self):
        return self.sprung_at is not None and not self.request.done()

    async def arrange(self):
        async with self.working:
            try:
                self._make = await self.case.change.arrange(self._scene)
            except MoorageError as error:
                self._error = error

    def start(self):
        self._diversion.enter_context(self._bench.diverting(self._scene, self._interfere))
        self.request = asyncio.create_task(self._ask())

    async def until_sprung(self):
        await until(lambda: self.sprung_at or self.request.done())

    def missed(self):
        return f"{self.case}: never got to that write ({self._error})"

    async def judge(self):
        try:
            with self._diversion:
                await self.request
                if self.sprung_at:
                    await self._is_over.wait()
                await until(lambda: self._bench.locks(self._scene.words), [])
            async with self.working:
                if self._make:
                    await self._require_whole_or_absent()
                await self._scene.clear()
        except (AssertionError, MoorageError) as failure:
            self._bench.failures.append(f"{self.case}: {failure}")

    async def _ask(self):
        if self._make is None:
            return
        if self.case.change.is_site_wide:
            self._absent = await self._scene.state()
        try:
            await self._make()
        except MoorageError as error:
            self._error = error

    async def _interfere(self, write):
        if self.sprung_at and self._hinders_recovery:
            self._hinders_recovery = False
            return web.Response(status=429)
        if self.sprung_at or label(self._scene, write) != self.case.write:
            return await send(self._scene, write)
        way, arrived_at = self.case.way, time.monotonic()
        try:
            if way in (Way.KILLED_AFTER, Way.UNANSWERED):
                await send(self._scene, write)
            self.sprung_at = arrived_at
            if way in (*KILLS, Way.SLOW):
                await asyncio.wait([self.request])
            if way is Way.SLOW:
                # As late as is safe, or at once if Moorage is too quick to make up its mind.
                latest = arrived_at + REQUEST_SECONDS + LEASE_SECONDS / 2
                words = self._scene.words
                await until(lambda: time.monotonic() > latest or not self._bench.locks(words))
                await send(self._scene, write)
            return web.Response(status=429) if way is Way.BUSY else None
        finally:
            self._is_over.set()

    async def _require_whole_or_absent(self):
        state, whole = await self._scene.state(), self.case.recording.whole
        if state == self._absent:
            if self._error is None:
                raise AssertionError("it is absent, but the caller was told that it was made")
            await self._make()
            state, problem = await self._scene.state(), "the retry did not make it whole"
        else:
            problem = "it is neither whole nor absent"
        if state != whole:
            wrong = (f"{k} is {state[k]}, not {whole[k]}" for k in whole if state[k] != whole[k])
            raise AssertionError(f"{problem}: {'; '.join(wrong)}")


@pytest.fixture(scope="module")
async def kept(realm):
    """What the tests of this module share. Afterwards the site's settings are as they were."""
    site, everyone = await realm.call("GET"), await realm.call("GET", "group-by-path/everyone")
    yield {}
    names = {key: site.get(key, "") for key in ("displayName", "displayNameHtml")}
    await realm.call("PUT", body={**names, "smtpServer": site["smtpServer"]})
    await realm.call("PUT", f"groups/{everyone['id']}", everyone)


@pytest.fixture
async def bench(world, kept, sqlite_file, kube_proxy, keycloak_proxy):
    if "neighbours" not in kept:
        kept["neighbours"] = await Neighbours.create(world.admin)
    return Bench(world, kept["neighbours"], (kube_proxy, keycloak_proxy), sqlite_file)


@pytest.fixture
async def cases(bench, kept):
    if "recordings" not in kept:
        outcomes = await asyncio.gather(*map(bench.record, CHANGES), return_exceptions=True)
        errors = zip(CHANGES, outcomes, strict=True)
        failed = [f"{c.name}: {error!r}" for c, error in errors if isinstance(error, Exception)]
        bench.failures += failed
        kept["recordings"] = [each for each in outcomes if isinstance(each, Recording)]
    return [
        Case(recording, write, way)
        for recording in kept["recordings"]
        for write in recording.writes
        for way in Way
        # A refusal leaves no step in doubt, so one kind with steps of all three stages will do.
        if way is not Way.BUSY or "dataset" in recording.change.name
    ]


def batches_of(cases):
    """Dealt out like cards, so that no two site-wide cases meet."""
    site_wide = [case for case in cases if case.change.is_site_wide]
    count = max(len(site_wide), math.ceil(len(cases) / CASES_PER_KILL))
    dealt = site_wide + [case for case in cases if not case.change.is_site_wide]
    return [dealt[first::count] for first in range(count)]


async def kill_during(bench, trials):
    """Returns those that were not waiting at their write when the process died."""

    def is_time():
        # Waiting any longer for the last would let the first time out.
        first = min((each.sprung_at for each in trials if each.sprung_at), default=math.inf)
        is_late = time.monotonic() > first + REQUEST_SECONDS - 0.5
        return is_late or all(each.sprung_at or each.request.done() for each in trials)

    for trial in trials:
        trial.start()
    await until(is_time)
    missed = [trial for trial in trials if not trial.is_held]
    await bench.world.server.kill()
    await bench.world.server.start()
    return missed


async def test_the_process_is_killed(bench, cases):
    cases = [case for case in cases if case.way in KILLS]
    for _ in range(TRIES):
        missed, killed = [], []
        for batch in batches_of(cases):
            trials = [Trial(bench, case) for case in batch]
            # The next batch is arranged while the last one's leases run out.
            await asyncio.gather(*map(Trial.arrange, trials), *map(Trial.judge, killed))
            missed += await kill_during(bench, trials)
            killed = trials
        await asyncio.gather(*map(Trial.judge, killed))
        cases = [trial.case for trial in missed]
    bench.failures += map(Trial.missed, missed)
    await bench.finish()


async def test_a_store_fails(bench, cases):
    cases = [case for case in cases if case.way not in KILLS]
    # A slow write keeps one of the server's connections, of which it has a hundred.
    under_way = asyncio.Semaphore(60)

    async def run(case):
        for _ in range(TRIES):
            trial = Trial(bench, case)
            await trial.arrange()
            async with trial.working:
                trial.start()
                await trial.until_sprung()
            await trial.judge()
            if trial.sprung_at:
                return
        bench.failures.append(trial.missed())

    async def run_when_there_is_room(case):
        async with under_way:
            await run(case)

    async def run_in_turn(chain):
        for case in chain:
            await run(case)

    await asyncio.gather(
        run_in_turn(case for case in cases if case.change.is_site_wide),
        *(run_when_there_is_room(case) for case in cases if not case.change.is_site_wide),
    )
    await bench.finish()


async def test_a_group_follows_its_leaf_though_the_process_is_killed_in_between(
    world, keycloak_proxy
):
    """It is no case like the others, since there is one tree and its status is written too."""
    await world.admin.set_tree(root_of(1, {"name": "old"}))
    team = await world.team(queue="root-old")
    waiting = await team.launch()
    with keycloak_proxy.trap("PUT", f"/groups/{team.id}$", "before") as trap:
        renaming = asyncio.create_task(world.admin.update_node("root-old", name="new"))
        await trap.sprung.wait()
        await world.server.kill()
    await asyncio.gather(renaming, return_exceptions=True)
    await world.server.start()

    # Meanwhile the group has no leaf, which is no reason to refuse its work for good.
    late = await persistently(team.launch)
    assert late["queue"] == "root-new"
    assert await world.admin.read("Group", team.id, "queue") == {"queue": "root-new"}
    await team.api.until(waiting, phase="QUEUED", queue="root-new")
    assert (await team.api.tree())["root-new"]["pending"][GPU] == "2"


async def test_a_sync_set_gets_its_owner_though_the_process_is_killed_in_between(world, kube_proxy):
    """It is no case like the others, since its last write goes to the database."""
    team = await world.team()
    mate, name = await world.person(team), (await create_set(team, stage(team, "old")))["name"]
    with kube_proxy.trap("PATCH", f"/syncsets/{name}$", "after") as trap:
        saving = asyncio.create_task(mate.api.update_sync_set(name, stages=[stage(team, "new")]))
        await trap.sprung.wait()
        await world.server.kill()
    await asyncio.gather(saving, return_exceptions=True)
    await world.server.start()

    whole = {"problem": None, "owner": {"id": mate.id}, "stages": [{"name": "new"}]}
    await until(lambda: team.api.sync_set(name, "problem owner { id } stages { name }"), whole)


async def test_a_password_is_never_journalled(world, databases):
    person = await world.person()
    await world.admin.execute(
        'mutation($id: String) { resetPassword(id: $id, password: "tell-nobody") { id } }',
        id=person.id,
    )
    assert await world.realm.sign_in(person.name, "tell-nobody")
    assert b"tell-nobody" not in sqlite_bytes(databases) + world.server.log.read_bytes()
