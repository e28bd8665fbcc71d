"""Keeps the views of one kind as they should be, a few writes at a time."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection, Iterator

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import NAMESPACES, Resource, is_managed
from graphql_api.base.clock import format_time, utc_now
from graphql_api.base.documents import Document, dig, patch_between, with_value
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.foreign.views.objects import OWN_PREFIX, QUEUE_UNITS
from graphql_api.identity.namespaces import namespace_manifest

_STAMP = "lastUpdateTime"
_VERSION = ("metadata", "resourceVersion")
# Most looks end in no write, but they too take the event loop's time.
_MOST_LOOKS = 200
_RETRY_SECONDS = 2

_Write = Callable[[], Awaitable[object]]


def namespace_is_going(refusal: Rejected) -> bool:
    return refusal.status == 403 and "is being terminated" in refusal.problem


def difference(shown: Document, wanted: Document) -> Document:
    """The patch that mends a view. Others' labels, annotations and finalizers stay."""
    return patch_between(_own_part(shown), _own_part(wanted))


def _own_part(view: Document) -> Document:
    notes = view["metadata"].get("annotations") or {}
    return {
        "metadata": {
            "annotations": {key: text for key, text in notes.items() if key.startswith(OWN_PREFIX)},
            "ownerReferences": view["metadata"].get("ownerReferences") or [],
        },
        "spec": view.get("spec") or {},
        "status": {key: each for key, each in (view.get("status") or {}).items() if key != _STAMP},
    }


