"""One UAI behind the broker of `moorage dev --ssh`, and a way in that passes the broker by."""

import contextlib
import secrets
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness import cluster
from benchmarks.harness.programs import child, serve, signed_in
from graphql_api.backends.kube import Kube
from graphql_api.base.files import write_private
from graphql_api.broker.moorage import Moorage, Target
from graphql_api.client.api import http_client
from graphql_api.devstack.admin import create, new_token
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.devstack.logins import LocalLogins
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.stack import Stack
from graphql_api.identity.ssh.server_keys import KeyPair, new_key_pair


@dataclass(frozen=True)
class Site:
    broker: psutil.Process
    # Command lines of `ssh`, to which options and a command can be added.
    relayed: list[str]
    _moorage: Moorage
    _key: KeyPair
    _folder: Path

    async def direct(self) -> list[str]:
        """It logs in as a broker does, with a certificate that lasts a few minutes."""
        login, key = secrets.token_hex(16), self._folder / "direct"
        await self._moorage.open(login, ADMIN_USER, self._key.public, LOOPBACK)
        target: Target | None = None

        async def is_ready() -> bool:
            nonlocal target
            return (target := (await self._moorage.renew(login)).target) is not None

        await cluster.until(is_ready)
        assert target
        write_private(key, self._key.private)
        write_private(Path(f"{key}-cert.pub"), await self._moorage.sign(login, self._key.public))
        write_private(known := self._folder / "known_hosts", f"uai {target.host_key}\n")
        return [
            *(self.relayed[0], "-F", "none", "-i", str(key), "-o", "HostKeyAlias=uai"),
            *("-o", f"UserKnownHostsFile={known}", "-p", str(target.port)),
            f"{target.username}@{target.host}",
        ]


@contextlib.asynccontextmanager
async def set_up(stack: Stack, folder: Path) -> AsyncIterator[Site]:
    await serve(stack)
    kube = await Kube.connect(Path(stack.env["KUBECONFIG"]), timeout=cluster.PATIENCE_SECONDS)
    async with contextlib.aclosing(kube):
        await cluster.add_gpus(kube, 1)
    logins, key = LocalLogins(stack.site), new_key_pair()
    async with signed_in(stack) as admin:
        me = await admin.field("{ me { id } }")
        await create(admin, "Group", {"name": "lab", "users": {"connect": [me]}})
        await logins.start(admin)
        add = "mutation($key: String!) { addSshKey(publicKey: $key) { id } }"
        await admin.field(add, key=key.public)
        token = await new_token(admin, "direct", ["BROKER"])
    program, *options = shlex.split(logins.command)
    relayed = [str(Path(stack.env["LOCAL_BIN"], Path(program).name)), *options]
    async with http_client() as http:
        moorage = Moorage(http, admin.url, lambda: token, logins.env["MOORAGE_SSH_CLASS"])
        yield Site(child("broker"), relayed, moorage, key, folder)
