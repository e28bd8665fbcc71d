"""Everything that can be set for `moorage broker`."""

import os
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from graphql_api.app.environment import URL, ProcessSettings

_SECRETS = Path("/etc/moorage/ssh")


class BrokerSettings(ProcessSettings):
    """docs/broker.md says what each one does, and a test holds it to that."""

    broker_api_url: str = Field(pattern=URL)
    broker_class: str = ""
    broker_token: SecretStr | None = None
    broker_token_file: Path = _SECRETS / "token"
    broker_host_key_file: Path = _SECRETS / "ssh_host_ed25519_key"

    broker_host: str = "127.0.0.1"
    broker_port: int = Field(30123, ge=1, le=65535)

    broker_wait_seconds: float = Field(600, gt=0, le=86400)
    # A lease lasts 15 s, and must survive a renewal that fails.
    broker_renew_seconds: float = Field(4, ge=0.1, le=5)
    broker_outage_seconds: float = Field(900, gt=0, le=86400)
    broker_failures_per_minute: int = Field(10, ge=0)

    @field_validator("broker_class")
    @classmethod
    def _or_crays_variable(cls, given: str) -> str:
        if found := given or os.environ.get("UAI_CREATION_CLASS"):
            return found
        raise ValueError("name the class that UAIs are made from")
