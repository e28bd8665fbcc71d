"""The login image's entry point, with the real sshd and the real client."""

import asyncio
import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from graphql_api.devstack.simulator import shim
from graphql_api.devstack.simulator.container import Container
from graphql_api.devstack.simulator.login_image import LOGIN_PORT, is_login, login_launch
from graphql_api.devstack.toolchain import ensure_toolchain
from tests.support.login_pod import HOST_KEY_FILE, Account, leave_a_job, living
from tests.support.openssh import BIN, Key
from tests.support.waiting import until

# They start no cluster, but need its programs.
pytestmark = pytest.mark.stack

AWKWARD = """a "b" 'c' \\ \\" $d `e` %u # é"""


def new_address():
    return "127.127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(2))


def log_of(container):
    return "".join(line for _, line in container.output)


@pytest.fixture(scope="module")
async def account(tmp_path_factory):
    await ensure_toolchain()
    return Account.make(tmp_path_factory.mktemp("account"))


def launch_of(account, address, *, has_host_key=True, **variables):
    files = {str(HOST_KEY_FILE): account.host_key.private} if has_host_key else {}
    variables = {name: str(value) for name, value in variables.items()}
    return login_launch(address, account.variables | variables, files)


@contextlib.asynccontextmanager
async def running(account, **variables):
    address = new_address()
    launch = launch_of(account, address, **variables)
    container = Container(launch, address, LOGIN_PORT, lambda: None)
    container.address, container.client = address, account.client(address)
    try:
        await until(lambda: container.is_ready or container.exit)
        yield container
    finally:
        container.kill()
        await container.wait()


@pytest.fixture(scope="module")
async def login(account):
    variables = {"NVIDIA_VISIBLE_DEVICES": "none", "name": AWKWARD, "LINES_2": "a\nPort 2"}
    # Cray's relative timeouts would start anew with each container.
    async with running(account, UAI_SOFT_TIMEOUT=0, UAI_HARD_TIMEOUT=0, **variables) as container:
        assert container.is_ready, log_of(container)
        yield container


async def test_a_command_runs_as_the_user_at_home_and_never_as_root(login):
    done = await login.client.run("ssh", "uai", "whoami; id -u; pwd; echo oh >&2; exit 7")
    name, uid, home = done.stdout.splitlines()
    assert (name, done.stderr, done.code) == ("J.doe", "oh\n", 7)
    assert int(uid) != 0
    assert home.endswith("/home/jo")


async def test_sshd_is_unprivileged_and_listens_on_its_address_alone(login):
    pid = (await login.client.run("ssh", "uai", "echo $MOORAGE_LOGIN_PID")).stdout
    [sshd] = [each for each in psutil.Process(int(pid)).children() if each.name() == "sshd"]
    assert 0 not in sshd.uids()
    assert [each.laddr for each in sshd.net_connections()] == [(login.address, LOGIN_PORT)]


async def test_sessions_get_the_pods_variables_as_they_are(login):
    listed = (await login.client.run("ssh", "uai", "env -0")).stdout
    variables = dict(each.split("=", 1) for each in listed.split("\0")[:-1])
    assert (variables["NVIDIA_VISIBLE_DEVICES"], variables["name"]) == ("none", AWKWARD)
    assert not variables.keys() & {"UAS_PUBKEY", "LINES_2"}
    assert "Sessions do not get LINES_2" in log_of(login)


async def test_files_go_both_ways(login, tmp_path):
    sent, back = tmp_path / "sent", tmp_path / "back"
    sent.write_bytes(os.urandom(100_000))
    assert (await login.client.run("scp", "-O", sent, "uai:file")).code == 0
    batch = f"get file {back}".encode()
    assert (await login.client.run("sftp", "-b", "-", "uai", stdin=batch)).code == 0
    assert back.read_bytes() == sent.read_bytes()


async def test_connections_are_forwarded(login):
    target = f"{login.address}:{LOGIN_PORT}"
    done = await login.client.run("ssh", "-W", target, "uai", stdin=b"no greeting\n")
    assert done.stdout.startswith("SSH-2.0-OpenSSH")


async def test_failed_logins_and_waiting_connections_keep_nobody_out(login, account, tmp_path):
    stranger = account.client(login.address, key=Key.generate(tmp_path, "stranger"))
    others = [stranger] * 5 + [account.client(login.address, user="root")]
    refused = await asyncio.gather(*(each.run("ssh", "uai", "true") for each in others))
    assert all("Permission denied (publickey)" in done.stderr for done in refused)
    with contextlib.ExitStack() as waiting:
        for _ in range(100):
            connection = socket.create_connection((login.address, LOGIN_PORT), timeout=20)
            assert waiting.enter_context(connection).recv(4) == b"SSH-"
        assert (await login.client.run("ssh", "uai", "exit 3")).code == 3


async def test_one_connection_carries_a_hundred_commands_at_once(login, tmp_path_factory):
    shared = ["-S", tmp_path_factory.mktemp("s") / "s"]
    async with contextlib.AsyncExitStack() as held:

        def start(*arguments):
            return held.enter_async_context(login.client.started("ssh", *shared, *arguments))

        await start("-MN", "uai")
        await until(shared[1].exists)
        commands = [await start("uai", f"echo; read line; exit {code}") for code in range(100)]
        for each in commands:
            await each.stdout.readline()
        errors = await asyncio.gather(*(each.communicate(b"\n") for each in commands))
    assert [each.returncode for each in commands] == list(range(100))
    assert set(errors) == {(b"", b"")}  # A refused session would say so, and connect anew.


