import asyncio
import sys

import psutil
import pytest

from graphql_api.devstack.errors import StackError
from graphql_api.devstack.processes import Program, Supervisor, run

PARENT_OF_A_SLEEPER = """
import asyncio, pathlib, sys
from graphql_api.devstack.processes import Program, Supervisor

async def main():
    await Supervisor(pathlib.Path(sys.argv[1])).start(Program("sleeper", ["sleep", "60"]))
    print("started", flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture
async def supervisor(tmp_path):
    supervising = Supervisor(tmp_path)
    yield supervising
    await supervising.close()


def shell(name, script):
    return Program(name, ["sh", "-c", script])


async def never():
    return False


async def start_sleeper(supervisor, name):
    async def printed_pid():
        return supervisor.log_of(name).read_text()

    await supervisor.start(shell(name, "echo $$; exec sleep 60"), printed_pid)
    return psutil.Process(int(await printed_pid()))


async def test_a_server_that_dies_while_starting_is_reported_with_its_log(supervisor):
    with pytest.raises(StackError, match=r"(?s)etcd exited with status 3.*disk is full"):
        await supervisor.start(shell("etcd", "echo disk is full >&2; exit 3"), never)


async def test_a_server_that_dies_later_ends_the_guarded_work(supervisor):
    (await start_sleeper(supervisor, "etcd")).kill()
    with pytest.raises(StackError, match="etcd was killed by signal 9"):
        await supervisor.guard(asyncio.Event().wait())


async def test_a_stopped_server_is_no_crash_and_can_start_again(supervisor):
    first = await start_sleeper(supervisor, "etcd")
    await supervisor.stop("etcd")
    assert not first.is_running()
    await supervisor.start_again("etcd")
    second = psutil.Process(int(supervisor.log_of("etcd").read_text()))
    await supervisor.close()
    assert not second.is_running()


async def test_an_unknown_server_is_an_error(supervisor):
    with pytest.raises(StackError, match="has no postgres"):
        await supervisor.stop("postgres")


async def test_a_failed_command_is_reported_with_its_log(tmp_path):
    with pytest.raises(StackError, match=r"(?s)initdb exited with status 1.*bad locale"):
        await run(shell("initdb", "echo bad locale; exit 1"), tmp_path / "initdb.log")


async def test_a_child_dies_when_its_parent_is_killed(tmp_path):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT_OF_A_SLEEPER, tmp_path, stdout=asyncio.subprocess.PIPE
    )
    await parent.stdout.readline()
    [child] = psutil.Process(parent.pid).children()
    parent.kill()
    await parent.wait()
    async with asyncio.timeout(10):
        while is_alive(child):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def is_alive(process):
    """In a container, an orphan may stay a zombie for good."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
