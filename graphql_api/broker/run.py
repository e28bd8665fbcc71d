"""Listens for SSH clients until it is told to stop."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal

import asyncssh

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.base.errors import BadInput
from graphql_api.broker.credentials import read_host_key, token_source
from graphql_api.broker.dialer import KEEPALIVE, Dialer
from graphql_api.broker.door import AUTHENTICATION_SECONDS, Door
from graphql_api.broker.failures import Failures
from graphql_api.broker.login import Login, Visitor
from graphql_api.broker.moorage import Moorage
from graphql_api.broker.uai import MOST_SESSIONS
from graphql_api.broker.wires import WIRES
from graphql_api.broker.wording import STOPPING
from graphql_api.client.api import http_client

_MOST_KEYS_OFFERED = 32
_MOST_UNAUTHENTICATED = 1024
_MOST_UNAUTHENTICATED_FROM_ONE = 256

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: BrokerSettings, moorage: Moorage) -> None:
        self.moorage = moorage
        self.failures = Failures(settings.broker_failures_per_minute)
        self._settings = settings
        self._dialer = Dialer()
        self._logins: dict[asyncio.Task[None], Login] = {}
        self._is_stopping = False

    def admit(self, client: asyncssh.SSHServerConnection, visitor: Visitor) -> Login:
        login = Login(
            client, visitor, moorage=self.moorage, dialer=self._dialer, settings=self._settings
        )
        task = asyncio.create_task(login.run())
        self._logins[task] = login
        task.add_done_callback(self._logins.pop)
        if self._is_stopping:
            login.end(STOPPING)
        return login

    async def listen(self, host_key: asyncssh.SSHKey) -> asyncssh.SSHAcceptor:
        host, port = self._settings.broker_host, self._settings.broker_port
        try:
            return await asyncssh.listen(
                host,
                port,
                tunnel=WIRES,
                server_factory=lambda: Door(self),
                server_host_keys=[host_key],
                encoding=None,
                line_editor=False,
                gss_host=None,
                x509_trusted_certs=None,
                login_timeout=AUTHENTICATION_SECONDS,
                max_auth_tries=_MOST_KEYS_OFFERED,
                max_sessions=MOST_SESSIONS,
                max_startups=_MOST_UNAUTHENTICATED,
                per_source_max_startups=_MOST_UNAUTHENTICATED_FROM_ONE,
                per_source_net_block_size=(32, 64),
                **KEEPALIVE,
            )
        except OSError as error:
            problem = f"{host}:{port} cannot be listened on: {error.strerror}"
            raise BadInput("MOORAGE_BROKER_HOST and MOORAGE_BROKER_PORT", problem) from None

    async def stop(self) -> None:
        self._is_stopping = True
        for login in self._logins.values():
            login.end(STOPPING)
        await asyncio.gather(*self._logins)


async def run_broker(settings: BrokerSettings) -> None:
    host_key, token = read_host_key(settings), token_source(settings)
    _allow_many_sockets()
    stopping = asyncio.Event()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stopping.set)
    async with http_client() as http:
        moorage = Moorage(http, settings.broker_api_url, token, settings.broker_class)
        broker = Broker(settings, moorage)
        listener = await broker.listen(host_key)
        gc.freeze()  # Each full collection would otherwise go through all the modules.
        place = f"{settings.broker_host}:{settings.broker_port}"
        log.info("listening on %s, with the host key %s", place, host_key.get_fingerprint())
        await stopping.wait()
        log.info("stopping")
        listener.close()
        await broker.stop()


def _allow_many_sockets() -> None:
    """Each login takes two, and a container may start with 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
