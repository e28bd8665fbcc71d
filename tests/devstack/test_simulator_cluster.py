"""Simulated nodes and volumes, as the real control plane and kubectl see them."""

import asyncio
import time
from collections.abc import AsyncIterator
from ipaddress import ip_address

import pytest

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import (
    CLAIMS,
    NAMESPACES,
    NODES,
    PODS,
    SECRETS,
    SERVICES,
    VOLUMES,
)
from graphql_api.base.documents import Document
from graphql_api.base.errors import Unavailable
from graphql_api.base.names import new_id
from graphql_api.devices.sources.dra import DEVICE_CLAIMS
from graphql_api.devstack.simulator.faults import Fault
from graphql_api.devstack.simulator.login_image import LOGIN_IMAGE, LOGIN_PORT
from graphql_api.devstack.simulator.manifests import SIMULATED_LABEL, simulated_node
from graphql_api.devstack.simulator.script import SIMULATED_NOTICE
from graphql_api.devstack.stack import Stack
from tests.support.bench import NAMESPACE, SERVICE_ACCOUNTS, TAINT, Bench, state_of
from tests.support.login_pod import HOST_KEY_FILE, Account, leave_a_job, living
from tests.support.waiting import until

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
async def namespace(kube: Kube, stack: Stack) -> AsyncIterator[None]:
    made = await kube.create(NAMESPACES, {**NAMESPACES.header, "metadata": {"name": NAMESPACE}})
    await Bench(kube, stack, "").until(SERVICE_ACCOUNTS, "default", bool)
    yield
    await kube.delete(NAMESPACES, None, NAMESPACE, made["metadata"]["uid"])


@pytest.fixture
async def bench(kube: Kube, stack: Stack, namespace: None) -> AsyncIterator[Bench]:
    name = f"bench-{new_id()}"
    node = await kube.create(NODES, simulated_node(name, cpu=2) | {"spec": {"taints": [TAINT]}})
    yield Bench(kube, stack, name)
    await kube.request("DELETE", PODS.path(NAMESPACE), body={"gracePeriodSeconds": 0})
    await kube.delete(NODES, None, name, node["metadata"]["uid"])


async def test_a_bare_node_is_filled_in_once_it_is_labelled(bench: Bench) -> None:
    name = f"bare-{new_id()}"
    labels = {"nvidia.com/gpu.count": "2"}
    made = await bench.create(NODES, name, metadata={"labels": labels}, spec={"taints": [TAINT]})
    try:
        stranded = await bench.launch("echo late", nodeName=name, nodeSelector={})
        await bench.phase(await bench.launch("exit 0"), "Succeeded")
        assert "startTime" not in (await bench.phase(stranded, "Pending"))["status"]

        await bench.kube.patch(
            NODES, None, name, {"metadata": {"labels": {SIMULATED_LABEL: "true"}}}
        )
        await bench.phase(stranded, "Succeeded")
        node = await bench.until(NODES, name, lambda it: it["spec"]["taints"] == [TAINT])
        assert node["status"]["allocatable"] == node["status"]["capacity"]
        assert node["status"]["allocatable"]["nvidia.com/gpu"] == "2"
        assert node["metadata"]["labels"]["kubernetes.io/hostname"] == name
    finally:
        await bench.kube.delete(NODES, None, name, made["metadata"]["uid"])


async def test_kubectl_follows_a_log_and_reads_it_afterwards(bench: Bench) -> None:
    variables = {"env": [{"name": "WHO", "value": "world"}]}
    name = await bench.launch("echo $(WHO); sleep 2; echo $$WHO again; exit 3", None, variables)
    running = await bench.phase(name, "Running")
    assert ip_address(running["status"]["podIP"]).is_loopback
    assert await bench.logs(name, "--follow") == "world\nworld again\n"

    assert state_of(await bench.phase(name, "Failed"), "terminated")["exitCode"] == 3
    assert await bench.logs(name, "--tail=1", "--container=main") == "world again\n"
    assert await bench.logs(name, "--limit-bytes=3") == "wor"
    assert (await bench.logs(name, "--timestamps")).endswith("Z world again\n")


async def test_fifty_short_pods_all_succeed(bench: Bench) -> None:
    names = await asyncio.gather(*(bench.launch("sleep 0.1") for _ in range(50)))
    for name in names:
        assert state_of(await bench.phase(name, "Succeeded"), "terminated")["reason"] == "Completed"


@pytest.mark.parametrize(("fault", "code"), [(None, 143), (Fault.SLOW_TERMINATION, 137)])
async def test_a_deleted_pod_ends_before_it_goes(
    bench: Bench, fault: Fault | None, code: int
) -> None:
    name = await bench.launch("python train.py", fault, terminationGracePeriodSeconds=1)
    running = await bench.phase(name, "Running")
    assert await bench.kube.log(NAMESPACE, name, tail=9, limit_bytes=999) == SIMULATED_NOTICE
    last = await bench.delete_and_watch(running)
    assert (last["status"]["phase"], state_of(last, "terminated")["exitCode"]) == ("Failed", code)


