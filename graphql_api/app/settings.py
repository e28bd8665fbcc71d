"""Everything that a site can set. Each is an environment variable that starts with MOORAGE_."""

from enum import StrEnum
from pathlib import Path

import sqlalchemy as sa
from pydantic import Field, SecretStr, ValidationInfo, field_validator

from graphql_api.app.environment import PREFIX, URL, ProcessSettings
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL, DNS_NAME
from graphql_api.catalog.instance_types import decode_toleration
from graphql_api.definitions.reader import Reader
from graphql_api.devices.sources.label_table import LabelRule
from graphql_api.pods.pod_groups import PodGroupKind
from graphql_api.uai.accounts import LARGEST_ID

_NAMESPACE = f"^{DNS_LABEL.pattern}$"
_NETWORK = rf"^({DNS_LABEL.pattern}/)?{DNS_NAME.pattern}(@[-\w.]+)?$"
_DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+asyncpg"}
_POSTGRES_OPTIONS = {
    "ssl",
    "host",
    "port",
    "passfile",
    "target_session_attrs",
    "prepared_statement_cache_size",
}
_YEAR = 365 * 86400


class PlacementMode(StrEnum):
    NODE = "node"
    TYPE_ONLY = "type-only"


class Settings(ProcessSettings):
    """docs/settings.md says what each one does, and a test holds it to that."""

    host: str = "127.0.0.1"
    port: int = Field(8080, ge=1, le=65535)
    public_url: str | None = Field(None, pattern=URL)
    database_url: SecretStr = SecretStr("sqlite:///moorage.db")
    kubeconfig: Path | None = None

    guard_port: int = Field(8443, ge=1, le=65535)
    guard_certificate: Path | None = None
    guard_key: Path | None = Field(None, validate_default=True)

    keycloak_url: str = Field(pattern=URL)
    keycloak_public_url: str | None = Field(None, pattern=URL)
    keycloak_realm: str = "moorage"
    keycloak_client_id: str = "moorage"
    keycloak_client_secret: SecretStr
    keycloak_playground_client_id: str = "moorage-playground"
    audience: str = "moorage"
    everyone_group: str = "everyone"
    role_prefix: str = Field("", pattern=r"^[-A-Za-z0-9_.]{0,40}$")

    primehub_client_id: str = "admin-ui"
    primehub_client_secret: SecretStr | None = None
    shared_secret: SecretStr | None = None

    catalog_namespace: str = Field("hub", pattern=_NAMESPACE)
    own_namespace: str = Field("moorage-system", pattern=_NAMESPACE)
    storage_class: str | None = None
    pond_storage_class: str | None = None
    default_dataset_gib: float = Field(10, gt=0)
    homes: bool = True
    git_sync_image: str = "registry.k8s.io/git-sync/git-sync:v4.4.0"

    notebook_seconds: int = Field(12 * 3600, ge=0, le=_YEAR)
    notebook_url: str | None = Field(None, pattern=r"^https?://\*\.[-a-z0-9.]+(:[0-9]+)?/?$")
    ingress_class: str | None = None
    ingress_namespace: str = Field("ingress-nginx", pattern=_NAMESPACE)

    uai_instance_type: str | None = Field(None, pattern=f"^{DNS_NAME.pattern}$")
    uai_uid: int = Field(1000, ge=1, le=LARGEST_ID)
    uai_gid: int = Field(100, ge=0, le=LARGEST_ID)
    uai_grace_seconds: int = Field(20, ge=0, le=_YEAR)
    uai_compute_network: str = Field("macvlan-uas-nmn-conf@nmn1", pattern=_NETWORK)
    uai_service_port: int = Field(22, ge=1, le=65535)
    uai_service_annotations: dict[str, str] = Field(default_factory=dict)
    uai_node_address: str | None = Field(None, pattern=r"^[-A-Za-z0-9.:]+$")
    uai_api_url: str | None = Field(None, pattern=URL)

    placement: PlacementMode = PlacementMode.NODE
    pod_groups: PodGroupKind | None = None
    pod_group_scheduler: str | None = Field(None, pattern=f"^{DNS_NAME.pattern}$")
    gpu_tolerations: tuple[Document, ...] = ()
    gpu_runtime_class: str | None = Field(None, pattern=f"^{DNS_NAME.pattern}$")
    device_labels: tuple[LabelRule, ...] = ()
    start_seconds: float = Field(600, gt=0, le=_YEAR)
    unschedulable_seconds: float = Field(30, gt=0, le=_YEAR)
    lost_node_seconds: float = Field(120, ge=0, le=_YEAR)
    retries: int = Field(3, ge=0, le=1000)
    backoff_seconds: float = Field(5, ge=0, le=_YEAR)
    keep_pod_seconds: float = Field(3600, ge=0, le=_YEAR)

    request_seconds: float = Field(8, gt=0, le=_YEAR)
    lease_seconds: float = Field(5, gt=0, le=_YEAR)
    full_read_seconds: float = Field(300, gt=0, le=_YEAR)
    drain_seconds: float = Field(0, ge=0, le=3600)

    retention_days: float = Field(90, ge=0, le=36500)

    max_cost: int = Field(300_000, gt=0)
    max_requests_per_second: float = Field(200, ge=0, allow_inf_nan=False)
    max_subscriptions: int = Field(200, gt=0)
    max_waiting_per_user: int = Field(10_000, gt=0)
    max_pond_gib_per_group: int = Field(1024, ge=0)

    @property
    def secrets(self) -> list[str]:
        password = sa.make_url(self.database_url.get_secret_value()).password
        return [*super().secrets, *filter(None, [password])]

    @property
    def pins_nodes(self) -> bool:
        return self.placement is PlacementMode.NODE

    @property
    def issuer(self) -> str:
        origin = (self.keycloak_public_url or self.keycloak_url).rstrip("/")
        return f"{origin}/realms/{self.keycloak_realm}"

    @property
    def clients(self) -> dict[str, str]:
        """Moorage's own client and PrimeHub's, each with its secret if that is known."""
        theirs = (
            self.primehub_client_secret.get_secret_value() if self.primehub_client_secret else ""
        )
        clients = {self.keycloak_client_id: self.keycloak_client_secret.get_secret_value()}
        clients.setdefault(self.primehub_client_id, theirs)
        return clients

    @field_validator("database_url")
    @classmethod
    def _with_own_driver(cls, given: SecretStr) -> SecretStr:
        try:
            url = sa.make_url(given.get_secret_value())
            # asyncpg has its own name for what every other client calls sslmode.
            query = {"ssl" if key == "sslmode" else key: each for key, each in url.query.items()}
            url = url.set(drivername=_DRIVERS[url.get_backend_name()], query=query)
        except (sa.exc.ArgumentError, ValueError, KeyError):
            raise ValueError("use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME") from None
        if url.drivername == "sqlite" and url.database in (None, "", ":memory:"):
            raise ValueError("SQLite needs a file, as in sqlite:///moorage.db")
        if unknown := url.query.keys() - _POSTGRES_OPTIONS if "asyncpg" in url.drivername else ():
            raise ValueError(
                f"the option {min(unknown)} is not known; set PGSSLROOTCERT or the like"
            )
        return SecretStr(url.render_as_string(hide_password=False))

    @field_validator("guard_key")
    @classmethod
    def _with_certificate(cls, given: Path | None, others: ValidationInfo) -> Path | None:
        if (given is None) != (others.data.get("guard_certificate") is None):
            raise ValueError(f"set both it and {PREFIX}GUARD_CERTIFICATE, or neither")
        return given

    @field_validator("gpu_tolerations")
    @classmethod
    def _as_tolerations(cls, given: tuple[Document, ...]) -> tuple[Document, ...]:
        try:
            return tuple(map(decode_toleration, Reader(list(given)).items()))
        except BadInput as error:
            raise ValueError(str(error)) from None
