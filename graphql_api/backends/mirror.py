"""An in-memory copy of one kind of Kubernetes object, kept current by list and watch."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from graphql_api.backends.freshness import Freshness
from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.memo import Memo
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable

T = TypeVar("T")

_RETRY_SECONDS = 0.5
_UNSERVED_SECONDS = 3
_VERSION_TOO_OLD = 410

log = logging.getLogger(__name__)


class Key(NamedTuple):
    namespace: str | None
    name: str

    @classmethod
    def of(cls, manifest: Document) -> "Key":
        return cls(manifest["metadata"].get("namespace"), manifest["metadata"]["name"])


class Mirror(Generic[T]):
    """Holds each object as `decode` returns it, and tells listeners of each that changes.

    Callers read their own writes through `absorb` and `refresh`, which put an object ahead of the
    watch. The watch's older news of that object is then ignored.
    """

    def __init__(
        self,
        kube: Kube,
        resource: Resource,
        decode: Callable[[Document], T],
        *,
        namespace: str | None = None,
        selectors: Mapping[str, str] | None = None,
        may_be_unserved: bool = False,
        may_be_forbidden: bool = False,
        name: str | None = None,
    ) -> None:
        """With `may_be_unserved`, a cluster that does not know the kind has none of it.

        With `may_be_forbidden`, nor has one that does not let Moorage read it. A second mirror
        of one resource needs a `name`.
        """
        self._means_none = {404: may_be_unserved, 403: may_be_forbidden}
        self.freshness = Freshness(name or resource.plural, KUBERNETES)
        self.items: dict[Key, T] = {}
        self.memo = Memo(lambda: self.items)
        self._kube = kube
        self._resource = resource
        self._decode = decode
        self._namespace = namespace
        self._selectors = dict(selectors or {})
        self._listeners: list[Callable[[Key, T | None, T | None], None]] = []
        self._version = 0
        self._ahead: dict[Key, int] = {}

    def get(self, namespace: str | None, name: str) -> T | None:
        return self.items.get(Key(namespace, name))

    def values(self) -> Iterable[T]:
        return self.items.values()

    def listen(self, listener: Callable[[Key, T | None, T | None], None]) -> None:
        """Call `listener(key, old, new)` after each change. None stands for absent."""
        self._listeners.append(listener)

    def absorb(self, manifest: Document) -> None:
        """Take in an object that a write has just returned."""
        self._advance(Key.of(manifest), manifest, _version_of(manifest))

    async def refresh(self, namespace: str | None, name: str) -> T | None:
        """Read one object now, without waiting for the watch."""
        # Unlike a get, a list also says at which version the object is absent.
        found, version = await self._kube.list(
            self._resource, namespace, fieldSelector=f"metadata.name={name}"
        )
        self._advance(Key(namespace, name), found[0] if found else None, version)
        return self.get(namespace, name)

    def means_none(self, error: Exception) -> bool:
        """Whether the error only says that the cluster goes without this kind."""
        return isinstance(error, Rejected) and self._means_none.get(error.status, False)

    async def run(self) -> None:
        while True:
            try:
                await self._list()
                while True:
                    await self._watch()
            except (Rejected, Unavailable) as error:
                if isinstance(error, Rejected) and error.status == _VERSION_TOO_OLD:
                    continue
                if self.means_none(error):
                    await self._go_without()
                    continue
                if self.freshness.problem != error.problem:
                    log.warning("cannot follow %s: %s", self._resource.plural, error.problem)
                self.freshness.mark_stale(error.problem)
                await asyncio.sleep(_RETRY_SECONDS)
            except Exception:
                self.freshness.mark_stale("its watch failed")
                raise

    async def _go_without(self) -> None:
        for key in list(self.items):
            self._set(key, None)
        self.freshness.mark_fresh()
        await asyncio.sleep(_UNSERVED_SECONDS)

    async def _list(self) -> None:
        manifests, version = await self._kube.list(
            self._resource, self._namespace, **self._selectors
        )
        if version < self._version:
            self._ahead.clear()  # The store was restored from a backup.
        self._version = version
        self._ahead = {key: seen for key, seen in self._ahead.items() if seen > version}
        listed = {Key.of(manifest): manifest for manifest in manifests}
        for key in (listed.keys() | self.items.keys()) - self._ahead.keys():
            self._set(key, listed.get(key))
        self.freshness.mark_fresh()

    async def _watch(self) -> None:
        events = self._kube.watch(self._resource, self._namespace, self._version, **self._selectors)
        async for event, manifest in events:
            self._version = _version_of(manifest)
            if event == "BOOKMARK":
                continue
            key = Key.of(manifest)
            if self._version > self._ahead.get(key, 0):
                self._set(key, None if event == "DELETED" else manifest)
        self._ahead = {key: seen for key, seen in self._ahead.items() if seen > self._version}

    def _advance(self, key: Key, manifest: Document | None, version: int) -> None:
        if version > max(self._version, self._ahead.get(key, 0)):
            self._ahead[key] = version
            self._set(key, manifest)

    def _set(self, key: Key, manifest: Document | None) -> None:
        old = self.items.get(key)
        if manifest is None:
            self.items.pop(key, None)
        else:
            manifest["metadata"].pop("managedFields", None)
            try:
                self.items[key] = self._decode(manifest)
            except Exception:
                # One odd object must not blind us to the rest.
                log.exception("cannot read %s %s", self._resource.kind, key.name)
                return
        new = self.items.get(key)
        if new != old:
            self.memo.note_change(key)
            for listener in self._listeners:
                listener(key, old, new)
        elif old is not None:
            self.items[key] = old  # Others hold it, and a copy would only take memory.


def _version_of(manifest: Document) -> int:
    return int(manifest["metadata"]["resourceVersion"])
