"""Who gets in through a broker, to which UAI, and for how long."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

import pytest

from graphql_api.devstack.simulator.login_image import LOGIN_PORT
from tests.support.api import connect, disconnect, persistently
from tests.support.brokers import site_with_brokers
from tests.support.openssh import Key, OpenSsh
from tests.support.uais import BRISK, delete_uai, read_uai, uai_until
from tests.support.waiting import until

pytestmark = BRISK
site = pytest.fixture(site_with_brokers, name="site")

WHERE = ("ssh", "uai", "echo $MOORAGE_UAI")
ON_TIME = timedelta(seconds=3)


@contextlib.asynccontextmanager
async def shell(ssh):
    async with ssh.terminal() as terminal:
        await answers(terminal, 1)
        yield terminal


async def answers(terminal, number):
    terminal.type(f"echo answer-$(({number}))\n")
    await terminal.shows(f"answer-{number}")


async def ends(terminal, reason):
    assert await asyncio.wait_for(terminal.process.wait(), 20) == 255
    assert reason in terminal.screen.rpartition("moorage: ")[2], terminal.screen


async def is_refused(ssh, reason, *options):
    done = await ssh.run("ssh", *options, "uai", "echo inside")
    assert (done.code, done.stdout) == (255, "")
    assert reason in done.stderr


async def test_racing_logins_make_one_uai_that_only_its_owner_reaches(site, world):
    login = await site.new_class()
    first, second, alice, bob, others = await asyncio.gather(
        site.broker(login),
        site.broker(login, failures_per_minute=2),
        site.user(site.team.member),
        site.user(),
        world.team(),
    )
    racing = (site.client(each, alice).run(*WHERE) for each in (first, second) * 2 + (first,))
    *hers, his = await asyncio.gather(*racing, site.client(second, bob).run(*WHERE))
    uai = await alice.uai()
    assert [(each.code, each.stdout) for each in hers] == [(0, f"{uai['id']}\n")] * 5
    assert his.stdout == f"{(await bob.uai())['id']}\n" != hers[0].stdout
    paid_by_name = site.client(first, alice, name=f"{alice.name}+{site.team.name}")
    assert (await paid_by_name.run(*WHERE)).stdout == hers[0].stdout

    await asyncio.gather(
        nobody_else_gets_in(site, first, alice, bob),
        a_valid_key_is_told_why(site, first, others),
        only_whole_failures_are_limited(site, second, alice, bob),
    )
    await logins_end_with_a_reason(site, first, second, alice, bob)


async def nobody_else_gets_in(site, broker, alice, bob):
    for name in (alice.name, f"{alice.name}+{site.team.name}", "nobody", "root"):
        await is_refused(site.client(broker, bob, name=name), "Permission denied (publickey)")

    # Even from inside the network: with his own key, and with the certificate of his own login.
    uai = await read_uai(site.world.admin, await alice.uai())
    as_broker, fresh = site.world.admin.with_token(site.token), Key.generate(site.folder, "fresh")
    data = {"id": "b" * 16, "login": bob.name, "publicKey": bob.key.public}
    await as_broker.field(
        "mutation($data: LoginInput!) { openLogin(data: $data) { id } }",
        data=data | {"uaiClass": uai["uaiClass"]},
    )
    sign = "mutation($id: ID!, $key: String!) { signLoginKey(id: $id, publicKey: $key) }"
    certificate = await as_broker.field(sign, id=data["id"], key=fresh.public)
    fresh.file.with_name("fresh-cert.pub").write_text(certificate)

    def direct(uai, key):
        place = {"host": uai["podAddress"], "port": LOGIN_PORT, "host_key": uai["hostKey"]}
        return OpenSsh(site.folder, user=uai["username"], key=key, **place)

    for key in (bob.key, fresh):
        await is_refused(direct(uai, key), "Permission denied")
    own = await read_uai(site.world.admin, await bob.uai())
    assert (await direct(own, fresh).run(*WHERE)).stdout == f"{own['id']}\n"


async def a_valid_key_is_told_why(site, broker, others):
    outsider = await site.user(others.member)
    ssh = site.client(broker, outsider)
    as_another_group = site.client(broker, outsider, name=f"{outsider.name}+{site.team.name}")
    await asyncio.gather(
        is_refused(ssh, f"moorage: No group of {outsider.name} is granted the UAI class"),
        is_refused(ssh, f"moorage: No group of {outsider.name} is granted", "-N"),
        is_refused(as_another_group, site.team.name),
    )
    assert await outsider.uais() == []
    await site.world.admin.update("User", outsider.person.id, enabled=False)
    await is_refused(ssh, f"moorage: The user {outsider.name} is disabled.")


async def only_whole_failures_are_limited(site, broker, alice, bob):
    strangers = [Key.generate(site.folder, f"stranger-{n}") for n in range(8)]
    offers = [f"-i{key.file}" for key in strangers]
    for _ in range(3):
        assert (await site.client(broker, alice).run("ssh", *offers, "uai", "true")).code == 0
    guesser = site.client(broker, alice, name="admin", key=strangers[0])
    for _ in range(2):
        await is_refused(guesser, "Permission denied")
    await until(broker.log.read_text, lambda log: log.count("authentication failed") == 2)
    await is_refused(guesser, "moorage: Too many failed logins. Try again in ")
    assert (await site.client(broker, bob).run(*WHERE)).code == 0


async def logins_end_with_a_reason(site, first, second, alice, bob):
    admin, uai = site.world.admin, await alice.uai()
    async with shell(site.client(second, alice)) as terminal:
        await second.stop()
        await ends(terminal, "This broker is stopping")
    assert (await alice.uai())["logins"] == 0

    ssh = site.client(first, alice)
    async with (
        shell(ssh) as terminal,
        ssh.started("ssh", "-N", "uai") as tunnel,
        shell(site.client(first, bob)) as bystander,
    ):
        await uai_until(admin, uai, logins=2)
        await delete_uai(admin, uai["id"], "maintenance")
        await ends(terminal, "admin deleted it: maintenance")
        assert b"admin deleted it: maintenance" in (await tunnel.communicate())[1]
        await answers(bystander, 2)
        await admin.update("Group", site.team.id, users=disconnect(bob.person))
        await ends(bystander, "is no longer a member")

    async with shell(ssh) as terminal:
        assert (await alice.uai())["id"] != uai["id"]
        terminal.type("kill -KILL $PPID\n")
        await ends(terminal, "The connection to your UAI was lost.")
    await admin.update("Group", site.team.id, users=connect(bob.person))
    async with shell(ssh) as terminal, shell(site.client(first, bob)) as bystander:
        await alice.person.api.delete_ssh_key({"id": alice.key_id})
        await ends(terminal, "The key of this login has been deleted.")
        delete = "mutation($id: ID!) { deleteApiToken(id: $id) { id } }"
        await admin.field(delete, id=site.token_id)
        await ends(bystander, "Moorage refuses this broker's token.")
    await is_refused(site.client(first, bob), "Moorage refuses this broker's token.")


async def test_timeouts_fire_on_time_around_real_logins_and_a_crash_of_the_server(site, world):
    admin = world.admin
    soft_class, hard_class = await asyncio.gather(
        site.new_class(timeout={"soft": 1}), site.new_class(timeout={"hard": 14, "warning": 2})
    )
    soft, hard, impatient, leaver, stayer, worker = await asyncio.gather(
        site.broker(soft_class),
        site.broker(hard_class),
        site.broker(hard_class, outage_seconds=0.5),
        site.user(site.team.member),
        site.user(),
        site.user(),
    )

    async def leave():
        async with shell(site.client(soft, leaver)):
            uai = await leaver.uai()
            await asyncio.sleep(1.5)  # Past the soft timeout, and the grace after the start.
            assert (await leaver.uai())["status"] == "READY"
        left_at = datetime.now(UTC)
        await uai_until(admin, uai, reason="SoftTimeout")
        assert timedelta(seconds=0.9) < datetime.now(UTC) - left_at < ON_TIME

    leaving = asyncio.create_task(leave())
    async with (
        site.client(soft, stayer).started("ssh", "-N", "uai") as tunnel,
        shell(site.client(hard, worker)) as terminal,
        shell(site.client(impatient, worker)) as unchecked,
        site.client(hard, worker).started("ssh", "uai", "sleep 100") as job,
    ):
        await leaving
        staying, working = await stayer.uai(), await worker.uai()
        await world.server.kill()
        async with site.client(soft, stayer).started(*WHERE) as latecomer:
            assert b"Waiting for Moorage" in await latecomer.stderr.readline()
            await answers(terminal, 2)
            await ends(unchecked, "Moorage has not answered for too long")
            await world.server.start()
            assert (await latecomer.communicate())[0].decode() == f"{staying['id']}\n"

        deadline = datetime.fromisoformat(working["hardDeadline"])
        await terminal.shows("Your UAI reaches its hard timeout in ")
        assert datetime.now(UTC) >= datetime.fromisoformat(working["warningAt"])
        await ends(terminal, "hard timeout")
        assert deadline <= datetime.now(UTC) < deadline + ON_TIME
        stdout, stderr = await job.communicate()
        assert (job.returncode, stdout, b"hard timeout" in stderr) == (255, b"", True)
        await persistently(lambda: uai_until(admin, working, reason="HardTimeout"))
        assert (tunnel.returncode, (await stayer.uai())["logins"]) == (None, 1)
    await uai_until(admin, staying, reason="SoftTimeout")
    await until(site.gpus_used, 0)


async def test_a_login_that_cannot_start_says_why_and_can_be_left(site, world):
    await world.fault(site.node, "ImagePullBackOff")
    login = await site.new_class()
    broker, brief, user = await asyncio.gather(
        site.broker(login), site.broker(login, wait_seconds=0.5), site.user(site.team.member)
    )
    ssh = site.client(broker, user)
    async with ssh.terminal() as impatient, ssh.terminal() as patient:
        await impatient.shows("ImagePullBackOff")
        impatient.type("\x03")
        assert await impatient.process.wait() == 130
        await is_refused(site.client(brief, user), "Gave up after 0.5 s. Waiting for your UAI.")
        await delete_uai(user.person.api, (await user.uai())["id"])
        await ends(patient, "deleted it")
    await until(user.uais, [])