async def test_a_pod_waits_for_its_secrets(bench: Bench) -> None:
    name = await bench.launch(
        "echo $TOKEN",
        container={"envFrom": [{"secretRef": {"name": "variables"}}]},
        volumes=[{"name": "keys", "secret": {"secretName": "files"}}],
    )
    warnings = await bench.warnings(await bench.waiting(name, "ContainerCreating"))
    assert warnings["FailedMount"].endswith('volume "keys" : secret "files" not found')
    await bench.create(SECRETS, "files")
    await bench.waiting(name, "CreateContainerConfigError")
    await bench.create(SECRETS, "variables", stringData={"TOKEN": "sesame"})
    await bench.phase(name, "Succeeded")
    assert await bench.logs(name) == "sesame\n"


async def test_a_pod_that_skips_the_scheduler_does_not_get_its_devices(bench: Bench) -> None:
    request = {"name": "gpu", "exactly": {"deviceClassName": "any"}}
    await bench.create(DEVICE_CLAIMS, "unallocated", spec={"devices": {"requests": [request]}})
    for claim, words in {"missing": "not found", "unallocated": "not allowed to use"}.items():
        claims = [{"name": "gpu", "resourceClaimName": claim}]
        name = await bench.launch("exit 0", resourceClaims=claims, nodeName=bench.node)
        warnings = await bench.warnings(await bench.waiting(name, "ContainerCreating"))
        assert words in warnings["FailedPrepareDynamicResources"]


async def test_a_claim_gets_a_volume_that_goes_with_it(bench: Bench) -> None:
    volumes = [{"name": "home", "persistentVolumeClaim": {"claimName": "home"}}]
    name = await bench.launch("exit 0", volumes=volumes, nodeName=bench.node)
    assert "FailedMount" in await bench.warnings(await bench.waiting(name, "ContainerCreating"))
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    await bench.create(CLAIMS, "home", spec=spec)
    await bench.delete_and_watch(await bench.phase(name, "Succeeded"))

    claim = await bench.phase("home", "Bound", CLAIMS)
    assert claim["status"]["capacity"] == {"storage": "1Gi"}
    await bench.kube.delete(CLAIMS, NAMESPACE, "home", claim["metadata"]["uid"])
    await bench.until(VOLUMES, claim["spec"]["volumeName"], lambda volume: not volume)


async def test_a_node_rejects_what_does_not_fit(bench: Bench) -> None:
    large = {"resources": {"requests": {"cpu": "1500m"}}}
    await bench.phase(await bench.launch("sleep 60", container=large), "Running")
    second = await bench.launch("sleep 60", container=large, nodeName=bench.node)
    assert (await bench.phase(second, "Failed"))["status"]["reason"] == "OutOfcpu"


async def test_a_deadline_ends_a_pod(bench: Bench) -> None:
    name = await bench.launch("sleep 60", activeDeadlineSeconds=1)
    assert (await bench.phase(name, "Failed"))["status"]["reason"] == "DeadlineExceeded"


async def test_a_failing_container_restarts_and_then_backs_off(bench: Bench) -> None:
    name = await bench.launch("echo again; exit 1", restartPolicy="OnFailure")
    pod = await bench.waiting(name, "CrashLoopBackOff")
    assert pod["status"]["phase"] == "Running"
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 1
    assert await bench.logs(name, "--previous") == "again\n"


@pytest.mark.parametrize(("code", "phase"), [("0", "Succeeded"), ("1", "Failed")])
async def test_init_containers_come_first(bench: Bench, code: str, phase: str) -> None:
    sidecar = {"name": "sidecar", "image": "busybox", "restartPolicy": "Always"}
    prepare = {"name": "prepare", "image": "busybox", "command": ["exit", code]}
    pod = await bench.phase(await bench.launch("exit 0", initContainers=[sidecar, prepare]), phase)
    assert ("containerID" in pod["status"]["containerStatuses"][0]) == (phase == "Succeeded")


@pytest.mark.parametrize(
    ("fault", "reason", "event"),
    [
        (Fault.IMAGE_PULL_BACK_OFF, "ImagePullBackOff", "Failed"),
        (Fault.FAILED_MOUNT, "ContainerCreating", "FailedMount"),
    ],
)
async def test_a_fault_holds_a_pod_back_until_it_is_removed(
    bench: Bench, fault: Fault, reason: str, event: str
) -> None:
    name = await bench.launch("exit 0", fault)
    held = await bench.waiting(name, reason)
    assert held["status"]["phase"] == "Pending"
    assert event in await bench.warnings(held)
    await bench.set_fault(PODS, name, None)
    await bench.phase(name, "Succeeded")


@pytest.mark.parametrize("script", ["exit 0", "sleep 60"])
async def test_a_pod_runs_out_of_memory(bench: Bench, script: str) -> None:
    pod = await bench.phase(await bench.launch(script, Fault.OOM_KILLED), "Failed")
    ending = state_of(pod, "terminated")
    assert (ending["reason"], ending["exitCode"]) == ("OOMKilled", 137)


