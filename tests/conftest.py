"""One real stack serves every test that is marked `stack`."""

from pathlib import Path

import pytest

from graphql_api.backends.kube import Kube


@pytest.fixture(scope="session")
async def stack(tmp_path_factory):
    from graphql_api.devstack.stack import Stack

    async with Stack(tmp_path_factory.mktemp("stack"), database="postgres") as started:
        yield started


@pytest.fixture(scope="session")
async def kube(stack):
    """Kubernetes, as the cluster's administrator."""
    client = await Kube.connect(Path(stack.env["KUBECONFIG"]), timeout=30)
    yield client
    await client.aclose()
