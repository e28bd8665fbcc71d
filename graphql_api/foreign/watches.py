"""The cluster's objects of every queued kind, and the defaults that their pods will get."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import Resources
from graphql_api.devices.sources.dra import CLAIM_TEMPLATES, DeviceClaim, gpus_wanted
from graphql_api.foreign import marks
from graphql_api.foreign.claims import BY_TEMPLATE
from graphql_api.foreign.job import ForeignJob, decode_job
from graphql_api.foreign.kinds import KINDS, POD
from graphql_api.foreign.sizing import Defaults

_LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
_RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")


class Watches:
    def __init__(self, kube: Kube, claims: Mirror[DeviceClaim]) -> None:
        self.by_kind = {
            kind.name: Mirror(
                kube,
                kind.resource,
                partial(decode_job, kind),
                selectors={"labelSelector": f"{marks.HELD}={POD.name}"} if kind is POD else None,
                may_be_unserved=True,
            )
            for kind in KINDS
        }
        self.by_uid: dict[str, ForeignJob] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._ranges = Mirror(kube, _LIMIT_RANGES, _container_ranges)
        self._runtimes = Mirror(kube, _RUNTIME_CLASSES, lambda manifest: manifest)
        self._templates = Mirror(kube, CLAIM_TEMPLATES, _template_gpus, may_be_unserved=True)
        self._claims = claims
        self._surroundings: Sequence[Mirror[Any]] = (self._ranges, self._runtimes, self._templates)
        self.mirrors: Sequence[Mirror[Any]] = (*self.by_kind.values(), *self._surroundings)
        self.depended_on: Sequence[Mirror[Any]] = (*self.mirrors, claims)
        self._listeners: list[Callable[[ForeignJob], None]] = []
        self._owner_listeners: list[Callable[[ForeignJob], None]] = []
        for mirror in self.by_kind.values():
            mirror.listen(self._changed)

    def listen(self, listener: Callable[[ForeignJob], None]) -> None:
        """`listener` gets each new version of a job, and its last one again once it has gone."""
        self._listeners.append(listener)

    def listen_to_owners(self, listener: Callable[[ForeignJob], None]) -> None:
        """`listener` gets each job that appears, or that another may be charged for now."""
        self._owner_listeners.append(listener)

    def listen_to_defaults(self, listener: Callable[[str | None], None]) -> None:
        """`listener` gets the namespace whose defaults have changed, or None for all."""
        self._ranges.listen(lambda key, _old, _new: listener(key.namespace))
        self._templates.listen(lambda key, _old, _new: listener(key.namespace))
        self._claims.listen(lambda key, old, _new: None if old else listener(key.namespace))
        self._runtimes.listen(lambda _key, _old, _new: listener(None))

    def is_fresh(self, kind: str) -> bool:
        copies = (self.by_kind[kind].freshness, self._claims.freshness)
        return all(each.fresh for each in (*copies, *(m.freshness for m in self._surroundings)))

    def findings(self) -> Iterator[str]:
        for copy in (mirror.freshness for mirror in self.mirrors):
            if copy.problem and copy.stale_seconds > 5:
                yield f"Jobs of others may wait, since {copy.name} cannot be read: {copy.problem}."

    def defaults(self, namespace: str) -> Defaults:
        ranges = (found for key, found in self._ranges.items.items() if key.namespace == namespace)
        runtimes = {key.name: manifest for key, manifest in self._runtimes.items.items()}
        return Defaults(
            tuple(each for found in ranges for each in found),
            runtimes,
            partial(self._gpus_of, namespace),
        )

    def _gpus_of(self, namespace: str, field: str, name: str) -> Resources | None:
        if field == BY_TEMPLATE:
            return self._templates.get(namespace, name)
        claim = self._claims.get(namespace, name)
        return claim.wanted if claim else None

    def top_of(self, uid: str) -> str:
        """The job that is charged for this one. What was held by itself stands for itself."""
        seen = set()
        while (job := self.by_uid.get(uid)) and job.parent and not (job.is_marked or uid in seen):
            seen.add(uid)
            uid = job.parent
        return uid

    def family(self, top: str) -> list[str]:
        members = [top]
        for uid in members:
            members += self._children.get(uid, set()).difference(members)
        return members

    def _changed(self, _key: Key, old: ForeignJob | None, new: ForeignJob | None) -> None:
        if old:
            del self.by_uid[old.uid]
            if old.parent in self._children:
                self._children[old.parent].discard(old.uid)
                if not self._children[old.parent]:
                    del self._children[old.parent]
        if new:
            self.by_uid[new.uid] = new
            if new.parent and not new.is_marked:
                self._children[new.parent].add(new.uid)
        if new and (old and _lineage(old)) != _lineage(new):
            for listener in self._owner_listeners:
                listener(new)
        for job in {each.uid: each for each in (old, new) if each}.values():
            for listener in self._listeners:
                listener(job)


def _lineage(job: ForeignJob) -> object:
    return job.uid, None if job.is_marked else job.parent


def _container_ranges(manifest: Document) -> tuple[Document, ...]:
    ranges = dig(manifest, "spec", "limits") or ()
    return tuple(each for each in ranges if each["type"] == "Container")


def _template_gpus(manifest: Document) -> Resources:
    return gpus_wanted(dig(manifest, "spec", "spec"))
