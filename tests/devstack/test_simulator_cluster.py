"""Simulated nodes and volumes, as the real control plane and kubectl see them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import pytest

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import (
    CLAIMS,
    EVENTS,
    NAMESPACES,
    NODES,
    PODS,
    SECRETS,
    VOLUMES,
    Resource,
)
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Unavailable
from graphql_api.base.names import new_id
from graphql_api.devices.sources.dra import DEVICE_CLAIMS
from graphql_api.devstack.simulator.faults import FAULT_ANNOTATION, Fault
from graphql_api.devstack.simulator.manifests import SIMULATED_LABEL, simulated_node
from graphql_api.devstack.simulator.script import SIMULATED_NOTICE
from graphql_api.devstack.stack import Stack

pytestmark = pytest.mark.stack

NAMESPACE = "simulator-tests"
TAINT = {"key": NAMESPACE, "effect": "NoSchedule"}
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
CLUSTER_WIDE = (NODES, VOLUMES)


def state_of(pod: Document, kind: str) -> Document:
    """The first container's state, if it is of that kind."""
    statuses = dig(pod, "status", "containerStatuses") or [{}]
    return dig(statuses[0], "state", kind) or {}


@dataclass
class Bench:
    """One node of a test's own, and shorthand for the pods on it."""

    kube: Kube
    stack: Stack
    node: str

    async def create(self, resource: Resource, name: str, **fields: Any) -> Document:
        namespace = {} if resource in CLUSTER_WIDE else {"namespace": NAMESPACE}
        metadata = {"name": name, **namespace, **fields.pop("metadata", {})}
        return await self.kube.create(resource, {**resource.header, "metadata": metadata, **fields})

    async def launch(
        self,
        script: str,
        fault: Fault | None = None,
        container: Document | None = None,
        **spec: Any,
    ) -> str:
        main = {"name": "main", "image": "busybox", "command": ["/bin/sh", "-c", script]}
        name = new_id()
        spec = {
            "containers": [main | (container or {})],
            "restartPolicy": "Never",
            "nodeSelector": {"kubernetes.io/hostname": self.node},
            "tolerations": [TAINT],
            **spec,
        }
        annotations = {FAULT_ANNOTATION: fault} if fault else {}
        await self.create(PODS, name, metadata={"annotations": annotations}, spec=spec)
        return name

    async def set_fault(self, resource: Resource, name: str, fault: Fault | None) -> None:
        patch = {"metadata": {"annotations": {FAULT_ANNOTATION: fault}}}
        await self.kube.patch(resource, None if resource == NODES else NAMESPACE, name, patch)

    async def until(
        self, resource: Resource, name: str, condition: Callable[[Document], object]
    ) -> Document:
        """The object once it meets `condition`. An absent one is empty."""
        namespace = None if resource in CLUSTER_WIDE else NAMESPACE
        async with asyncio.timeout(20):
            while True:
                found = await self.kube.get(resource, namespace, name) or {}
                if condition(found):
                    return found
                await asyncio.sleep(0.05)

    async def phase(self, name: str, phase: str, resource: Resource = PODS) -> Document:
        return await self.until(resource, name, lambda it: dig(it, "status", "phase") == phase)

    async def waiting(self, name: str, reason: str) -> Document:
        return await self.until(
            PODS, name, lambda pod: state_of(pod, "waiting").get("reason") == reason
        )

    async def warnings(self, pod: Document) -> dict[str, str]:
        about = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
        events, _ = await self.kube.list(EVENTS, NAMESPACE, fieldSelector=about)
        return {event["reason"]: event["message"] for event in events}

    async def delete_and_watch(self, pod: Document) -> Document:
        """Delete a pod, and return the last that is seen of it."""
        name, version = pod["metadata"]["name"], int(pod["metadata"]["resourceVersion"])
        await self.kube.delete(PODS, NAMESPACE, name, pod["metadata"]["uid"])
        events = self.kube.watch(PODS, NAMESPACE, version, fieldSelector=f"metadata.name={name}")
        return await anext(seen async for event, seen in events if event == "DELETED")

    async def logs(self, *arguments: str) -> str:
        kubectl = await asyncio.create_subprocess_exec(
            Path(self.stack.env["LOCAL_BIN"]) / "kubectl",
            *("--kubeconfig", self.stack.env["KUBECONFIG"], "-n", NAMESPACE, "logs", *arguments),
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await kubectl.communicate()
        assert kubectl.returncode == 0
        return output.decode()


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
