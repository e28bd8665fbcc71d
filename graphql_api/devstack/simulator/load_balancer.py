"""Gives a LoadBalancer Service the address of a ready pod of its own. Nothing is forwarded."""

import asyncio

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import SERVICES
from graphql_api.base.documents import Document, dig
from graphql_api.devstack.simulator.work_queue import NEVER, WorkQueue


class LoadBalancer:
    def __init__(self, kube: Kube, pods: Mirror[Document]) -> None:
        self._kube = kube
        self._pods = pods
        self._services = Mirror(
            kube, SERVICES, dict, selectors={"fieldSelector": "spec.type=LoadBalancer"}
        )
        self._queue = WorkQueue(self._reconcile)
        self._services.listen(self._queue.add)
        pods.listen(self._on_pod)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            tasks.create_task(self._services.run())

    def _on_pod(self, pod: Key, *_ignored: object) -> None:
        for key in self._services.items:
            if key.namespace == pod.namespace:
                self._queue.add(key)

    async def _reconcile(self, key: Key) -> float:
        if service := self._services.items.get(key):
            addresses = [
                pod["status"]["podIP"] for pod in self._pods.values() if _serves(pod, service)
            ]
            given = [
                each.get("ip") for each in dig(service, "status", "loadBalancer", "ingress") or ()
            ]
            # An address stays while its container restarts, as a real one would.
            if addresses and not set(given) & set(addresses):
                patch = {"status": {"loadBalancer": {"ingress": [{"ip": min(addresses)}]}}}
                self._services.absorb(
                    await self._kube.patch(SERVICES, *key, patch, subresource="status")
                )
        return NEVER


def _serves(pod: Document, service: Document) -> bool:
    """Whether the pod is ready, selected, and has each of the Service's ports under its number."""
    spec, selector = service["spec"], service["spec"].get("selector")
    named = {
        port.get("name"): port["containerPort"]
        for container in pod["spec"]["containers"]
        for port in container.get("ports", ())
    }
    return (
        pod["metadata"]["namespace"] == service["metadata"]["namespace"]
        and bool(selector)
        and selector.items() <= pod["metadata"].get("labels", {}).items()
        and all(
            named.get(port["targetPort"], port["targetPort"]) == port["port"]
            for port in spec["ports"]
        )
        and any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for condition in pod["status"].get("conditions", ())
        )
    )
