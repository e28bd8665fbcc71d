"""Files follow the user, and are not deleted under running work."""

import asyncio

from graphql_api.backends.resources import CLAIMS, DAEMON_SETS, PODS, SECRETS, VOLUMES
from graphql_api.base.clock import parse_time, utc_now
from tests.support.api import connect, refused
from tests.support.server import sqlite_bytes
from tests.support.waiting import until
from tests.support.world import unique

HOME = "/home/jovyan"


async def storage(world, workload):
    """By mount path: what identifies the storage behind each claim, and whether it is read-only."""
    pod, found = await world.pod(workload), {}
    claims = {each["name"]: each.get("persistentVolumeClaim") for each in pod["spec"]["volumes"]}
    for mount in pod["spec"]["containers"][0]["volumeMounts"]:
        if source := claims[mount["name"]]:
            claim = await world.kube.get(CLAIMS, workload["namespace"], source["claimName"])
            volume = await world.kube.get(VOLUMES, None, claim["spec"]["volumeName"])
            found[mount["mountPath"]] = (
                volume["spec"]["csi"]["volumeHandle"],
                mount.get("readOnly", False),
            )
    return found


async def test_one_home_and_the_groups_volumes_are_the_same_in_every_namespace(world):
    await world.node("k80")
    volume = {"enabledSharedVolume": True, "sharedVolumeCapacity": 5}
    here = await world.team(namespace=None, launchGroupOnly=False, **volume)
    there = await world.team(**volume)
    await world.admin.update("Group", there.id, users=connect(here.member))
    await world.admin.update("User", here.member.id, volumeCapacity=3)
    home = f"home-{here.member.id}"

    await here.api.preview(**here.job())
    assert await world.kube.get(CLAIMS, "hub", home) is None
    job = await here.running(command="sleep 600")
    notebook = await here.api.until(
        await here.api.launch(**there.job(kind="NOTEBOOK")), phase="RUNNING"
    )

    in_job, in_notebook = await storage(world, job), await storage(world, notebook)
    assert in_job.keys() == {HOME, f"/project/{here.name}"}
    assert in_notebook.keys() == {*in_job, f"/project/{there.name}"}
    assert in_job.items() <= in_notebook.items()
    assert not any(read_only for _, read_only in in_notebook.values())
    claim = await world.kube.get(CLAIMS, "hub", home)
    assert claim["spec"]["resources"]["requests"] == {"storage": "3Gi"}
    assert (await storage(world, await there.running()))[HOME] != in_job[HOME]


async def test_jupyterhubs_home_is_taken_over_only_by_the_user_it_was_made_for(world):
    await world.node("k80")
    team, name = await world.team(namespace=None), unique("reused")
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

    async def hubs_claim(username):
        metadata = {"name": f"claim-{username.replace('-', '-2d')}", "namespace": "hub"}
        await world.kube.create(CLAIMS, {**CLAIMS.header, "metadata": metadata, "spec": spec})
        return metadata["name"]

    async def home_of(api, **data):
        workload = await api.until(await api.launch(**team.job(**data)), phase="RUNNING")
        volumes = (await world.pod(workload))["spec"]["volumes"]
        return [
            v["persistentVolumeClaim"]["claimName"] for v in volumes if "persistentVolumeClaim" in v
        ], workload["warnings"]

    await hubs_claim(name)
    own = await hubs_claim(team.member.name)
    await until(
        lambda: world.kube.get(CLAIMS, "hub", own), lambda c: c["status"]["phase"] == "Bound"
    )
    assert await home_of(team.api, kind="NOTEBOOK") == ([own], [])
    claims, [warning] = await home_of(team.api)
    assert claims == []
    assert "one node at a time" in warning

    # Timestamps in Kubernetes are whole seconds.
    made = (await world.kube.get(CLAIMS, "hub", own))["metadata"]["creationTimestamp"]
    await until(lambda: (utc_now() - parse_time(made)).total_seconds() > 1)
    newcomer = await world.person(team, name=name)
    assert await home_of(newcomer.api, kind="NOTEBOOK") == ([f"home-{newcomer.id}"], [])


async def test_deleting_says_what_data_goes_and_is_refused_while_that_is_mounted(world):
    _, team = await asyncio.gather(
        world.node("k80"), world.team(enabledSharedVolume=True, sharedVolumeCapacity=5)
    )
    await world.admin.create(
        "Dataset", name=team.name, type="pv", volumeSize=2, groups=connect(team)
    )
    claims = {
        "Dataset": (team.name, f"dataset-{team.name}"),
        "Group": (team.id, f"project-{team.name}"),
    }
    running = await team.running()

    for kind, (id_, claim) in claims.items():
        [doomed] = (await world.admin.read(kind, id_, "dataDeletedWithIt"))["dataDeletedWithIt"]
        assert claim in doomed
        with refused("CONFLICT", f"mounted by {running['id']}"):
            await world.admin.delete(kind, id_)
    assert await world.realm.holders(f"ds:{team.name}") == {team.name}

    await team.api.cancel(running)
    await team.api.until(running, phase="CANCELLED")
    for kind, (id_, claim) in claims.items():
        deleted = await world.admin.field(
            f'mutation {{ delete{kind}(where: {{id: "{id_}"}}) {{ dataDeletedWithIt }} }}'
        )
        assert claim in deleted["dataDeletedWithIt"][0]
        await until(lambda claim=claim: world.kube.get(CLAIMS, "hub", claim), None)