async def test_a_rejected_pod_has_no_containers(bench: Bench) -> None:
    pod = await bench.phase(await bench.launch("exit 0", Fault.REJECTED), "Failed")
    assert pod["status"]["reason"] == "UnexpectedAdmissionError"
    assert "containerStatuses" not in pod["status"]


async def test_a_node_evicts_its_running_pods(bench: Bench) -> None:
    name = await bench.launch("sleep 60")
    await bench.phase(name, "Running")
    await bench.set_fault(NODES, bench.node, Fault.EVICTED)
    status = (await bench.phase(name, "Failed"))["status"]
    assert status["reason"] == "Evicted"
    assert "DisruptionTarget" in [condition["type"] for condition in status["conditions"]]


async def test_a_silent_node_catches_up(bench: Bench) -> None:
    name = await bench.launch("sleep 2")
    await bench.phase(name, "Running")
    await bench.set_fault(NODES, bench.node, Fault.SILENT)
    with pytest.raises(Unavailable, match="silent"):  # noqa: PT012
        async with asyncio.timeout(10):
            while True:
                await bench.kube.log(NAMESPACE, name, tail=1, limit_bytes=1)
    await bench.set_fault(NODES, bench.node, None)
    await bench.phase(name, "Succeeded")


async def launch_login(bench: Bench, account: Account, **variables: str) -> str:
    secret = new_id()
    await bench.create(SECRETS, secret, stringData={"key": account.host_key.private})
    items = [{"key": "key", "path": HOST_KEY_FILE.name}]
    container = {
        "image": LOGIN_IMAGE,
        "command": None,
        "env": [{"name": k, "value": v} for k, v in (account.variables | variables).items()],
        "volumeMounts": [{"name": "ssh", "mountPath": str(HOST_KEY_FILE.parent)}],
    }
    volumes = [{"name": "ssh", "secret": {"secretName": secret, "items": items}}]
    return await bench.launch("", None, container, restartPolicy="OnFailure", volumes=volumes)


async def ready(bench: Bench, name: str, *, restarts: int = 0) -> Document:
    def is_ready(pod: Document) -> bool:
        statuses = pod["status"].get("containerStatuses", ())
        return [(each["ready"], each["restartCount"]) for each in statuses] == [(True, restarts)]

    return await bench.until(PODS, name, is_ready)


async def test_a_login_really_runs_restarts_and_leaves_nothing(bench: Bench, tmp_path) -> None:
    account = Account.make(tmp_path)
    name = await launch_login(bench, account, WORD="kept")
    client = account.client((await ready(bench, name))["status"]["podIP"])
    assert (await client.run("ssh", "uai", "echo $WORD $HOSTNAME")).stdout == f"kept {name}\n"

    processes, _ = await leave_a_job(client)
    await client.run("ssh", "uai", "kill -9 $MOORAGE_LOGIN_PID")
    pod = await ready(bench, name, restarts=1)
    assert pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 137
    assert living(processes) == []

    processes, home = await leave_a_job(client)
    await until(lambda: bench.logs(name), lambda log: "Accepted publickey for J.doe" in log)
    assert state_of(await bench.delete_and_watch(pod), "terminated")["exitCode"] == 143
    assert (living(processes), home.exists()) == ([], False)


async def test_a_logins_own_exit_is_reported(bench: Bench, tmp_path) -> None:
    account, now = Account.make(tmp_path), str(int(time.time()))
    idle = await launch_login(bench, account, MOORAGE_UAI_SOFT_AT=now, MOORAGE_UAI_GRACE="0")
    broken = await launch_login(bench, account, UAS_PUBKEY="none")
    await bench.phase(idle, "Succeeded")
    await bench.waiting(broken, "CrashLoopBackOff")
    assert "UAS_PUBKEY must" in await bench.logs(broken)


async def test_a_public_service_gets_only_an_address_that_works(bench: Bench, tmp_path) -> None:
    account, labels = Account.make(tmp_path), {"app": new_id()}
    for service, port in (("privileged", 22), ("usable", LOGIN_PORT)):
        ports = [{"port": port, "targetPort": LOGIN_PORT}]
        spec = {"type": "LoadBalancer", "selector": labels, "ports": ports}
        await bench.create(SERVICES, service, spec=spec)
    name = await launch_login(bench, account)
    await bench.kube.patch(PODS, NAMESPACE, name, {"metadata": {"labels": labels}})
    usable = await bench.until(SERVICES, "usable", lambda it: it["status"]["loadBalancer"])
    client = account.client(usable["status"]["loadBalancer"]["ingress"][0]["ip"])
    processes, _ = await leave_a_job(client)
    assert (await bench.until(SERVICES, "privileged", bool))["status"]["loadBalancer"] == {}

    await bench.kube.request("DELETE", PODS.path(NAMESPACE, name), body={"gracePeriodSeconds": 0})
    await until(lambda: living(processes), [])
