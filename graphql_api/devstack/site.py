"""What every local server is given: a state folder, ports, and a supervisor."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from graphql_api.devstack.ports import Ports
from graphql_api.devstack.processes import Supervisor
from graphql_api.devstack.state import StateFolder


@dataclass(frozen=True)
class Site:
    state: StateFolder
    ports: Ports
    supervisor: Supervisor


@asynccontextmanager
async def occupy(folder: Path) -> AsyncIterator[Site]:
    """On leaving, all servers stop before their ports and their folder are given up."""
    state = StateFolder(folder)
    with state.claim(), closing(Ports(state.path / "ports.json")) as ports:
        supervisor = Supervisor(state.logs)
        try:
            yield Site(state, ports, supervisor)
            supervisor.raise_if_crashed()
        finally:
            await supervisor.close()
