"""All that a UAI keeps of its class. It is stored with the workload, and never changes."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from graphql_api.base.documents import Document
from graphql_api.catalog.uai_classes import Timeout
from graphql_api.catalog.uai_volumes import UaiVolume

KEY_FOLDER = "/etc/moorage/ssh"


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    name: str
    # None in legacy mode without a default class.
    uai_class: str | None = None
    creation_class: str | None = None
    creator_id: str
    # A broker's is any text, or none.
    owner_name: str | None = None
    image: str
    passwd: str | None = None
    # Lines of authorized_keys.
    public_keys: tuple[str, ...] = ()
    # Whether it trusts the certificates that the server signs for brokers.
    is_brokered: bool = False
    host_key: str
    # None in a broker, which shares its key with the others of its creation class.
    private_host_key: str | None = field(default=None, repr=False)
    is_public: bool = False
    ports: tuple[int, ...] = ()
    replicas: int = 1
    timeout: Timeout = field(default_factory=Timeout)
    volumes: tuple[UaiVolume, ...] = ()
    priority_class: str | None = None
    service_account: str | None = None
    compute_network: str | None = None

    @property
    def is_broker(self) -> bool:
        return self.creation_class is not None

    @property
    def login_name(self) -> str | None:
        return self.passwd and self.passwd.partition(":")[0]

    def encode(self) -> Document:
        document: Document = _ADAPTER.dump_python(self, mode="json")
        return document

    @staticmethod
    def decode(document: Document) -> "Snapshot":
        return _ADAPTER.validate_python(document)


_ADAPTER = TypeAdapter(Snapshot)


def shared_key_name(creation_class: str) -> str:
    """Among the server's keys: the host key of that class's brokers."""
    return f"broker/{creation_class}"
