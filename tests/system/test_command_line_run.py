"""`moorage run`, and the commands that look at work, against the real server."""

import asyncio
import json
import os

import pytest

from tests.support.command_line import Shell
from tests.support.proxy import Proxy
from tests.support.waiting import until
from tests.support.world import GPU, root_of

LAUNCHED = r"Launched (job-\w+)"


async def test_run_tells_why_it_waits_and_outlives_a_lost_answer_and_a_restart(world, tmp_path):
    node, team = await asyncio.gather(world.node("k80"), world.team())
    await world.leaf(team, max={GPU: 1})
    first = await team.launch()
    second = await team.launch()
    launches = []

    async def lose_the_first_answer(write):
        launches.append(answer := await write.send())
        return answer if len(launches) > 1 else None

    async with Proxy(world.server.url) as proxy:
        shell = Shell(tmp_path, team.api, MOORAGE_URL=proxy.url)
        script = "echo one; echo -n tw; sleep 3; echo o; exit 3"
        with proxy.divert(["{ launch("], lose_the_first_answer):
            async with shell.started("run", "--", script) as run:
                await run.says("max of root-team is 1, with 1 in use.\nIt is number 2 in its queue")
                await team.api.cancel(second)
                await run.says("It is number 1 in its queue")
                await team.api.cancel(first)
                await until(run.printed, "one\ntw")
                await world.server.kill()
                await run.says("did not answer. Waiting for it.")
                await world.server.start()
                assert await run.exit_code() == 3

    assert run.printed() == "one\ntwo\n"
    assert run.said().count(f"It is running on {node}.") == 1
    assert run.said().endswith("It failed with exit code 3.\n")
    assert "Moorage answers again." in run.said()
    assert len(launches) == 2
    assert len(await team.api.workloads()) == 3


async def test_ctrl_c_and_a_closed_pipe_leave_the_job_and_say_so(world, tmp_path):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    shell = Shell(tmp_path, team.api)

    async with shell.started("run", "echo hello; echo start; sleep 600") as run:
        name = (await run.says(LAUNCHED))[1]
        await until(run.printed, "hello\nstart\n")
        await world.delete_pod(await world.pod({"id": name}))
        await until(run.printed, "hello\nstart\n" * 2)
        await run.interrupt()
    assert f"PodDeleted: The pod {name}-1-main-0 was deleted." in run.said()
    assert f"Interrupted. {name} goes on.\n  Follow it:  moorage logs -f {name}\n" in run.said()
    assert (await team.api.workload({"id": name}))["phase"] == "RUNNING"

    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    async with shell.started("run", "sleep 0.5; echo late; sleep 600", stdout=pipe) as run:
        other = (await run.says(LAUNCHED))[1]
        os.close(reader)
        assert await run.exit_code() == 141
    assert f"The output was closed. {other} goes on." in run.said()

    # An administrator who is no member cannot use the log's route.
    async with Shell(tmp_path, world.admin).started("logs", "-f", "-n", "1", name) as watching:
        await until(watching.printed, "start\n")
        done = await shell("cancel", "job-none", name, status=1)
        assert (done.stdout, done.stderr) == (
            f"{name} is stopping.\n",
            "Error: job-none: not found\n",
        )
        assert await watching.exit_code() == 1
    assert watching.printed() == "start\n"
    assert watching.said().endswith("It was cancelled.\n")
    assert await shell.error("cancel", "--mine", "--label", "") == "--label: is empty"
    assert [each["id"] for each in await shell.json("cancel", "--mine")] == [other]

    async with Proxy(world.server.url) as proxy:
        with proxy.trap("POST", "graphql", "after", skip=1) as trap:
            slow = Shell(tmp_path, team.api, MOORAGE_URL=proxy.url)
            async with slow.started("run", "-l", "doubt", "exit 0") as run:
                await trap.sprung.wait()
                await run.interrupt()
    key = (await run.says(r"may have been launched.* --idempotency-key (\w+) "))[1]
    again = await shell("run", "-l", "doubt", "--idempotency-key", key, "-d", "exit 0")
    assert [each["id"] + "\n" for each in await team.api.workloads(label="doubt")] == [again.stdout]