async def test_a_claim_that_another_dataset_names_outlives_its_own(world):
    first, second = unique("first"), unique("second")
    await world.admin.create("Dataset", name=first, type="pv")
    await world.admin.create(
        "Dataset", name=second, type="pv", pvProvisioning="manual", volumeName=first
    )

    assert await world.admin.read("Dataset", first, "dataDeletedWithIt") == {
        "dataDeletedWithIt": []
    }
    await world.admin.delete("Dataset", first)
    assert (
        "deletionTimestamp"
        not in (await world.kube.get(CLAIMS, "hub", f"dataset-{first}"))["metadata"]
    )


async def test_a_git_dataset_is_synchronised_to_the_labelled_nodes_with_its_key(world):
    node = await world.node("k80", labels={"gitsync": "all"})
    team, name = await world.team(), unique("code")
    key = await world.admin.create("Secret", name=name, secret="private")
    url = "git@example.com:team/code#dev"
    await world.admin.create(
        "Dataset", name=name, type="git", url=url, secret={"connect": key}, groups=connect(team)
    )

    async def syncers():
        pods, _ = await world.kube.list(
            PODS, "hub", fieldSelector=f"spec.nodeName={node},status.phase=Running"
        )
        return [
            pod["spec"] for pod in pods if pod["metadata"]["name"].startswith(f"gitsync-{name}")
        ]

    [syncer] = await until(syncers)
    flags = set(syncer["containers"][0]["args"])
    assert flags >= {"--repo=git@example.com:team/code.git", "--ref=dev", f"--link={name}"}
    checkout, mounted_key = syncer["volumes"]
    assert await world.kube.get(SECRETS, "hub", mounted_key["secret"]["secretName"])
    pod = await world.pod(await team.running(command="sleep 600"))
    assert checkout["hostPath"] in [each.get("hostPath") for each in pod["spec"]["volumes"]]

    await world.admin.update(
        "Dataset", name, url="https://example.com/moved.git", secret={"disconnect": True}
    )
    await until(
        syncers,
        lambda pods: (
            [(len(p["volumes"]), p["containers"][0]["args"][:2]) for p in pods]
            == [(1, ["--repo=https://example.com/moved.git", "--ref=master"])]
        ),
    )
    await world.admin.field(
        "mutation($g: String) { cancelWorkloads(where: {group: $g}) { id } }", g=team.name
    )
    await until(lambda: team.api.workloads(phase_in=["STOPPING"]), [])
    await world.admin.delete("Dataset", name)
    await until(lambda: world.kube.get(DAEMON_SETS, "hub", f"gitsync-{name}"), None, seconds=60)


async def test_values_that_may_be_credentials_are_never_journalled(world, databases):
    team, name, secret = await world.team(), unique("env"), unique("hush")
    await world.admin.create("Dataset", name=name, type="env", variables={"KEY": f"{secret}-1"})
    await world.admin.update("Dataset", name, variables={"KEY": f"{secret}-2"})
    await world.admin.create("Secret", name=name, secret=secret)
    await world.admin.update(
        "Group", team.id, artifactEnvs=[{"name": "KEY", "value": f"{secret}=="}]
    )
    await world.admin.update("User", team.member.id, predefinedEnvs=f'{{"KEY": "{secret}"}}')

    mlflow = await team.api.read("Group", team.id, "mlflow { artifactEnvs { value } }")
    assert mlflow == {"mlflow": {"artifactEnvs": [{"value": f"{secret}=="}]}}
    assert secret in (await team.api.field("{ me { predefinedEnvs } }"))["predefinedEnvs"]
    assert secret.encode() not in sqlite_bytes(databases)


async def test_a_new_group_cannot_take_the_volume_that_an_earlier_one_left(world):
    team = await world.team(enabledSharedVolume=True, sharedVolumeCapacity=1)
    await world.realm.call("DELETE", f"groups/{team.id}")
    await until(lambda: world.admin.read("Group", team.id), None)

    for is_enabled in (True, False):
        with refused("PVC_CONFLICT"):
            await world.admin.create(
                "Group", name=team.name, enabledSharedVolume=is_enabled, sharedVolumeCapacity=1
            )
    await world.admin.delete("Group", (await world.admin.create("Group", name=team.name))["id"])
    claim = await world.kube.get(CLAIMS, "hub", f"project-{team.name}")
    assert "deletionTimestamp" not in claim["metadata"]