async def test_a_certificate_opens_only_the_login_that_it_names(account, tmp_path):
    authority = Key.generate(tmp_path, "authority")
    trusted = f'{account.key.public}\ncert-authority,principals="mine" {authority.public}\n'
    async with running(account, UAS_PUBKEY=trusted) as login:
        for principal, code in (("mine", 0), ("another", 255)):
            key = Key.generate(tmp_path, principal)
            signing = ["-q", "-s", authority.file, "-I", "test", "-n", principal, key.file]
            subprocess.check_call([BIN / "ssh-keygen", *signing])  # noqa: ASYNC221
            client = account.client(login.address, key=key)
            assert (await client.run("ssh", "uai", "true")).code == code


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"UAS_PASSWD": ""}, "UAS_PASSWD must be one line"),
        ({"UAS_PASSWD": "a::1:1::/a:/bin/sh\nb::0:0::/:/bin/sh"}, "UAS_PASSWD must be one line"),
        ({"UAS_PASSWD": "a::1:1:A:B:/a:/bin/sh"}, "UAS_PASSWD must be one line"),
        ({"UAS_PASSWD": "a::0:1::/a:/bin/sh"}, "the uid 0"),
        ({"UAS_PASSWD": "a::4294967296:1::/a:/bin/sh"}, "the uid 4294967296"),
        ({"UAS_PASSWD": "../a::1:1::/a:/bin/sh"}, "cannot be a login's name"),
        ({"UAS_PASSWD": "root::1:1::/a:/bin/sh"}, "cannot be a login's name"),
        ({"UAS_PUBKEY": ""}, "UAS_PUBKEY must have a public key"),
        ({"UAS_PUBKEY": "-----BEGIN OPENSSH PRIVATE KEY-----"}, "must have a public key"),
        ({"MOORAGE_UAI_SOFT_AT": "soon"}, "MOORAGE_UAI_SOFT_AT must be whole seconds"),
        ({"has_host_key": False}, "no host key"),
    ],
)
async def test_bad_input_is_named(account, given, problem):
    async with running(account, **given) as login:
        assert login.exit.code == 1
        assert problem in log_of(login)


async def test_the_soft_timeout_waits_for_logins_and_the_grace_and_nothing_else(account):
    start = int(time.time())

    def overdue(grace):
        return running(account, MOORAGE_UAI_SOFT_AT=start - 100, MOORAGE_UAI_GRACE=grace)

    async def ended(login):
        await asyncio.wait_for(login.wait(), 20)
        assert login.exit.code == 0
        return login.exit.at

    async def never_used():
        async with running(account, MOORAGE_UAI_SOFT_AT=start + 3, MOORAGE_UAI_GRACE=0) as login:
            assert await ended(login) >= start + 3

    async def with_a_job_and_a_stranger():
        async with overdue(2) as login:
            processes, _ = await leave_a_job(login.client)
            with socket.create_connection((login.address, LOGIN_PORT)):
                assert await ended(login) >= start + 2
            assert living(processes) == []

    async def with_a_connection_that_has_no_session():
        async with overdue(2) as login:
            async with login.client.started("ssh", "-N", "uai"):
                await asyncio.sleep(3.5)
                assert login.exit is None
                dropped = time.time()
            assert await ended(login) >= dropped + 2

    async def with_short_logins():
        async with overdue(2) as login:
            for _ in range(5):
                assert (await login.client.run("ssh", "uai", "true")).code == 0
                await asyncio.sleep(0.8)

    async def warned():
        times = {"MOORAGE_UAI_WARNING_AT": start + 3, "MOORAGE_UAI_HARD_AT": start + 60}
        async with running(account, **times) as login, login.client.terminal() as early:
            await early.shows("reaches its time limit in 5")
            assert time.time() >= start + 3
            async with login.client.terminal() as late:
                await late.shows("reaches its time limit")
            assert early.screen.count("time limit") == 1

    await asyncio.gather(
        never_used(),
        with_a_job_and_a_stranger(),
        with_a_connection_that_has_no_session(),
        with_short_logins(),
        warned(),
    )


async def test_sigterm_ends_every_session_with_a_reason(account):
    async with running(account) as login, login.client.terminal("echo in; cat") as terminal:
        await terminal.shows("in")
        processes, home = await leave_a_job(login.client)
        login.terminate()
        assert await asyncio.wait_for(terminal.process.wait(), 20) == 255
        await login.wait()
        assert "This login is being shut down." in terminal.screen
    assert (login.exit.code, living(processes), home.exists()) == (143, [], False)


async def test_it_fails_when_sshd_dies(account):
    async with running(account) as login:
        processes, _ = await leave_a_job(login.client)
        [sshd] = [each for each in living(processes) if each.name() == "sshd"]
        sshd.send_signal(signal.SIGKILL)
        await asyncio.wait_for(login.wait(), 20)
    assert login.exit.code == 1
    assert "sshd ended with status 137" in log_of(login)


async def test_nothing_is_left_when_the_shims_parent_is_gone(account):
    """To the shim, a killed simulator is the end of its input and of its output."""
    address, pipe = new_address(), subprocess.PIPE
    command = [sys.executable, "-I", shim.__file__]
    with psutil.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        print(json.dumps(launch_of(account, address)), file=process.stdin, flush=True)
        assert "listening" in process.stdout.readline()
        processes, home = await leave_a_job(account.client(address))
    assert (living(processes), home.exists()) == ([], False)


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"image": "moorage-login"}, True),
        ({"image": "registry.example.com:5000/site/moorage-login:1.2"}, True),
        ({"image": "moorage-login@sha256:00"}, True),
        ({"image": "moorage-login", "command": ["sleep", "1"]}, False),
        ({"image": "moorage-login:5000/other"}, False),
        ({"image": "not-moorage-login"}, False),
    ],
)
def test_only_the_login_image_with_its_own_entry_point_is_run(container, expected):
    assert is_login(container) is expected