async def test_choices_previews_and_the_views_of_finished_work(world, tmp_path):
    node, team = await asyncio.gather(world.node("k80"), world.team())
    large = await world.size(team, gpuLimit=3, displayName="[red]Large")
    await world.leaf(team, min={GPU: 1}, max={GPU: 2})
    shell = Shell(tmp_path, await team.api.new_token("READ", "LAUNCH"))

    asked = await shell("run", "--", "true", status=1)
    assert f"{large}    [red]Large; 1 CPU, 1 GiB, 3 GPU" in asked.stderr
    assert asked.stderr.endswith(f"Error: Choose the instance type, such as: -t {large}\n")
    assert "It can never start" in (await shell("run", "-t", large, "--dry-run", status=1)).stdout
    assert (await shell.error("run", "-t", large)).startswith("It can never start")
    assert await team.api.workloads() == []

    shell.env["MOORAGE_INSTANCE_TYPE"] = team.size
    assert (await shell.json("run", "--dry-run"))["placements"][0]["node"] == node
    name = "[bold]x\x1b[2J"
    launcher = Shell(tmp_path, await team.api.new_token("LAUNCH"))
    done = await launcher("run", "-t", team.size, "--json", "--name", name, "echo", "-n", "$HOME;")
    job = json.loads(done.stdout)
    assert (job["phase"], job["displayName"]) == ("SUCCEEDED", name)
    assert done.stderr.endswith("$HOME;\nIt succeeded.\n")
    assert (await shell("logs")).stdout == "$HOME;"
    assert await shell.json("logs") == job | {"logs": "$HOME;"}
    assert await shell.json("logs", "-f") == job
    assert (await shell("why", job["id"])).stdout == "It succeeded.\n"
    assert await shell.error("why", "job-none") == 'Workload "job-none" not found'
    [_, row] = await shell.rows("ps", "--all")
    assert row[:5] == [job["id"], "SUCCEEDED", team.member.name, team.name, team.size]
    assert row[6] == r"[bold]x\x1b[2J"

    await team.sweep(3)
    waiting = (await shell.json("ps"))[0]
    assert "with 2 in use" in (await shell("why", waiting["id"])).stdout
    assert (await shell.rows("tree"))[2] == ["└─ team", "1", "2", "2", "1", "1"]
    assert (await shell.rows("gpus"))[1] == [
        *(node, "Tesla-K80", "11.2Gi", "2/4"),
        f"{team.member.name} 2",
    ]
    titles, hours = (await shell("usage", "--by", "user", "--since", "1h", "--csv")).stdout.split()
    assert titles == '"user","gpuHours","cpuHours","memoryGibHours"'
    assert hours.startswith(f'"{team.member.name}",0.')

    titles, hours = await shell.rows("usage", "--by", "user", "--until", "2999-01")
    assert (len(titles), hours[0]) == (4, team.member.name)
    assert len(await shell.json("ps", "--limit", "1")) == 1
    in_cores = (await shell("tree", "--resource", "cpu")).stdout.splitlines()[2]
    assert in_cores.split() == ["└─", "team", "0", "-", "2", "0", "1"]

    shell.env |= {"_MOORAGE_COMPLETE": "complete_bash", "COMP_CWORD": "2"}
    shell.env["COMP_WORDS"] = f"moorage logs {job['id'][:-2]}"
    assert (await shell()).stdout == job["id"] + "\n"


async def test_runs_options_reach_the_pods(world, tmp_path):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.admin.update("Image", team.image, allowOtherTags=True)
    await world.admin.field(
        """mutation($group: String!) {
          setGroupSecret(group: $group, name: "hub", values: [{key: "k", value: "v"}]) { name }
        }""",
        group=team.name,
    )
    shell = Shell(tmp_path, team.api)
    options = f"-i {team.image}:2 --env A=b=c --secret-env B=hub/k --deadline 2h --replicas 2"
    script = 'echo "$A $B $MOORAGE_REPLICA"; sleep 600'

    job = {"id": (await shell("run", "-d", *options.split(), script)).stdout.strip()}

    await team.api.until(job, phase="RUNNING")
    specs = [pod["spec"] for pod in await world.pods(job)]
    assert {each["containers"][0]["image"] for each in specs} == {"example.com/cpu:2"}
    assert {each["activeDeadlineSeconds"] for each in specs} == {7200}
    assert (await shell("logs", "--replica", "1", job["id"])).stdout == "b=c v 1\n"
    digest = "sha256:" + "ab" * 32
    pinned = await shell.json("run", "-d", "-i", f"{team.image}@{digest}", "--priority", "-3")
    assert await team.api.workload(pinned, "{ priority }") == {"priority": -3}
    [container] = (await until(lambda: world.pods(pinned)))[0]["spec"]["containers"]
    assert container["image"] == f"example.com/cpu@{digest}"
    elsewhere = await shell.json("run", "--dry-run", "--gpu-class", "nvidia.a100")
    assert elsewhere["verdict"] == "WAIT"
    await world.admin.set_tree(root_of(4, team.leaf("team"), {"name": "lender", "min": {GPU: 4}}))
    assert "guarantee" in await shell.error("run", "--guaranteed", "true")


@pytest.mark.settings(through_proxies=True)
async def test_an_outage_of_kubernetes_adds_nothing_to_a_log(world, kube_proxy, tmp_path):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    shell = Shell(tmp_path, team.api)
    async with shell.started("run", "echo one; sleep 600") as run:
        name = (await run.says(LAUNCHED))[1]
        await until(run.printed, "one\n")
        with kube_proxy.cut_off():
            await until(team.api.stale)
            assert "cannot be read from Kubernetes now" in await shell.error("logs", name)
        await until(team.api.stale, set())
        await team.api.cancel({"id": name})
        assert await run.exit_code() == 1
    assert run.printed() == "one\n"
