"""The snapshot of the definitions that a pod is made from. It is stored with the workload."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from graphql_api.base.documents import Document


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A dataset as a pod gets it: a volume, or variables."""

    name: str
    # Any of these roles lets the pod read it.
    roles: tuple[str, ...]
    # It is writable while the owner holds this role. None where it was granted for reading only.
    write_role: str | None = None
    # A pod's volume, without its name. A claim in it is one of the catalogue's namespace.
    source: Document | None = None
    mount_path: str = ""
    # The PersistentVolume behind that claim, for a pod in another namespace.
    shared_volume: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def is_granted(self, roles: Collection[str]) -> bool:
        return any(role in roles for role in self.roles)


@dataclass(frozen=True, kw_only=True)
class Template:
    image: str
    # A Secret of the catalogue's namespace.
    pull_secret: str | None = None
    command: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    attachments: tuple[Attachment, ...] = ()

    def encode(self) -> Document:
        document: Document = _ADAPTER.dump_python(self, mode="json")
        return document

    @staticmethod
    def decode(document: Document) -> "Template":
        return _ADAPTER.validate_python(document)


_ADAPTER = TypeAdapter(Template)
