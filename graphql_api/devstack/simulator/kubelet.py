"""Does for the pods of every simulated node what that node's kubelet would."""

import asyncio
import contextlib
import copy
import time
from collections import defaultdict
from collections.abc import Iterator

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import CLAIMS, EVENTS, PODS, SECRETS
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected
from graphql_api.base.names import digest
from graphql_api.devices.sources.dra import DEVICE_CLAIMS
from graphql_api.devstack.simulator.admission import rejection
from graphql_api.devstack.simulator.conditions import status_patch, timestamp
from graphql_api.devstack.simulator.faults import faults_of, is_silent
from graphql_api.devstack.simulator.lifecycle import Step, accept
from graphql_api.devstack.simulator.nodes import is_registered
from graphql_api.devstack.simulator.pod_status import has_ended, pod_status
from graphql_api.devstack.simulator.records import PodRecord, Problem, Records
from graphql_api.devstack.simulator.references import CONFIG_MAPS, Found, references_of
from graphql_api.devstack.simulator.runtime import Runtime
from graphql_api.devstack.simulator.work_queue import NEVER, WorkQueue


class Kubelet:
    def __init__(
        self,
        kube: Kube,
        nodes: Mirror[Document],
        pods: Mirror[Document],
        records: Records,
        runtime: Runtime,
    ) -> None:
        self._kube = kube
        self._nodes = nodes
        self._pods = pods
        self._records = records
        self._runtime = runtime
        self._queue = WorkQueue(self._reconcile)
        self._warned: defaultdict[str, set[Problem]] = defaultdict(set)
        # These only wake the pods that wait. What a pod needs is read afresh, since a copy could
        # lack a secret that was made just before the pod.
        self._sources = [
            Mirror(kube, resource, lambda manifest: manifest["metadata"]["resourceVersion"])
            for resource in (SECRETS, CONFIG_MAPS, CLAIMS, DEVICE_CLAIMS)
        ]
        pods.listen(self._on_pod)
        nodes.listen(self._on_node)
        for source in self._sources:
            source.listen(self._on_source)

    async def run(self) -> None:
        while not self._pods.freshness.loaded:
            await self._pods.freshness.changed.next().wait()
        self._records.keep_only({pod["metadata"]["uid"] for pod in self._pods.values()})
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            for source in self._sources:
                tasks.create_task(source.run())

    def _on_pod(self, key: Key, old: Document | None, new: Document | None) -> None:
        if old and old["metadata"]["uid"] != dig(new, "metadata", "uid"):
            self._records.forget(old["metadata"]["uid"])
            self._runtime.forget(old["metadata"]["uid"])
            self._warned.pop(old["metadata"]["uid"], None)
        self._queue.add(key)

    def _on_node(self, node: Key, *_ignored: object) -> None:
        for pod in self._pods_on(node.name):
            self._queue.add(Key.of(pod))

    def _on_source(self, source: Key, *_ignored: object) -> None:
        for key, pod in self._pods.items.items():
            if key.namespace == source.namespace and not has_ended(pod):
                self._queue.add(key)

    async def _reconcile(self, key: Key) -> float:
        pod = self._pods.items.get(key)
        node = self._nodes.get(None, pod["spec"]["nodeName"]) if pod else None
        if pod is None or node is None or is_silent(node) or not is_registered(node):
            return NEVER
        if has_ended(pod):
            self._runtime.forget(pod["metadata"]["uid"])
            await self._finish_deletion(pod)
            return NEVER

        uid = pod["metadata"]["uid"]
        before = self._records.get(uid) or self._admit(pod, node)
        found = await self._read_needs(pod, before) if before.stopping_since is None else {}
        if self._records.get(uid) is None:
            return NEVER  # The pod went away meanwhile.
        record, now = copy.deepcopy(before), time.time()
        self._runtime.observe(uid, record, now)
        step = Step(pod, record, faults_of(pod, node), found, now, self._runtime.runs_logins)
        step.take()
        if step.record != before:
            self._records.save(uid, step.record)
        await self._runtime.enforce(step, lambda: self._queue.add(key))
        for warning in step.warnings:
            await self._warn(pod, warning)
        await self._report(pod, pod_status(pod, step.record, step.now))
        return step.due

    def _pods_on(self, node: str) -> Iterator[Document]:
        return (pod for pod in self._pods.values() if pod["spec"]["nodeName"] == node)

    def _admit(self, pod: Document, node: Document) -> PodRecord:
        neighbours = filter(self._takes_room, self._pods_on(node["metadata"]["name"]))
        was_admitted = "startTime" in pod["status"]
        record = accept(
            pod, None if was_admitted else rejection(pod, node, neighbours), time.time()
        )
        self._records.save(pod["metadata"]["uid"], record)
        return record

    def _takes_room(self, pod: Document) -> bool:
        record = self._records.get(pod["metadata"]["uid"])
        return record is not None and not record.stopped and not has_ended(pod)

    async def _read_needs(self, pod: Document, record: PodRecord) -> Found:
        namespace = pod["metadata"]["namespace"]
        return {
            reference: await self._kube.get(reference.resource, namespace, reference.name)
            for reference in references_of(pod)
            if not (record.mounted and reference.resource in (CLAIMS, DEVICE_CLAIMS))
        }

    async def _report(self, pod: Document, status: Document) -> None:
        if patch := status_patch(pod, status):
            updated = await self._kube.patch(PODS, *Key.of(pod), patch, subresource="status")
            self._pods.absorb(updated)

    async def _finish_deletion(self, pod: Document) -> None:
        # At a grace period of zero, only finalizers still hold the pod.
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            await self._kube.request("DELETE", PODS.path(*Key.of(pod)), body=options)

    async def _warn(self, pod: Document, warning: Problem) -> None:
        uid = pod["metadata"]["uid"]
        if warning not in self._warned[uid]:
            # Refused if it was sent before a restart, or if the namespace is being deleted.
            with contextlib.suppress(Rejected):
                await self._kube.create(EVENTS, _event(pod, warning))
            self._warned[uid].add(warning)


def _event(pod: Document, warning: Problem) -> Document:
    about = {field: pod["metadata"][field] for field in ("namespace", "name", "uid")}
    name = f"{about['uid']}.{digest(warning.reason, warning.message)}"
    node, now = pod["spec"]["nodeName"], timestamp(time.time())
    return {
        **EVENTS.header,
        "metadata": {"namespace": about["namespace"], "name": name},
        "involvedObject": {**PODS.header, **about},
        "type": "Warning",
        "reason": warning.reason,
        "message": warning.message,
        "source": {"component": "kubelet", "host": node},
        "reportingComponent": "kubelet",
        "reportingInstance": node,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
