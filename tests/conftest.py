"""One real stack serves every test that is marked `stack`."""

import gc
import os
from pathlib import Path

import pytest

from graphql_api.backends.kube import Kube

SYSTEM_TESTS = Path(__file__).parent / "system"
IN_MEMORY = Path("/dev/shm")


def pytest_configure():
    # By default Python would search the many imported objects for garbage again and again.
    gc.set_threshold(50_000)
    os.environ.setdefault("GOGC", "400")  # And so would Kubernetes.
    # Each write to a store waits for the disk, and no test cuts the power.
    if _is_roomy(IN_MEMORY):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(IN_MEMORY))


def _is_roomy(folder):
    if not os.access(folder, os.W_OK):
        return False
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize > 8 * 2**30 and not disk.f_flag & os.ST_NOEXEC


def pytest_ignore_collect(collection_path, config):
    """They all need the stack, and importing them only to deselect them takes seconds."""
    is_unwanted = collection_path == SYSTEM_TESTS and config.option.markexpr == "not stack"
    return is_unwanted or None


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
async def stack(tmp_path_factory):
    from graphql_api.devstack.stack import Stack

    async with Stack(tmp_path_factory.mktemp("stack"), database="postgres", ssh=True) as started:
        yield started


@pytest.fixture(scope="session")
async def kube(stack):
    """Kubernetes, as the cluster's administrator."""
    client = await Kube.connect(Path(stack.env["KUBECONFIG"]), timeout=30)
    yield client
    await client.aclose()
