"""All that a real OpenSSH client asks of a broker reaches the UAI."""

import asyncio
import contextlib
import os
import random
import struct
import tempfile
from pathlib import Path

import asyncssh
import psutil
import pytest

from graphql_api.devstack.ports import LOOPBACK
from tests.support.brokers import is_listening, site_with_brokers
from tests.support.openssh import BIN
from tests.support.waiting import until

site = pytest.fixture(site_with_brokers, name="site")

# More than the windows of both hops.
BYTES = random.Random(9).randbytes(5 * 2**20)


async def test_a_first_login_makes_the_uai_and_everything_reaches_it(site):
    broker, user, copier = await asyncio.gather(
        site.broker_of_a_class(await site.new_class()), site.user(site.team.member), site.user()
    )
    ssh, source = site.client(broker, user), site.folder / "source"
    source.write_bytes(BYTES)

    first, copy = await asyncio.gather(
        ssh.run("ssh", "uai", "echo $MOORAGE_UAI; cat; echo bad >&2; exit 7", stdin=b"early"),
        site.client(broker, copier).run("scp", source, "uai:first"),
    )
    assert (first.code, first.stdout) == (7, f"{(await user.uai())['id']}\nearly")
    assert first.stderr.startswith("moorage: Waiting for your UAI. ")
    assert first.stderr.endswith("\nbad\n")
    assert (copy.code, "Waiting for your UAI" in copy.stderr) == (0, True)
    assert (await site.client(broker, copier).run("scp", "uai:first", f"{source}.back")).code == 0
    assert Path(f"{source}.back").read_bytes() == BYTES
    assert await site.gpus_used() == 2

    checks = (terminal, commands, copies, tunnels, agent, signals, stalled_reader)
    await asyncio.gather(*(check(site, broker, user, ssh) for check in checks))
    await hundred_commands(ssh)
    with tempfile.TemporaryDirectory() as short:  # A socket's path has at most 107 bytes.
        async with ssh.started("ssh", "-MN", "-S", control := Path(short, "master"), "uai"):
            await until(control.exists)
            await hundred_commands(ssh, "-S", control, "-o", "ProxyCommand=false")
    await until(user.uai, lambda uai: uai["logins"] == 0, seconds=5)


async def hundred_commands(ssh, *options):
    runs = (ssh.run("ssh", *options, "uai", f"echo {n}; exit {n}") for n in range(100))
    done = await asyncio.gather(*runs)
    assert [(each.code, each.stdout) for each in done] == [(n, f"{n}\n") for n in range(100)]


async def terminal(site, broker, user, ssh):
    async with ssh.terminal() as shell:
        shell.type("echo $TERM $(stty size)\n")
        await shell.shows("xterm 24 80")
        shell.resize(50, 132)
        shell.type("until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done; echo $((6 * 7))!\n")
        await shell.shows("42!")
        shell.type("sh -c 'echo $((7 * 7))s; exec sleep 100'\n")
        await shell.shows("49s")
        shell.type("\x03")
        await shell.shows("^C")
        shell.type("exit\n")
        assert await shell.process.wait() == 130
    async with ssh.terminal("test -t 0 && test -t 1 && exit 5") as command:
        assert await command.process.wait() == 5


async def commands(site, broker, user, ssh):
    warm = await ssh.run("ssh", "-o", "SetEnv=LC_TEST=é", "uai", "echo $LC_TEST")
    assert (warm.code, warm.stdout, warm.stderr) == (0, "é\n", "")
    assert (await ssh.run("ssh", "uai", "exec >&- 2>&-; sleep 1.5; exit 3")).code == 3
    async with ssh.started("ssh", "uai", "exec >&- 2>&-; cat >/dev/null") as silent:
        assert await asyncio.wait_for(silent.stdout.read(), 20) == b""

    unknown = await ssh.run("ssh", "-s", "uai", "nonsense")
    assert (unknown.code, "did not open the session" in unknown.stderr) == (255, True)
    x11 = {"env": {"DISPLAY": ":99"}}
    async with ssh.started("ssh", "-Y", "uai", "echo ${DISPLAY:-none}", **x11) as process:
        stdout, stderr = await process.communicate()
    assert (stdout, b"X11 forwarding request failed" in stderr) == (b"none\n", True)


async def copies(site, broker, user, ssh):
    source, by_scp, by_sftp = (site.folder / name for name in ("source", "by-scp", "by-sftp"))
    assert (await ssh.run("scp", "-O", source, "uai:old")).code == 0
    assert (await ssh.run("scp", "-O", "uai:old", by_scp)).code == 0
    batch = f"put {source} new\nrename new newer\nget newer {by_sftp}\n"
    assert (await ssh.run("sftp", "-b", "-", "uai", stdin=batch.encode())).code == 0
    assert by_scp.read_bytes() == by_sftp.read_bytes() == BYTES


