"""The definitions of one kind, in memory, and the roles that grant them."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.definitions.kind import Definition, Kind

T = TypeVar("T")

_WRITE = "rw"


@dataclass(frozen=True)
class Roles:
    """A group holds one of them, or none."""

    read: str
    write: str | None = None

    @property
    def all(self) -> tuple[str, ...]:
        return (self.read, self.write) if self.write else (self.read,)


class Store(Generic[T]):
    def __init__(
        self, kind: Kind[T], kube: Kube, namespace: str | None, site_prefix: str = ""
    ) -> None:
        """`site_prefix` keeps apart the roles of clusters that share a realm.

        A kind that belongs to the whole cluster has no `namespace`.
        """
        self.kind = kind
        self.namespace = namespace
        self.mirror = Mirror(
            kube,
            kind.resource,
            kind.read,
            namespace=namespace,
            may_be_unserved=kind.is_optional,
            may_be_forbidden=kind.is_optional,
        )
        self._kube = kube
        self._prefix = f"{site_prefix}:{kind.role_prefix}:".removeprefix(":")

    def get(self, name: str) -> Definition[T] | None:
        return self.mirror.get(self.namespace, name)

    def all(self) -> list[Definition[T]]:
        """By name."""
        in_order = partial(sorted, self.mirror.values(), key=lambda each: each.name)
        return list(self.mirror.memo.get("by name", in_order))

    async def read_now(self, name: str) -> Definition[T] | None:
        try:
            return await self.mirror.refresh(self.namespace, name)
        except Rejected as refusal:
            if self.mirror.means_none(refusal):
                raise Unavailable(
                    f"The kind {self.kind.resource.kind}",
                    "its definition, or Moorage's right to it, is not installed; "
                    "`moorage doctor` says which",
                ) from refusal
            raise

    async def read_all_now(self) -> list[Definition[T]]:
        """Straight from Kubernetes, for a check that must not rest on a stale copy."""
        try:
            manifests, _version = await self._kube.list(self.kind.resource, self.namespace)
        except Rejected as refusal:
            if self.mirror.means_none(refusal):
                return []
            raise
        return [self.kind.read(manifest) for manifest in manifests]

    def subject(self, name: str) -> str:
        return f"{self.kind.resource.kind}/{name}"

    async def reread(self, subjects: Collection[str]) -> None:
        prefix = self.subject("")
        names = (subject.removeprefix(prefix) for subject in subjects if subject.startswith(prefix))
        await asyncio.gather(*map(self._read_if_installed, names))

    async def _read_if_installed(self, name: str) -> None:
        try:
            await self.mirror.refresh(self.namespace, name)
        except Rejected as refusal:
            if not self.mirror.means_none(refusal):
                raise

    def roles(self, name: str) -> Roles:
        write = f"{self._prefix}{_WRITE}:{name}" if self.kind.has_write_role else None
        return Roles(self._prefix + name, write)

    def name_granted_by(self, role: str) -> str | None:
        """None for a role that is not one of this kind's."""
        name = role.removeprefix(self._prefix).removeprefix(f"{_WRITE}:")
        return name if self.kind.role_prefix and role in self.roles(name).all else None
