"""Everything that Moorage needs in order to run, started together on loopback."""

import asyncio
import sys
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal, Self

from graphql_api.devstack.control_plane import ControlPlane
from graphql_api.devstack.errors import StackError
from graphql_api.devstack.keycloak import Keycloak
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.postgres import PostgresServer
from graphql_api.devstack.simulator.login_image import LOGIN_PORT
from graphql_api.devstack.simulator.provisioner import LOCAL_CLASS
from graphql_api.devstack.site import Site, occupy
from graphql_api.devstack.toolchain import ensure_toolchain

Database = Literal["sqlite", "postgres"]
Service = Literal["keycloak", "apiserver", "postgres"]

_USUAL_PORT = 8080


class Stack:
    """An async context manager. It does not start the Moorage server, but sets its port aside."""

    env: dict[str, str]
    """The settings of `moorage serve`, and how to reach each service as its administrator."""
    site: Site

    def __init__(
        self,
        state: Path,
        *,
        database: Database = "sqlite",
        port: int | None = None,
        ssh: bool = False,
    ) -> None:
        """With `ssh`, pods of the login image really run, and give a shell on this machine."""
        self._folder = state
        self._database = database
        self._port = port
        self._ssh = ssh

    async def __aenter__(self) -> Self:
        if sys.platform != "linux":
            raise StackError("The local cluster runs only on Linux.")
        async with AsyncExitStack() as cleanup:
            self.site = await cleanup.enter_async_context(occupy(self._folder))
            await self._start()
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *exception: Any) -> None:
        await self._cleanup.__aexit__(*exception)

    async def stop_service(self, name: Service) -> None:
        await self.site.supervisor.stop(name)

    async def start_service(self, name: Service) -> None:
        """Start a stopped service at its old address, and wait until it answers."""
        await self.site.supervisor.start_again(name)

    async def _start(self) -> None:
        port = self._moorage_port()
        tools = await ensure_toolchain()
        keycloak = Keycloak(self.site, tools)
        control_plane = ControlPlane(self.site, tools, ssh=self._ssh)
        postgres = PostgresServer(self.site, tools) if self._database == "postgres" else None
        sqlite_url = f"sqlite:///{self.site.state.folder('sqlite') / 'moorage.db'}"
        self.env = {
            "MOORAGE_URL": f"http://{LOOPBACK}:{port}",
            "MOORAGE_PORT": str(port),
            "MOORAGE_DATABASE_URL": postgres.url if postgres else sqlite_url,
            "MOORAGE_UAI_API_URL": f"http://{LOOPBACK}:{port}",
            "MOORAGE_POND_STORAGE_CLASS": LOCAL_CLASS,
            # Only root may listen on 22, and the simulated load balancer changes no port.
            "MOORAGE_UAI_SERVICE_PORT": str(LOGIN_PORT),
            **keycloak.env,
            **control_plane.env,
            "LOCAL_BIN": str(tools.bin),
        }
        await _together(
            keycloak.start(), control_plane.start(), *([postgres.start()] if postgres else [])
        )

    def _moorage_port(self) -> int:
        if self._port is not None:
            return self.site.ports.require(self._port)
        return self.site.ports.choose("moorage", preferred=_USUAL_PORT)


async def _together(*jobs: Coroutine[Any, Any, None]) -> None:
    """Run jobs at once. The first failure ends the others, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
