"""An older database is put back under running work, by the steps of docs/operations.md."""

import asyncio
import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from graphql_api.backends.resources import CLAIMS, PODS
from tests.support.api import refused
from tests.support.judge import Judge
from tests.support.waiting import until
from tests.support.world import GPU, unique
from tests.system.test_doctor import doctor


class Backup:
    def __init__(self, stack, url, file):
        self._bin, self._file = Path(stack.env["LOCAL_BIN"]), file
        self._url = url.replace("+asyncpg", "")
        self._sqlite = url.removeprefix("sqlite:///") if url.startswith("sqlite") else None

    async def take(self):
        if not self._sqlite:
            return await self._run("pg_dump", "--format=custom", f"--file={self._file}")
        with (
            contextlib.closing(sqlite3.connect(self._sqlite)) as live,
            contextlib.closing(sqlite3.connect(self._file)) as copy,
        ):
            return live.backup(copy)

    async def restore(self):
        if not self._sqlite:
            return await self._run("pg_restore", "--clean", "--if-exists", self._file)
        for suffix in ("-wal", "-shm"):
            Path(self._sqlite + suffix).unlink(missing_ok=True)
        return shutil.copy(self._file, self._sqlite)

    async def _run(self, program, *arguments):
        command = (self._bin / program, f"--dbname={self._url}", *arguments)
        assert await (await asyncio.create_subprocess_exec(*command)).wait() == 0


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.settings(through_proxies=True)
async def test_no_pod_is_deleted_or_run_twice_and_the_doctor_names_what_differs(
    world, stack, settings, kube_proxy, tmp_path
):
    async def pods():
        listed, _ = await world.kube.list(PODS, namespace=team.namespace)
        return {p["metadata"]["name"]: p["metadata"].get("deletionTimestamp") for p in listed}

    backup = Backup(stack, settings["database_url"], tmp_path / "backup")
    await world.node("k80", gpus=8)
    team, dataset = await world.team(), unique("data")
    api = team.api
    await world.leaf(team, max={GPU: 2})
    async with Judge(world.kube, team.namespace) as judge:
        steady, gone = await team.running(), await team.running()
        started, ended = await team.launch(), await team.launch(command="exit 3")
        revoked = await api.new_token("READ")
        with kube_proxy.divert([dataset], pause := Pause()):
            creation = asyncio.create_task(
                world.admin.create("Dataset", name=dataset, type="pv", volumeSize=1)
            )
            await pause.reached.wait()
            await backup.take()
            pause.over.set()
            await creation

        await api.cancel(gone)
        await world.leaf(team, max={GPU: 6})
        await api.until(gone, phase="CANCELLED")
        await api.until(started, phase="RUNNING")
        await api.until(ended, phase="FAILED")
        launched, new_token = await team.running(), await api.new_token("READ")
        first, _ = await api.field("{ apiTokens { id } }")
        await api.field("mutation($id: ID!) { deleteApiToken(id: $id) { id } }", id=first["id"])
        with refused("UNAUTHENTICATED"):
            await revoked.workloads()
        before = await pods()

        await world.server.stop()
        await backup.restore()
        report = await doctor(stack, settings, "--restored")
        await world.server.start()

        for workload in (launched, started, ended):
            assert f"does not know the pod {team.namespace}/{workload['id']}-1-main-0" in report
        assert f"has the pod {team.namespace}/{gone['id']}-1-main-0, which the cluster" in report
        assert steady["id"] not in report
        assert f"{dataset} is unfinished, and no server is running it.\n  Repaired." in report

        await api.until(started, phase="RUNNING", attempts=1)
        await api.until(ended, phase="FAILED", exitCode=3, attempts=1)
        await api.until(gone, phase="RUNNING", attempts=2)
        await api.until(steady, phase="RUNNING", attempts=1)
        assert await api.workload(launched) is None
        await until(world.admin.findings, lambda found: launched["id"] in found)
        assert (await world.admin.tree())["root-team"]["used"][GPU] == "4"
        after_restore = await team.launch(replicas=3)
        assert after_restore["phase"] == "QUEUED"
        assert await pods() == {**dict.fromkeys(before), f"{gone['id']}-2-main-0": None}
        assert {id_ for id_, uids in judge.uids.items() if len(uids) > 1} == {gone["id"]}

    audited = "query($text: String) { audit(where: {subject: $text}) { nodes { id } } }"
    for workload, is_found in ((steady, True), (launched, False), (after_restore, True)):
        assert bool((await world.admin.field(audited, text=workload["id"]))["nodes"]) == is_found
    assert await revoked.workloads()
    with refused("UNAUTHENTICATED"):
        await new_token.workloads()
    assert (
        "deletionTimestamp"
        not in (await world.kube.get(CLAIMS, "hub", f"dataset-{dataset}"))["metadata"]
    )
    # Its lock is gone.
    await world.admin.delete("Dataset", dataset)


class Pause:
    """Holds the first write that it is given, once that has reached Kubernetes."""

    def __init__(self):
        self.reached, self.over = asyncio.Event(), asyncio.Event()

    async def __call__(self, write):
        answer = await write.send()
        self.reached.set()
        await self.over.wait()
        return answer
