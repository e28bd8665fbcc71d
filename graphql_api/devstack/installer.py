"""Fills the cache with the local cluster's programs. It runs as a process of its own."""

import asyncio
import os
import platform
import shutil
import sys
import tarfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import rattler
from rattler import exceptions
from rattler.install import InstallerReporter

from graphql_api.backends.downloads import cache_dir, download, exclusively
from graphql_api.base.errors import MoorageError
from graphql_api.devstack import keycloak
from graphql_api.devstack.errors import StackError
from graphql_api.devstack.toolchain import (
    COMPOSE_PACKAGE,
    CONDA_PACKAGES,
    KEYCLOAK_SHA256,
    KEYCLOAK_URL,
    KEYCLOAK_VERSION,
    Toolchain,
    completion_mark,
    compose_prefix,
)

_CONDA_FAILURES = (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError)


class _PackageCounter(InstallerReporter):
    """Progress as plain lines, for when there is no terminal to draw bars on."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0

    def on_transaction_operation_complete(self, operation: int) -> None:
        self._done += 1
        if self._done % 10 == 0 or self._done == self._total:
            _say(f"Installed {self._done} of {self._total} packages")


async def install_missing(tools: Toolchain, *, for_tests: bool = False) -> None:
    programs = "Kubernetes, etcd, Java, PostgreSQL, Helm and OpenSSH"
    await _once(tools.prefix, lambda: _install_packages(programs, CONDA_PACKAGES, tools.prefix))
    await _once(tools.keycloak, lambda: _install_keycloak(tools))
    if for_tests:
        prefix = compose_prefix()
        await _once(prefix, lambda: _install_packages("Compose", [COMPOSE_PACKAGE], prefix))


async def _once(folder: Path, fill: Callable[[], Awaitable[None]]) -> None:
    # Filled in place and not renamed, since the installed programs hold their own paths.
    with exclusively(folder):
        if not completion_mark(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)
            await fill()
            completion_mark(folder).touch()


async def _install_packages(title: str, packages: Sequence[str], prefix: Path) -> None:
    _say(f"Installing {title} in {cache_dir()}")
    cache = cache_dir() / "conda"
    client = rattler.Client.default_client()
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache / "repodata", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) // 10**6
        _say(f"Fetching {len(records)} packages ({megabytes} MB) from conda-forge")
        # mypy takes the reporter's do-nothing defaults for abstract methods.
        counter = _PackageCounter(len(records))  # type: ignore[abstract]
        reporter = None if sys.stderr.isatty() else counter
        await rattler.install(records, prefix, cache / "packages", client=client, reporter=reporter)
    except _CONDA_FAILURES as error:
        raise StackError(
            f"Cannot install from conda-forge: {error}\nRun again to go on from where this stopped."
        ) from error


async def _install_keycloak(tools: Toolchain) -> None:
    name = f"keycloak-{KEYCLOAK_VERSION}"
    archive = download(KEYCLOAK_URL, KEYCLOAK_SHA256, cache_dir() / "downloads" / f"{name}.tar.gz")
    _say(f"Preparing Keycloak {KEYCLOAK_VERSION}; this takes about a minute, once")
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile():
                _unpack(tar, member, tools.keycloak / Path(member.name).relative_to(name))
    await keycloak.optimise(tools)


def _unpack(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    content = tar.extractfile(member)
    assert content is not None
    target.write_bytes(content.read())
    target.chmod(member.mode & 0o755)


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def main() -> None:
    if platform.machine() != "x86_64":
        sys.exit(
            "The local cluster needs x86-64: conda-forge builds Kubernetes for no other Linux."
        )
    os.umask(0o022)  # PostgreSQL may run as another user.
    try:
        asyncio.run(install_missing(Toolchain.in_cache(), for_tests="--for-tests" in sys.argv))
    except MoorageError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Cannot fill the cache: {error}. MOORAGE_CACHE_DIR chooses another folder.")


if __name__ == "__main__":
    main()
