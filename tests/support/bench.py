"""Pods on a simulated node, made with no help from Moorage."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import (
    EVENTS,
    NODES,
    PODS,
    VOLUMES,
    Resource,
)
from graphql_api.base.documents import Document, dig
from graphql_api.base.names import new_id
from graphql_api.devstack.simulator.faults import FAULT_ANNOTATION, Fault
from graphql_api.devstack.stack import Stack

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
