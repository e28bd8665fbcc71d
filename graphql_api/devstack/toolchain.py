"""Which programs the local cluster runs, and where the cache keeps them."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from graphql_api.backends.downloads import cache_dir
from graphql_api.base.names import digest
from graphql_api.devstack.errors import StackError
from graphql_api.devstack.processes import python_module, run

CONDA_PACKAGES = (
    "kubernetes-server 1.34.*",
    "kubernetes-client 1.34.*",
    "kubernetes-helm 4.*",
    "etcd 3.*",
    "openjdk 25.*",
    "postgresql 18.*",
    "openssh 10.*",
    "nss_wrapper 1.*",  # It shows sshd a user that the machine does not have.
)
# Only the tests need it, to read docker-compose.yml.
COMPOSE_PACKAGE = "docker-compose 5.*"
KEYCLOAK_VERSION = "26.7.3"
KEYCLOAK_SHA256 = "77657f30b7e90d70f727712ce1c967f430fd6a5e9f458d32d8c6df0635345f47"
KEYCLOAK_URL = (
    "https://repo.maven.apache.org/maven2/org/keycloak/keycloak-quarkus-dist/"
    f"{KEYCLOAK_VERSION}/keycloak-quarkus-dist-{KEYCLOAK_VERSION}.tar.gz"
)


@dataclass(frozen=True)
class Toolchain:
    prefix: Path
    keycloak: Path

    @classmethod
    def in_cache(cls) -> "Toolchain":
        edition = digest(*CONDA_PACKAGES)
        return cls(
            prefix=cache_dir() / f"programs-{edition}",
            keycloak=cache_dir() / f"keycloak-{KEYCLOAK_VERSION}-{edition}",
        )

    @property
    def bin(self) -> Path:
        return self.prefix / "bin"


def compose_prefix() -> Path:
    return cache_dir() / f"compose-{digest(COMPOSE_PACKAGE)}"


def completion_mark(folder: Path) -> Path:
    """Written last, so a folder without it is what an interrupted installation left."""
    return folder / ".complete"


async def ensure_toolchain() -> Toolchain:
    """The programs, installed first if the cache lacks them."""
    tools = Toolchain.in_cache()
    if all(completion_mark(folder).exists() for folder in (tools.prefix, tools.keycloak)):
        return tools
    if importlib.util.find_spec("rattler") is None:
        raise StackError(
            "The local cluster needs py-rattler to fetch its programs. "
            "Install Moorage with the extra [local], as in: pip install '.[local]'"
        )
    # Downloads and file locks block. In a process of their own, Ctrl-C still ends them at once.
    await run(python_module("The installer", "graphql_api.devstack.installer"), log_file=None)
    return tools
