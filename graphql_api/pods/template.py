"""The snapshot of the definitions that a pod is made from. It is stored with the workload."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from graphql_api.base.documents import Document, dig

HOME = "/home/jovyan"


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A dataset, a group's volume or a home, as a pod gets it."""

    name: str
    # Any of these roles lets the pod have it. With none, it needs no role.
    roles: tuple[str, ...] = ()
    is_writable: bool = False
    # If set, it is writable only while the owner holds this role.
    write_role: str | None = None
    # A pod's volume, without its name.
    source: Document | None = None
    # Whether a claim in it is one of the pod's own namespace, and not of the catalogue's.
    in_own_namespace: bool = False
    mount_path: str = ""
    # Symbolic links, from where each is to what it points at.
    links: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def claim(self) -> str | None:
        """The claim of the catalogue's namespace that it mounts."""
        name: str | None = dig(self.source, "persistentVolumeClaim", "claimName")
        return None if self.in_own_namespace else name

    def is_granted(self, roles: Collection[str]) -> bool:
        return not self.roles or any(role in roles for role in self.roles)

    def may_write(self, roles: Collection[str]) -> bool:
        return self.is_writable and (self.write_role is None or self.write_role in roles)


@dataclass(frozen=True)
class SecretVariable:
    """`secret` is one of the catalogue's namespace."""

    name: str
    secret: str
    key: str


@dataclass(frozen=True, kw_only=True)
class Template:
    image: str
    # A Secret of the catalogue's namespace.
    pull_secret: str | None = None
    command: str | None = None
    # Whether the image is known to have a shell, though it runs no command.
    has_shell: bool = False
    runtime_class: str | None = None
    # They yield to the attachments' variables, and those to the launch's own.
    default_variables: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    # A feature's. They yield to none, and may have reserved names.
    own_variables: Mapping[str, str] = field(default_factory=dict)
    secret_variables: tuple[SecretVariable, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    # Set for a notebook: what lets its owner in.
    notebook_token: str | None = None

    def encode(self) -> Document:
        document: Document = _ADAPTER.dump_python(self, mode="json")
        return document

    @staticmethod
    def decode(document: Document) -> "Template":
        return _ADAPTER.validate_python(document)


_ADAPTER = TypeAdapter(Template)
