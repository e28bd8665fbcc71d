"""Logs in to a UAI, with a key that is made and certified for that one connection."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import asyncssh

from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError
from graphql_api.broker.moorage import Target
from graphql_api.broker.wires import WIRES

KEEPALIVE: Document = {"keepalive_interval": 15, "keepalive_count_max": 3}

_CONNECT_SECONDS = 10
# An sshd starts to drop connections once ten have not yet authenticated.
_HANDSHAKES_AT_ONCE = 5
# Those that cost the broker least come first.
_CIPHERS = ["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr", "aes256-ctr"]


class Unreachable(MoorageError):
    """The UAI did not answer, but may in a moment."""


class Dialer:
    def __init__(self) -> None:
        self._handshakes = WeakValueDictionary[Target, asyncio.Semaphore]()

    async def dial(
        self, target: Target, certify: Callable[[str], Awaitable[str]], agent: str | None
    ) -> asyncssh.SSHClientConnection:
        key = asyncssh.generate_private_key("ssh-ed25519")
        certificate = asyncssh.import_certificate(await certify(public_line(key)))
        handshakes = self._handshakes.setdefault(target, asyncio.Semaphore(_HANDSHAKES_AT_ONCE))
        try:
            async with handshakes:
                return await asyncssh.connect(
                    target.host,
                    target.port,
                    tunnel=WIRES,
                    username=target.username,
                    known_hosts=([asyncssh.import_public_key(target.host_key)], [], []),
                    client_keys=[(key, certificate)],
                    preferred_auth="publickey",
                    agent_forwarding=agent or False,
                    encoding=None,
                    encryption_algs=[*_CIPHERS, "chacha20-poly1305@openssh.com"],
                    compression_algs=["none"],
                    connect_timeout=_CONNECT_SECONDS,
                    # Nothing of the account that the broker runs under takes part.
                    config=None,
                    agent_path=None,
                    gss_host=None,
                    x509_trusted_certs=None,
                    x509_trusted_cert_paths=[],
                    **KEEPALIVE,
                )
        except asyncssh.HostKeyNotVerifiable:
            problem = "shows another host key than the one on record, so you were not connected"
        except asyncssh.PermissionDenied:
            problem = "refuses the broker's certificate. Its image must accept UAS_PUBKEY"
        except asyncssh.KeyExchangeFailed as error:
            problem = f"has no algorithm in common with the broker: {error.reason}"
        except (OSError, asyncssh.Error) as error:
            raise Unreachable(str(error) or "it timed out") from error
        raise MoorageError(f"Your UAI {problem}. Tell an administrator.")


def public_line(key: asyncssh.SSHKey) -> str:
    return key.export_public_key().decode().strip()
