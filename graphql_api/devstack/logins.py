"""`moorage dev --ssh`: a class of the login image, a broker for it, and a key to log in with."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from graphql_api.base.documents import Document
from graphql_api.base.files import write_private
from graphql_api.client.api import Client
from graphql_api.devstack.admin import create, new_token, unless_present
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.devstack.ports import LOOPBACK, is_listening
from graphql_api.devstack.processes import python_module
from graphql_api.devstack.simulator.login_image import LOGIN_IMAGE
from graphql_api.devstack.site import Site
from graphql_api.identity.ssh.server_keys import new_key_pair

_NAME = "dev-login"
_TIMEOUT = {"soft": 1800, "hard": 86400, "warning": 60}
_DEFINITIONS: dict[str, Document] = {
    "Image": {"displayName": "Plain login", "url": LOGIN_IMAGE},
    "UaiClass": {"image": _NAME, "timeout": _TIMEOUT, "global": True},
}
_ALIAS = "moorage"


class LocalLogins:
    def __init__(self, site: Site) -> None:
        self._supervisor = site.supervisor
        self._folder = site.state.folder("ssh")
        self._port = site.ports.choose("broker")
        self._host_key = self._folder / "host_key"
        self._user_key = self._folder / "id_ed25519"
        self._config = self._folder / "config"

    @property
    def env(self) -> dict[str, str]:
        return {"MOORAGE_SSH_PORT": str(self._port), "MOORAGE_SSH_CLASS": _NAME}

    @property
    def command(self) -> str:
        return f"$LOCAL_BIN/ssh -F {shlex.quote(str(self._config))} {_ALIAS}"

    async def start(self, admin: Client) -> None:
        """What is there from an earlier start stays as the user has left it."""
        for kind, data in _DEFINITIONS.items():
            with unless_present():
                await create(admin, kind, {"name": _NAME, **data})
        self._write_config(_public_key_of(self._host_key))
        await self._register_key(admin)
        token = await new_token(admin, "moorage dev broker", ["BROKER"])
        broker = python_module("broker", "graphql_api", "broker", env=self._settings(admin, token))
        await self._supervisor.start(broker, lambda: is_listening(LOOPBACK, self._port))

    def _settings(self, admin: Client, token: str) -> Mapping[str, str]:
        return {
            "MOORAGE_BROKER_API_URL": admin.url,
            "MOORAGE_BROKER_TOKEN": token,
            "MOORAGE_BROKER_CLASS": _NAME,
            "MOORAGE_BROKER_HOST_KEY_FILE": str(self._host_key),
            "MOORAGE_BROKER_HOST": LOOPBACK,
            "MOORAGE_BROKER_PORT": str(self._port),
        }

    async def _register_key(self, admin: Client) -> None:
        add = "mutation($key: String!) { addSshKey(publicKey: $key) { id } }"
        with unless_present():
            await admin.field(add, key=_public_key_of(self._user_key))

    def _write_config(self, host_key: str) -> None:
        known_hosts = self._folder / "known_hosts"
        write_private(known_hosts, f"{_ALIAS} {host_key}\n")
        settings = {
            "HostName": LOOPBACK,
            "Port": self._port,
            "User": ADMIN_USER,
            "IdentityFile": _quoted(self._user_key),
            "HostKeyAlias": _ALIAS,
            "UserKnownHostsFile": _quoted(known_hosts),
        }
        lines = (f"    {name} {value}\n" for name, value in settings.items())
        write_private(self._config, f"Host {_ALIAS}\n{''.join(lines)}")


def _public_key_of(private: Path) -> str:
    """The pair is made at the first start."""
    public = private.with_suffix(".pub")
    if not (private.exists() and public.exists()):
        pair = new_key_pair()
        write_private(private, pair.private)
        write_private(public, f"{pair.public}\n")
    return public.read_text().strip()


def _quoted(path: Path) -> str:
    return shlex.quote(str(path).replace("%", "%%"))