class Keeper:
    def __init__(
        self,
        kube: Kube,
        resource: Resource,
        *,
        keys: Collection[Key],
        view_of: Callable[[Key], Document | None],
        namespace: str | None = None,
    ) -> None:
        """`keys` is live, and has those that should exist. If `view_of` gives None, one is left be.

        A `namespace` holds them all, and is created if it is missing.
        """
        # Another's object is only in the way, and ACK's hold whole pod templates.
        self.mirror = Mirror(
            kube, resource, lambda view: view if is_managed(view) else {}, namespace=namespace
        )
        self._kube = kube
        self._resource = resource
        self._keys = keys
        self._view_of = view_of
        self._namespace = namespace
        self._outdated: dict[Key, None] = {}
        self._drifted: dict[Key, None] = {}
        self._is_all_outdated = True
        self._may_delete = False
        self._problems: dict[Key, str] = {}
        self._retry_at = 0.0
        # What was still amiss after a write, since the cluster's definition drops or adds it.
        self._unmendable: dict[Key, Document] = {}
        self.mirror.listen(lambda key, _old, _new: self.outdate(key))

    def outdate(self, key: Key) -> None:
        if not self._is_all_outdated:
            self._outdated[key] = None

    def drift(self, key: Key) -> None:
        """For a change that can wait, such as a step forward in a line."""
        if not self._is_all_outdated:
            self._drifted[key] = None

    def outdate_all(self) -> None:
        self._is_all_outdated = True
        for each in (self._outdated, self._drifted, self._problems, self._unmendable):
            each.clear()

    def allow_deleting(self) -> None:
        """Call it once a key that is missing can no longer be one that is merely unread."""
        if not self._may_delete:
            self._may_delete = True
            self.outdate_all()

    def findings(self) -> Iterator[str]:
        kind, freshness = self._resource.kind, self.mirror.freshness
        if not freshness.fresh:
            yield (
                f"kubectl is shown no {kind}s: {freshness.problem}. "
                "`moorage doctor` names the definitions and rights that are missing."
            )
        elif self._problems:
            key, problem = min(self._problems.items())
            others = f" and {len(self._problems) - 1} more" if len(self._problems) > 1 else ""
            yield f"The {kind} {key.namespace}/{key.name}{others} cannot be written: {problem}."

    async def write(self, most: int, most_drifted: int) -> None:
        if not self.mirror.freshness.fresh:
            self.outdate_all()
            return
        if self._is_all_outdated:
            self._outdated = dict.fromkeys((*self._keys, *self.mirror.items))
            self._is_all_outdated = False
        if self._problems and time.monotonic() >= self._retry_at:
            # One at a time. If that works, all the others are tried.
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.outdate(next(iter(self._problems)))
        writes = self._take(self._outdated, most) + self._take(self._drifted, most_drifted)
        await asyncio.gather(*(self._try(*each) for each in writes))

    def _take(self, keys: dict[Key, None], most: int) -> list[tuple[Key, _Write]]:
        writes: list[tuple[Key, _Write]] = []
        for _ in range(_MOST_LOOKS):
            if not keys or len(writes) >= most:
                break
            key = next(iter(keys))
            self._outdated.pop(key, None)
            self._drifted.pop(key, None)
            if write := self._write_for(key):
                writes.append((key, write))
        return writes

    def _write_for(self, key: Key) -> _Write | None:
        shown = self.mirror.items.get(key)
        if key not in self._keys:
            self._unmendable.pop(key, None)
            if shown and self._may_delete and "deletionTimestamp" not in shown["metadata"]:
                return lambda: self._kube.delete(self._resource, *key, shown["metadata"]["uid"])
        elif shown == {}:
            self._complain(key, "the name is taken by one that Moorage did not make")
            return None
        elif wanted := self._view_of(key):
            if shown is None:
                return lambda: self._create(wanted)
            if (patch := difference(shown, wanted)) and patch != self._unmendable.get(key):
                return lambda: self._mend(shown, wanted)
        self._problems.pop(key, None)
        return None

    async def _try(self, key: Key, write: _Write) -> None:
        try:
            await write()
        except Unavailable:
            self.outdate(key)
            raise
        except Rejected as refusal:
            # After a conflict, the watch brings the news. A dying namespace takes its jobs along.
            if refusal.status != 409 and not namespace_is_going(refusal):
                self._complain(key, refusal.problem)
        else:
            if self._problems.pop(key, None):
                self._outdated |= dict.fromkeys(self._problems)

    async def _create(self, wanted: Document) -> None:
        try:
            made = await self._kube.create(self._resource, self._stamped(wanted))
        except Rejected as refusal:
            if refusal.status != 404 or self._namespace is None:
                raise
            with contextlib.suppress(Rejected):  # If it is still missing, the next line says so.
                await self._kube.create(NAMESPACES, namespace_manifest(self._namespace))
            made = await self._kube.create(self._resource, self._stamped(wanted))
        await self._finish(made, wanted)

    async def _mend(self, shown: Document, wanted: Document) -> None:
        await self._finish(await self._patch(shown, difference(shown, wanted)), wanted)

    async def _finish(self, shown: Document, wanted: Document) -> None:
        """ACK's definitions take the status only through its subresource."""
        if status := difference(shown, wanted).get("status"):
            try:
                shown = await self._patch(shown, {"status": status}, "status")
            except Rejected as refusal:
                if refusal.status != 404:
                    raise
        key = Key.of(shown)
        self._unmendable.pop(key, None)
        if rest := difference(shown, wanted):
            self._unmendable[key] = rest
        self.mirror.absorb(shown)

    async def _patch(self, shown: Document, patch: Document, subresource: str = "") -> Document:
        # The version keeps it off an object that somebody else has put there since.
        patch = with_value(patch, _VERSION, dig(shown, *_VERSION))
        return await self._kube.patch(
            self._resource, *Key.of(shown), self._stamped(patch), subresource=subresource
        )

    def _stamped(self, change: Document) -> Document:
        if self._resource is not QUEUE_UNITS or "status" not in change:
            return change
        return with_value(change, ("status", _STAMP), format_time(utc_now()))

    def _complain(self, key: Key, problem: str) -> None:
        self._problems.pop(key, None)  # It goes to the back of those that are tried again.
        self._problems[key] = problem