async def tunnels(site, broker, user, ssh):
    """A UAI shares this machine's network, so the proof is that the broker has no such socket."""
    home = (await ssh.run("ssh", "uai", "pwd")).stdout.strip()
    local, socks, remote, dead, nowhere, target = (site.free_port() for _ in range(6))
    inner, outer = f"{home}/socket", site.folder / "s"

    async def serve(reader, writer):
        with contextlib.closing(writer):
            writer.write(b"hello")
            writer.write(await reader.read())

    async def talk(reader, writer):
        with contextlib.closing(writer):
            assert await reader.readexactly(5) == b"hello"
            assert not broker.addresses() & {target, remote, inner}
            writer.write(BYTES)
            writer.write_eof()
            assert await reader.read() == BYTES

    there = f"{LOOPBACK}:{target}"
    options = [f"-L{local}:{there}", f"-D{socks}", f"-R{remote}:{there}", f"-R0:{there}"]
    options += [f"-R{inner}:{there}", f"-L{outer}:{inner}", f"-L{dead}:{LOOPBACK}:{nowhere}"]
    async with (
        await asyncio.start_server(serve, LOOPBACK, target),
        ssh.started("ssh", "-4N", *options, "uai") as process,
    ):
        chosen = int((await process.stderr.readline()).split()[2])  # Allocated port N for ...
        await until(Path(inner).exists)
        for port in (local, remote, chosen):
            await talk(*await asyncio.open_connection(LOOPBACK, port))
        await talk(*await asyncio.open_unix_connection(outer))

        reader, writer = await asyncio.open_connection(LOOPBACK, socks)
        writer.write(struct.pack(">BBH4BB", 4, 1, target, 127, 0, 0, 1, 0))
        assert (await reader.readexactly(8))[1] == 0x5A
        await talk(reader, writer)

        assert await is_listening(dead)
        assert b"open failed: connect failed" in await process.stderr.readline()
        taken = await ssh.run("ssh", "-4N", f"-R{LOOPBACK}:{remote}:{there}", "uai")
        assert (taken.code, "forwarding failed" in taken.stderr) == (255, True)
    await until(lambda: is_listening(remote), False)


async def agent(site, broker, user, ssh):
    path = site.folder / "a"
    process = await asyncio.create_subprocess_exec(
        BIN / "ssh-agent", "-D", "-a", path, stdout=asyncio.subprocess.DEVNULL
    )
    try:
        await until(path.exists)
        async with asyncssh.connect_agent(str(path)) as held:
            await held.add_keys([user.key.file])
        listed = await ssh.run("ssh", "-Ao", f"IdentityAgent={path}", "uai", "ssh-add -L")
        assert listed.stdout.startswith(user.key.public), listed
        assert (await ssh.run("ssh", "uai", "echo ${SSH_AUTH_SOCK:-none}")).stdout == "none\n"
    finally:
        process.terminate()
        await process.wait()


def library_client(site, broker, user):
    """For what OpenSSH's client neither sends nor shows."""
    trusted = ([asyncssh.import_public_key(broker.host_key)], [], [])
    options = {"client_keys": [user.key.file], "agent_path": None, "config": None}
    return asyncssh.connect(
        LOOPBACK, broker.port, username=user.name, known_hosts=trusted, **options
    )


async def signals(site, broker, user, ssh):
    assert (await ssh.run("ssh", "uai", "kill -TERM $$")).stderr == ""
    async with library_client(site, broker, user) as connection:
        process = await connection.create_process("echo started; exec sleep 100")
        await process.stdout.readline()
        process.send_signal("USR1")
        assert (await process.wait()).exit_signal[0] == "USR1"


async def stalled_reader(site, broker, user, ssh):
    """The writer in the UAI must stall too, even if the client's window never closes."""
    flood = "echo $$; read -r go; exec cat /dev/zero"

    async def until_stalled(pid):
        writer, before = psutil.Process(int(pid)), 0
        while (written := writer.io_counters().write_chars) < 2**21 or written > before:
            assert written < 40 * 2**20
            before = written
            await asyncio.sleep(0.5)

    read_end, write_end = os.pipe()
    with open(read_end, "rb") as output, open(write_end, "wb") as pipe:  # noqa: ASYNC230, PTH123
        async with ssh.started("ssh", "uai", flood, stdout=pipe) as process:
            pid = await asyncio.to_thread(output.readline)
            process.stdin.write(b"\n")
            await until_stalled(pid)
    async with library_client(site, broker, user) as connection:
        process = await connection.create_process(flood, window=2**31)
        pid = await process.stdout.readline()
        connection._transport.pause_reading()
        process.stdin.write("\n")
        await until_stalled(pid)
